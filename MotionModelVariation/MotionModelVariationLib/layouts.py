"""The views that show results. They are the module's own, so the red, yellow and green ones stay as they are."""

from typing import Any
from xml.etree import ElementTree

import slicer
from slicer.i18n import tr as _

from SlicerJobsLib.layouts import PLOT_VIEW, SLICE_VIEW, SPACE_VIEW, TABLE_VIEW, column, current, row, show, view

LEFT, RIGHT = SIDES = ("Left", "Right")
"""The fraction to compare with, and the chosen one."""
ORIENTATIONS = ("Coronal", "Sagittal", "Axial")
SHROUD, PLOT, TABLE = "MotionShroud", "MotionPlot", "MotionTable"
OVERVIEW, TWO_DAYS, ONE_DAY, NUMBERS, BREATHING = range(7341, 7346)
TITLES = {
    OVERVIEW: _("Overview"),
    TWO_DAYS: _("Two days"),
    ONE_DAY: _("One day"),
    NUMBERS: _("Plot and table"),
    BREATHING: _("Breathing signal"),
}
COLOURS = {LEFT: "#9DB7CE", RIGHT: "#E8B86B"}
VIEW_GROUP = 734


def view_name(side: str, orientation: str = "3D") -> str:
    return f"Motion{side}{orientation}"


def _slice(side: str, orientation: str) -> str:
    name = view_name(side, orientation)
    return view(SLICE_VIEW, name, orientation=orientation, viewcolor=COLOURS[side], viewgroup=VIEW_GROUP)


def _three_d(side: str) -> str:
    return view(SPACE_VIEW, view_name(side), viewcolor=COLOURS[side], viewgroup=VIEW_GROUP)


_plot = view(PLOT_VIEW, PLOT, viewlabel=_("Plot"), viewcolor="#C8C8C8")
_table = view(TABLE_VIEW, TABLE, viewlabel=_("Table"), viewcolor="#C8C8C8")
_shroud = view(SLICE_VIEW, SHROUD, orientation="Coronal", viewcolor=COLOURS[RIGHT], viewgroup=VIEW_GROUP + 1)

LAYOUTS = {
    OVERVIEW: column(
        row(_slice(LEFT, "Coronal"), _slice(RIGHT, "Coronal")),
        row(_three_d(RIGHT), _plot),
        _table,
        sizes=(480, 360, 160),
    ),
    TWO_DAYS: column(*(row(_slice(side, "Coronal"), _slice(side, "Sagittal"), _three_d(side)) for side in SIDES)),
    ONE_DAY: column(
        row(_slice(RIGHT, "Coronal"), _slice(RIGHT, "Sagittal")), row(_slice(RIGHT, "Axial"), _three_d(RIGHT))
    ),
    NUMBERS: column(_plot, _table),
    BREATHING: column(_shroud, row(_slice(RIGHT, "Coronal"), _plot)),
}


def show_results(fraction_count: int) -> None:
    show(OVERVIEW if fraction_count > 1 else ONE_DAY)


def show_view(name: str) -> None:
    """Make sure that the plot or the table can be seen."""
    if name not in LAYOUTS.get(current() or 0, ""):
        show(OVERVIEW)


def view_node(name: str, kind: str) -> Any:
    """The view's node, if the layout shows it."""
    shown = name in LAYOUTS.get(current() or 0, "")
    return slicer.mrmlScene.GetSingletonNode(name, kind) if shown else None


def is_ready() -> bool:
    """Whether one of these layouts is on show. As a scene loads, its views are made after it is chosen."""
    description = LAYOUTS.get(current() or 0)
    if description is None:
        return False
    views = ElementTree.fromstring(description).iter("view")
    nodes = [slicer.mrmlScene.GetSingletonNode(view.get("singletontag"), view.get("class")) for view in views]
    return all(node and slicer.app.layoutManager().viewWidget(node) for node in nodes)
