"""Segments as small masks. Slicer's own calls take far longer: they read the whole label map for each segment."""

from typing import Any

import numpy as np
from scipy import ndimage

from SlicerJobsLib.images import Image, translation
from SlicerJobsLib.stamps import until_modified

LABEL_MAP = "Binary labelmap"


def names(node: Any) -> dict[str, str]:
    """By id."""
    segmentation = node.GetSegmentation()
    return {one: segmentation.GetSegment(one).GetName() for one in segmentation.GetSegmentIDs()}


def mask_of(node: Any, segment_id: str) -> Image | None:
    """The box around a segment and one voxel more, as uint8, as it lies in the world. None if it is empty."""
    node.CreateBinaryLabelmapRepresentation()
    segment = node.GetSegmentation().GetSegment(segment_id)
    layer, label = segment.GetRepresentation(LABEL_MAP), segment.GetLabelValue()
    box = _boxes(layer).get(label) if layer and not layer.IsEmpty() else None
    if box is None:
        return None
    labels, corner = Image.of_oriented(layer), [part.start - 1 for part in box[::-1]]
    mask = Image(np.pad(labels.array[box] == label, 1).view(np.uint8), labels.ijk_to_ras @ translation(corner))
    transform = node.GetParentTransformNode()
    return Image.of_oriented(mask.oriented(), transform, interpolate=False) if transform else mask


@until_modified
def _boxes(layer: Any) -> dict[int, tuple[slice, ...] | None]:
    """By label."""
    labels = Image.of_oriented(layer).array
    return dict(enumerate(ndimage.find_objects(labels if labels.dtype.kind in "iu" else labels.astype(np.int16)), 1))
