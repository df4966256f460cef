"""The head's density: from the CT where there is one, else water inside the body outline."""

from collections.abc import Sequence

import numpy as np

from enginekit.errors import InputError
from srsbeams.solids import Solid, Volume, box_cc

HEAD_BOX_MM = np.array([400.0, 400.0, 320.0])
SCALP_MM = 10
SMALLEST_HEAD_BOX_CC = 800
TISSUE_HU = -400
LEAST_DENSITY = 0.001
DENSITY_BY_HU = ([-1000, 0, 100, 1000, 3000], [LEAST_DENSITY, 1.0, 1.07, 1.55, 2.6])
"""A generic calibration. Air inside the body stays above zero, which marks the outside."""


def head_box(bounds_lps: np.ndarray) -> np.ndarray:
    """The upper middle part of a box, so that a scan of the whole body costs no more than one of the head."""
    size = np.minimum(bounds_lps[1] - bounds_lps[0], HEAD_BOX_MM)
    high = np.append(bounds_lps.mean(axis=0)[:2] + size[:2] / 2, bounds_lps[1, 2])
    return np.array([high - size, high])


def water_density(body: Solid, spacing_mm: float) -> Volume:
    box = head_box(body.bounds_lps)
    grid = Volume.covering(box, spacing_mm)
    return _checked(grid.holding(body.contains(grid.points()).astype(np.float32)), body.source)


def ct_density(hounsfield: Volume, body: Solid | None, source: str) -> Volume:
    """Without an outline, the body is the largest piece of tissue, with its cavities."""
    from scipy import ndimage

    if body:
        inside = body.contains(hounsfield.points())
        if np.count_nonzero(hounsfield.array[inside] > TISSUE_HU) <= 0.6 * inside.sum():
            raise InputError(f"The outline '{body.name}' does not fit {source}. Choose the CT that it was drawn on.")
    else:
        pieces, _ = ndimage.label(hounsfield.array > TISSUE_HU)
        largest = pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
        inside = np.array([ndimage.binary_fill_holes(plane) for plane in largest])
    density = np.interp(hounsfield.array, *DENSITY_BY_HU) * inside
    return _checked(hounsfield.holding(density.astype(np.float32)), source)


def estimated_density(solids: Sequence[Solid], spacing_mm: float) -> Volume:
    """Water in a convex shell 10 mm around all the structures. That is near the truth only with the whole brain."""
    usable = [solid for solid in solids if not solid.problem]
    corners = np.concatenate([solid.corners_lps[:: 1 + len(solid.corners_lps) // 5000] for solid in usable])
    if max(box_cc(solid.bounds_lps) for solid in usable) < SMALLEST_HEAD_BOX_CC:
        raise InputError(
            f"{usable[0].source} has no body outline. Add a structure set that has one, name it as the body, "
            "or give the CT."
        )
    bounds = np.array([corners.min(axis=0) - SCALP_MM, corners.max(axis=0) + SCALP_MM])
    grid = Volume.covering(head_box(bounds), spacing_mm)
    points, inside = grid.points(), np.ones(grid.array.shape, bool)
    height, turn = np.linspace(-1, 1, 120), np.arange(120) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - height**2)
    for normal in np.column_stack([across * np.cos(turn), across * np.sin(turn), height]).astype(np.float32):
        inside &= (points.reshape(-1, 3) @ normal).reshape(inside.shape) <= (corners @ normal).max() + SCALP_MM
    return grid.holding(inside.astype(np.float32))


def _checked(density: Volume, source: str) -> Volume:
    if np.count_nonzero(density.array) * density.spacing_mm**3 < 100_000:
        raise InputError(f"{source}: the body holds less than 100 cc. Choose the outline or the CT of the whole head.")
    return density
