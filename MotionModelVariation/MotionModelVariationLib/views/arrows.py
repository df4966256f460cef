"""A mode as arrows, with a legend in mm.

Slicer draws a transform's own glyphs in every view at once, so two days could not stand side by side. These are
models instead, one for each view.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from enginekit.grid import moved
from MotionModelVariationLib.results import Day, is_inside, sample_field
from MotionModelVariationLib.views import glyphs
from MotionModelVariationLib.views.styles import legend, ramp
from SlicerJobsLib.images import Image

SPACING_PX = 22
SOLID_ARROWS = 220
LONGEST_IN_SPACINGS = 1.35
SHORTEST_SHARE = 0.08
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
        return glyphs.flat_arrows(tails, vectors, normal / np.linalg.norm(normal), *self._sizes(spacing_mm))

    def in_space(self) -> Any:
        organ = self.day.organ
        inside = moved(np.linalg.inv(self.to_day), organ.points)
        spacing_mm = np.cbrt(len(inside) * abs(np.linalg.det(organ.ijk_to_ras)) / SOLID_ARROWS)
        lattice = np.unique(np.rint(inside / spacing_mm), axis=0) * spacing_mm
        return glyphs.solid_arrows(*self._sample(lattice, organ), self._sizes(spacing_mm)[0])

    def style(self, model: Any) -> None:
        doubtful = self.day.is_doubtful(self.mode)
        display = model.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetAndObserveColorNodeID(ramp(self.day.results, "Doubtful" if doubtful else "Reliable").GetID())
            display.SetActiveScalarName(glyphs.LENGTH)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(0, self.top_mm)
            display.SetScalarVisibility(True)
        title = _("Mode {mode} (mm/SD): NOT RELIABLE") if doubtful else _("Mode {mode} (mm/SD)")
        legend(display, title.format(mode=self.mode), self.top_mm, right=True)

    def _sizes(self, spacing_mm: float) -> tuple[float, float]:
        """The magnification, and the length of an arrow's head."""
        return LONGEST_IN_SPACINGS * spacing_mm / self.top_mm, 0.4 * spacing_mm

    def _sample(self, points: np.ndarray, within: Image) -> tuple[np.ndarray, np.ndarray]:
        points = points[is_inside(within, moved(self.to_day, points))]
        vectors = sample_field(self.day.mode(self.mode), moved(self.to_day, points)) @ self.to_day[:3, :3]
        visible = np.linalg.norm(vectors, axis=1) > SHORTEST_SHARE * self.top_mm
        return points[visible], vectors[visible]
