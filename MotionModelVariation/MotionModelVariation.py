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

from MotionModelVariationLib.layouts import LAYOUTS
from SlicerJobsLib import layouts


class MotionModelVariation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Motion Model Variation")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Radiotherapy")]
        parent.dependencies = [
            "Cameras",
            "Colors",
            "Markups",
            "Plots",
            "SampleData",
            "Segmentations",
            "Sequences",
            "Tables",
            "Texts",
        ]
        parent.contributors = ["MotionModelVariation contributors"]
        parent.helpText = _(
            "Builds a model of breathing motion from each day's 4D CT or cone-beam scan, and says whether the first "
            "day's model can still be used, and by how many millimetres it is off. "
            "To try it, press <b>Load sample</b>, then <b>Run</b>."
        )
        parent.acknowledgementText = _("Built on SimpleITK, scikit-learn, numba and RTK.")
        slicer.app.connect("startupCompleted()", self._register)

    def _register(self) -> None:
        import SampleData

        layouts.register(LAYOUTS)
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="MotionModelVariation",
            sampleName="BreathingThoraxCourse",
            # Nothing is downloaded, but Sample Data fails without these lists.
            uris=[],
            fileNames=[],
            thumbnailFileName=self.resourcePath("Icons/BreathingThoraxCourse.png"),
            customDownloader=self._load_sample,
        )

    def _load_sample(self, source: Any) -> None:
        slicer.util.selectModule(self.moduleName)
        slicer.util.getModuleWidget(self.moduleName).panel.load.load_sample()


class MotionModelVariationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from MotionModelVariationLib.logic import MotionModelVariationLogic
        from MotionModelVariationLib.panel.panel import Panel

        super().setup()
        self.logic = MotionModelVariationLogic()
        self.panel = Panel(self.logic, self.resourcePath("UI/MotionModelVariation.ui"))
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.refresh()

    def cleanup(self) -> None:
        self.panel.close()


class MotionModelVariationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_phantom(self) -> None:
        from MotionModelVariationLib.selftest import check_phantom

        check_phantom(self)
