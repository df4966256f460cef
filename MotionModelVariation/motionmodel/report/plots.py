"""Line plots of a course's or a cohort's tables. A hollow marker is a mode that cannot be told from artefact."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from motionmodel.report.drawing import COLOURS, WIDTH_INCHES, colour, embedded

Rows = Sequence[Mapping[str, Any]]
Look = dict[str, Any]
MOST_IN_LEGEND = 8
GREY = "#c3c9d1"
METRIC_TITLES = {"rms": "RMS difference", "dot": "Dot product", "emn": "EMN"}


def spectrum(rows: Rows, reference: str) -> str:
    figure, (left, right) = _figure(2)
    for _, own, look in _days(rows, reference):
        _line(left, [row["mode"] for row in own], own, "eigenvalue_mm2", look)
    left.set(xlabel="Mode", ylabel="Eigenvalue (mm²)", yscale="log")
    left.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    left.tick_params(which="minor", labelleft=False)
    own = [row for row in rows if row["fraction"] == reference]
    modes = [row["mode"] for row in own]
    bars = right.bar(modes, [100 * row["explained"] for row in own], color=colour(0), label="Each mode")
    right.bar_label(bars, fmt="%.1f", fontsize=8, padding=5)
    right.plot(modes, [100 * row["cumulative"] for row in own], "o-", color=colour(1), markersize=4, label="Cumulative")
    right.set(xlabel="Mode", ylabel="Explained variance (%)", ylim=(0, 112), title=_short(reference))
    right.legend(loc="center right")
    for axes in (left, right):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(left)
    return embedded(figure)


def rms_by_mode(means: Rows) -> str:
    by_region = _split(means, "region")
    figure, panels = _figure(len(by_region))
    for axes, (region, rows) in zip(panels, by_region.items()):
        for n, (alignment, own) in enumerate(_split(rows, "alignment").items()):
            _line(axes, [row["mode"] for row in own], own, "rms", _look(n, f"Alignment: {alignment}"))
        axes.set(xlabel="Mode", title=region.capitalize(), ylim=(0, 1.08 * axes.get_ylim()[1]))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("Mean RMS difference")
    _legend(panels[0])
    return embedded(figure)


def metrics_by_fraction(rows: Rows) -> str:
    names = list(_split(rows, "fraction"))
    figure, panels = _figure(3, bottom=0.24)
    for axes, (metric, title) in zip(panels, METRIC_TITLES.items()):
        for n, (mode, own) in enumerate(_split(rows, "mode").items()):
            places = [names.index(row["fraction"]) for row in own]
            _line(axes, places, own, metric, _look(n, f"Mode {mode}"))
            axes.plot(places, _column(own, f"{metric}_floor"), "_", color=colour(n), markersize=16, alpha=0.5)
        shown = range(0, len(names), -(-len(names) // 8))
        axes.set_xticks(shown, [_short(names[n]) for n in shown], rotation=30, ha="right")
        lowest = min(0, np.nanmin(_column(rows, metric), initial=0))
        axes.set(title=title, xlim=(-0.5, len(names) - 0.5), ylim=(1.1 * lowest, None if metric == "rms" else 1.05))
    _legend(panels[-1])
    return embedded(figure)


def trajectories(rows: Rows, reference: str, shifts: Mapping[str, np.ndarray]) -> str:
    figure, panels = _figure(2, height=3.2)
    for name, own, look in _days(rows, reference):
        path = np.array([[row[axis] for axis in ("l_mm", "p_mm", "s_mm")] for row in own]) + shifts.get(name, 0)
        loop = np.vstack([path, path[:1]])
        for across, axes in enumerate(panels):
            axes.plot(loop[:, across], loop[:, 2], ".-", **look)
            axes.plot(*loop[0, [across, 2]], "s", color=look["color"], zorder=look["zorder"])
    for axes, label in zip(panels, ("Right to left (mm)", "Anterior to posterior (mm)")):
        axes.set(xlabel=label, ylabel="Inferior to superior (mm)")
        axes.set_aspect("equal", "datalim")
        axes.grid(alpha=0.3)
    _legend(panels[0])
    return embedded(figure)


def _figure(columns: int, bottom: float = 0.16, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH_INCHES, height))
    layout = {"left": 0.11, "right": 0.99, "bottom": bottom, "top": 0.91, "wspace": 0.3}
    return figure, list(figure.subplots(1, columns, squeeze=False, gridspec_kw=layout)[0])


def _line(axes: Axes, places: Sequence[float], rows: Rows, column: str, look: Look) -> None:
    values, doubtful = _column(rows, column), np.array([row["reliable"] == "no" for row in rows])
    axes.plot(places, values, "o-", markersize=5, **look)
    hollow: Look = {"color": "white", "markersize": 3.5, "markeredgewidth": 0, "zorder": look["zorder"]}
    axes.plot(np.array(places)[doubtful], values[doubtful], "o", **hollow)


def _look(n: int, label: str) -> Look:
    # A label that began with an underscore would be left out of the legend.
    return {"color": colour(n), "label": f" {_short(label)}", "zorder": 2}


def _days(rows: Rows, reference: str) -> Iterator[tuple[str, Rows, Look]]:
    """Where there are more days than colours, only the reference and the latest stand out."""
    days = _split(rows, "fraction")
    later = [name for name in days if name != reference]
    shown = list(days) if len(days) <= len(COLOURS) else [reference, later[-1]]
    for name, own in days.items():
        among_others = {"color": GREY, "label": "The other days" if name in later[:1] else None, "zorder": 1}
        yield name, own, _look(shown.index(name), name) if name in shown else among_others


def _legend(axes: Axes) -> None:
    if 0 < len(axes.get_legend_handles_labels()[0]) <= MOST_IN_LEGEND:
        axes.legend()


def _column(rows: Rows, column: str) -> np.ndarray:
    return np.array([row[column] for row in rows], float)


def _split(rows: Rows, key: str) -> dict[Any, Rows]:
    return {value: [row for row in rows if row[key] == value] for value in dict.fromkeys(row[key] for row in rows)}


def _short(name: str) -> str:
    return name if len(name) <= 20 else f"{name[:9]}…{name[-10:]}"
