"""Slicer's widgets, after their headers in Libs/MRML/Widgets and the Segmentations module."""

import slicer
from PySide6 import QtCore, QtWidgets

from host.standins import exposed, row, stored


@exposed("slicer")
class qMRMLWidget(QtWidgets.QWidget):
    """It passes the scene to no child by itself: a connection or a call must do that."""

    mrmlSceneChanged = QtCore.Signal(object)
    _scene = None

    def setMRMLScene(self, scene):
        self._scene = scene
        self.mrmlSceneChanged.emit(scene)

    def mrmlScene(self):
        return self._scene


@exposed("slicer")
class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Like the real one, it picks a node by itself when "None" is not on offer, and tells of that too."""

    currentNodeChanged = QtCore.Signal(object)
    nodeActivated = QtCore.Signal(object)
    nodeTypes = stored("QStringList", "nodeTypes", [], "_fill")
    noneEnabled = stored(bool, "noneEnabled", False, "_fill")
    noneDisplay = stored(str, "noneDisplay", "None", "_fill")
    showHidden = stored(bool, "showHidden", False, "_fill")
    showChildNodeTypes = stored(bool, "showChildNodeTypes", True, "_fill")
    addEnabled = stored(bool, "addEnabled", True)
    removeEnabled = stored(bool, "removeEnabled", True)
    renameEnabled = stored(bool, "renameEnabled", False)
    editEnabled = stored(bool, "editEnabled", False)
    selectNodeUponCreation = stored(bool, "selectNodeUponCreation", True)
    currentNodeID = QtCore.Property(str, lambda self: self._id(), lambda self, id: self.setCurrentNodeID(id))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._box = None, QtWidgets.QComboBox()
        self._box.currentIndexChanged.connect(self._announce)
        self._box.activated.connect(lambda: self.nodeActivated.emit(self.currentNode()))
        row(self, self._box)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        self._scene = scene
        self.setEnabled(True)
        events = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent
        tags = [scene.AddObserver(event, self._fill, 10) for event in events]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self._fill()

    def mrmlScene(self):
        return self._scene

    def currentNode(self):
        return self._scene.GetNodeByID(self._id()) if self._id() else None

    def setCurrentNode(self, node):
        self.setCurrentNodeID(node.GetID() if node else "")

    def setCurrentNodeID(self, node_id):
        self._fill()
        self._box.setCurrentIndex(self._box.findData(node_id or ""))

    def nodeCount(self):
        return self._box.count() - self.noneEnabled

    def _id(self):
        return self._box.currentData() or ""

    def _announce(self):
        self.currentNodeChanged.emit(self.currentNode())

    def _fill(self, *_):
        if not self._scene or self._scene.IsBatchProcessing():
            return
        before = self._id()
        with QtCore.QSignalBlocker(self._box):
            self._box.clear()
            if self.noneEnabled:
                self._box.addItem(self.noneDisplay, "")
            for kind in self.nodeTypes:
                for node in slicer.util.getNodesByClass(kind):
                    listed = self.showChildNodeTypes or node.GetClassName() == kind
                    if listed and (self.showHidden or not node.GetHideFromEditors()):
                        self._box.addItem(node.GetName(), node.GetID())
            self._box.setCurrentIndex(max(self._box.findData(before), 0))
        if self._id() != before:
            self._announce()
