"""The result tables, with headings in words and figures rounded for reading. The CSV files keep every digit."""

from typing import Any

from slicer.i18n import tr as _

from MotionModelVariationLib.results import Results
from SlicerJobsLib.tables import table_node

TITLES = {
    "verdicts": _("Verdicts"),
    "metrics": _("Mode similarity"),
    "errors": _("Model error"),
    "spectrum": _("Eigenvalues"),
    "subspaces": _("Subspace angles"),
    "amplitudes": _("Tumour amplitude"),
    "trajectories": _("Tumour trajectory"),
    "quality": _("Registration quality"),
}
HEADINGS = {
    "tumour_error_mm": _("Tumour error (mm)"),
    "lung_error_mm": _("Lung error (mm)"),
    "baseline_shift_mm": _("Baseline shift (mm)"),
    "shift_l_mm": _("Shift left (mm)"),
    "shift_p_mm": _("Shift posterior (mm)"),
    "shift_s_mm": _("Shift superior (mm)"),
    "tumour_floor_mm": _("Tumour noise (mm)"),
    "lung_floor_mm": _("Lung noise (mm)"),
    "rms": _("RMS"),
    "abs_dot": _("|Dot|"),
    "emn": _("EMN"),
    "n": _("Values"),
    "rms_floor": _("RMS floor"),
    "emn_floor": _("EMN floor"),
    "mean_mm": _("Mean (mm)"),
    "p95_mm": _("95th percentile (mm)"),
    "updated_mean_mm": _("Updated: mean (mm)"),
    "updated_p95_mm": _("Updated: 95th percentile (mm)"),
    "eigenvalue_mm2": _("Eigenvalue (mm²)"),
    "rms_mm": _("RMS (mm)"),
    "l_mm": _("Left (mm)"),
    "p_mm": _("Posterior (mm)"),
    "s_mm": _("Superior (mm)"),
    "min_jacobian": _("Smallest Jacobian"),
    "folded_percent": _("Folded (%)"),
    "lung_folded_percent": _("Lung folded (%)"),
}
FIRST_COLUMNS = ("fraction", "verdict", "tumour_error_mm", "lung_error_mm")


def available(results: Results) -> dict[str, str]:
    """Titles by name."""
    return {name: title for name, title in TITLES.items() if _rows(results, name)}


def node(results: Results, name: str) -> Any:
    role = f"table{name}"
    if found := results.get(role):
        return found
    rows = _rows(results, name)
    order = dict.fromkeys([*(column for column in FIRST_COLUMNS if column in rows[0]), *rows[0]])
    columns = {
        HEADINGS.get(column, column.replace("_", " ").capitalize()): [_rounded(column, row[column]) for row in rows]
        for column in order
        if any(row[column] not in (None, "") for row in rows)
    }
    return results.keep(role, table_node(TITLES[name], columns))


def _rows(results: Results, name: str) -> list[dict[str, Any]]:
    if name == "quality":
        return [{"fraction": day.name, **row} for day in results.days for row in day.model["quality"] or []]
    return results.rows(name)


def _rounded(column: str, value: Any) -> Any:
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if not isinstance(value, float):
        return value
    if column.endswith(("_mm", "_percent")):
        return round(value, 2) + 0.0
    return float(f"{value:.3g}") if column.startswith(("rms", "eigenvalue")) else round(value, 3) + 0.0
