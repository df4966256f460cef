"""Put results into the views of the module's layout."""

from typing import Any

import numpy as np
import slicer

from BeamOrientationLib import layout
from BeamOrientationLib.results import Results
from SlicerJobsLib.layouts import style_3d

CAMERA_FROM_ISOCENTRE_RAS = np.array([-250.0, 600.0, 260.0])
FIELD_OF_VIEW_MM = 190


def present(results: Results, ct: Any, aim: bool) -> None:
    """With ``aim``, the views go to the isocentre; otherwise they stay where the user has put them."""
    if not layout.show():
        return
    layout.node(layout.PLOT, "vtkMRMLPlotViewNode").SetPlotChartNodeID(results.get("chart").GetID())
    layout.node(layout.TABLE, "vtkMRMLTableViewNode").SetTableNodeID(results.get("table").GetID())
    for name in layout.SLICES:
        view = layout.node(name, "vtkMRMLSliceNode")
        composite = slicer.app.applicationLogic().GetSliceLogic(view).GetSliceCompositeNode()
        composite.SetDoPropagateVolumeSelection(False)
        composite.SetBackgroundVolumeID((ct or results.get("density")).GetID())
        if aim:
            _aim_slice(view, results.isocentre_ras)
    if aim:
        _aim_camera(layout.node(layout.SPACE, "vtkMRMLViewNode"), results.isocentre_ras)


def _aim_slice(view: Any, isocentre_ras: np.ndarray) -> None:
    view.SetOrientationToDefault()
    view.JumpSliceByCentering(*isocentre_ras)
    view.SetRulerType(view.RulerTypeThin)
    width, height = view.GetDimensions()[:2]
    view.SetFieldOfView(FIELD_OF_VIEW_MM * width / height, FIELD_OF_VIEW_MM, view.GetFieldOfView()[2])


def _aim_camera(view: Any, isocentre_ras: np.ndarray) -> None:
    style_3d(view, (0.06, 0.06, 0.10), (0.18, 0.18, 0.27))
    camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(view)
    camera.SetViewUp(0, 0, 1)
    camera.SetFocalPoint(*isocentre_ras)
    camera.SetPosition(*(isocentre_ras + CAMERA_FROM_ISOCENTRE_RAS))
    camera.ResetClippingRange()
