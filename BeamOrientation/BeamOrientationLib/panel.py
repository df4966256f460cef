"""Puts the sections together, and keeps them in step with the scene."""

import slicer
from slicer.i18n import tr as _

from BeamOrientationLib.logic import BeamOrientationLogic
from BeamOrientationLib.sections import BeamsSection, ResultsSection, StructuresSection, TrainingSection
from SlicerJobsLib.job_bar import JobBar
from SlicerJobsLib.observers import Observers


class Panel:
    def __init__(self, logic: BeamOrientationLogic, ui_path: str) -> None:
        self.logic, self.widget = logic, slicer.util.loadUI(ui_path)
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.bar = JobBar(logic.runner)
        ui.job.layout().addWidget(self.bar.widget)
        self.structures = StructuresSection(ui, logic, self.bar)
        others = [kind(ui, logic, self.bar) for kind in (BeamsSection, ResultsSection, TrainingSection)]
        self._sections = [self.structures, *others]
        self._busy = False
        self._scene_observers, self._state_observers = Observers(), Observers()
        self._scene_observers.add(slicer.mrmlScene, self._find_state, slicer.mrmlScene.EndBatchProcessEvent)
        logic.runner.listeners.append(self._follow_job)
        self._find_state()

    def close(self) -> None:
        self._scene_observers.clear()
        self._state_observers.clear()
        self.logic.runner.listeners.clear()
        self.logic.runner.cancel()

    def _find_state(self) -> None:
        node = self.logic.state.node
        self._state_observers.clear()
        self._state_observers.add(node, self.refresh, "ModifiedEvent", node.ReferenceRemovedEvent)
        self.refresh()

    def _follow_job(self) -> None:
        if self._busy != self.logic.runner.running:
            self._busy = self.logic.runner.running
            self.refresh()

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        ui, usable = self.ui, not self.logic.state.is_newer
        for frame in (ui.structuresSection, ui.beamsSection, ui.resultsSection, ui.trainingSection):
            frame.enabled = usable and not self._busy
        if not usable:
            self.bar.say(_("A later version of this extension saved the scene. Update the extension."), error=True)
            return
        for section in self._sections:
            section.refresh()
