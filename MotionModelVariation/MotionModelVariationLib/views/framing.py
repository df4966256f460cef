"""Where each view first looks. After that, its position is the user's."""

from functools import cached_property
from typing import Any

import numpy as np
import qt
import slicer

from MotionModelVariationLib.results import Results
from SlicerJobsLib.layouts import style_3d
from SlicerJobsLib.observers import Observers

MARGINS = (1.2, 1.15)
"""Across and up: the legends need room."""
CAMERA_DIRECTION_RAS = np.array([0.35, 0.92, 0.18])


class Framing:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._fits: list[Fit] = []

    def close(self) -> None:
        while self._fits:
            self._fits.pop().stop()

    def anatomy(self, view: Any) -> None:
        if self._is_new(view):
            centre, low, high = self._focus
            view.SetOrientationToDefault()
            view.JumpSliceByCentering(*(low + high) / 2)
            view.JumpSliceByOffsetting(*centre)
            axes = abs(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :2])
            self._keep_fitted(view, *((high - low) @ axes * MARGINS))

    def strip(self, view: Any, centre_ras: np.ndarray, width_mm: float, height_mm: float) -> None:
        if self._is_new(view):
            view.SetOrientationToDefault()
            view.JumpSliceByCentering(*centre_ras)
            self._keep_fitted(view, width_mm, height_mm)

    def space(self, view: Any) -> None:
        if not self._is_new(view):
            return
        style_3d(view, (0.05, 0.06, 0.09), (0.16, 0.19, 0.26))
        view.SetLinkedControl(True)
        lungs = self._results.reference.organ.points
        low, high = lungs.min(0), lungs.max(0)
        camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(view)
        middle = (low + high) / 2
        camera.SetFocalPoint(*middle)
        camera.SetPosition(*(middle + 1.8 * np.linalg.norm(high - low) * CAMERA_DIRECTION_RAS))
        camera.SetViewUp(0, 0, 1)
        camera.ResetClippingRange()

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

    def _keep_fitted(self, view: Any, width_mm: float, height_mm: float) -> None:
        self._fits.append(Fit(view, width_mm, height_mm))


class Fit:
    """A view gets its size only after it is shown, so this fits it again at each new size until the user zooms."""

    def __init__(self, view: Any, width_mm: float, height_mm: float) -> None:
        self._view, self._wanted_mm = view, np.array([width_mm, height_mm])
        self._fit()
        # A slice node ignores changes that are made while it reports one.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._follow)
        self._observers = Observers()
        self._observers.add(view, lambda: self._timer.start(0))

    def stop(self) -> None:
        self._observers.clear()
        self._timer.stop()
        self._timer.disconnect("timeout()", self._follow)

    def _follow(self) -> None:
        if self._size != self._view.GetDimensions()[:2]:
            self._fit()
        elif not np.allclose(self._view.GetFieldOfView()[:2], self._field_mm, rtol=0.01):
            self.stop()

    def _fit(self) -> None:
        self._size = self._view.GetDimensions()[:2]
        self._field_mm = (self._wanted_mm / self._size).max() * np.array(self._size)
        self._view.SetFieldOfView(*self._field_mm, self._view.GetFieldOfView()[2])
