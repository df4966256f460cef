"""Charts, as PNG."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import ndimage

from srsbeams.angles import STEP_DEG, signed
from srsbeams.case import Case
from srsbeams.figures import FIGURES, GAMMA_LEVELS, ISODOSE_COLOURS, colour_of

DASHES: tuple[Any, ...] = (
    "-",
    "--",
    ":",
    "-.",
    *((0, (long, 2, *(1, 2) * dots)) for dots in (0, 2, 3, 1) for long in (10, 2.5)),
)
"""One for each plan that a comparison can hold."""
MARKERS = (("o", "#0b4f9e"), ("x", "#1c2430"), ("+", "#00875a"))
PLANES = (("Axial", 0, 1, "RLPA"), ("Coronal", 0, 2, "RLIS"), ("Sagittal", 1, 2, "APIS"))
"""Each plane's axes across and up, and the letters at its left, right, bottom and top."""
EDGES = ((0.04, 0.5), (0.96, 0.5), (0.5, 0.04), (0.5, 0.96))
GLANCE = ("angle_error_deg", "brainstem_max_percent", "gradient_index", f"gamma_{GAMMA_LEVELS[0]}_percent")
# Users' names are text, even with a dollar sign in them.
plain = matplotlib.rc_context({"text.parse_math": False, "font.size": 10})


