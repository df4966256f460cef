"""A mode as arrows, with a legend in mm.

Slicer draws a transform's own glyphs in every view at once, so two days could not stand side by side. These are
models instead, one for each view.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from SlicerJobsLib.nodes import Image, moved

from MotionModelVariationLib import meshes
from MotionModelVariationLib.results import Day, Results, is_inside, sample_field

RAMPS = {
    "Reliable": ((0.25, 0.60, 1.0), (0.15, 0.90, 0.75), (0.70, 0.95, 0.20), (1.0, 0.75, 0.10), (1.0, 0.25, 0.15)),
    "Doubtful": ((0.45, 0.38, 0.70), (0.85, 0.75, 1.0)),
    "Error": ((1.0, 0.95, 0.55), (1.0, 0.55, 0.05), (0.85, 0.0, 0.10)),
}
SPACING_PX = 22
SOLID_ARROWS = 450
LONGEST_IN_SPACINGS = 1.35
SHORTEST_SHARE = 0.04
"""Shorter arrows than this share of the legend's top would be specks."""


@dataclass(frozen=True)
class Arrows:
    day: Day
    mode: int
    to_day: np.ndarray
    """[4, 4]: from the world to the day's own RAS."""
    top_mm: float

    def in_slice(self, view: Any) -> Any:
        xy_to_ras = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())
        width, height, _depth = view.GetDimensions()
        x, y = np.meshgrid(*(np.arange(size / 2 % SPACING_PX, size, SPACING_PX) for size in (width, height)))
        tails = moved(xy_to_ras, np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)]))
        spacing_mm = SPACING_PX * np.linalg.norm(xy_to_ras[:3, 0])
        normal = np.cross(xy_to_ras[:3, 0], xy_to_ras[:3, 1])
        tails, vectors = self._sample(tails, self.day.mask)
        return meshes.flat_arrows(tails, vectors, normal / np.linalg.norm(normal), *self._sizes(spacing_mm))

    def in_space(self) -> Any:
        organ = self.day.organ
        inside = moved(np.linalg.inv(self.to_day) @ organ.ijk_to_ras, np.argwhere(organ.array)[:, ::-1])
        spacing_mm = np.cbrt(len(inside) * abs(np.linalg.det(organ.ijk_to_ras)) / SOLID_ARROWS)
        lattice = np.unique(np.rint(inside / spacing_mm), axis=0) * spacing_mm
        return meshes.solid_arrows(*self._sample(lattice, organ), self._sizes(spacing_mm)[0])

    def style(self, model: Any, with_legend: bool) -> None:
        doubtful = self.day.spectrum(self.mode).get("reliable") == "no"
        display = model.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetAndObserveColorNodeID(ramp(self.day.results, "Doubtful" if doubtful else "Reliable").GetID())
            display.SetActiveScalarName(meshes.LENGTH)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(0, self.top_mm)
            display.SetScalarVisibility(True)
        title = _("Mode {mode} (mm): NOT RELIABLE") if doubtful else _("Mode {mode} (mm)")
        legend(display, title.format(mode=self.mode), self.top_mm, 1.0).SetVisibility(with_legend)

    def _sizes(self, spacing_mm: float) -> tuple[float, float]:
        """The magnification, and the length of an arrow's head."""
        return LONGEST_IN_SPACINGS * spacing_mm / self.top_mm, 0.4 * spacing_mm

    def _sample(self, points: np.ndarray, within: Image) -> tuple[np.ndarray, np.ndarray]:
        points = points[is_inside(within, moved(self.to_day, points))]
        vectors = sample_field(self.day.mode(self.mode), moved(self.to_day, points)) @ self.to_day[:3, :3]
        visible = np.linalg.norm(vectors, axis=1) > SHORTEST_SHARE * self.top_mm
        return points[visible], vectors[visible]


def legend_top_mm(longest_mm: float) -> float:
    """The next length that four equal steps divide into round numbers."""
    longest_mm = max(longest_mm, 0.04)
    decade = 10.0 ** np.floor(np.log10(longest_mm))
    return float(next(step * decade for step in (1.2, 1.6, 2, 2.4, 3.2, 4, 6, 8, 10) if step * decade >= longest_mm))


def ramp(results: Results, name: str) -> Any:
    if node := results.get(f"colours{name}"):
        return node
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLProceduralColorNode", f"Motion colours ({name.lower()})")
    # Slicer saves a colour node only if it is not hidden.
    node.SetHideFromEditors(False)
    for at, colour in zip(np.linspace(0, 1, len(RAMPS[name])), RAMPS[name]):
        node.GetColorTransferFunction().AddRGBPoint(at, *colour)
    return results.keep(f"colours{name}", node)


def legend(display: Any, title: str, top_mm: float, height: float) -> Any:
    """A bar across the view: at its foot for a ``height`` of 0, and at its head for 1."""
    node = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(display)
    with slicer.util.NodeModify(node):
        node.SetTitleText(title)
        node.SetOrientation(node.Horizontal)
        node.SetPosition(0.5, 0.01 + 0.98 * height)
        node.SetSize(0.12, 0.6)
        node.SetNumberOfLabels(5)
        node.SetLabelFormat("%.1f" if top_mm > 1 else "%.2f")
        node.GetTitleTextProperty().SetFontSize(14)
        node.GetLabelTextProperty().SetFontSize(12)
    return node
