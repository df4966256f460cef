"""A rough picture of the whole patient, who is wider than the field of view."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from motionmodel.cbct.fit import slabs
from motionmodel.cbct.fit.misfit import side_fade
from motionmodel.cbct.fit.views import Views

f4 = np.float32
REACH_MM = 320.0
"""With the isocentre in one lung, the far arm may be this far away."""
ACROSS_MM, ALONG_MM = 8.0, 12.0
SUBSETS = (0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11)
VIEWS_PER_SUBSET = 8


@dataclass(frozen=True)
class Outline:
    volume: np.ndarray
    """[j, i, k] attenuation per mm."""
    axes: slabs.Axes
    support: np.ndarray
    """[j, i] bool: the columns that hold some of the patient or of the field of view."""
    tissue_per_mm: float


def find_outline(views: Views) -> Outline:
    """Multiplicative ART from a wide cylinder: first everywhere, then within the columns that turn out to be filled."""
    count = min(len(SUBSETS) * VIEWS_PER_SUBSET, len(views.bins))
    views = views[np.linspace(0, len(views.bins) - 1, count).astype(int)].with_pitch(ACROSS_MM, ALONG_MM)
    geometry = views.geometry
    seen_mm = geometry.view_radius_mm
    half_length_mm = (geometry.sid_mm.mean() + seen_mm) * np.abs(geometry.view_slopes).max()
    across = _centres(max(min(REACH_MM, geometry.sid_mm.min() / 2), seen_mm + 40), ACROSS_MM)
    axes = across, across, _centres(half_length_mm, ALONG_MM)
    radius = np.hypot(across, across[:, None])
    cylinder = np.clip((across[-1] - 16 - radius) / 80, 0, 1)
    volume, support = np.repeat(cylinder[..., None], len(axes[2]), 2).astype(f4), cylinder > 0
    volume *= np.abs(views.frames).mean() / slabs.project(volume, axes, support, geometry[::8]).mean()

    subsets = [views[np.arange(first, count, len(SUBSETS))] for first in SUBSETS if first < count]
    _refine(volume, axes, support, subsets, passes=5)
    tissue = float(np.percentile(volume[radius < seen_mm], 80))
    filled = ndimage.binary_dilation(np.percentile(volume, 85, axis=2) > tissue / 2)
    support = ndimage.binary_fill_holes(filled | (radius < seen_mm + ACROSS_MM))
    volume *= support[..., None]
    _refine(volume, axes, support, subsets, passes=4)

    rows, columns = (slice(index.min(), index.max() + 1) for index in np.nonzero(support))
    return Outline(volume[rows, columns], (across[rows], across[columns], axes[2]), support[rows, columns], tissue)


def _centres(half_mm: float, step_mm: float) -> np.ndarray:
    count = 2 * int(np.ceil(half_mm / step_mm))
    return (np.arange(count) - (count - 1) / 2) * step_mm


def _refine(volume: np.ndarray, axes: slabs.Axes, support: np.ndarray, subsets: list[Views], passes: int) -> None:
    """Scale each voxel by the mean, over its rays, of measured to computed. The small terms steady both quotients."""
    fade = side_fade(subsets[0].geometry, 40)[:, None]
    rays = [slabs.backproject(np.ones_like(part.frames) * fade, part.geometry, axes, support) for part in subsets]
    for part, seen in list(zip(subsets, rays)) * passes:
        computed = slabs.project(volume, axes, support, part.geometry)
        excess = (np.maximum(part.frames, 0) - computed) / (computed + f4(0.02))
        volume *= 1 + slabs.backproject(excess * fade, part.geometry, axes, support) / (seen + f4(0.5))
