"""Cone-beam back and forward projection.

The gantry turns about S, so a column of voxels along S projects onto one column of pixels along v. With both
contiguous in memory, the work across columns is done once per column and the inner loops vectorise.
"""

import numba
import numpy as np

from enginekit.progress import Progress
from motionmodel.cbct.geometry import Geometry, grid_axes_mm
from motionmodel.grid import Grid

TILE = 16
"""Columns along each side of the block that stays in cache while all frames pass over it."""
SLAB_MM = 8.0
"""The forward projector magnifies slabs this deep as one. At the ends of a clinical field that blurs by ±0.5 mm."""


def to_columns(volume: np.ndarray) -> np.ndarray:
    """[k, j, i] to the kernels' float32 [j, i, k]."""
    return np.ascontiguousarray(volume.transpose(1, 2, 0), np.float32)


def from_columns(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns.transpose(2, 0, 1))


def load(progress: Progress) -> None:
    """Get the backprojector ready, and say why that takes a moment."""
    progress(0, "Loading the backprojector, which is compiled on first use")
    geometry, grid = Geometry.circular(np.zeros(1), (2, 2), (1.0, 1.0), 1e3, 1e3), Grid.centred((1, 1, 1), 1.0)
    backproject(np.zeros((1, 2, 2), np.float32), geometry, grid, np.zeros((1, 1, 1), np.float32), 1.0)


def backproject(frames: np.ndarray, geometry: Geometry, grid: Grid, columns: np.ndarray, radius_mm: float) -> None:
    """Add ``(sid / depth)² × frame`` to each voxel of [j, i, k] ``columns`` within ``radius_mm`` of the axis.

    Past the panel's top and bottom, its last rows go on. Past its sides there is nothing.
    """
    _check_shapes(frames, geometry, columns, grid)
    left, back, up = grid_axes_mm(grid)
    frames = np.ascontiguousarray(frames, np.float32)
    _backproject(frames, geometry.table, *geometry.pitch_mm, left, back, up.astype(np.float32), radius_mm, columns)


def project(volume: np.ndarray, grid: Grid, geometry: Geometry) -> np.ndarray:
    """[frame, u, v] line integrals of a [k, j, i] volume. Its first and last slices go on, as a patient does."""
    return project_columns(to_columns(volume), grid, geometry)


def project_columns(columns: np.ndarray, grid: Grid, geometry: Geometry) -> np.ndarray:
    """``project`` for a volume that is already float32 [j, i, k]."""
    frames = np.zeros((len(geometry), *geometry.shape), np.float32)
    _check_shapes(frames, geometry, columns, grid)
    origin = np.array([axis[0] for axis in grid_axes_mm(grid)])
    _project(columns, origin, np.array(grid.spacing_mm, float), geometry.table, *geometry.pitch_mm, frames)
    return frames


def _check_shapes(frames: np.ndarray, geometry: Geometry, columns: np.ndarray, grid: Grid) -> None:
    """The kernels check no bounds."""
    ni, nj, nk = grid.size
    if frames.shape != (len(geometry), *geometry.shape) or columns.shape != (nj, ni, nk):
        raise ValueError(f"Frames {frames.shape} or columns {columns.shape} do not fit their geometry or grid.")


@numba.njit(inline="always")
def _add_resampled(line: np.ndarray, first: float, step: float, at: np.ndarray, total: np.ndarray) -> None:
    """total[n] += line(first + step × at[n]), linear and clamped. ``line`` has one spare element at its end."""
    last = np.float32(len(line) - 2)
    for n in range(len(total)):
        position = min(max(np.float32(first) + np.float32(step) * at[n], np.float32(0)), last)
        below = np.uint32(position)
        low = line[below]
        total[n] += low + (position - np.float32(below)) * (line[below + np.uint32(1)] - low)


