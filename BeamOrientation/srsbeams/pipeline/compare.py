"""Compare given plans for one lesion, and pool such comparisons over lesions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.output import output_folder, require_whole
from enginekit.progress import SILENT, Progress
from enginekit.records import read_record
from srsbeams.comparison.summary import summarise
from srsbeams.pipeline.assessment import assess, beyond_grid
from srsbeams.pipeline.given import positioned, read_plans
from srsbeams.pipeline.patients import load_case
from srsbeams.pipeline.results import FORMAT_VERSION, Comparison, Evaluation, write_comparison, write_evaluation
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
    given = [Path(path) for path in (*patient.structures, patient.ct, *plans.values()) if path]
    with output_folder(Path(out), "plan comparison", given) as output, announcing_compilation(progress) as progress:
        progress(0, "Reading the structures")
        loaded = load_case(positioned(patient, plans), target, dose_gy)
        notes = list(loaded.case.notes)
        read = read_plans(plans, loaded, notes)
        assessed = assess(loaded.case, read, settings, progress.part(0.25, 0.7))
        progress(0.7, "Writing the results")
        comparison = Comparison(output.folder, loaded.case, assessed, notes + beyond_grid(loaded.case, assessed))
        write_comparison(output.staging, comparison, settings, "Plan comparison")
    return comparison


def pool(folders: Sequence[Path | str], out: Path | str) -> Evaluation:
    """Means and RMS differences over the results of ``compare`` or ``suggest``. Plans of one name go together."""
    with output_folder(Path(out), "pooled comparison", map(Path, folders)) as output:
        lesions: list[list[dict]] = []
        for number, folder in enumerate(map(Path, folders), 1):
            require_whole(folder)
            record = read_record(folder / "result.json", FORMAT_VERSION)
            try:
                rows = [{"patient": number, "lesion": record["target"]["name"], **row} for row in record["comparison"]]
                summarise([rows])
                lesions.append(rows)
                names = rows[0]["plan"], lesions[0][0]["plan"]
            except (LookupError, TypeError, ValueError):
                raise InputError(f"{folder / 'result.json'} is damaged. Compute it again.") from None
            if names[0] != names[1]:
                raise InputError(f"{folder} has '{names[0]}' as its reference, not '{names[1]}'. Name the plans alike.")
        evaluation = Evaluation(output.folder, summarise(lesions), [])
        write_evaluation(output.staging, evaluation, lesions, "Plan comparison over lesions")
    return evaluation
