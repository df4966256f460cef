"""A synthetic patient to try the other commands on."""

from pathlib import Path

from enginekit.output import output_folder
from srsbeams.io.dicom_export import write_synthetic_structures
from srsbeams.synthetic.heads import make_patient

SAMPLE_PATIENT = (7, 38)


def sample(out: Path | str) -> tuple[Path, str, float]:
    """Write a synthetic patient's structure set. Returns its path, a target in it, and that target's prescription."""
    made = make_patient(*SAMPLE_PATIENT)
    with output_folder(Path(out), "sample patient") as output:
        write_synthetic_structures(output.staging / "structures.dcm", made.structures, "SYNTHETIC-SAMPLE")
    return output.folder / "structures.dcm", "PTV_1", made.doses_gy["PTV_1"]
