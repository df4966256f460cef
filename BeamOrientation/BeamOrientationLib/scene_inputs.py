"""Scene nodes as files for the engine, as they lie in the world."""

import re
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from enginekit.errors import InputError
from SlicerJobsLib.nodes import Image


def write_segmentation(node: Any, folder: Path) -> Path:
    """A copy is written, so the user's node keeps its transform, representation and file."""
    copy, path = slicer.vtkMRMLSegmentationNode(), _path(node, folder, ".seg.nrrd")
    copy.GetSegmentation().DeepCopy(node.GetSegmentation())
    if not copy.GetSegmentation().GetNumberOfSegments():
        raise InputError(_("{name} has no segments. Draw the target and the organs first.").format(name=node.GetName()))
    if transform := node.GetParentTransformNode():
        to_world = vtk.vtkGeneralTransform()
        transform.GetTransformToWorld(to_world)
        copy.ApplyTransform(to_world)
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    if not (copy.SetSourceRepresentationToBinaryLabelmap() and storage.WriteData(copy)):
        raise InputError(_("Could not write {path}. Check the free disk space.").format(path=path))
    return path


def write_ct(node: Any, folder: Path) -> Path:
    if not node.GetImageData():
        raise InputError(_("{name} holds no image. Choose the planning CT, or none.").format(name=node.GetName()))
    path = _path(node, folder, ".nrrd")
    Image.of_volume(node, node.GetParentTransformNode()).write(path)
    return path


def _path(node: Any, folder: Path, ending: str) -> Path:
    """Named after the node, since the engine's messages name the file."""
    return folder / (re.sub(r"[^\w -]", "_", node.GetName() or "node")[:60] + ending)
