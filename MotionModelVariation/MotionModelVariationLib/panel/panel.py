"""Puts the sections together, and keeps them and the views in step with the scene."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib.layouts import LAYOUTS
from MotionModelVariationLib.logic import MotionModelVariationLogic
from MotionModelVariationLib.panel.load import LoadSection
from MotionModelVariationLib.panel.motion import MotionSection
from MotionModelVariationLib.panel.results import ResultsSection
from MotionModelVariationLib.panel.run import RunSection
from MotionModelVariationLib.panel.tumour import TumourSection
from MotionModelVariationLib.views.display import Display
from SlicerJobsLib import layouts
from SlicerJobsLib.observers import Observers
from SlicerJobsLib.panel import JobPanel
from SlicerJobsLib.section import say

TUMOUR_EVENTS = (
    "ModifiedEvent",
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
)


class Panel(JobPanel):
    logic: MotionModelVariationLogic

    def __init__(self, logic: MotionModelVariationLogic, ui_path: str) -> None:
        super().__init__(logic, ui_path)
        layouts.register(LAYOUTS)
        shared = self.ui, logic, self.bar
        self.load, self.tumour, self.run = LoadSection(*shared), TumourSection(*shared), RunSection(*shared)
        self.results, self.motion = ResultsSection(*shared), MotionSection(*shared)
        self.display: Display | None = None
        self._drawn_inputs: Any = None
        self._data_changed = False
        self._tumour_observers, scene = Observers(), slicer.mrmlScene
        self.observers.add(scene, self._drop_display, scene.StartCloseEvent, scene.StartImportEvent)
        self.observers.add(scene, self._follow_removal, scene.NodeRemovedEvent)
        if manager := slicer.app.layoutManager():
            manager.connect("layoutChanged(int)", self.redraw)
        self.refresh()

    def close(self) -> None:
        self._tumour_observers.clear()
        self.motion.observers.clear()
        self._drop_display()
        if manager := slicer.app.layoutManager():
            manager.disconnect("layoutChanged(int)", self.redraw)
        super().close()

    def refresh(self) -> None:
        self._drawn_inputs = None
        super().refresh()

    def draw(self) -> None:
        # Switching what is on show must be quick, so it leaves the first three sections alone.
        state = self.logic.state
        inputs = state.fractions, state.settings, state.folder, state.tumour, state.segment_id, self.logic.results
        if self._drawn_inputs is None or self._drawn_inputs[-1] is not self.logic.results:
            self._data_changed = self.logic.data_changed
        if inputs != self._drawn_inputs:
            self._drawn_inputs = inputs
            self._draw_inputs()
        self.results.refresh()
        self.motion.refresh()
        self._draw_views()

    def _draw_inputs(self) -> None:
        for section in (self.ui.loadSection, self.ui.tumourSection, self.ui.runSection):
            section.enabled = not self.logic.runner.running
        self.load.refresh()
        self.run.refresh()
        self._tumour_observers.clear()
        if node := self.logic.state.tumour:
            self._tumour_observers.add(node, self._follow_tumour, *TUMOUR_EVENTS)
        self._follow_tumour()
        if not (self.logic.results or self.logic.state.fractions):
            self.ui.loadSection.collapsed = self.ui.tumourSection.collapsed = False

    def _follow_tumour(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.tumour.refresh()
            if self.logic.choices_changed:
                change = _("The fractions, tumour or settings have changed since these results. Run again.")
            elif self._data_changed:
                change = _("A fraction's data has changed since these results. Run again.")
            else:
                change = ""
            say(self.ui.outdatedLabel, change)

    def _draw_views(self) -> None:
        day = self.logic.day
        if self.display and (day is None or self.display.results is not day.results):
            self._drop_display()
        if day:
            self.display = self.display or Display(day.results)
            self.display.show(self.logic.view)
        elif self.logic.results:
            self.bar.say(_("Some of the results were deleted from the scene. Run again to restore them."), error=True)

    def _drop_display(self) -> None:
        if self.display:
            self.display.close()
        self.display = None

    def _follow_removal(self) -> None:
        if self.display and not slicer.mrmlScene.IsBatchProcessing() and not self.display.results.whole:
            self.refresh()
