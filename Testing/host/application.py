"""``slicer.app``, the main window, and what a test does as the user."""

import atexit
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
import time
import traceback
import types
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtTest, QtWidgets
from PySide6.QtCore import Qt

from host import pythonqt, standins
from host.layout import qSlicerLayoutManager
from host.pythonqt import raw, wrap

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Models": "vtkSlicerModelsLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Texts": "vtkSlicerTextsLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Volumes": "vtkSlicerVolumesLogic",
}
WINDOW_PX = (1560, 1000)
PANEL_PX = 480

# Like Slicer's launcher, this stays alive as the parent of Python, and sets a variable that crashes ITK wheels.
# Like Windows, it refuses a long command line.
LAUNCHER = """#!/bin/sh
export ITK_AUTOLOAD_PATH=/slicer/ITKFactories PYTHONNOUSERSITE=1
[ "$(printf %s "$*" | wc -c)" -lt 32767 ] || exit 1
{python} "$@"
exit $?
"""


class qSlicerApplication(QtCore.QObject):
    startupCompleted = QtCore.Signal()
    aboutToQuit = QtCore.Signal()
    applicationStateChanged = QtCore.Signal(Qt.ApplicationState)
    applicationName = standins.stored(str, "applicationName", "Slicer")
    temporaryPath = standins.stored(str, "temporaryPath", "")
    cachePath = standins.stored(str, "cachePath", "")
    defaultScenePath = standins.stored(str, "defaultScenePath", "")
    _logic = _layout_manager = None
    _testing = False

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layout_manager

    def testingEnabled(self):
        return self._testing

    def processEvents(self):
        QtWidgets.QApplication.processEvents()

    def topLevelWidgets(self):
        return QtWidgets.QApplication.topLevelWidgets()

    def setOverrideCursor(self, cursor):
        QtWidgets.QApplication.setOverrideCursor(cursor)

    def restoreOverrideCursor(self):
        QtWidgets.QApplication.restoreOverrideCursor()

    def pauseRender(self):
        """Views here render only when painted."""

    resumeRender = pauseRender


