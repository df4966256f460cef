"""The result plots. Each becomes a chart node when it is first shown."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib.results import Day, Results
from MotionModelVariationLib.state import View
from SlicerJobsLib.tables import Series, chart_node, chart_parts

TITLES = {
    "errors": _("Error by fraction"),
    "abs_dot": _("Dot product by fraction"),
    "emn": _("EMN by fraction"),
    "rms": _("RMS difference by fraction"),
    "spectrum": _("Eigenvalue spectrum"),
    "variance": _("Explained variance"),
    "trajectory": _("Tumour trajectory"),
    "signal": _("Breathing signal"),
    "bins": _("Frames per bin"),
}
METRICS = {"abs_dot": _("Absolute dot product"), "emn": _("EMN"), "rms": _("RMS difference")}
GREY, BLACK = (0.5, 0.5, 0.5), (0.0, 0.0, 0.0)
FEWEST_STEPS = 7
"""A shorter axis would be numbered in halves, as if there were a fraction 1.5."""


def available(results: Results, day: Day) -> dict[str, str]:
    """Titles by name."""
    compared = len(results.days) > 1
    present = dict.fromkeys(METRICS, compared and results.rows("metrics")) | {
        "errors": compared,
        "trajectory": results.rows("trajectories"),
        "signal": day.get("Signal"),
        "bins": day.get("Signal"),
    }
    return {name: title for name, title in TITLES.items() if present.get(name, True)}


def node(results: Results, view: View) -> Any:
    name, day = view.plot, results.days[view.fraction]
    of_day = {"signal": _signal, "bins": _bins}
    of_course = {"errors": _errors, "spectrum": _spectrum, "variance": _variance, "trajectory": _trajectory}
    role = day.role(name) if name in of_day else name
    role = f"plot{role}{view.alignment}{view.region}" if name in METRICS else f"plot{role}"
    if found := results.get(role):
        return found
    if name in METRICS:
        chart = _metric(results, view)
    elif name in of_day:
        chart = of_day[name](day)
    else:
        chart = of_course[name](results)
    return results.keep(role, chart, chart_parts(chart))


def _errors(results: Results) -> Any:
    rows = results.rows("verdicts")
    numbers, tolerance = _numbers(results, rows), results.tolerance_mm
    names = {"tumour_error_mm": _("Tumour"), "lung_error_mm": _("Lung mean"), "baseline_shift_mm": _("Baseline shift")}
    series = [Series(name, numbers, [row[column] for row in rows]) for column, name in names.items()]
    series = [one for one in series if one.points]
    series.append(Series(_("Tolerance"), [0, 2 * len(results.days) + FEWEST_STEPS], [tolerance] * 2, "dashed", GREY))
    return _framed(chart_node(TITLES["errors"], _("Fraction"), _("mm"), series), numbers, series)


def _metric(results: Results, view: View) -> Any:
    rows = results.rows("metrics", alignment=view.alignment, region=view.region)
    rows = [row for row in rows if row["mode"] <= results.course["settings"]["modes"]]
    series = []
    for mode in sorted({row["mode"] for row in rows}):
        some = [row for row in rows if row["mode"] == mode]
        series.append(Series(_("Mode {n}").format(n=mode), _numbers(results, some), [row[view.plot] for row in some]))
    numbers = _numbers(results, rows)
    series += _doubts(rows, numbers, view.plot)
    title = f"{TITLES[view.plot]} ({view.region}, {view.alignment})"
    chart = chart_node(title, _("Fraction"), METRICS[view.plot], series)
    return _framed(chart, numbers, series, None if view.plot == "rms" else 1.05)


def _spectrum(results: Results) -> Any:
    series = _by_mode(results, "eigenvalue_mm2")
    chart = chart_node(TITLES["spectrum"], _("Mode"), _("Eigenvalue (mm²)"), series)
    values = [value for one in series for value in one.y if value] or [1.0]
    _framed(chart, [row["mode"] for row in results.rows("spectrum")], series)
    chart.SetYAxisRange(min(values) / 2, max(values) * 2)
    chart.SetYAxisLogScale(True)
    return chart


def _variance(results: Results) -> Any:
    series = _by_mode(results, "cumulative")
    chart = chart_node(TITLES["variance"], _("Number of modes"), _("Share of the variance"), series)
    _framed(chart, [row["mode"] for row in results.rows("spectrum")], series)
    chart.SetYAxisRange(min([0.92, *(value for one in series for value in one.y if value)]) - 0.02, 1.005)
    return chart


def _trajectory(results: Results) -> Any:
    series = []
    for day in results.days:
        rows = results.rows("trajectories", fraction=day.name)
        loop = rows + rows[:1]
        series.append(Series(day.name, [row["p_mm"] for row in loop], [row["s_mm"] for row in loop]))
    chart = chart_node(TITLES["trajectory"], _("Posterior (mm)"), _("Superior (mm)"), series)
    across, up = ([value for one in series for value in getattr(one, axis)] for axis in "xy")
    _framed(chart, across, series)
    chart.SetYAxisRange(min(up) - 1, max(up) + 1)
    return chart


def _signal(day: Day) -> Any:
    frames, amplitudes = (slicer.util.arrayFromTableColumn(day.get("Signal"), name) for name in ("frame", "amplitude"))
    series = [Series(day.name, frames.tolist(), amplitudes.tolist(), "line")]
    chart = chart_node(f"{day.name}: {TITLES['signal']}", _("Frame"), _("Amplitude (inhale is up)"), series)
    _framed(chart, frames.tolist(), series)
    chart.SetYAxisRange(amplitudes.min(), amplitudes.max())
    return chart


def _bins(day: Day) -> Any:
    counts = Counter(slicer.util.arrayFromTableColumn(day.get("Signal"), "bin").tolist())
    bins = sorted(number for number in counts if number >= 0)
    series = [Series(day.name, bins, [counts[number] for number in bins], "bars")]
    chart = chart_node(f"{day.name}: {TITLES['bins']}", _("Bin (0 is exhale)"), _("Frames"), series)
    return _framed(chart, bins, series)


def _by_mode(results: Results, column: str) -> list[Series]:
    series = []
    for day in results.days:
        rows = results.rows("spectrum", fraction=day.name)
        series.append(Series(day.name, [row["mode"] for row in rows], [row[column] for row in rows]))
    rows = results.rows("spectrum")
    return series + _doubts(rows, [row["mode"] for row in rows], column)


def _doubts(rows: list[dict[str, Any]], x: Sequence[float], column: str) -> list[Series]:
    """Crosses on the modes that cannot be told from artefact."""
    y = [row[column] if row["reliable"] == "no" else None for row in rows]
    return [Series(_("Not reliable"), x, y, "crosses", BLACK)] if any(value is not None for value in y) else []


def _numbers(results: Results, rows: list[dict[str, Any]]) -> list[int]:
    """Slicer's charts have no text axis, so fractions are numbered as in the panel."""
    numbers = {day.name: day.index + 1 for day in results.days}
    return [numbers[row["fraction"]] for row in rows]


def _framed(chart: Any, x: Sequence[float], series: list[Series], top: float | None = None) -> Any:
    """Start at zero, and leave the legend room on the right. An automatic range fails after a logarithmic plot."""
    first, last = min(x, default=0), max(x, default=1)
    highest = max((value for one in series for value in one.y if value), default=1.0)
    chart.SetXAxisRangeAuto(False)
    chart.SetYAxisRangeAuto(False)
    end = last + 1 + (len(series) > 1) * round(0.3 * (last - first))
    chart.SetXAxisRange(first - 1, max(end, first - 1 + FEWEST_STEPS))
    chart.SetYAxisRange(0, top or 1.15 * highest)
    return chart
