"""3. Run: the settings, and the button."""

import ctk
import qt
from slicer.i18n import tr as _

from motionmodel.settings import POSITIONS
from MotionModelVariationLib.panel.section import CourseSection
from SlicerJobsLib.section import CLICKED, offer, show_path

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
        self.on_path(ui.folderEdit, self._choose_folder)
        self.on(ui.openButton, CLICKED, self._open)
        self.on(ui.runButton, CLICKED, lambda: self.start_and_show(self.logic.run()))

    def draw(self) -> None:
        ui, state = self.ui, self.logic.state
        settings = state.settings
        for name, (box, titles) in CHOICES.items():
            offer(getattr(ui, box), titles, getattr(settings, name))
        for name in NUMBERS:
            getattr(ui, f"{name}Box").value = getattr(settings, name)
        show_path(ui.folderEdit, state.folder)
        ui.runButton.enabled = bool(state.fractions)

    def _on_number(self, name: str, kind: str) -> None:
        box = getattr(self.ui, f"{name}Box")
        self.on(box, f"valueChanged({kind})", lambda: self.logic.state.change_settings(**{name: box.value}))

    def _choose_folder(self, folder: str) -> None:
        self.logic.state.folder = folder

    def _open(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(self.ui.openButton, _("Choose a course's results"))
        if folder and self.may_replace_course():
            self.start_and_show(self.logic.open_results(folder))
