"""Rigid alignment of one day's anatomy to another's: on bone, and from there on the tumour.

A transform is a 4×4 matrix from the fixed anatomy's LPS to the moving one's. Images are compared by correlation of
their detail, so that a planning CT and a cone-beam CT with shading and another unit can be matched.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from enginekit.grid import Grid, moved, thinned
from motionmodel.motion import BODY, Tumour
from motionmodel.sampling import resample, sample, shrink
from motionmodel.tissue import find_levels, find_padding, smooth

WORKING_MM = 2.0
SEARCH_VOXELS = 32
"""Across the narrower body, in the search over all translations."""
SHADING_MM = 12.0
BONE_SHARE = 0.05
BONE_CONTRAST = 0.1
LEAST_BONE_CC = 25.0
POINTS = 30_000
TUMOUR_MARGIN_MM = 4.0
TUMOUR_REACH_MM = 24.0
LEAST_DETAIL = 0.03
LEAST_LIKENESS = 0.5


@dataclass(frozen=True)
class Picture:
    grid: Grid
    values: np.ndarray
    valid: np.ndarray

    def smoothed(self, sigma_mm: float) -> "Picture":
        """Averaged over valid voxels only, so that the edge of the field of view leaves no trace."""
        weight, grid = shrink(self.valid, self.grid, sigma_mm / 1.5)
        total = shrink(self.values * self.valid, self.grid, sigma_mm / 1.5)[0]
        values = smooth(total, grid, sigma_mm) / np.maximum(smooth(weight, grid, sigma_mm), 1e-3)
        return Picture(grid, values, weight > 0.9)

    def detail(self, sigma_mm: float) -> "Picture":
        """What is coarser than ``sigma_mm`` and finer than shading."""
        fine, shading = self.smoothed(sigma_mm), self.smoothed(max(SHADING_MM, 4 * sigma_mm))
        return Picture(fine.grid, fine.values - resample(shading.values, shading.grid, fine.grid), fine.valid)

    def onto(self, grid: Grid, transform: np.ndarray | None = None) -> "Picture":
        valid = (resample(self.valid, self.grid, grid, transform) > 0.5) & self.grid.covers(grid, transform)
        return Picture(grid, resample(self.values, self.grid, grid, transform), valid)


class Anatomy:
    """One day's exhale image, scaled to 0 in air and 1 in soft tissue."""

    def __init__(self, image: np.ndarray, mask: np.ndarray, grid: Grid) -> None:
        small, self.grid = shrink(image, grid, WORKING_MM)
        inside = (shrink(mask > 0, grid, WORKING_MM)[0] > 0.99) & ~find_padding(small)
        self.solid = inside & (shrink(mask == BODY, grid, WORKING_MM)[0] > 0.5)
        levels = find_levels(small[inside] if inside.any() else small)
        values = (small - np.float32(levels.air)) / np.float32(levels.tissue - levels.air or 1)
        # Metal would outweigh all the bone.
        self.whole = Picture(self.grid, values.clip(0, 2.2), inside)
        self.width_mm = float(np.cbrt(inside.sum()) * self.grid.voxel_mm)

    @cached_property
    def bone_details(self) -> list[Picture]:
        """With lung and fat levelled to soft tissue, the diaphragm and the tumour cannot pull."""
        bone = Picture(self.grid, np.maximum(self.whole.values, 1), self.whole.valid)
        return [bone.detail(sigma_mm) for sigma_mm in (3.0, 1.5)]

    @cached_property
    def has_bone(self) -> bool:
        """False of a crop from inside the lung."""
        fine = self.bone_details[-1]
        voxels = int(np.count_nonzero(fine.values[fine.valid] > BONE_CONTRAST))
        return voxels * fine.grid.voxel_mm**3 > 1000 * LEAST_BONE_CC

    @cached_property
    def bone_voxels(self) -> list[np.ndarray]:
        """For each of ``bone_details``: its brightest share outside the lung, and their neighbours."""
        chosen = []
        for detail in self.bone_details:
            solid = detail.valid & (resample(self.solid, self.grid, detail.grid) > 0.5)
            least = np.quantile(thinned(detail.values[solid], POINTS), 1 - BONE_SHARE) if solid.any() else np.inf
            chosen.append(ndimage.binary_dilation(solid & (detail.values > least)) & detail.valid)
        return chosen

    @cached_property
    def texture(self) -> Picture:
        return self.whole.detail(3.0)


