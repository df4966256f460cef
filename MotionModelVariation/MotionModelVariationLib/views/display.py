"""Makes the result views show what a ``View`` asks for."""

from dataclasses import replace
from typing import Any

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib import layouts, tables
from MotionModelVariationLib.layouts import LEFT, ORIENTATIONS, RIGHT, view_name, view_node
from MotionModelVariationLib.results import Day, Results
from MotionModelVariationLib.state import View
from MotionModelVariationLib.views import plots, shroud, tissue
from MotionModelVariationLib.views.arrows import Arrows
from MotionModelVariationLib.views.framing import Framing
from MotionModelVariationLib.views.styles import legend, legend_top_mm, model_in, ramp
from SlicerJobsLib.layouts import PLOT_VIEW, SLICE_VIEW, SPACE_VIEW, TABLE_VIEW, current
from SlicerJobsLib.nodes import rgb, set_window
from SlicerJobsLib.observers import Observers
from SlicerJobsLib.views import composite_node


def possible(results: Results, view: View) -> View:
    """The nearest view that these results can show."""

    def among(value: Any, choices: Any) -> Any:
        return value if value in choices else next(iter(choices), value)

    fraction, beside = (min(index, len(results.days) - 1) for index in (view.fraction, view.beside))
    day = results.days[fraction]
    return replace(
        view,
        fraction=fraction,
        beside=beside,
        mode=among(view.mode, range(1, day.mode_count + 1)),
        plot=among(view.plot, plots.available(results, day)),
        table=among(view.table, tables.available(results)),
        alignment=among(view.alignment, results.alignments),
        region=among(view.region, results.regions),
    )


class Display:
    """Follows the slice views as they scroll, and the phases as they play, until ``close``."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._observers, self._framing = Observers(), Framing(results)
        self._shown: tuple[Any, ...] = ()

    def close(self) -> None:
        self._observers.clear()

    def show(self, view: View) -> None:
        days = {LEFT: self.results.days[view.beside], RIGHT: self.results.days[view.fraction]}
        wanted = view, current(), [(day.get("Browser"), day.exports) for day in days.values()]
        if wanted == self._shown or not layouts.is_ready():
            return
        self._shown = wanted
        self._observers.clear()
        with slicer.util.RenderBlocker():
            longest = [day.longest_mm(view.mode) for day in days.values() if view.mode <= day.mode_count]
            top_mm = legend_top_mm(max(longest, default=0))
            for side, day in days.items():
                self._show_day(side, day, view, top_mm)
            self._update_overlay_legends()
            if node := view_node(layouts.SHROUD, SLICE_VIEW):
                shroud.show(days[RIGHT], node, self._framing)
            if node := view_node(layouts.PLOT, PLOT_VIEW):
                node.SetPlotChartNodeID(plots.node(self.results, view).GetID())
            if node := view_node(layouts.TABLE, TABLE_VIEW):
                node.SetTableNodeID(tables.node(self.results, view.table).GetID())

    def _show_day(self, side: str, day: Day, view: View, top_mm: float) -> None:
        slices = list(filter(None, (view_node(view_name(side, one), SLICE_VIEW) for one in ORIENTATIONS)))
        space = view_node(view_name(side), SPACE_VIEW)
        views = [*slices, *filter(None, [space])]
        if not views:
            return
        to_day = day.from_reference(view.alignment)
        weights = view.weights if day.index == view.fraction else None
        arrows = Arrows(day, view.mode, to_day, top_mm) if view.arrows and view.mode <= day.mode_count else None
        tissue.place_image(day, to_day, weights)
        for node in views:
            node.SetLayoutLabel(day.name)
            node.SetLayoutColor(rgb(layouts.COLOURS[side]))
            # After a scene is loaded, models are drawn for the view's old position until the view reports a change.
            node.Modified()
        for node in slices:
            self._show_slice(node, day, day.get("Unexplained") if view.unexplained else None)
            self._show_flat_arrows(node, arrows)
        if space:
            self._show_solid_arrows(space, arrows)
        draw = tissue.surfaces(side, day, to_day, weights, views, space)
        draw()
        if space:
            self._framing.space(space)
        if browser := day.get("Browser"):
            self._observers.add(browser, draw)
        if side == RIGHT:
            tissue.show_exports(day, views)

    def _show_slice(self, node: Any, day: Day, overlay: Any) -> None:
        composite = composite_node(node)
        if overlay:
            self._style_overlay(overlay)
        with slicer.util.NodeModify(composite):
            composite.SetLinkedControl(True)
            composite.SetHotLinkedControl(True)
            composite.SetBackgroundVolumeID((day.get("Image") or day.get("Mask")).GetID())
            composite.SetForegroundVolumeID(overlay.GetID() if overlay else None)
            composite.SetForegroundOpacity(0.6)
        self._framing.anatomy(node)

    def _style_overlay(self, volume: Any) -> None:
        tolerance_mm = self.results.tolerance_mm
        set_window(volume, 0, 2 * tolerance_mm)
        display = volume.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetAndObserveColorNodeID(ramp(self.results, "Error").GetID())
            display.SetThreshold(tolerance_mm / 2, 1e6)
            display.SetApplyThreshold(True)
        legend(display, _("Unexplained (mm)"), 2 * tolerance_mm, right=False)

    def _update_overlay_legends(self) -> None:
        """A volume's legend notices which views show the volume only when the legend itself changes."""
        for volume in filter(None, (day.get("Unexplained") for day in self.results.days)):
            if node := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(volume):
                node.Modified()

    def _show_flat_arrows(self, node: Any, arrows: Arrows | None) -> None:
        model = model_in(self.results, f"arrows{node.GetLayoutName()}", _("Arrows"), [node], flat=True)
        model.GetDisplayNode().SetVisibility(arrows is not None)
        if arrows is None:
            return
        drawn = None

        def draw() -> None:
            nonlocal drawn
            plane = slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()).tolist(), node.GetDimensions()
            if plane != drawn:
                drawn = plane
                model.SetAndObservePolyData(arrows.in_slice(node))

        draw()
        arrows.style(model)
        self._observers.add(node, draw)

    def _show_solid_arrows(self, node: Any, arrows: Arrows | None) -> None:
        model = model_in(self.results, f"arrows{node.GetLayoutName()}", _("3D arrows"), [node])
        model.GetDisplayNode().SetVisibility(arrows is not None)
        if arrows:
            model.SetAndObservePolyData(arrows.in_space())
            arrows.style(model)
