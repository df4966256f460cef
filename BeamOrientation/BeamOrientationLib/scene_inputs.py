"""Scene nodes as files for the engine, as they lie in the world.

The files are not named after the nodes, which are often named after the patient.
"""

from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from enginekit.errors import InputError
from SlicerJobsLib import segments
from SlicerJobsLib.images import Image
from SlicerJobsLib.jobs import Job, Step
from SlicerJobsLib.nodes import to_world
from SlicerJobsLib.stamps import until_modified


def write_segmentation(node: Any, folder: Path) -> Job:
    """Returns a file for each segment that is not empty."""
    paths, names = [], segments.names(node)
    for number, (segment_id, name) in enumerate(names.items()):
        yield Step(_("Reading the structures"), number / len(names))
        if mask := segments.mask_of(node, segment_id):
            paths.append(folder / f"segment-{number + 1}.seg.nrrd")
            mask.write(paths[-1], Segment0_Name=name)
    if not paths:
        raise InputError(_("{name} is empty. Draw the target and the organs first.").format(name=node.GetName()))
    return paths


def write_ct(node: Any, folder: Path) -> Path:
    if not node.GetImageData():
        raise InputError(_("{name} holds no image. Choose the planning CT, or none.").format(name=node.GetName()))
    path = folder / "CT.nrrd"
    Image.of_volume(node, node.GetParentTransformNode()).write(path)
    return path


def fingerprint(node: Any) -> list[Any]:
    """Its parent transform, and its name or its segments' names and sizes. Saved scenes hold a digest of this."""
    if node is None:
        return []
    parent = to_world(node.GetParentTransformNode())
    place = [np.round(parent.TransformPoint(point), 2).tolist() for point in 100 * np.eye(3)]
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
    return _voxel_counts(shape).get(label, 0)


@until_modified
def _voxel_counts(labels: Any) -> dict[int, int]:
    """By label. Many segments share one label map, so it is read once for all."""
    voxels = vtk_to_numpy(labels.GetPointData().GetScalars())
    return dict(enumerate(np.bincount(voxels[voxels > 0].astype(int)).tolist()))
