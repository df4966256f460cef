"""Body and lung, found from shape and contrast alone, so that the image may be in any unit."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from enginekit.grid import Grid
from motionmodel.motion import BODY, LUNG, Phases
from motionmodel.sampling import resample, shrink

WORKING_MM = 4.0
CROP_MM = 160.0
"""An image narrower than this is a crop from inside the chest."""
EDGE_MM = 10.0
"""About one breath's travel. Tissue this near the edge of the field of view moves in and out of it."""


@dataclass(frozen=True)
class Levels:
    """Typical values, in an image's own unit."""

    air: float
    boundary: float
    tissue: float


def find_levels(values: np.ndarray) -> Levels:
    """Split the values into dark and bright (Ridler and Calvard's iteration, on medians so that metal cannot pull)."""
    values = np.sort(values.ravel()[:: max(1, values.size // 100_000)])
    scanned = values[values > values[0]]
    air = values[len(values) // 100]
    if len(scanned) > len(values) // 4:
        # Scanners pad the corners with a value far below air. Above true air, the darkest values lie much nearer.
        darkest, bright = np.percentile(scanned, [10, 90])
        if np.median(scanned[scanned < (darkest + bright) / 2]) - values[0] > 0.6 * (bright - darkest) > 0:
            values, air = scanned[scanned >= darkest], darkest
    boundary = tissue = values.mean()
    for _ in range(8):
        split = int(np.clip(np.searchsorted(values, boundary), 1, len(values) - 1))
        dark, tissue = values[split // 2], values[(split + len(values)) // 2]
        boundary = (dark + tissue) / 2
    return Levels(float(air), float(boundary), float(tissue))


def smooth(image: np.ndarray, grid: Grid, sigma_mm: float) -> np.ndarray:
    return ndimage.gaussian_filter(image, sigma_mm / np.array(grid.spacing_mm[::-1]), truncate=2.5, mode="nearest")


def coarsened(phases: Phases, voxels: int) -> Phases:
    """Averaged down to about that many voxels, for a rough look."""
    spacing_mm = phases.grid.voxel_mm * np.cbrt(np.prod(phases.grid.size) / voxels)
    images, (grid, *_) = zip(*(shrink(image, phases.grid, spacing_mm) for image in phases.images))
    view = None if phases.view is None else shrink(phases.view, phases.grid, spacing_mm)[0] > 0.99
    return Phases(grid, list(images), phases.labels, view)


def find_mask(image: np.ndarray, grid: Grid, view: np.ndarray | None = None) -> np.ndarray:
    """uint8 [k, j, i]: 0 outside the body or the ``view``, else BODY or LUNG."""
    small, coarse = shrink(image, grid, min(WORKING_MM, min(np.multiply(grid.size, grid.spacing_mm)) / 24))
    seen = np.ones(coarse.shape, bool) if view is None else resample(view, grid, coarse) > 0.5
    levels = find_levels(small[seen])
    solid = seen & (smooth(np.maximum(small, levels.air), coarse, 0.6 * min(coarse.spacing_mm)) > levels.boundary)
    upward = 2 - int(np.argmax(abs(np.reshape(grid.direction, (3, 3))[2])))
    widths = np.delete(np.multiply(grid.size, grid.spacing_mm)[::-1], upward)
    hollow = seen & ~solid if widths.max() < CROP_MM else _enclosed(solid, seen, upward)
    body = _large_parts(solid | hollow)
    lung = _large_parts(hollow & body)
    # Closing takes in the vessels. The margin keeps it from eating into the edge of the image.
    lung = ndimage.binary_closing(np.pad(lung, 2, "edge"), iterations=2)[2:-2, 2:-2, 2:-2]
    mask = np.where(resample(lung, coarse, grid) > 0.5, np.uint8(LUNG), np.uint8(BODY))
    mask *= resample(body, coarse, grid) > 0.5
    return mask if view is None else mask * view


def lung_clear_of_edge(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """[k, j, i] bool: the lung, less a margin wherever the field of view cuts through it."""
    lung = mask == LUNG
    cut = (mask == 0) & ndimage.maximum_filter(lung, 3)
    width = 2 * np.rint(EDGE_MM / np.array(grid.spacing_mm[::-1])).astype(int) + 1
    return lung & ~ndimage.maximum_filter(cut, width.tolist()) if cut.any() else lung


def find_padding(image: np.ndarray) -> np.ndarray:
    """[k, j, i] bool: where resampling has filled a scan's edge with one value, and two voxels around that."""
    across = (image[:-1, :-1, :-1] == image[1:, 1:, 1:]) & (image[1:, :-1, :-1] == image[:-1, 1:, 1:])
    flat, corners = np.pad(across, (0, 1), "edge"), np.ix_(*[[0, -1]] * 3)
    padding = flat & np.isin(image, image[corners][flat[corners]])
    # An image that is flat elsewhere too was drawn, not scanned.
    if padding.mean() > 0.6 or (flat & ~padding).mean() > 0.05:
        return np.zeros(image.shape, bool)
    return ndimage.maximum_filter(padding, 7)


def _enclosed(solid: np.ndarray, seen: np.ndarray, upward: int) -> np.ndarray:
    """The dark patches of each axial slice that lie mostly between solid parts.

    Filling holes would not do: a cone-beam field of view cuts the lungs open.
    """
    between = np.zeros(solid.shape, bool)
    for axis in {0, 1, 2} - {upward}:
        from_end = np.flip(np.maximum.accumulate(np.flip(solid, axis), axis), axis)
        between |= np.maximum.accumulate(solid, axis) & from_end
    in_slice = ndimage.generate_binary_structure(3, 1)
    np.moveaxis(in_slice, upward, 0)[[0, 2]] = False
    patches, _ = ndimage.label(seen & ~solid, in_slice)
    mostly = np.bincount(patches.ravel(), between.ravel()) > 0.6 * np.bincount(patches.ravel())
    return mostly[patches] & (patches > 0)


def _large_parts(mask: np.ndarray) -> np.ndarray:
    parts, _ = ndimage.label(mask)
    sizes = np.bincount(parts.ravel(), mask.ravel())
    return mask & (sizes >= 0.1 * sizes.max())[parts]
