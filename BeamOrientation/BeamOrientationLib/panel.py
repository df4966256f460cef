"""Puts the sections together."""

from BeamOrientationLib.logic import BeamOrientationLogic
from BeamOrientationLib.sections import BeamsSection, ResultsSection, StructuresSection, TrainingSection
from SlicerJobsLib.panel import JobPanel


class Panel(JobPanel):
    def __init__(self, logic: BeamOrientationLogic, ui_path: str) -> None:
        super().__init__(logic, ui_path)
        shared = self.ui, logic, self.bar
        self.structures = StructuresSection(*shared)
        self._sections = [self.structures, BeamsSection(*shared), ResultsSection(*shared), TrainingSection(*shared)]
        self.refresh()

    def draw(self) -> None:
        ui = self.ui
        for frame in (ui.structuresSection, ui.beamsSection, ui.resultsSection, ui.trainingSection):
            frame.enabled = not self.logic.runner.running
        for section in self._sections:
            section.refresh()
