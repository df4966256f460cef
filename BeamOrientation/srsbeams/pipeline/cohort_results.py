"""The result folder of many lesions' plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enginekit.tables import write_table
from srsbeams.comparison.summary import SUMMARY_COLUMNS
from srsbeams.figures import FIGURES, FIGURES_NOTE, side_by_side
from srsbeams.io.beam_tables import write_skipped
from srsbeams.lesions import Skipped
from srsbeams.report import charts
from srsbeams.report.page import Section, write_page

MOST_SKIPPED_SHOWN = 50


@dataclass(frozen=True)
class Evaluation:
    """Plans for many lesions. ``summary`` holds the rows of ``summary.csv``."""

    folder: Path
    summary: list[dict[str, Any]]
    notes: list[str]

    def column(self, statistic: str) -> list[dict[str, Any]]:
        """A row for each plan, with the ``mean``, ``sd`` or ``rms_difference`` of each figure."""
        rows: dict[str, dict[str, Any]] = {}
        for entry in self.summary:
            rows.setdefault(entry["plan"], {"plan": entry["plan"]})[entry["figure"]] = entry[statistic]
        return list(rows.values())


def write_evaluation(
    folder: Path,
    evaluation: Evaluation,
    lesions: list[list[dict[str, Any]]],
    title: str,
    skipped: Sequence[Skipped] = (),
) -> None:
    rows = (dict.fromkeys(FIGURES) | row for rows in lesions for row in rows)
    write_table(folder / "comparison.csv", ("patient", "lesion", "plan", *FIGURES), rows)
    write_table(folder / "summary.csv", SUMMARY_COLUMNS, evaluation.summary)
    write_skipped(folder, skipped)
    means, differences = evaluation.column("mean"), evaluation.column("rms_difference")
    reasons = [["Source", "Reason"], *([one.source, one.reason] for one in skipped[:MOST_SKIPPED_SHOWN])]
    page = [
        Section("At a glance", "Means, with their standard errors.", picture=charts.bars(evaluation.summary)),
        Section("Means", FIGURES_NOTE, side_by_side(means, 1)),
        Section("Standard deviations", table=side_by_side(evaluation.column("sd"), 1)),
        Section(f"RMS differences from {means[0]['plan']}", table=side_by_side(differences[1:], 1)),
        Section("Skipped", f"{len(reasons) - 1} of the {len(skipped)} in skipped.csv.", reasons, words=True),
    ]
    lead = "1 lesion." if len(lesions) == 1 else f"{len(lesions):,} lesions."
    write_page(folder / "report.html", title, lead, evaluation.notes, page)
