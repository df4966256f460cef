"""Double-force demons registration, coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from enginekit.grid import Grid
from motionmodel.registration.demons_kernels import GREY_LEVELS, RADIUS, add_forces, pack_corners, smooth_and_warp
from motionmodel.sampling import resample, shrink

COARSEST_MM = 7.0
"""The first level has voxels at least this wide, so that a deep breath is only a few of them."""
SIGMA_VOXELS = 1.5
ALPHA_PER_VOXEL = 1.0
INSIDE = np.s_[..., RADIUS:-RADIUS, RADIUS:-RADIUS]


@dataclass(frozen=True)
class Level:
    spacing_mm: float
    iterations: int


def default_levels(grid: Grid) -> list[Level]:
    """At least three levels, each with half the spacing of the one before. The last is the grid itself."""
    finest = min(grid.spacing_mm)
    coarser = max(2, int(np.ceil(np.log2(COARSEST_MM / finest))))
    return [*(Level(finest * 2**n, 100) for n in range(coarser, 0, -1)), Level(finest, 50)]


def register(
    fixed: np.ndarray,
    moving: np.ndarray,
    grid: Grid,
    levels: Sequence[Level] | None = None,
    *,
    view: np.ndarray | None = None,
) -> np.ndarray:
    """The [k, j, i, 3] field u, in LPS mm, for which moving(x + u(x)) matches fixed(x).

    The images are [k, j, i], in any one unit. Only voxels in the ``view`` mask exert a force.
    """
    lowest = min(fixed.min(), moving.min())
    gain = np.float32(GREY_LEVELS / (max(fixed.max(), moving.max()) - lowest or 1))
    field_mm, previous = None, grid
    for level in levels or default_levels(grid):
        (f, coarse), (m, _) = (shrink(image, grid, level.spacing_mm) for image in (fixed, moving))
        seen = np.ones(f.shape, bool) if view is None else shrink(view, grid, level.spacing_mm)[0] > 0.99
        start_mm = None if field_mm is None else resample(field_mm, previous, coarse)
        f, m = (np.rint((image - lowest) * gain) for image in (f, m))
        field_mm = _iterate(f, m, seen, start_mm, coarse, level.iterations)
        previous = coarse
    assert field_mm is not None
    return field_mm if previous.size == grid.size else resample(field_mm, previous, grid)


def _iterate(
    fixed: np.ndarray,
    moving: np.ndarray,
    seen: np.ndarray,
    start_mm: np.ndarray | None,
    grid: Grid,
    iterations: int,
) -> np.ndarray:
    """One level. The kernels see padded planes as flat rows, and a field in voxels with one array per component."""
    depth, height, width = np.add(fixed.shape, (0, 2 * RADIUS, 2 * RADIUS)).tolist()
    target, warped = np.zeros((2, depth, height, width), np.float32)
    target[INSIDE] = fixed
    # A gradient needs both neighbours.
    active = np.zeros(target.shape, np.uint8)
    active[INSIDE][1:-1, 1:-1, 1:-1] = seen[1:-1, 1:-1, 1:-1]
    field = np.zeros((3, depth, height, width), np.float32)
    blurred = np.zeros((3, depth + 2 * RADIUS, height, width), np.float32)
    if start_mm is not None:
        start = np.linalg.inv(grid.axes).astype(np.float32) @ start_mm.reshape(-1, 3).T
        blurred[:, RADIUS:-RADIUS][INSIDE] = start.reshape(3, *fixed.shape)

    corners = pack_corners(moving)
    places = np.indices((height, width), np.float32).reshape(2, -1) - RADIUS
    per_step = (grid.voxel_mm / np.array(grid.spacing_mm)).astype(np.float32)
    taps = np.array([_gaussian(SIGMA_VOXELS * stretch) for stretch in per_step], np.float32)
    terms = np.array([ALPHA_PER_VOXEL**2, 1], np.float32)
    along_k = np.eye(1, RADIUS + 1, dtype=np.float32)[0]
    for done in range(iterations + 1):
        blurred[:, :RADIUS], blurred[:, -RADIUS:] = blurred[:, [RADIUS]], blurred[:, [-RADIUS - 1]]
        smooth_and_warp(blurred, taps[2] if done else along_k, corners, target, places, field, warped)
        if done < iterations:
            add_forces(target, warped, active, field, per_step, terms, taps, numba.get_num_threads(), blurred)
    del blurred, corners
    return (field[INSIDE].reshape(3, -1).T @ grid.axes.T.astype(np.float32)).reshape(*fixed.shape, 3)


def _gaussian(sigma: float) -> np.ndarray:
    """The centre tap and those to one side."""
    taps = np.exp(-0.5 * (np.arange(RADIUS + 1) / sigma) ** 2)
    return taps / (2 * taps.sum() - taps[0])