@numba.njit(parallel=True, fastmath=True, cache=True, error_model="numpy")
def _backproject(
    frames: np.ndarray,
    table: np.ndarray,
    du: float,
    dv: float,
    left: np.ndarray,
    back: np.ndarray,
    up: np.ndarray,
    radius: float,
    columns: np.ndarray,
) -> None:
    count, nu, nv = frames.shape
    nj, ni, _ = columns.shape
    across = (ni + TILE - 1) // TILE
    for tile in numba.prange(across * ((nj + TILE - 1) // TILE)):
        j0, i0 = tile // across * TILE, tile % across * TILE
        line = np.zeros(nv + 1, np.float32)
        for n in range(count):
            sin, cos = np.sin(table[n, 0]), np.cos(table[n, 0])
            sid, sdd, u0, v0 = table[n, 1], table[n, 2], table[n, 3], table[n, 4]
            for j in range(j0, min(j0 + TILE, nj)):
                for i in range(i0, min(i0 + TILE, ni)):
                    x, y = left[i], back[j]
                    nearness = 1 / (sid - x * sin + y * cos)
                    u = ((x * cos + y * sin) * sdd * nearness - u0) / du
                    if not 0 <= u < nu - 1 or x * x + y * y > radius * radius:
                        continue
                    below, weight = int(u), (sid * nearness) ** 2
                    high = np.float32(weight * (u - below))
                    low = np.float32(weight) - high
                    for v in range(nv):
                        line[v] = low * frames[n, below, v] + high * frames[n, below + 1, v]
                    _add_resampled(line, -v0 / dv, sdd * nearness / dv, up, columns[j, i])


@numba.njit(parallel=True, fastmath=True, cache=True, error_model="numpy")
def _project(
    columns: np.ndarray,
    origin: np.ndarray,
    spacing: np.ndarray,
    table: np.ndarray,
    du: float,
    dv: float,
    frames: np.ndarray,
) -> None:
    """Joseph's method: each fan of rays is sampled where it crosses the planes of voxels that face it most."""
    count, nu, nv = frames.shape
    nj, ni, nk = columns.shape
    flat = columns.reshape(nj * ni, nk)
    rows = np.empty(nv, np.float32)
    for v in range(nv):
        rows[v] = v
    for job in numba.prange(count * nu):
        n, pixel = job // nu, job % nu
        sin, cos = np.sin(table[n, 0]), np.cos(table[n, 0])
        sid, sdd, u, v0 = table[n, 1], table[n, 2], table[n, 3] + pixel * du, table[n, 4]
        # The source, and the step from it to the pixel, in voxels: a runs across the planes, b within them.
        a, da = (sid * sin - origin[0]) / spacing[0], (u * cos - sdd * sin) / spacing[0]
        b, db = (-sid * cos - origin[1]) / spacing[1], (u * sin + sdd * cos) / spacing[1]
        na, nb, stride_a, stride_b = ni, nj, 1, ni
        if abs(db) > abs(da):
            a, da, na, stride_a, b, db, nb, stride_b = b, db, nb, stride_b, a, da, na, stride_a
        slab = max(int(SLAB_MM * abs(da) / sdd + 0.5), 1)
        line = np.empty(nk + 1, np.float32)
        total = frames[n, pixel]
        for first in range(0, na, slab):
            line[:] = 0
            crossed, depth = 0, 0.0
            for plane in range(first, min(first + slab, na)):
                share = (plane - a) / da
                at = b + share * db
                if not -1 < at < nb:
                    continue
                below = int(at + 1) - 1
                low = np.float32(below + 1 - at if below >= 0 else 0)
                high = np.float32(at - below if below + 1 < nb else 0)
                one = plane * stride_a + max(below, 0) * stride_b
                other = plane * stride_a + min(below + 1, nb - 1) * stride_b
                for k in range(nk):
                    line[k] += low * flat[one, k] + high * flat[other, k]
                crossed, depth = crossed + 1, depth + share
            if crossed:
                scale = depth / crossed / spacing[2]
                _add_resampled(line, v0 * scale - origin[2] / spacing[2], dv * scale, rows, total)
        for v in range(nv):
            total[v] *= np.sqrt(sdd * sdd + u * u + (v0 + v * dv) ** 2) / abs(da)