class Host:
    """The running application. ``problems`` gathers what Slicer would only print: errors in slots and in VTK."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="slicer-host-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        self.problems, self.modules, self.widget, self.clicks = [], {}, None, 0
        self._qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication(["Slicer", "-platform", "offscreen"])
        self._qt.setFont(QtGui.QFont("DejaVu Sans", 9))
        self._watch_vtk()
        pythonqt.install()
        standins.load_all()
        self.user = sys.modules["host.standins.dialogs"].USER
        self._start_application()
        self._start_scene()
        self._start_window()
        self.use_python(sys.executable)

    def use_python(self, *command):
        """Choose the interpreter behind ``PythonSlicer``."""
        launcher = self.folder / "bin" / "PythonSlicer"
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(LAUNCHER.format(python=shlex.join(map(str, command))))
        launcher.chmod(0o755)
        if shutil.which("PythonSlicer") != str(launcher):
            os.environ["PATH"] = f"{launcher.parent}{os.pathsep}{os.environ['PATH']}"

    def load(self, path):
        """Discover a scripted module as Slicer does at its start. Returns the Python module."""
        path = Path(path)
        if path.stem not in self.modules:
            if str(path.parent) not in sys.path:
                sys.path.append(str(path.parent))
            description = types.SimpleNamespace(path=str(path), name=path.stem)
            setattr(slicer.modules, path.stem.lower(), description)
            module = self._execute(path)
            description.instance = getattr(module, path.stem)(description)
            self._application.startupCompleted.emit()
        return self.modules[path.stem]

    def open(self, path):
        """Select a scripted module. Returns its Widget object."""
        self.close()
        parent = slicer.qMRMLWidget()
        QtWidgets.QVBoxLayout(raw(parent))
        parent.setMRMLScene(slicer.mrmlScene)
        self._set_up(self.load(path), parent)
        self.panel.setWidget(raw(parent))
        self.widget.enter()
        return self.widget

    def reload(self):
        """Press "Reload" in the developer's section. Slicer only hides the old controls, and does not call enter."""
        module, parent = self._execute(Path(slicer.util.modulePath(self.widget.moduleName))), self.widget.parent
        self.widget.cleanup()
        while item := raw(parent).layout().takeAt(0):
            item.widget().hide()
        self._set_up(module, parent)
        self._qt.processEvents()
        return self.widget

    def _set_up(self, module, parent):
        self.widget = getattr(module, f"{module.__name__}Widget")(parent)
        setattr(slicer.modules, f"{module.__name__}Widget", self.widget)
        self.widget.setup()

    def close(self):
        if self.widget:
            self.widget.cleanup()
            self.panel.takeWidget().deleteLater()
            QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
            self.widget = None

    def announce_quit(self):
        self._application.aboutToQuit.emit()

    def come_back(self):
        """Return to Slicer from another program."""
        self.show()
        self._application.applicationStateChanged.emit(Qt.ApplicationActive)

    def reset(self):
        self.close()
        self.window.hide()
        slicer.mrmlScene.Clear(False)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.user.__init__(data_folder=str(self.folder / "data"))
        self.use_python(sys.executable)
        self.clicks = 0

    def click(self, button):
        """Press a button, provided that a user could."""
        self._reach(button).click()

    def choose(self, box, text):
        """Pick the first entry of a combo box or node selector that contains ``text``."""
        box = self._reach(box)
        box = box.findChild(QtWidgets.QComboBox) or box
        index = box.findText(text, Qt.MatchContains)
        assert index >= 0, f"{text} is not among {[box.itemText(n) for n in range(box.count())]}"
        box.setCurrentIndex(index)
        box.activated.emit(index)

    def _reach(self, widget):
        """Count the clicks that a control takes, with one for each folded section around it."""
        widget = parent = raw(widget)
        assert widget.isEnabled() and widget.isVisibleTo(self.window), f"{widget.objectName()} cannot be clicked"
        while parent := parent.parentWidget():
            if parent.property("collapsed"):
                self.clicks += parent.setProperty("collapsed", False)
        self.clicks += 1
        return widget

    def drag(self, view_name, start_ras, end_ras):
        """Drag the mouse in a slice view. With equal ends it is a click."""
        self.show()
        widget = raw(slicer.app.layoutManager().sliceWidget(view_name))
        view, to_xy = widget.sliceView(), vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(widget.mrmlSliceNode().GetXYToRAS(), to_xy)
        ends = (to_xy.MultiplyPoint((*ras, 1)) for ras in (start_ras, end_ras))
        start, end = (QtCore.QPoint(round(x), view.height() - 1 - round(y)) for x, y, *_ in ends)
        steps = [("Move", start + QtCore.QPoint(1, 0)), ("Move", start), ("Press", start)]
        steps += [("Move", (start + end) / 2), ("Move", end)] if start != end else []
        for kind, point in [*steps, ("Release", end)]:
            event = QtGui.QMouseEvent(QtCore.QEvent.MouseMove, point, point, Qt.NoButton, Qt.NoButton, Qt.NoModifier)
            getattr(view, f"mouse{kind}Event")(event)
            self._qt.processEvents()
        self.clicks += 1

    def wait(self, condition, seconds=300):
        """Run the event loop until ``condition()`` holds."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            QtTest.QTest.qWait(10)

    def show(self):
        """Show the window and draw whatever has changed."""
        self.window.show()
        for _ in range(3):
            self._qt.processEvents()

    def screenshot(self, path, widget=None):
        self.show()
        assert (raw(widget) or self.window).grab().save(str(path))

    def pixels(self, view):
        """What a slice or 3D view shows: [row, column, RGB]."""
        self.show()
        return raw(view)._pixels()

    def save_scene(self, path):
        assert slicer.mrmlScene.WriteToMRB(str(path))

    def load_scene(self, path):
        assert slicer.mrmlScene.ReadFromMRB(str(path), False)

    def record_exception(self, *error):
        """For ``sys.excepthook``."""
        self.problems.append("".join(traceback.format_exception(*error)))

    def _execute(self, path):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = self.modules[path.stem] = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _watch_vtk(self):
        @vtk.calldata_type(vtk.VTK_STRING)
        def record(caller, event, text):
            self.problems.append(text)

        vtk.vtkOutputWindow.GetInstance().AddObserver("ErrorEvent", record)

    def _start_application(self):
        self._application = qSlicerApplication()
        slicer.app = wrap(self._application)
        for name in ("temporaryPath", "cachePath", "defaultScenePath"):
            (self.folder / name).mkdir()
            setattr(slicer.app, name, str(self.folder / name))
        self.user.data_folder = str(self.folder / "data")

    def _start_scene(self):
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        crosshair = slicer.vtkMRMLCrosshairNode()
        crosshair.SetCrosshairName("default")
        scene.AddNode(crosshair)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
        cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
        cache.SetRemoteCacheDirectory(slicer.app.cachePath)
        files.SetCacheManager(cache)
        scene.SetCacheManager(cache)
        scene.SetDataIOManager(files)

        application = self._application._logic = slicer.vtkSlicerApplicationLogic()
        application.SetMRMLScene(scene)
        application.SetTemporaryPath(slicer.app.temporaryPath)
        (self.folder / "share" / "ColorFiles").mkdir(parents=True)
        application.SetShareDirectory("share")
        application.SetHomeDirectory(str(self.folder))
        application.SetSliceLogics(vtk.vtkCollection())
        application.SetViewLogics(vtk.vtkCollection())
        slicer.modules = types.SimpleNamespace()
        for name, kind in LOGICS.items():
            logic = getattr(slicer, kind)()
            logic.SetMRMLApplicationLogic(application)
            logic.SetMRMLScene(scene)
            application.SetModuleLogic(name, logic)
            setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
        application.SetColorLogic(slicer.modules.colors.logic())
        slicer.modules.colors.logic().AddDefaultColorNodes()
        _follow_subject_hierarchy(scene)
        self._playback = QtCore.QTimer(interval=20, timeout=slicer.modules.sequences.logic().UpdateAllProxyNodes)
        self._playback.start()

    def _start_window(self):
        self.window = QtWidgets.QWidget(objectName="qSlicerMainWindow")
        self.window.resize(*WINDOW_PX)
        self.panel, viewport = QtWidgets.QScrollArea(widgetResizable=True), QtWidgets.QWidget()
        self.panel.setFixedWidth(PANEL_PX)
        standins.row(self.window, self.panel, viewport)
        self._application._layout_manager = qSlicerLayoutManager(viewport)
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)


def _follow_subject_hierarchy(scene):
    """As qSlicerSubjectHierarchyPluginLogic does: data nodes get an item when they come, and lose it when they go."""
    resolve = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def added(caller, event, node):
        if node.IsA("vtkMRMLStorableNode") and not node.GetHideFromEditors() and not scene.IsBatchProcessing():
            hierarchy = scene.GetSubjectHierarchyNode()
            hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def going(caller, event, node):
        if not scene.IsBatchProcessing() and (item := scene.GetSubjectHierarchyNode().GetItemByDataNode(node)):
            scene.GetSubjectHierarchyNode().RemoveItem(item, False, False)

    scene.AddObserver(scene.NodeAddedEvent, added)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, going)
    for event in (scene.EndImportEvent, scene.EndCloseEvent):
        scene.AddObserver(event, lambda *_: resolve(scene))
    resolve(scene)
