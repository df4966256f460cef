"""Figures on a coronal and a sagittal cut through the reference fraction, as a radiologist would hang them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motionmodel.report.drawing import WIDTH_INCHES, embedded

SIDES = ("RL", "AP")
ARROWS_ACROSS = 17


@dataclass(frozen=True)
class Cut:
    """The arrays are [S, across], from inferior upward."""

    across: int
    """The LPS axis that runs left to right: 0 for coronal, 1 for sagittal."""
    corners_lps: np.ndarray
    centre_lps: np.ndarray
    anatomy: np.ndarray
    inside: np.ndarray
    modes: list[np.ndarray]
    unexplained_mm: np.ndarray | None

    @property
    def extent(self) -> tuple[float, float, float, float]:
        low, high = self.corners_lps.min(0), self.corners_lps.max(0)
        return low[self.across], high[self.across], low[2], high[2]

    @property
    def aspect(self) -> float:
        return self.anatomy.shape[0] / self.anatomy.shape[1]


def arrows(cuts: Sequence[Cut], titles: Sequence[str], reliable: Sequence[bool]) -> str:
    heights = [min(cut.aspect, 1.1) for cut in cuts]
    figure = Figure((WIDTH_INCHES, WIDTH_INCHES / 3 * sum(heights) + 0.35))
    layout = {"left": 0.005, "right": 0.995, "bottom": 0.005, "top": 0.95, "wspace": 0.02, "hspace": 0.02}
    grid = figure.add_gridspec(2, 3, height_ratios=heights, **layout)
    for n, title in enumerate(titles):
        lengths = np.concatenate([np.linalg.norm(cut.modes[n][cut.inside], axis=-1) for cut in cuts])
        longest_mm = float(np.percentile(lengths, 98)) if lengths.any() else 0.0
        for row, cut in enumerate(cuts):
            axes = figure.add_subplot(grid[row, n])
            _anatomy(axes, cut)
            axes.set_title(title if row == 0 else "")
            if longest_mm:
                _quiver(axes, cut, cut.modes[n], longest_mm, "#ffd23f" if reliable[n] else "#8fb8de")
    return embedded(figure)


def unexplained(cuts: Sequence[Cut], tolerance_mm: float) -> str:
    widths = [1 / cut.aspect for cut in cuts]
    figure = Figure((WIDTH_INCHES, min(0.84 * WIDTH_INCHES / sum(widths), 3.4)))
    layout = {"left": 0.06, "right": 0.88, "bottom": 0.02, "top": 0.98, "wspace": 0.02}
    for axes, cut in zip(figure.subplots(1, 2, width_ratios=widths, gridspec_kw=layout), cuts):
        assert cut.unexplained_mm is not None
        _anatomy(axes, cut)
        opacity = 0.8 * cut.inside * np.clip(cut.unexplained_mm / tolerance_mm, 0, 1)
        scale = {"cmap": "inferno", "vmin": 0, "vmax": 2 * tolerance_mm}
        shown = axes.imshow(cut.unexplained_mm, origin="lower", extent=cut.extent, alpha=opacity, **scale)
    figure.colorbar(shown, figure.add_axes((0.895, 0.08, 0.015, 0.84)), label="Mean error (mm)", extend="max")
    return embedded(figure)


def _anatomy(axes: Axes, cut: Cut) -> None:
    low, high = np.percentile(cut.anatomy[cut.inside], [1, 99]) if cut.inside.any() else (0, 1)
    greys = np.where(cut.inside, np.clip((cut.anatomy - low) / (high - low or 1), 0, 1) * 0.75 + 0.1, 0)
    axes.imshow(greys, "gray", vmin=0, vmax=1, origin="lower", extent=cut.extent)
    axes.set_axis_off()
    axes.plot(cut.centre_lps[cut.across], cut.centre_lps[2], "+", color="#4de1c1", markersize=8)
    for letter, x, y in ((SIDES[cut.across][0], 0.03, 0.5), (SIDES[cut.across][1], 0.97, 0.5), ("S", 0.5, 0.96)):
        axes.text(x, y, letter, color="white", transform=axes.transAxes, ha="center", va="center", weight="bold")


def _quiver(axes: Axes, cut: Cut, mode: np.ndarray, longest_mm: float, colour: str) -> None:
    left, right, bottom, top = cut.extent
    step = max(max(cut.inside.shape) // ARROWS_ACROSS, 1)
    x, y = np.meshgrid(np.linspace(left, right, mode.shape[1]), np.linspace(bottom, top, mode.shape[0]))
    chosen = np.zeros(cut.inside.shape, bool)
    chosen[step // 2 :: step, step // 2 :: step] = True
    chosen &= cut.inside
    scale = longest_mm / (1.3 * step * (right - left) / mode.shape[1])
    style = {"angles": "xy", "scale_units": "xy", "scale": scale, "width": 0.005, "color": colour}
    drawn = axes.quiver(x[chosen], y[chosen], mode[chosen, cut.across], mode[chosen, 2], **style)
    key_mm = float(f"{longest_mm:.1g}")
    key = axes.quiverkey(drawn, 0.1, 0.05, key_mm, f"{key_mm:g} mm", labelpos="E", labelcolor="white", labelsep=0.05)
    key.text.set_bbox({"facecolor": "black", "edgecolor": "none", "pad": 1.5})
