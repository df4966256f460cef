"""The layout that shows a plan: the beams in 3D, isodoses in two planes, the histograms and the comparison."""

from typing import Any

import slicer

from SlicerJobsLib import layouts
from SlicerJobsLib.layouts import column, row, view

LAYOUT = 7351
VIEW_GROUP = 735
COLOUR = "#B9A7D9"
SPACE, PLOT, TABLE = "Beams3D", "BeamsPlot", "BeamsTable"
SLICES = {"BeamsAxial": "Axial", "BeamsCoronal": "Coronal"}
VIEW_IDS = (f"vtkMRMLViewNode{SPACE}", *(f"vtkMRMLSliceNode{name}" for name in SLICES))


def register() -> None:
    shared: dict[str, Any] = {"viewcolor": COLOUR, "viewgroup": VIEW_GROUP}
    slices = [
        view("vtkMRMLSliceNode", name, orientation=plane, viewlabel=plane, **shared) for name, plane in SLICES.items()
    ]
    space = view("vtkMRMLViewNode", SPACE, viewlabel="3D", **shared)
    plot = view("vtkMRMLPlotViewNode", PLOT, viewlabel="DVH", viewcolor=COLOUR)
    table = view("vtkMRMLTableViewNode", TABLE, viewlabel="Plans", viewcolor=COLOUR)
    layouts.register({LAYOUT: column(row(space, *slices, sizes=(440, 280, 280)), row(plot, table), sizes=(480, 520))})


def show() -> bool:
    """False where Slicer runs without its main window."""
    manager = slicer.app.layoutManager()
    if manager:
        register()
        manager.setLayout(LAYOUT)
    return bool(manager)


def node(name: str, kind: str) -> Any:
    return slicer.mrmlScene.GetSingletonNode(name, kind)
