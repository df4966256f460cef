"""The whole method on a synthetic cohort."""

from dataclasses import replace
from pathlib import Path

from enginekit.compiling import announcing_compilation
from enginekit.output import output_folder
from enginekit.progress import SILENT, Progress
from srsbeams.io.beam_tables import write_lesions
from srsbeams.io.dicom_export import PlanExport, write_plan, write_synthetic_structures
from srsbeams.pipeline.cohort import Planned, planned_patients
from srsbeams.pipeline.cohort_results import Evaluation
from srsbeams.pipeline.evaluate import write_evaluated
from srsbeams.pipeline.train import FEWEST_LESIONS, write_trained
from srsbeams.settings import DEFAULTS, Training, require_range

FIRST_HELD_OUT_PATIENT = 100_001


def demo(
    out: Path | str, *, lesions: int = 617, held_out: int = 52, seed: int = 0, progress: Progress = SILENT
) -> Evaluation:
    """Plan a cohort with the optimiser, train on it, and evaluate on other patients, saved in ``held-out``."""
    require_range("The number of lesions", lesions, FEWEST_LESIONS, 100_000)
    require_range("The number of held-out lesions", held_out, 1, 1000)
    training = Training(seed=seed)
    with output_folder(Path(out), "beam demo") as output, announcing_compilation(progress) as progress:
        patients = planned_patients(seed, lesions, progress=progress.part(0, 0.35))
        cohort = [lesion for planned in patients for lesion in planned.lesions]
        write_lesions(output.staging / "plans.csv", cohort)
        for planned in planned_patients(seed, held_out, FIRST_HELD_OUT_PATIENT, progress.part(0.35, 0.4, "Held out")):
            write_patient(output.staging / "held-out", planned)
        for name in ("model", "evaluation"):
            (output.staging / name).mkdir()
        model, _ = write_trained(output.staging / "model", cohort, training, DEFAULTS, progress.part(0.4, 0.6))
        evaluation = write_evaluated(
            output.staging / "evaluation", model, output.staging / "held-out", True, DEFAULTS, progress.part(0.6, 1)
        )
    return replace(evaluation, folder=output.folder / "evaluation")


def write_patient(parent: Path, planned: Planned) -> None:
    """A folder with a structure set, and a plan for each lesion, as a clinic's archive would hold them."""
    folder = parent / f"synthetic-{planned.number}"
    folder.mkdir(parents=True)
    header = write_synthetic_structures(folder / "structures.dcm", planned.structures(), folder.name.upper())
    for lesion, isocentre in zip(planned.lesions, planned.isocentres_lps):
        plan = PlanExport(lesion.name, lesion.inputs[0], isocentre, lesion.beams, synthetic=True)
        write_plan(folder / f"plan-{lesion.name}.dcm", plan, header)
