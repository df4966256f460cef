"""Scene nodes as files for the engine, as they lie in the world."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from enginekit.errors import InputError
from SlicerJobsLib.nodes import Image

_VOXEL_COUNTS: dict[tuple[int, int], int] = {}
"""By modification time, which VTK never gives twice, and label."""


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


def fingerprint(node: Any) -> list[Any]:
    """What changes when a segmentation or a volume is edited or moved, but not when the scene is saved and loaded."""
    if node is None:
        return []
    to_world = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, to_world)
    place = [np.round(to_world.TransformPoint(point), 2).tolist() for point in 100 * np.eye(3)]
    if not node.IsA("vtkMRMLSegmentationNode"):
        return [place, node.GetName()]
    segmentation = node.GetSegmentation()
    segments = map(segmentation.GetSegment, segmentation.GetSegmentIDs())
    source = segmentation.GetSourceRepresentationName()
    return [place, [(one.GetName(), _size(one.GetRepresentation(source), one.GetLabelValue())) for one in segments]]


def _size(shape: Any, label: int) -> int:
    """Voxels for a label map, points for a surface or contours."""
    if not shape or not shape.GetNumberOfPoints():
        return 0
    if not shape.IsA("vtkImageData"):
        return shape.GetNumberOfPoints()
    key = shape.GetMTime(), label
    if key not in _VOXEL_COUNTS:
        _VOXEL_COUNTS[key] = int(np.count_nonzero(vtk_to_numpy(shape.GetPointData().GetScalars()) == label))
    return _VOXEL_COUNTS[key]


def _path(node: Any, folder: Path, ending: str) -> Path:
    """Named after the node, since the engine's messages name the file."""
    return folder / (re.sub(r"[^\w -]", "_", node.GetName() or "node")[:60] + ending)