def align_bone(fixed: Anatomy, moving: Anatomy) -> np.ndarray:
    """A search over all translations, then the whole body, then its bone, if both show enough of it."""
    spacing_mm = max(min(fixed.width_mm, moving.width_mm) / SEARCH_VOXELS, WORKING_MM)
    rough = [one.whole.smoothed(spacing_mm) for one in (fixed, moving)]
    upright = [one.onto(Grid.around(one.grid.corners_lps, spacing_mm)) for one in rough]
    transform = _translation(_best_shift(upright[0], upright[1], least_overlap=0.4))
    transform = _refine(rough[0], rough[1], rough[0].valid, transform)
    if not (fixed.has_bone and moving.has_bone):
        here, there = (one.whole.smoothed(WORKING_MM) for one in (fixed, moving))
        return _refine(here, there, here.valid, transform)
    transform = _refine(fixed.texture, moving.texture, fixed.texture.valid, transform)
    for here, there, chosen in zip(fixed.bone_details, moving.bone_details, fixed.bone_voxels):
        transform = _refine(here, there, chosen, transform)
    return transform


def align_tumour(fixed: Anatomy, moving: Anatomy, tumour: Tumour, bone: np.ndarray) -> np.ndarray:
    """A translation on top of the ``bone`` transform: a round tumour says little about rotation."""
    spacing_mm = max(WORKING_MM * 0.75, float(np.ptp(tumour.grid.corners_lps, axis=0).max()) / 48)
    near, far = (
        Grid.around(tumour.grid.corners_lps, spacing_mm, TUMOUR_MARGIN_MM + more) for more in (4, TUMOUR_REACH_MM)
    )
    # A rib beside the tumour must not hold it back.
    here, there = (
        Picture(part.grid, np.minimum(part.values, 1.1), part.valid).smoothed(spacing_mm)
        for part in (fixed.whole.onto(near), moving.whole.onto(far, bone))
    )
    distance_mm = ndimage.distance_transform_edt(~tumour.on(here.grid), here.grid.spacing_mm[::-1])
    chosen = here.valid & (distance_mm <= TUMOUR_MARGIN_MM)
    shift = _best_shift(Picture(here.grid, here.values, chosen), there, least_overlap=0.8, reach_mm=TUMOUR_REACH_MM)
    return bone @ _refine(here, there, chosen, _translation(shift), turn=False)


def likeness(fixed: Anatomy, moving: Anatomy, transform: np.ndarray) -> float | None:
    """The correlation of the two anatomies' detail, where both were seen. None if neither has any but noise."""
    if all(
        one.texture.values[one.texture.valid].std() < LEAST_DETAIL for one in (fixed, moving) if one.texture.valid.any()
    ):
        return None
    here, there = fixed.texture, moving.texture.onto(fixed.texture.grid, transform)
    both = here.valid & there.valid
    a, b = (one.values[both] - one.values[both].sum() / max(both.sum(), 1) for one in (here, there))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or 1))


def unlike(correlation: float | None) -> bool:
    """Aligned scans of one patient correlate by 0.8 or more, and whole chests of two patients by about 0.2."""
    return correlation is not None and correlation < LEAST_LIKENESS


def _translation(shift_lps: np.ndarray) -> np.ndarray:
    transform = np.eye(4)
    transform[:3, 3] = shift_lps
    return transform


