"""A few numbers that change when an input does, but not when the scene is saved and loaded.

An input that is out of reach has none, and counts as unchanged: a saved scene must work on another computer.
"""

import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from enginekit.grid import moved
from enginekit.output import DESKTOP_LITTER, is_output
from SlicerJobsLib.images import Image
from SlicerJobsLib.nodes import to_world

T = TypeVar("T")
Stamp = list[float] | None
SAVING_ERROR_MM = 0.01
MOST_REMEMBERED = 1000


def same(then: Stamp, now: Stamp) -> bool:
    if then is None or now is None:
        return True
    return len(then) == len(now) and np.allclose(then, now, rtol=0, atol=SAVING_ERROR_MM)


def all_same(then: Mapping[str, Stamp], now: Mapping[str, Stamp]) -> bool:
    return all(same(stamp, now.get(name)) for name, stamp in then.items())


def of_files(paths: Iterable[str]) -> Stamp:
    """Sizes and times. Each folder is listed once, which on a network drive is far quicker than asking for each."""
    wanted = defaultdict(set)
    for folder, name in map(os.path.split, paths):
        wanted[folder].add(name)
    facts = []
    try:
        for folder, names in wanted.items():
            found = [entry for entry in os.scandir(folder) if entry.name in names]
            if len(found) < len(names):
                return None
            facts += [fact for entry in found for fact in _facts(entry)]
    except OSError:
        return None
    return [zlib.crc32(repr(sorted(facts)).encode())]


def of_volume(volume: Any, transform: Any) -> Stamp:
    """Its voxels, and where it lies under the transform node ``transform``."""
    if not volume or not volume.GetImageData():
        return None
    image = Image.of_volume(volume)
    lattice = np.indices((3, 3, 3)).reshape(3, -1).T / 2 * image.array.shape[::-1]
    return [_checksum(volume.GetImageData()), *_in_world(moved(image.ijk_to_ras, lattice), transform)]


def of_segmentation(node: Any) -> Stamp:
    """Where the middle of its label maps lies."""
    layers = [layer for layer in _layers(node.GetSegmentation()) if layer.IsA("vtkImageData") and not layer.IsEmpty()]
    *moment, count = sum(map(_moment, layers), np.zeros(4))
    return _in_world([np.array(moment) / count], node.GetParentTransformNode()) if count else []


def until_modified(measure: Callable[[Any], T]) -> Callable[[Any], T]:
    """Remember what is measured of a VTK object by its modification time, which VTK never gives twice."""
    known: dict[int, T] = {}

    @wraps(measure)
    def remembered(data: Any) -> T:
        if (time := data.GetMTime()) not in known:
            if len(known) > MOST_REMEMBERED:
                known.clear()
            known[time] = measure(data)
        return known[time]

    return remembered


def _facts(entry: os.DirEntry[str]) -> list[tuple[str, int, int]]:
    if not entry.is_dir():
        return [(entry.name, entry.stat().st_size, entry.stat().st_mtime_ns)]
    inside = (one for one in os.scandir(entry) if not one.name.startswith(".") and one.name not in DESKTOP_LITTER)
    own = (one for one in inside if not one.is_dir() or not (one.is_symlink() or is_output(Path(one))))
    return [fact for one in own for fact in _facts(one)]


def _in_world(points: Iterable[np.ndarray], transform: Any) -> list[float]:
    moving = to_world(transform)
    return [value for point in points for value in moving.TransformPoint(point)]


def _layers(segmentation: Any) -> list[Any]:
    return list(filter(None, map(segmentation.GetLayerDataObject, range(segmentation.GetNumberOfLayers()))))


@until_modified
def _checksum(image: Any) -> int:
    return zlib.crc32(memoryview(image.GetPointData().GetScalars()))


@until_modified
def _moment(layer: Any) -> np.ndarray:
    """The sum of the labelled voxels' (R, A, S, 1)."""
    labels = Image.of_oriented(layer)
    inside = (labels.array != 0).view(np.uint8)
    by_slice, rest = inside.reshape(len(inside), -1).sum(1, np.uint32), inside.sum(0, np.uint16)
    i, j, k = (counts @ np.arange(len(counts), dtype=float) for counts in (rest.sum(0), rest.sum(1), by_slice))
    return labels.ijk_to_ras @ (i, j, k, by_slice.sum())
