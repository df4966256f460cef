"""Compare given plans for one lesion."""

from collections.abc import Mapping
from pathlib import Path

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import SILENT, Progress
from srsbeams.pipeline.assessment import assess, beyond_grid
from srsbeams.pipeline.given import GivenPlans
from srsbeams.pipeline.lesion_results import Comparison, write_comparison
from srsbeams.pipeline.patients import load_case
from srsbeams.settings import DEFAULTS, Patient, Settings


def compare(
    patient: Patient,
    target: str | None,
    dose_gy: float,
    plans: Mapping[str, Path | str],
    out: Path | str,
    *,
    settings: Settings = DEFAULTS,
    progress: Progress = SILENT,
) -> Comparison:
    """``plans`` maps names to RTDOSE or RTPLAN files, tables of beams, or "template". The first is the reference."""
    if not plans:
        raise InputError("There is no plan to compare. Give at least the reference.")
    inputs = [Path(path) for path in (*patient.structures, patient.ct, *plans.values()) if path]
    with output_folder(Path(out), "plan comparison", inputs) as output, announcing_compilation(progress) as progress:
        progress(0, "Reading the structures")
        given = GivenPlans(plans)
        loaded = load_case(given.positioned(patient), target, dose_gy)
        notes = list(loaded.case.notes)
        assessed = assess(loaded.case, given.for_lesion(loaded, notes), settings, progress.part(0.25, 0.7))
        progress(0.7, "Writing the results")
        comparison = Comparison(output.folder, loaded.case, assessed, notes + beyond_grid(loaded.case, assessed))
        write_comparison(output.staging, comparison, settings, "Plan comparison")
    return comparison
