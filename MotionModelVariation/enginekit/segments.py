"""The regions in a Slicer segmentation, a label map or a mask."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import header_tags, open_image, read_volumes

MAX_LABELS = 255


@dataclass(frozen=True)
class Segment:
    name: str
    inside: np.ndarray
    """[k, j, i] bool, cropped to the region. A single voxel where it is empty."""
    grid: Grid
    named: bool = True
    """False in a label map, whose regions go by their values."""


def read_segments(path: Path) -> list[Segment]:
    with open_image(path) as reader:
        tags = header_tags(reader)
    layers, grid = read_volumes(path, thinnest=1, dtype=None)
    numbers = sorted({int(found[1]) for key in tags if (found := re.fullmatch(r"Segment(\d{1,6})_(ID|Name)", key))})
    if not numbers:
        values = np.unique(layers[layers != 0])
        if len(layers) > 1 or len(values) > MAX_LABELS:
            raise InputError(f"{path} is an image, not a mask. Choose a mask or a segmentation.")
        return [
            replace(_cropped(f"{value:g}", layers[0] == value, grid), named=False) for value in values.tolist() or [1]
        ]
    segments = []
    for n in numbers:
        name = tags.get(f"Segment{n}_Name") or f"Segment {n + 1}"
        try:
            # Before Slicer 4.11, each segment had a layer to itself, and neither key.
            inside = layers[int(tags.get(f"Segment{n}_Layer", n))] == int(tags.get(f"Segment{n}_LabelValue", 1))
        except (ValueError, IndexError, OverflowError) as error:
            raise InputError(f"{path}: the segment '{name}' is damaged. Save it from Slicer again.") from error
        segments.append(_cropped(name, inside, grid))
    return segments


def _cropped(name: str, inside: np.ndarray, grid: Grid) -> Segment:
    across = np.asarray(inside.any(0))
    used = map(np.flatnonzero, (inside.any((1, 2)), across.any(1), across.any(0)))
    box = tuple(slice(some[0], some[-1] + 1) if len(some) else slice(0, 1) for some in used)
    origin = grid.to_lps(np.array([part.start for part in box[::-1]]))
    part = inside[box].copy()
    return Segment(name, part, replace(grid, size=part.shape[::-1], origin_lps=tuple(origin.tolist())))
