"""Where slice and 3D views look, and what they show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import qt
import slicer

from SlicerJobsLib.observers import Observers

_FITS: dict[str, "_Fit"] = {}


def composite_node(slice_node: Any) -> Any:
    """What a slice view shows. Volumes that are loaded later do not replace it."""
    composite = slicer.app.applicationLogic().GetSliceLogic(slice_node).GetSliceCompositeNode()
    composite.SetDoPropagateVolumeSelection(False)
    return composite


def aim_slice(view: Any, centre_ras: np.ndarray) -> None:
    view.SetOrientationToDefault()
    view.JumpSliceByCentering(*centre_ras)


def keep_fitted(view: Any, width_mm: float, height_mm: float) -> None:
    """A view gets its size only after it is shown, so it is fitted again at each new size until the user zooms."""
    if earlier := _FITS.get(view.GetLayoutName()):
        earlier.stop()
    _FITS[view.GetLayoutName()] = _Fit(view, np.array([width_mm, height_mm]))


def aim_camera(view: Any, focus_ras: np.ndarray, from_focus_ras: np.ndarray, backdrop: Sequence[float]) -> None:
    """The view gets small axes in place of Slicer's box and labels. Its ``backdrop`` fades downward."""
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    view.SetBackgroundColor(*(part / 3 for part in backdrop))
    view.SetBackgroundColor2(*backdrop)
    view.SetOrientationMarkerType(view.OrientationMarkerTypeAxes)
    view.SetOrientationMarkerSize(view.OrientationMarkerSizeSmall)
    camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(view)
    camera.SetFocalPoint(*focus_ras)
    camera.SetPosition(*(focus_ras + from_focus_ras))
    camera.SetViewUp(0, 0, 1)
    camera.ResetClippingRange()


class _Fit:
    def __init__(self, view: Any, wanted_mm: np.ndarray) -> None:
        self._view, self._wanted_mm = view, wanted_mm
        self._fit()
        # A slice node ignores changes that are made while it reports one.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._follow)
        self._observers, scene = Observers(), slicer.mrmlScene
        self._observers.add(view, lambda: self._timer.start(0))
        self._observers.add(scene, self.stop, scene.StartCloseEvent, scene.StartImportEvent)

    def stop(self) -> None:
        if self._view:
            self._view = None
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
