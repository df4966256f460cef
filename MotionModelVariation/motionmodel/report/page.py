"""The pages: one file each, with the figures inside, and every name escaped."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from enginekit import NOTICE
from motionmodel.report import cuts as cut_figures
from motionmodel.report import plots
from motionmodel.report.cuts import Cut
from motionmodel.report.drawing import styled
from motionmodel.report.plots import Rows
from motionmodel.variation.averages import averaged
from motionmodel.variation.verdict import way

TABLE_MODES = 5
"""As in the paper. The CSV files hold the rest."""


def course_page(course: Mapping[str, Any], models: Mapping[str, Mapping[str, Any]], cuts: Sequence[Cut]) -> str:
    tables, reference, settings = course["tables"], course["reference_fraction"], course["settings"]
    metrics, means = tables["metrics"], averaged(tables["metrics"])
    shifts = {
        row["fraction"]: np.array([row[f"shift_{axis}_mm"] for axis in "lps"])
        for row in tables["verdicts"]
        if row["baseline_shift_mm"] is not None
    }
    own = [row for row in tables["spectrum"] if row["fraction"] == reference][: len(cuts[0].modes)]
    reliable = [row["reliable"] != "no" for row in own]
    titles = [
        f"Mode {row['mode']}: {row['explained']:.1%}{', not reliable' * (not ok)}" for row, ok in zip(own, reliable)
    ]
    region = "lung" if any(row["region"] == "lung" for row in metrics) else "field"
    leading = [row for row in metrics if row["mode"] <= settings["modes"] and row["region"] == region]
    leading = [row for row in leading if row["alignment"] == settings["alignments"][0]]
    with styled():
        figures = {
            "arrows": own and cut_figures.arrows(cuts, titles, reliable),
            "spectrum": own and plots.spectrum(tables["spectrum"], reference),
            "rms": means and plots.rms_by_mode(means),
            "by_fraction": leading and plots.metrics_by_fraction(leading),
            "trajectories": tables["trajectories"] and plots.trajectories(tables["trajectories"], reference, shifts),
            "unexplained": tables["verdicts"] and cut_figures.unexplained(cuts, settings["tolerance_mm"]),
        }
    return _render(
        "course",
        course=course,
        models=models,
        figures=figures,
        region=region,
        ways={name: way(shift) for name, shift in shifts.items()},
        setups={
            entry["name"]: _setup(entry["transforms"].get("bone"), cuts[0].centre_lps) for entry in course["fractions"]
        },
        paper_tables=_paper_tables(metrics, "fraction", means),
    )


def cohort_page(cohort: Mapping[str, Any]) -> str:
    tables = cohort["tables"]
    with styled():
        figures = {"rms": tables["averages"] and plots.rms_by_mode(tables["averages"])}
    paper_tables = _paper_tables(tables["patient_averages"], "patient", tables["averages"])
    return _render("cohort", cohort=cohort, figures=figures, paper_tables=paper_tables)


def _paper_tables(rows: Rows, key: str, means: Rows) -> list[dict[str, Any]]:
    """Dot product, then EMN, under each alignment. A line for each value of ``key``, and one for their mean."""
    alignments = list(dict.fromkeys(row["alignment"] for row in means))
    regions = list(dict.fromkeys(row["region"] for row in means))
    modes = sorted({row["mode"] for row in means})[:TABLE_MODES]
    cells = {(row.get(key), row["alignment"], row["region"], row["mode"]): row for row in (*rows, *means)}
    names = [*dict.fromkeys(row[key] for row in rows), None]
    return [
        {
            "metric": metric,
            "alignment": alignment,
            "regions": regions,
            "modes": modes,
            "lines": [
                (name, [cells.get((name, alignment, r, m), {}) for r in regions for m in modes]) for name in names
            ],
        }
        for metric in ("dot", "emn")
        for alignment in alignments
    ]


def _setup(bone: list | None, centre_lps: np.ndarray) -> dict[str, Any] | None:
    if bone is None:
        return None
    turn, shift = np.array(bone)[:3, :3], np.array(bone)[:3, 3]
    degrees = np.degrees(np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1)))
    return {"shift_lps": (turn @ centre_lps + shift - centre_lps).tolist(), "degrees": degrees}


def _render(name: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = _number
    return environment.get_template(f"{name}.jinja").render(notice=NOTICE, **values)


def _number(value: Any, decimals: int = 1) -> str:
    if value is None or isinstance(value, jinja2.Undefined):
        return "–"
    return f"{value:z,.{decimals}f}".replace("-", "−")