@plain
def cost_map(beams: np.ndarray, costs: np.ndarray, plans: Mapping[str, np.ndarray]) -> bytes:
    figure = Figure((5.8, 3.5))
    axes = figure.add_axes((0.115, 0.135, 0.73, 0.765), facecolor="#c9ced4")
    columns, rows = (signed(beams).T // STEP_DEG + 180 // STEP_DEG).astype(int)
    image = np.full((360 // STEP_DEG, 360 // STEP_DEG + 1), np.nan)
    image[rows, columns] = costs
    image[:, -1] = image[:, 0]
    edge = STEP_DEG / 2
    extent = (-180 - edge, 180 + edge, -180 - edge, 180 - edge)
    shown = axes.imshow(image, "YlOrRd", origin="lower", extent=extent, aspect="auto", interpolation="nearest", vmin=0)
    for (name, plan), (marker, colour) in zip(plans.items(), MARKERS):
        axes.plot(*signed(plan).T, marker, color=colour, markersize=7, label=name, clip_on=False, markeredgewidth=1.5)
    couches = signed(beams[:, 1])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(range(-180, 181, 45), [f"{angle % 360}" for angle in range(-180, 181, 45)])
    axes.set(xlabel="Gantry (°, IEC 61217)", ylabel="Couch (°)", ylim=(couches.min() - edge, couches.max() + edge))
    axes.legend(loc="lower left", bbox_to_anchor=(-0.08, 0.99), ncols=3, frameon=False, handletextpad=0)
    figure.colorbar(shown, figure.add_axes((0.86, 0.135, 0.022, 0.765)), label="Weighted sum of organ maxima (%)")
    return _png(figure, 130)


@plain
def histograms(dose_gy: np.ndarray, curves: Mapping[str, Mapping[str, np.ndarray]], titles: Mapping[str, str]) -> bytes:
    """The target, and beside it the organs on a dose scale of their own."""
    figure = Figure((9, max(3.6, 0.25 * (len(titles) + len(curves)))))
    target, organs = figure.add_axes((0.07, 0.14, 0.25, 0.78)), figure.add_axes((0.37, 0.14, 0.36, 0.78))
    reach = dose_gy[1]
    for some, dashes in zip(curves.values(), DASHES):
        for key, curve in some.items():
            (target if key == "target" else organs).plot(dose_gy, curve, ls=dashes, color=colour_of(key), linewidth=1.4)
            reach = max(reach, dose_gy[curve > 0].max() * (key != "target"))
    lines = [Line2D([], [], color=colour_of(key), linewidth=3) for key in titles]
    lines += [Line2D([], [], color="black", linestyle=dashes) for _, dashes in zip(curves, DASHES)]
    names = [_short(name) for name in (*titles.values(), *curves)]
    organs.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1.05), frameon=False, handlelength=4)
    for axes, title, top in ((target, "Target", dose_gy[-1]), (organs, "Organs", 1.1 * reach)):
        axes.set(xlabel="Dose (Gy)", xlim=(0, top), ylim=(0, 102))
        axes.set_title(title, y=1, fontsize=10)
        axes.grid(alpha=0.3)
    target.set_ylabel("Volume (%)")
    return _png(figure)


@plain
def isodoses(case: Case, centre_lps: np.ndarray, dose_at: Callable[[np.ndarray], np.ndarray]) -> bytes:
    """Three planes through a point, with the structures filled in."""
    figure, density, met = Figure((8.4, 3.7)), case.head.density, {}
    reach = max(40.0, np.ptp(case.target.solid.bounds_lps, axis=0).max() / 2 + 25)
    steps = np.linspace(-reach, reach, 201)
    for index, (title, across, up, letters) in enumerate(PLANES):
        points = np.tile(centre_lps, (len(steps), len(steps), 1))
        points[..., across] += steps
        points[..., up] += steps[:, None] * (-1 if title == "Axial" else 1)
        blur = density.spacing_mm / (steps[1] - steps[0])
        inside = ndimage.gaussian_filter(1.0 * (density.nearest(points) > 0), blur) > 0.5
        picture = np.where(inside[..., None], [0.17, 0.18, 0.2], 0.0)
        for key, region in reversed(case.regions.items()):
            if (within := region.solid.contains(points)).any():
                picture[within] = met[key] = 0.1 + 0.55 * np.array(matplotlib.colors.to_rgb(colour_of(key)))
        axes = figure.add_axes((0.01 + index / 3, 0.21, 0.313, 0.71), xticks=[], yticks=[])
        axes.imshow(picture, origin="lower", extent=(-reach, reach, -reach, reach))
        percent = np.ma.masked_array(100 / case.dose_gy * np.nan_to_num(dose_at(points)), ~inside)
        axes.contour(
            steps, steps, percent, list(ISODOSE_COLOURS), colors=list(ISODOSE_COLOURS.values()), linewidths=1.2
        )
        axes.set_title(f"{title}, {2 * reach:.0f} mm wide", y=1, fontsize=10)
        for letter, place in zip(letters, EDGES):
            axes.text(*place, letter, color="white", ha="center", va="center", transform=axes.transAxes)
    lines = [Line2D([], [], color=colour, linewidth=3, label=f"{level} %") for level, colour in ISODOSE_COLOURS.items()]
    patches = [Patch(color=met[key], label=_short(title)) for key, title in case.titles.items() if key in met]
    for handles, top in ((lines, 0.21), (patches, 0.14)):
        figure.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, top), ncols=5, frameon=False)
    return _png(figure)


@plain
def bars(summary: Sequence[Mapping[str, Any]]) -> bytes:
    """The main figures' means for each plan. Empty if there are none."""
    plans = list(dict.fromkeys(entry["plan"] for entry in summary))
    shown = [key for key in GLANCE if any(entry["figure"] == key for entry in summary)]
    if not shown:
        return b""
    figure = Figure((9.8, 1 + 0.3 * len(plans)), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown):
        entries = [entry for entry in summary if entry["figure"] == key]
        errors = [np.nan_to_num(entry["sd"]) / np.sqrt(entry["n"]) for entry in entries]
        places = [plans.index(entry["plan"]) for entry in entries]
        axes.barh(places, [entry["mean"] for entry in entries], xerr=errors, color="#4f8fc9")
        axes.set_yticks(range(len(plans)), list(map(_short, plans)))
        axes.set_ylim(len(plans) - 0.5, -0.5)
        axes.set_title(FIGURES[key][0], fontsize=9)
    return _png(figure)


def _short(name: str) -> str:
    return name if len(name) <= 19 else f"{name[:10]}…{name[-7:]}"


def _png(figure: Figure, dpi: int = 110) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return file.getvalue()