def _best_shift(fixed: Picture, moving: Picture, least_overlap: float, reach_mm: float = np.inf) -> np.ndarray:
    """Masked normalised correlation at every whole-voxel shift, by FFT. The grids share their spacing and axes."""
    shape = [fft.next_fast_len(a + b - 1, real=True) for a, b in zip(fixed.grid.shape, moving.grid.shape)]
    f, m = ([fft.rfftn(one.valid * one.values.astype(float) ** n, shape) for n in range(3)] for one in (fixed, moving))

    def summed(power_f: int, power_m: int) -> np.ndarray:
        return fft.irfftn(f[power_f].conj() * m[power_m], shape)

    count, sum_f, sum_m = np.maximum(summed(0, 0), 1), summed(1, 0), summed(0, 1)
    spreads = (summed(2, 0) - sum_f**2 / count) * (summed(0, 2) - sum_m**2 / count)
    correlation = (summed(1, 1) - sum_f * sum_m / count) / np.sqrt(np.maximum(spreads, 1e-8 * count**2))
    lags = np.argwhere(count >= least_overlap * count.max())
    # A smaller overlap correlates more easily by chance.
    scores = correlation[tuple(lags.T)] * (count[tuple(lags.T)] / count.max()) ** 0.25
    steps = np.where(lags < moving.grid.shape, lags, lags - shape)[:, ::-1]
    shifts = moving.grid.to_lps(steps) - fixed.grid.origin_lps
    # Along a featureless direction, the shortest shift wins.
    lengths = np.linalg.norm(shifts, axis=1)
    return shifts[np.argmax(scores - 0.02 * lengths / reach_mm - 2 * (lengths > reach_mm))]


def _refine(
    fixed: Picture, moving: Picture, chosen: np.ndarray, transform: np.ndarray, turn: bool = True
) -> np.ndarray:
    """Gauss-Newton on the ``chosen`` voxels, with a free gain and offset, and Cauchy weights against outliers."""
    index = thinned(np.argwhere(chosen), POINTS)
    if len(index) < 20:
        return transform
    points, target = fixed.grid.to_lps(index[:, ::-1]), fixed.values[tuple(index.T)]
    centre, half_mm = points.mean(0), np.eye(3) * min(fixed.grid.spacing_mm) / 2
    ahead, behind = (sample(fixed.values, fixed.grid, points[:, None] + side * half_mm) for side in (1, -1))
    slopes = (ahead - behind) / min(fixed.grid.spacing_mm)
    # Turns are in mm at the points' typical distance from their centre, so that one damping suits all six.
    lever_mm = np.linalg.norm(points - centre, axis=1).mean()
    motions = np.hstack([slopes, turn * np.cross(points - centre, slopes) / lever_mm])
    seen, weights = moving.valid.astype(np.float32), np.ones(len(points))
    for _ in range(40):
        at = moved(transform, points)
        inside = (sample(seen, moving.grid, at) * 2 - 1).clip(0) * moving.grid.contains(at)
        if inside.sum() < 20:
            break
        values = sample(moving.values, moving.grid, at)
        # values ≈ gain × (target + motions · error) + offset
        design = np.column_stack([motions, target, np.ones(len(points))])
        weighted = design.T * (weights * inside)
        normal = weighted @ design
        normal[:6, :6] += np.eye(6) * 1e-3 * np.trace(normal[:6, :6])
        solution = np.linalg.lstsq(normal, weighted @ values)[0]
        if solution[6] <= 0:
            break
        residuals = values - design @ solution
        weights = 1 / (1 + (residuals / (4 * np.median(abs(residuals[inside > 0])) + 0.1 * values.std() + 1e-9)) ** 2)
        change = -solution[:6] / solution[6]
        change /= max(1, np.linalg.norm(change) / fixed.grid.voxel_mm)
        step = np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(change[3:] / lever_mm).as_matrix()
        step[:3, 3] = centre + change[:3] - step[:3, :3] @ centre
        transform = transform @ step
        if np.linalg.norm(change) < 2e-3 * fixed.grid.voxel_mm:
            break
    return transform
