"""3. Run: the settings, and the button."""

import ctk
import qt
from slicer.i18n import tr as _

from motionmodel.settings import POSITIONS
from MotionModelVariationLib import layouts
from MotionModelVariationLib.panel.section import CourseSection
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.section import CLICKED, offer

ALIGNMENTS = {"bone": _("Bone"), "tumour": _("Tumour"), "none": _("Nothing")}
CHOICES = {
    "method": ("methodBox", {"robust": _("Robust"), "paper": _("Paper")}),
    "alignment": ("alignmentBox", {"": _("Bone, and the tumour if marked"), **ALIGNMENTS}),
    "sorting": ("sortingBox", {"phase": _("Phase"), "amplitude": _("Amplitude")}),
    "reconstructor": ("reconstructorBox", {"builtin": _("Built-in FDK"), "rtk": _("RTK")}),
    "patient_position": ("positionBox", {"": _("From the export"), **dict(zip(POSITIONS, POSITIONS))}),
}
NUMBERS = {"tolerance": "double", "spacing": "double", "modes": "int", "phases": "int"}


class RunSection(CourseSection):
    def connect(self) -> None:
        ui = self.ui
        ui.folderEdit.filters = ctk.ctkPathLineEdit.Dirs
        for name, (box, _titles) in CHOICES.items():
            self.on_choice(getattr(ui, box), self.logic.state.change_settings, name)
        for name, kind in NUMBERS.items():
            self._on_number(name, kind)
        self.on(ui.folderEdit, "currentPathChanged(QString)", self._choose_folder)
        self.on(ui.openButton, CLICKED, self._open)
        self.on(ui.runButton, CLICKED, lambda: self.start(self.logic.run()))

    def draw(self) -> None:
        ui, state = self.ui, self.logic.state
        settings = state.settings
        for name, (box, titles) in CHOICES.items():
            offer(getattr(ui, box), titles, getattr(settings, name))
        for name in NUMBERS:
            getattr(ui, f"{name}Box").value = getattr(settings, name)
        if ui.folderEdit.currentPath != state.folder:
            ui.folderEdit.currentPath = state.folder
        ui.runButton.enabled = bool(state.fractions)

    def start(self, job: Job) -> None:
        """Start a job that ends with new results, and make room for them when it does."""

        def then_show() -> Job:
            results = yield from job
            self.ui.loadSection.collapsed = self.ui.tumourSection.collapsed = self.ui.advancedGroup.collapsed = True
            self.ui.resultsSection.collapsed = False
            layouts.show_results(len(results.days))

        self.logic.runner.start(then_show())

    def _on_number(self, name: str, kind: str) -> None:
        box = getattr(self.ui, f"{name}Box")
        self.on(box, f"valueChanged({kind})", lambda: self.logic.state.change_settings(**{name: box.value}))

    def _choose_folder(self) -> None:
        self.logic.state.folder = self.ui.folderEdit.currentPath

    def _open(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.ui.openButton, _("Choose a course's results"))
        if folder and self.may_replace_course():
            self.start(self.logic.open_results(folder))
