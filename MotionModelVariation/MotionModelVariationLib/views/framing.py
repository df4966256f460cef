"""Where each view first looks. After that, its position is the user's."""

from functools import cached_property
from typing import Any

import numpy as np
import slicer

from MotionModelVariationLib.results import Results
from SlicerJobsLib.views import aim_camera, aim_slice, keep_fitted

MARGINS = (1.2, 1.15)
"""Across and up: the legends need room."""
CAMERA_DIRECTION_RAS = np.array([0.35, 0.92, 0.18])
BACKDROP = (0.16, 0.19, 0.26)


class Framing:
    def __init__(self, results: Results) -> None:
        self._results = results

    def anatomy(self, view: Any) -> None:
        if self._is_new(view):
            centre, low, high = self._focus
            aim_slice(view, (low + high) / 2)
            view.JumpSliceByOffsetting(*centre)
            axes = abs(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :2])
            keep_fitted(view, *((high - low) @ axes * MARGINS))

    def strip(self, view: Any, centre_ras: np.ndarray, width_mm: float, height_mm: float) -> None:
        if self._is_new(view):
            aim_slice(view, centre_ras)
            keep_fitted(view, width_mm, height_mm)

    def space(self, view: Any) -> None:
        if self._is_new(view):
            view.SetLinkedControl(True)
            lungs = self._results.reference.organ.points
            low, high = lungs.min(0), lungs.max(0)
            aim_camera(view, (low + high) / 2, 1.8 * np.linalg.norm(high - low) * CAMERA_DIRECTION_RAS, BACKDROP)

    @cached_property
    def _focus(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The point to cut through, and the corners of the box around the reference fraction's body."""
        day = self._results.reference
        body, organ = day.mask.points, day.organ.points
        centre = self._results.tumour_centre_ras
        if centre is None:
            # The middle of the lungs is the heart, so go half way out into one of them.
            centre = np.array([np.percentile(organ[:, 0], 75), *np.median(organ[:, 1:], axis=0)])
        return centre, body.min(0), body.max(0)

    def _is_new(self, view: Any) -> bool:
        """True once for each view and set of results."""
        key, record = f"placed{view.GetLayoutName()}", self._results.node
        new = not record.GetParameter(key)
        record.SetParameter(key, "1")
        return new
