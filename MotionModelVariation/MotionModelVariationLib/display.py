"""Makes the result views show what a ``View`` asks for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from SlicerJobsLib.nodes import Image, moved

from MotionModelVariationLib import layouts, meshes, plots, tables, tumour
from MotionModelVariationLib.arrows import Arrows, legend, legend_top_mm, ramp
from MotionModelVariationLib.layouts import LEFT, ORIENTATIONS, RIGHT, view_name
from MotionModelVariationLib.results import Day, Results, sample_field
from MotionModelVariationLib.state import View

ORGAN_COLOUR = (0.75, 0.85, 0.95)
SIGNAL_COLOUR = (1.0, 0.75, 0.1)
WARP_VOXELS = 40


def possible(results: Results, view: View) -> View:
    """The nearest view that these results can show."""

    def among(value: Any, choices: Any) -> Any:
        return value if value in choices else next(iter(choices), value)

    fraction, beside = (min(index, len(results.days) - 1) for index in (view.fraction, view.beside))
    day, metrics = results.days[fraction], results.rows("metrics")
    return replace(
        view,
        fraction=fraction,
        beside=beside,
        mode=among(view.mode, range(1, day.mode_count + 1)),
        layout=among(view.layout, [n for n in layouts.LAYOUTS if n != layouts.BREATHING or day.get("Shroud")]),
        plot=among(view.plot, plots.available(results, day)),
        table=among(view.table, tables.available(results)),
        alignment=among(view.alignment, [row["alignment"] for row in metrics]),
        region=among(view.region, [row["region"] for row in metrics]),
    )


class Display:
    """Follows the slice views as they scroll, and the phases as they play, until ``close``."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._observers: list[tuple[Any, int]] = []
        self._shown: tuple[Any, ...] = ()

    def close(self) -> None:
        for node, tag in self._observers:
            node.RemoveObserver(tag)
        self._observers.clear()

    def show(self, view: View) -> None:
        manager = slicer.app.layoutManager()
        days = {LEFT: self.results.days[view.beside], RIGHT: self.results.days[view.fraction]}
        wanted = (view, manager.layout, [day.get("Browser") for day in days.values()])
        if wanted == self._shown or manager.layout not in layouts.LAYOUTS:
            return
        self._shown = wanted
        self.close()
        with slicer.util.RenderBlocker():
            longest = [day.longest_mm(view.mode) for day in days.values() if view.mode <= day.mode_count]
            top_mm = legend_top_mm(max(longest, default=0))
            for side, day in days.items():
                self._show_day(side, day, view, top_mm)
            self._show_shroud(days[RIGHT])
            if node := _view_node(layouts.PLOT, "vtkMRMLPlotViewNode"):
                node.SetPlotChartNodeID(plots.node(self.results, view).GetID())
            if (node := _view_node(layouts.TABLE, "vtkMRMLTableViewNode")) and tables.available(self.results):
                node.SetTableNodeID(tables.node(self.results, view.table).GetID())

    def show_segmentation(self, day: Day, node: Any) -> None:
        """Lay one of the day's segmentations over its image, which is shown aligned."""
        node.SetAndObserveTransformNodeID(day.get("Alignment").GetID())
        node.GetDisplayNode().SetOpacity3D(0.35)
        node.GetDisplayNode().SetOpacity2DFill(0.15)
        self.results.node.AddNodeReferenceID(day.role("Export"), node.GetID())
        self._shown = ()

    def _show_day(self, side: str, day: Day, view: View, top_mm: float) -> None:
        to_day = day.from_reference(view.alignment)
        day.get("Alignment").SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.linalg.inv(to_day)))
        weights = view.weights if day.index == view.fraction else None
        self._place_image(day, weights)
        arrows = Arrows(day, view.mode, to_day, top_mm) if view.arrows and view.mode <= day.mode_count else None
        overlay = day.get("Unexplained") if view.unexplained else None
        slices = list(filter(None, (_view_node(view_name(side, one), "vtkMRMLSliceNode") for one in ORIENTATIONS)))
        space = _view_node(view_name(side), "vtkMRMLViewNode")
        for node in slices:
            self._show_slice(node, day, overlay)
            self._show_flat_arrows(node, arrows)
        if space:
            self._show_space(space, day, arrows)
        views = [*slices, *filter(None, [space])]
        self._show_surfaces(side, day, to_day, weights, views, space)
        if side == RIGHT:
            self._show_exports(day, views)

    def _place_image(self, day: Day, weights: list[float] | None) -> None:
        image, parent = day.get("Image"), day.get("Alignment")
        if image and weights:
            warp = self.results.get("warp") or self.results.add("warp", "vtkMRMLGridTransformNode", _("Slider motion"))
            warp.SetAndObserveTransformFromParent(_inverse(day.motion(weights)))
            warp.SetAndObserveTransformNodeID(parent.GetID())
            parent = warp
        if image:
            image.SetAndObserveTransformNodeID(parent.GetID())

    def _show_slice(self, node: Any, day: Day, overlay: Any) -> None:
        composite = slicer.app.layoutManager().sliceWidget(node.GetLayoutName()).mrmlSliceCompositeNode()
        if overlay:
            self._style_overlay(overlay)
        with slicer.util.NodeModify(composite):
            composite.SetDoPropagateVolumeSelection(False)
            composite.SetLinkedControl(True)
            composite.SetHotLinkedControl(True)
            composite.SetBackgroundVolumeID(day.get("Image").GetID() if day.get("Image") else None)
            composite.SetForegroundVolumeID(overlay.GetID() if overlay else None)
            composite.SetForegroundOpacity(0.6)
        node.SetLayoutLabel(day.name)
        if self._is_new(node):
            centre, low, high = self._focus()
            node.SetOrientationToDefault()
            node.JumpSliceByCentering(*(low + high) / 2)
            node.JumpSliceByOffsetting(*centre)
            axes = abs(slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, :2])
            _fit(node, *((high - low) @ axes * (1.05, 1.25)))
            node.SetOrientationMarkerType(node.OrientationMarkerTypeNone)

    def _style_overlay(self, volume: Any) -> None:
        tolerance_mm = self.results.course["settings"]["tolerance_mm"]
        volume.CreateDefaultDisplayNodes()
        display = volume.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetAndObserveColorNodeID(ramp(self.results, "Error").GetID())
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(0, 2 * tolerance_mm)
            display.SetThreshold(tolerance_mm / 4, 1e6)
            display.SetApplyThreshold(True)
        legend(display, _("Unexplained motion (mm)"), 2 * tolerance_mm, 0.0)

    def _show_flat_arrows(self, node: Any, arrows: Arrows | None) -> None:
        model = self._model(f"arrows{node.GetLayoutName()}", _("Arrows"), [node], flat=True)
        model.GetDisplayNode().SetVisibility(arrows is not None)
        if arrows is None:
            return
        drawn = None

        def draw() -> None:
            nonlocal drawn
            plane = slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()).tolist(), node.GetDimensions()
            if plane != drawn and self.results.whole:
                drawn = plane
                model.SetAndObservePolyData(arrows.in_slice(node))

        draw()
        arrows.style(model, with_legend=True)
        self._observe(node, draw)

    def _show_space(self, node: Any, day: Day, arrows: Arrows | None) -> None:
        node.SetLayoutLabel(day.name)
        model = self._model(f"arrows{node.GetLayoutName()}", _("3D arrows"), [node])
        model.GetDisplayNode().SetVisibility(arrows is not None)
        if arrows:
            model.SetAndObservePolyData(arrows.in_space())
            arrows.style(model, with_legend=True)
        if not self._is_new(node):
            return
        node.SetBoxVisible(False)
        node.SetAxisLabelsVisible(False)
        node.SetBackgroundColor(0.05, 0.06, 0.09)
        node.SetBackgroundColor2(0.16, 0.19, 0.26)
        node.SetOrientationMarkerType(node.OrientationMarkerTypeAxes)
        node.SetOrientationMarkerSize(node.OrientationMarkerSizeSmall)
        node.SetLinkedControl(True)
        _centre, low, high = self._focus()
        camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(node)
        middle = (low + high) / 2
        camera.SetFocalPoint(*middle)
        camera.SetPosition(*(middle + 2.3 * (high - low).max() * np.array([0.35, 0.92, 0.18])))
        camera.SetViewUp(0, 0, 1)
        camera.ResetClippingRange()

    def _show_surfaces(
        self, side: str, day: Day, to_day: np.ndarray, weights: list[float] | None, views: list[Any], space: Any
    ) -> None:
        """The lungs and the tumour, moved by the day's model to the sliders' state or to the phase on show."""
        surfaces = []
        if space:
            organ = self._model(f"organ{side}", _("Lungs"), [space], ORGAN_COLOUR, 0.16)
            surfaces.append((organ, day.organ_surface, np.eye(4)))
        if views and (source := self.results.get("tumour")):
            model = self._model(f"tumour{side}", _("Tumour"), views, tumour.COLOUR, 0.6)
            surfaces.append((model, source.GetPolyData(), day.from_reference("tumour")))
        browser, drawn = day.get("Browser"), None

        def draw() -> None:
            nonlocal drawn
            phase = max(browser.GetSelectedItemNumber(), 0) if browser else 0
            if phase != drawn and self.results.whole:
                drawn, field = phase, day.motion(weights or day.coefficients[phase])
                for model, mesh, into_day in surfaces:
                    points = moved(into_day, meshes.points_of(mesh))
                    points = moved(np.linalg.inv(to_day), points + sample_field(field, points))
                    model.SetAndObservePolyData(meshes.with_points(mesh, points))

        draw()
        if browser:
            self._observe(browser, draw)

    def _show_exports(self, shown: Day, views: list[Any]) -> None:
        for day in self.results.days:
            role, record = day.role("Export"), self.results.node
            for n in range(record.GetNumberOfNodeReferences(role)):
                if (node := record.GetNthNodeReference(role, n)) and node.GetDisplayNode():
                    own = [view.GetID() for view in views if day is shown]
                    node.GetDisplayNode().SetViewNodeIDs([*tumour.STANDARD_VIEWS, *own])

    def _show_shroud(self, day: Day) -> None:
        node, shroud, signal = _view_node(layouts.SHROUD, "vtkMRMLSliceNode"), day.get("Shroud"), day.get("Signal")
        if not (node and shroud and signal):
            return
        composite = slicer.app.layoutManager().sliceWidget(layouts.SHROUD).mrmlSliceCompositeNode()
        composite.SetDoPropagateVolumeSelection(False)
        composite.SetBackgroundVolumeID(shroud.GetID())
        node.SetLayoutLabel(_("{name}: shroud and signal (inhale is down)").format(name=day.name))
        image = Image.of_volume(shroud)
        _depth, rows, columns = image.array.shape
        frames, amplitudes = (slicer.util.arrayFromTableColumn(signal, name) for name in ("frame", "amplitude"))
        heights = rows * (0.62 - 0.24 * (amplitudes - amplitudes.min()) / (np.ptp(amplitudes) or 1))
        model = self._model("signal", _("Signal"), [node], SIGNAL_COLOUR, flat=True)
        model.SetAndObservePolyData(meshes.line(moved(image.ijk_to_ras, np.column_stack([frames, heights, 0 * frames]))))
        if self._is_new(node):
            node.JumpSliceByCentering(*moved(image.ijk_to_ras, np.array([columns / 2, rows / 2, 0])))
            _fit(node, *abs(image.ijk_to_ras[[0, 2], :2] @ (columns, rows)))

    def _model(
        self, role: str, name: str, views: list[Any], colour: Any = (1, 1, 1), opacity: float = 1, flat: bool = False
    ) -> Any:
        """A model that only ``views`` show. A flat one is drawn whole in its slice view, and not cut by it."""
        model = self.results.get(role)
        if model is None:
            model = self.results.add(role, "vtkMRMLModelNode", slicer.mrmlScene.GenerateUniqueName(name))
            model.SetSelectable(False)
            model.CreateDefaultDisplayNodes()
            display = model.GetDisplayNode()
            display.SetColor(*colour)
            display.SetOpacity(opacity)
            display.SetAmbient(0.25)
            display.SetVisibility2D(True)
            display.SetSliceIntersectionThickness(2)
            if flat:
                display.SetSliceDisplayModeToProjection()
        model.GetDisplayNode().SetViewNodeIDs([view.GetID() for view in views])
        return model

    def _focus(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The point to cut through, and the corners of the box around the reference fraction's body."""
        day = self.results.reference
        body, organ = (moved(one.ijk_to_ras, np.argwhere(one.array)[:, ::-1]) for one in (day.mask, day.organ))
        centre = self.results.tumour_centre_ras
        if centre is None:
            # The middle of the lungs is the heart, so go half way out into one of them.
            centre = np.array([np.percentile(organ[:, 0], 75), *np.median(organ[:, 1:], axis=0)])
        return centre, body.min(0), body.max(0)

    def _is_new(self, view: Any) -> bool:
        """True once for each view and set of results. After that, its position is the user's."""
        key = f"placed{view.GetLayoutName()}"
        new = not self.results.node.GetParameter(key)
        self.results.node.SetParameter(key, "1")
        return new

    def _observe(self, node: Any, callback: Callable[[], None]) -> None:
        self._observers.append((node, node.AddObserver("ModifiedEvent", lambda *args: callback())))


def _view_node(name: str, kind: str) -> Any:
    """The view's node, if the layout shows it."""
    node = slicer.mrmlScene.GetSingletonNode(name, kind)
    return node if node and slicer.app.layoutManager().layoutLogic().GetViewNodes().IsItemPresent(node) else None


def _fit(node: Any, width_mm: float, height_mm: float) -> None:
    columns, rows, _depth = node.GetDimensions()
    pixel_mm = max(width_mm / columns, height_mm / rows)
    node.SetFieldOfView(pixel_mm * columns, pixel_mm * rows, node.GetFieldOfView()[2])


def _inverse(field: Image) -> Any:
    """Reslicing needs the inverse. Finding it on a coarse grid is far quicker than at every pixel."""
    forward = field.grid_transform()
    forward.SetInverseTolerance(0.1)
    forward.SetInverseIterations(20)
    backward = forward.GetInverse()
    # Where a slider folds the tissue there is no inverse, and the nearest guess serves for a picture.
    backward.AddObserver("WarningEvent", lambda *args: None)
    corners = moved(field.ijk_to_ras, np.argwhere(np.ones((2, 2, 2))) * (np.array(field.array.shape[2::-1]) - 1))
    sampler = vtk.vtkTransformToGrid()
    sampler.SetInput(backward)
    sampler.SetGridOrigin(corners.min(0))
    sampler.SetGridSpacing(np.ptp(corners, axis=0) / (WARP_VOXELS - 1))
    sampler.SetGridExtent([0, WARP_VOXELS - 1] * 3)
    sampler.SetGridScalarTypeToDouble()
    sampler.Update()
    inverse = slicer.vtkOrientedGridTransform()
    inverse.SetDisplacementGridData(sampler.GetOutput())
    return inverse
