"""The module's entry. Slicer runs this file at every start, so whatever is slow to import waits until it is used."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class BeamOrientation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Beam Orientation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Radiotherapy")]
        parent.dependencies = ["MotionModelVariation"]
        parent.contributors = ["MotionModelVariation contributors"]
        parent.helpText = _(
            "Suggests gantry and couch angles for intracranial radiosurgery, from an optimiser or from neural networks "
            "that are trained on your past plans. To try it, press <b>Load sample</b>, then <b>Suggest beams</b>."
        )
        parent.acknowledgementText = _("The networks follow Skrobala and Malicki, Radiotherapy and Oncology, 2014.")
        slicer.app.connect("startupCompleted()", self._register)

    def _register(self) -> None:
        # SlicerJobsLib lies in the other module's folder, which is on the path only once all modules are found.
        from BeamOrientationLib.layout import LAYOUTS
        from SlicerJobsLib import layouts

        layouts.register(LAYOUTS)


class BeamOrientationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from BeamOrientationLib.logic import BeamOrientationLogic
        from BeamOrientationLib.panel import Panel

        super().setup()
        self.logic = BeamOrientationLogic()
        self.panel = Panel(self.logic, self.resourcePath("UI/BeamOrientation.ui"))
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.refresh()

    def cleanup(self) -> None:
        self.panel.close()


class BeamOrientationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_sample(self) -> None:
        from BeamOrientationLib.selftest import check_sample

        check_sample(self)
