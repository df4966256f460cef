"""The layout manager: it arranges views as Slicer's real layout node describes them."""

from xml.etree import ElementTree

import slicer
from PySide6 import QtCore, QtWidgets

from host import views

WIDGETS = {
    "vtkMRMLSliceNode": views.qMRMLSliceWidget,
    "vtkMRMLViewNode": views.qMRMLThreeDWidget,
    "vtkMRMLPlotViewNode": views.qMRMLPlotWidget,
    "vtkMRMLTableViewNode": views.qMRMLTableWidget,
}


class qSlicerLayoutManager(QtCore.QObject):
    layoutChanged = QtCore.Signal(int)
    layout = QtCore.Property(int, lambda self: self._node().GetViewArrangement(), lambda self, n: self.setLayout(n))

    def __init__(self, viewport):
        super().__init__()
        self._viewport, self._widgets, self._description, self._content = viewport, {}, None, None
        QtWidgets.QVBoxLayout(viewport).setContentsMargins(0, 0, 0, 0)
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._node().AddObserver("ModifiedEvent", self._arrange, -10)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, self._arrange, -10)

    def layoutLogic(self):
        return self._logic

    def setLayout(self, layout):
        node = self._node()
        node.SetViewArrangement(layout if node.IsLayoutDescription(layout) else node.SlicerLayoutConventionalView)

    def sliceWidget(self, name):
        return self._widgets.get(("vtkMRMLSliceNode", name))

    def viewWidget(self, node):
        return self._widgets.get((node.GetClassName(), node.GetLayoutName()))

    def _node(self):
        return self._logic.GetLayoutNode()

    def _arrange(self, *_):
        description = self._node().GetCurrentLayoutDescription()
        if slicer.mrmlScene.IsBatchProcessing() or not description:
            return
        if description != self._description:
            self._description = description
            for widget in self._widgets.values():
                widget.setParent(None)
            if self._content:
                self._content.setParent(None)
            self._content = self._build(ElementTree.fromstring(description))
            self._viewport.layout().addWidget(self._content)
        for widget in self._widgets.values():
            widget._node.SetMappedInLayout(widget.parent() is not None)
        self.layoutChanged.emit(self.layout)

    def _build(self, element):
        if element.tag == "view":
            key = kind, name = element.get("class"), element.get("singletontag")
            if key not in self._widgets:
                self._widgets[key] = WIDGETS[kind](slicer.mrmlScene.GetSingletonNode(name, kind))
            return self._widgets[key]
        frame = QtWidgets.QWidget()
        layout = (QtWidgets.QVBoxLayout if element.get("type") == "vertical" else QtWidgets.QHBoxLayout)(frame)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for item in element:
            child = self._build(item[0])
            layout.addWidget(child, int(item.get("splitSize", 500)))
            child.show()
        return frame
