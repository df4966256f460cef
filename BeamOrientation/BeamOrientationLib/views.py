"""Put results into the views of the module's layout."""

from typing import Any

import numpy as np
import slicer

from BeamOrientationLib import layout
from BeamOrientationLib.results import Results
from SlicerJobsLib import layouts
from SlicerJobsLib.views import aim_camera, aim_slice, composite_node, keep_fitted

CAMERA_FROM_ISOCENTRE_RAS = np.array([-250.0, 600.0, 260.0])
BACKDROP = (0.18, 0.18, 0.27)
FIELD_OF_VIEW_MM = (140, 190)


def present(results: Results, ct: Any, aim: bool) -> None:
    """With ``aim``, the views go to the isocentre; otherwise they stay where the user has put them."""
    if layouts.current() is None:
        return
    layouts.register(layout.LAYOUTS)
    layouts.show(layout.NUMBER)
    find = slicer.mrmlScene.GetSingletonNode
    for role, name in layout.PLOTS.items():
        find(name, layouts.PLOT_VIEW).SetPlotChartNodeID(results.get(role).GetID())
    find(layout.TABLE, layouts.TABLE_VIEW).SetTableNodeID(results.get("table").GetID())
    for name in layout.SLICES:
        view = find(name, layouts.SLICE_VIEW)
        composite_node(view).SetBackgroundVolumeID((ct or results.get("density")).GetID())
        if aim:
            aim_slice(view, results.isocentre_ras)
            keep_fitted(view, *FIELD_OF_VIEW_MM)
            view.SetRulerType(view.RulerTypeThin)
    if aim:
        aim_camera(find(layout.SPACE, layouts.SPACE_VIEW), results.isocentre_ras, CAMERA_FROM_ISOCENTRE_RAS, BACKDROP)
