"""The parts of ``slicer.ScriptedLoadableModule``, ``slicer.i18n`` and ``SampleData`` that the modules use."""

import types
import unittest
from pathlib import Path

import slicer

from host.standins import exposed

scripted = exposed("slicer.ScriptedLoadableModule")


@exposed("slicer.i18n")
def tr(text):
    return text


@exposed("slicer.i18n")
def translate(context, text):
    return text


@scripted
class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent, self.moduleName = parent, type(self).__name__

    def resourcePath(self, filename):
        return str(Path(self.parent.path).parent / "Resources" / filename)


@scripted
class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        super().__init__()
        self.parent, self.layout = parent, parent.layout()
        self.moduleName = type(self).__name__.removesuffix("Widget")

    def resourcePath(self, filename):
        return str(Path(slicer.util.modulePath(self.moduleName)).parent / "Resources" / filename)

    def setup(self):
        pass

    def cleanup(self):
        pass


@scripted
class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        super().__init__()
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.moduleName)
            node.SetName(self.moduleName)
            node = slicer.mrmlScene.AddNode(node)
        node.SetAttribute("ModuleName", self.moduleName)
        return node


@scripted
class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message, requestedDelay=None, msec=None):
        slicer.util.delayDisplay(message, 100)

    def runTest(self):
        """Slicer runs every method with "test" anywhere in its name."""
        for name in dir(self):
            if "test" in name and callable(getattr(self, name)):
                self.setUp()
                getattr(self, name)()
                self.tearDown()


@exposed("SampleData")
class SampleDataLogic:
    @staticmethod
    def registerCustomSampleDataSource(
        category="Custom", sampleName=None, uris=None, fileNames=None, customDownloader=None, thumbnailFileName=None
    ):
        if len(uris) != len(fileNames):
            raise ValueError("All fields of sample data source must have the same length")
        source = types.SimpleNamespace(
            sampleName=sampleName, customDownloader=customDownloader, thumbnailFileName=thumbnailFileName
        )
        vars(slicer.modules).setdefault("sampleDataSources", {}).setdefault(category, []).append(source)
