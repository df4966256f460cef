"""Scene nodes, and sets of them that are one result."""

from collections.abc import Iterable
from typing import Any

import slicer
import vtk

OWNED = "MotionModelVariation.Result"
"""The attribute that marks the extension's own nodes."""
VOLUME = "vtkMRMLScalarVolumeNode"
MODEL = "vtkMRMLModelNode"


class NodeSet:
    """``node`` refers to the others by role. They are filed in one folder of the Data module, and go together."""

    parts_role: str
    """The role that lists them all."""

    def __init__(self, node: Any, folder_key: str, folder_name: str) -> None:
        self.node, self._folder_key, self._folder_name = node, folder_key, folder_name

    def get(self, role: str) -> Any:
        return self.node.GetNodeReference(role)

    def get_all(self, role: str) -> list[Any]:
        return _references(self.node, role)

    def add(self, role: str, kind: str, name: str) -> Any:
        return self.keep(role, slicer.mrmlScene.AddNewNodeByClass(kind, name))

    def keep(self, role: str, node: Any, parts: Iterable[Any] = ()) -> Any:
        """Own ``node`` and its ``parts``."""
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        self.node.SetNodeReferenceID(role, node.GetID())
        for part in dict.fromkeys([node, *parts]):
            if part.IsA("vtkMRMLStorableNode"):
                part.SetName(savable(part.GetName()))
            part.SetAttribute(OWNED, "1")
            self.node.AddNodeReferenceID(self.parts_role, part.GetID())
            if not part.GetHideFromEditors():
                hierarchy.CreateItem(self._folder_item(), part)
        return node

    def remove(self) -> None:
        if not self.node.GetScene():
            return
        folder = self._folder_item()
        remove_nodes([self.node, *reversed(self.get_all(self.parts_role))])
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        if not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)

    def _folder_item(self) -> int:
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        folder = hierarchy.GetItemByUID(OWNED, self._folder_key)
        if not folder:
            folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), self._folder_name)
            hierarchy.SetItemUID(folder, OWNED, self._folder_key)
            hierarchy.SetItemExpanded(folder, False)
        return folder


def remove_nodes(nodes: Iterable[Any]) -> None:
    """Remove nodes with their display and storage nodes. Colours go last, since a legend needs them to the end."""
    for node in sorted(filter(None, nodes), key=lambda one: one.IsA("vtkMRMLColorNode")):
        if node.GetScene():
            owned = _references(node, "display") + _references(node, "storage")
            slicer.mrmlScene.RemoveNode(node)
            remove_nodes(owned)


def savable(name: str) -> str:
    """Slicer names a node's file after it. With & the saved scene cannot be opened, and Windows refuses the others."""
    return name.translate(str.maketrans("&<>\\", "+‹›_"))


def to_world(transform_node: Any) -> Any:
    """The VTK transform of a node's parent, which may be None, and of all above it."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(transform_node, None, transform)
    return transform


def set_window(volume: Any, lowest: float, highest: float) -> None:
    if not volume.GetDisplayNode():
        # The default display node would first spend a long time on a window of its own.
        display = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode")
        display.SetAutoWindowLevel(False)
        display.SetDefaultColorMap()
        volume.SetAndObserveDisplayNodeID(display.GetID())
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevelMinMax(lowest, highest)


def rgb(colour: str) -> list[float]:
    """From ``#rrggbb``."""
    return [byte / 255 for byte in bytes.fromhex(colour[1:])]


def _references(node: Any, role: str) -> list[Any]:
    return list(filter(None, (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))))
