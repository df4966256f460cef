"""The figures that plans are compared by: each one's column, title and decimals; and their colours. Cheap to import."""

from collections.abc import Mapping, Sequence
from typing import Any

from srsbeams.settings import ORGANS

GAMMA_LEVELS = (60, 80, 90, 95, 99)
FIGURES = {
    "beams": ("Beams", 0),
    "couch_positions": ("Couch positions", 0),
    "colliding_beams": ("Beams outside the limits", 0),
    **{f"{key}_max_percent": (f"{name} maximum (%)", 1) for key, name in ORGANS.items()},
    "avoided_max_percent": ("Other spared structures' maximum (%)", 1),
    "target_min_percent": ("Target minimum (%)", 1),
    "target_d99_percent": ("Target D99 (%)", 1),
    "target_max_percent": ("Target maximum (%)", 1),
    "body_max_percent": ("Body maximum (%)", 1),
    "v95_percent": ("Target V95 (%)", 1),
    "ci95": ("Conformity index at 95 %", 2),
    "paddick": ("Paddick conformity", 2),
    "gradient_index": ("Gradient index", 2),
    "v12_cc": ("V12 (cc)", 2),
    "angle_error_deg": ("Angle from reference (°)", 1),
    "gantry_rms_percent": ("Gantry RMS error (% of 360°)", 1),
    "couch_rms_percent": ("Couch RMS error (% of 360°)", 1),
    **{f"gamma_{level}_percent": (f"Gamma passed inside {level} % (%)", 1) for level in GAMMA_LEVELS},
}
FIGURES_NOTE = (
    "Doses are in percent of the prescription. Modelled doses are scaled so that 95 % of it covers 99 % of the target. "
    "Angle errors and gamma (2 %, 2 mm, axial slice through the isocentre) are against the first plan."
)
STRUCTURE_COLOURS = {
    "target": "#d62728",
    "brainstem": "#009e73",
    "eye_right": "#0072b2",
    "eye_left": "#56b4e9",
    "nerve_right": "#7b52ab",
    "nerve_left": "#cc79a7",
    "chiasm": "#e69f00",
}
ISODOSE_COLOURS = {10: "#6f86ff", 20: "#35c6e8", 50: "#5fd35f", 80: "#f2d530", 100: "#ff7f2a"}
"""By percent of the prescription."""


def colour_of(structure: str) -> str:
    return STRUCTURE_COLOURS.get(structure, "#8c7b6b")


def side_by_side(rows: Sequence[Mapping[str, Any]], more_decimals: int = 0) -> list[list[str]]:
    """A header, then a line for each figure that some plan has, as text with a column for each plan."""
    lines = [["Figure", *(row["plan"] for row in rows)]]
    for key, (title, decimals) in FIGURES.items():
        values = [row.get(key) for row in rows]
        cells = ["" if v is None or v != v else f"{v:.{max(decimals, more_decimals)}f}" for v in values]
        if any(cells):
            lines.append([title, *cells])
    return lines
