"""Pool the comparisons of several lesions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from enginekit.errors import InputError
from enginekit.output import output_folder, require_whole
from enginekit.records import read_record
from srsbeams.comparison.summary import summarise
from srsbeams.figures import FIGURES
from srsbeams.pipeline.cohort_results import Evaluation, write_evaluation
from srsbeams.settings import RESULT_VERSION


def pool(folders: Sequence[Path | str], out: Path | str) -> Evaluation:
    """Means and RMS differences over the results of ``compare`` or ``suggest``. Plans of one name go together."""
    if not folders:
        raise InputError("There is nothing to pool. Give at least one folder of results.")
    with output_folder(Path(out), "pooled comparison", map(Path, folders)) as output:
        lesions = [_rows(Path(folder), number) for number, folder in enumerate(folders, 1)]
        for folder, rows in zip(folders, lesions):
            if (reference := rows[0]["plan"]) != (first := lesions[0][0]["plan"]):
                raise InputError(f"{folder} has '{reference}' as its reference, not '{first}'. Name the plans alike.")
        evaluation = Evaluation(output.folder, summarise(lesions), [])
        write_evaluation(output.staging, evaluation, lesions, "Plan comparison over lesions")
    return evaluation


def _rows(folder: Path, number: int) -> list[dict[str, Any]]:
    require_whole(folder)
    record = read_record(folder / "result.json", RESULT_VERSION)
    try:
        rows = [
            {"patient": number, "lesion": str(record["target"]["name"]), "plan": str(row["plan"])}
            | {key: float(row[key]) for key in FIGURES if row.get(key) is not None}
            for row in record["comparison"]
        ]
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        rows = []
    if not rows or not all(row.keys() & FIGURES.keys() for row in rows):
        raise InputError(f"{folder / 'result.json'} is damaged. Compute it again.")
    return rows
