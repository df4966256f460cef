"""Puts the sections together, and keeps them and the views in step with the scene."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib import layouts
from MotionModelVariationLib.logic import MotionModelVariationLogic
from MotionModelVariationLib.panel.load import LoadSection
from MotionModelVariationLib.panel.motion import MotionSection
from MotionModelVariationLib.panel.results import ResultsSection
from MotionModelVariationLib.panel.run import RunSection
from MotionModelVariationLib.panel.tumour import TumourSection
from MotionModelVariationLib.views.display import Display
from SlicerJobsLib.job_bar import JobBar
from SlicerJobsLib.observers import Observers
from SlicerJobsLib.section import say

TUMOUR_EVENTS = (
    "ModifiedEvent",
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointPositionDefinedEvent,
)


class Panel:
    def __init__(self, logic: MotionModelVariationLogic, ui_path: str) -> None:
        layouts.register()
        self.logic, self.widget = logic, slicer.util.loadUI(ui_path)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.bar = JobBar(logic.runner)
        self.ui.job.layout().addWidget(self.bar.widget)
        shared = self.ui, logic, self.bar
        self.load, self.tumour, self.run = LoadSection(*shared), TumourSection(*shared), RunSection(*shared)
        self.results, self.motion = ResultsSection(*shared), MotionSection(*shared)
        self.results.start = self.run.start
        self.display: Display | None = None
        self._drawn_inputs: Any = None
        self._was_running = self._drawing = False
        self._observers, self._state_observers, self._tumour_observers = Observers(), Observers(), Observers()
        scene = slicer.mrmlScene
        self._observers.add(scene, self._drop_display, scene.StartCloseEvent, scene.StartImportEvent)
        self._observers.add(scene, self.refresh, scene.EndBatchProcessEvent)
        self._observers.add(scene, self._follow_removal, scene.NodeRemovedEvent)
        logic.runner.listeners.append(self._follow_job)
        if manager := slicer.app.layoutManager():
            manager.connect("layoutChanged(int)", self._follow_state)
        self.refresh()

    def close(self) -> None:
        for observers in (self._observers, self._state_observers, self._tumour_observers, self.motion.observers):
            observers.clear()
        self.logic.runner.listeners.clear()
        self.logic.runner.cancel()
        self._drop_display()
        if manager := slicer.app.layoutManager():
            manager.disconnect("layoutChanged(int)", self._follow_state)

    def refresh(self) -> None:
        self._state_observers.clear()
        self._state_observers.add(self.logic.state.node, self._follow_state)
        self._drawn_inputs = None
        self._follow_state()

    def _follow_state(self) -> None:
        if self._drawing or slicer.mrmlScene.IsBatchProcessing():
            return
        state = self.logic.state
        self.widget.enabled = not state.is_newer
        if state.is_newer:
            self.bar.say(_("A later version of this extension saved the scene. Update the extension."), error=True)
            return
        self._drawing = True
        try:
            # Switching what is on show must be quick, so it leaves the first three sections alone.
            inputs = state.fractions, state.settings, state.folder, state.tumour, state.segment_id, self.logic.results
            if inputs != self._drawn_inputs:
                self._drawn_inputs = inputs
                self._draw_inputs()
            self.results.refresh()
            self.motion.refresh()
            self._draw_views()
        finally:
            self._drawing = False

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
            changed = _("The fractions, tumour or settings have changed since these results. Run again.")
            say(self.ui.outdatedLabel, changed if self.logic.outdated else "")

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

    def _follow_job(self) -> None:
        if self._was_running != self.logic.runner.running:
            self._was_running = self.logic.runner.running
            self.refresh()

    def _follow_removal(self) -> None:
        if self.display and not slicer.mrmlScene.IsBatchProcessing() and not self.display.results.whole:
            self.refresh()
