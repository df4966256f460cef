"""The tumour, from a sphere, a Slicer markups ROI, a segmentation, a mask or an RTSTRUCT."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import image_suffix
from enginekit.rtstruct import read_structure_set
from enginekit.segments import read_segments
from motionmodel.limits import MAX_TEXT_BYTES
from motionmodel.motion import Tumour
from motionmodel.sampling import sample
from motionmodel.settings import CompareSettings

TARGET_NAMES = {"GTV": r"(?<![a-z])gtv|tumou?r|lesion", "ITV": r"itv|igtv", "CTV": r"ctv", "PTV": r"ptv"}
"""Where a file holds several structures, the tightest target is taken."""
SUBTRACTION = r"(?:[a-z]{4}[\w ]*?\s*-|minus|(?<![a-z])sub)[\s_]*i?(?:[gicp]tv)"
"""As in Lungs-GTV, which is the lungs without the tumour."""
LARGEST_CC = 1500
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def read_tumour(settings: CompareSettings) -> Tumour | None:
    if settings.tumour_sphere:
        centre, radius = np.array(settings.tumour_sphere[:3]), settings.tumour_sphere[3]
        corners = centre + 2 * radius * CORNERS
        return _rasterise("The tumour sphere", corners, lambda at: np.linalg.norm(at - centre, axis=-1) <= radius)
    if (path := settings.tumour) is None:
        return None
    if path.suffix.lower() == ".json":
        return _from_markups(path, settings.tumour_name)
    if image_suffix(path):
        return _from_segment(path, settings.tumour_name)
    return _from_structures(path, settings.tumour_name)


def _from_structures(path: Path, wanted: str | None) -> Tumour:
    held = read_structure_set(path)
    structure = held.structures[_choose([one.name for one in held.structures], wanted, path)]
    tumour = _plausible(_rasterise(str(path), structure.bounds_lps, structure.contains), structure.name, wanted)
    return replace(tumour, frame_uid=structure.frame_uid, series_uid=held.series_uid)


def _plausible(tumour: Tumour, name: str, wanted: str | None) -> Tumour:
    if wanted is None and tumour.volume_cc > LARGEST_CC:
        raise InputError(
            f"{tumour.source}: '{name}' holds {tumour.volume_cc:,.0f} cc, which is an organ's size. "
            "Name the tumour with --tumour-name."
        )
    return replace(tumour, kind=_kind(name))


def _kind(name: str) -> str:
    if re.search(SUBTRACTION, name, re.IGNORECASE):
        return ""
    return next((kind for kind, expression in TARGET_NAMES.items() if re.search(expression, name, re.IGNORECASE)), "")


def _rasterise(source: str, corners_lps: np.ndarray, contains: Callable[[np.ndarray], np.ndarray]) -> Tumour:
    low, high = corners_lps.min(0), corners_lps.max(0)
    if not 0.1 < (high - low).min() <= (high - low).max() < 2000:
        raise InputError(f"{source} has no volume, or is over 2 m wide. Draw it around the tumour, in mm.")
    spacing = float((high - low).max() / 64)
    grid = Grid.around(corners_lps, spacing, 1.5 * spacing)
    mask = contains(grid.points(np.ones(grid.shape, bool))).reshape(grid.shape)
    if not mask.any():
        raise InputError(f"{source} encloses nothing. Draw it around the tumour.")
    return Tumour(grid, mask, source)


def _choose(names: Sequence[str], wanted: str | None, path: Path) -> int:
    if wanted is None and len(names) == 1:
        return 0
    if wanted is None:
        choices = [[n for n, name in enumerate(names) if _kind(name) == kind] for kind in TARGET_NAMES]
    else:
        choices = [[n for n, name in enumerate(names) if name.strip().casefold() == wanted.strip().casefold()]]
    if len(best := next(filter(None, choices), [])) == 1:
        return best[0]
    raise InputError(f"{path} holds {', '.join(names) or 'no structures'}. Name the tumour with --tumour-name.")


def _from_markups(path: Path, wanted: str | None) -> Tumour:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is too large for a markups file. Save the ROI alone.")
    try:
        boxes = [markup for markup in json.loads(path.read_bytes())["markups"] if markup["type"] == "ROI"]
        if not boxes:
            raise InputError(f"{path} holds no ROI. Draw a markups ROI around the tumour, and save that.")
        box = boxes[_choose([str(one.get("name", n)) for n, one in enumerate(boxes, 1)], wanted, path)]
        to_lps = np.diag({"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}[box.get("coordinateSystem", "LPS").upper()])
        to_lps = to_lps * {"mm": 1, "um": 1e-3}[box.get("coordinateUnits", "mm")]
        centre = to_lps @ np.array(box["center"], float).reshape(3)
        edges = to_lps @ np.array(box.get("orientation", np.eye(3)), float).reshape(3, 3)
        edges = edges * np.array(box["size"], float).reshape(3)
        inverse = np.linalg.inv(edges)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a whole Slicer markups ROI. Save it from Slicer again.") from error
    return _rasterise(str(path), centre + CORNERS @ edges.T, lambda at: (abs((at - centre) @ inverse.T) <= 0.5).all(-1))


def _from_segment(path: Path, wanted: str | None) -> Tumour:
    segments = read_segments(path)
    segment = segments[_choose([one.name for one in segments], wanted, path)]
    if not segment.inside.any():
        raise InputError(f"{path} marks no voxel as tumour. Draw it, and save it again.")
    grid, size = segment.grid, np.array(segment.grid.size)
    # With a border of zeros, interpolation rounds the outermost voxels off like the others.
    bordered = replace(grid, size=tuple(size + 2), origin_lps=tuple(grid.to_lps(-np.ones(3))))
    inside, corners = np.pad(segment.inside, 1), grid.to_lps((size - 1) / 2 + CORNERS * size)
    tumour = _rasterise(str(path), corners, lambda at: sample(inside, bordered, at) >= 0.5)
    return _plausible(tumour, segment.name, wanted)
