"""The layout that shows a plan: the beams in 3D, isodoses in two planes, the histograms and the comparison."""

from slicer.i18n import tr as _

from SlicerJobsLib.layouts import PLOT_VIEW, SLICE_VIEW, SPACE_VIEW, TABLE_VIEW, column, row, view

NUMBER = 7351
SPACE, TABLE = "Beams3D", "BeamsTable"
PLOTS = {"chart": "BeamsPlot", "organChart": "BeamsOrganPlot"}
"""By the role of the chart that each shows."""
SLICES = {"BeamsAxial": "Axial", "BeamsCoronal": "Coronal"}
VIEW_IDS = (SPACE_VIEW + SPACE, *(SLICE_VIEW + name for name in SLICES))


def _view(kind: str, name: str, label: str, **properties: object) -> str:
    return view(kind, name, viewlabel=label, viewcolor="#B9A7D9", viewgroup=735, **properties)


_slices = [_view(SLICE_VIEW, name, plane, orientation=plane) for name, plane in SLICES.items()]
_plots = _view(PLOT_VIEW, PLOTS["organChart"], _("Organs")), _view(PLOT_VIEW, PLOTS["chart"], _("Target"))
LAYOUTS = {
    NUMBER: column(
        row(_view(SPACE_VIEW, SPACE, "3D"), *_slices, sizes=(440, 280, 280)),
        row(column(*_plots, sizes=(600, 400)), _view(TABLE_VIEW, TABLE, _("Plans"))),
        sizes=(440, 560),
    )
}
