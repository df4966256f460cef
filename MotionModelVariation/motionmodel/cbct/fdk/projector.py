"""Cone-beam back and forward projection.

The gantry turns about S, so a column of voxels along S projects onto one column of pixels along v. With both
contiguous in memory, the work across columns is done once per column and the inner loops vectorise.
"""

from itertools import product

import numba
import numpy as np
from numpy.lib.stride_tricks import as_strided

from enginekit.grid import Grid
from motionmodel.cbct.geometry import Geometry, grid_axes_mm
from motionmodel.threads import each

TILE = 24
"""Columns along each side of the block that stays in cache while all frames pass over it."""
SLAB_MM = 8.0
"""The forward projector magnifies slabs this deep as one. At the ends of a clinical field that blurs by ±0.5 mm."""
MAX_THREADS = 32

kernel = numba.njit(nogil=True, fastmath=True, cache=True, error_model="numpy")


def to_columns(volume: np.ndarray) -> np.ndarray:
    """[k, j, i] to the kernels' float32 [j, i, k]."""
    return np.ascontiguousarray(volume.transpose(1, 2, 0), np.float32)


def from_columns(columns: np.ndarray) -> np.ndarray:
    """A plane at a time, which stays in cache."""
    return np.stack([plane.T for plane in columns], 1, out=np.empty(np.roll(columns.shape, 1), np.float32))


def backproject(frames: np.ndarray, geometry: Geometry, grid: Grid, columns: np.ndarray, radius_mm: float) -> None:
    """Add ``(sid / depth)² × frame`` to each voxel of [j, i, k] ``columns`` within ``radius_mm`` of the axis.

    Past the panel's top and bottom, its last rows go on. Past its sides there is nothing.
    """
    _check_shapes(frames, geometry, columns, grid)
    left, back, up = grid_axes_mm(grid)
    scan = np.ascontiguousarray(frames, np.float32), geometry.table, *map(float, geometry.pitch_mm)
    volume = left, back, up.astype(np.float32), float(radius_mm), columns.reshape(-1, len(up))
    corners = product(range(0, len(back), TILE), range(0, len(left), TILE))
    each(lambda corner: _backproject(*scan, *volume, *corner), corners, MAX_THREADS)


def project(volume: np.ndarray, grid: Grid, geometry: Geometry) -> np.ndarray:
    """[frame, u, v] line integrals of a [k, j, i] volume. Its first and last slices go on, as a patient does."""
    return project_columns(to_columns(volume), grid, geometry)


def project_columns(columns: np.ndarray, grid: Grid, geometry: Geometry) -> np.ndarray:
    """``project`` for a volume that is already float32 [j, i, k]."""
    frames = np.zeros((len(geometry), *geometry.shape), np.float32)
    _check_shapes(frames, geometry, columns, grid)
    origin = np.array([axis[0] for axis in grid_axes_mm(grid)])
    volume = columns.reshape(-1, grid.size[2]), *grid.size[:2], origin, np.array(grid.spacing_mm, float)
    table, panel = geometry.table, (*map(float, geometry.pitch_mm), np.arange(geometry.shape[1], dtype=np.float32))
    each(lambda n: _project(*volume, table[n], *panel, frames[n]), range(len(frames)), MAX_THREADS)
    return frames


def _check_shapes(frames: np.ndarray, geometry: Geometry, columns: np.ndarray, grid: Grid) -> None:
    """The kernels check no bounds."""
    ni, nj, nk = grid.size
    if (
        frames.shape != (len(geometry), *geometry.shape)
        or columns.shape != (nj, ni, nk)
        or not columns.flags.c_contiguous
    ):
        raise ValueError(f"Frames {frames.shape} or columns {columns.shape} do not fit their geometry or grid.")


@numba.njit(inline="always")
def _work_space(samples: int, outputs: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """A line with spare room at its end, and what ``_add_resampled`` needs to resample it."""
    line, fetched = np.zeros(samples + 2 - samples % 2, np.float32), np.empty(outputs, np.uint64)
    neighbours = as_strided(line.view(np.uint64), (samples,), (4,))
    return line, (
        neighbours,
        np.empty(outputs, np.uint32),
        np.empty(outputs, np.float32),
        fetched,
        fetched.view(np.float32),
    )


@numba.njit(inline="always")
def _add_resampled(work: tuple, first: float, step: float, at: np.ndarray, totals: np.ndarray, row: int) -> None:
    """totals[row, n] += line(first + step × at[n]), linear and clamped.

    Fetching from the line cannot be vectorised. So it has a loop of its own, which takes both neighbours as one word.
    """
    neighbours, below, share, fetched, pairs = work
    last = np.float32(len(neighbours) - 1)
    for n in range(len(at)):
        position = min(max(np.float32(first) + np.float32(step) * at[n], np.float32(0)), last)
        whole = np.int32(position)
        below[n], share[n] = whole, position - np.float32(whole)
    for n in range(len(at)):
        fetched[n] = neighbours[below[n]]
    for n in range(len(at)):
        totals[row, n] += pairs[2 * n] + share[n] * (pairs[2 * n + 1] - pairs[2 * n])


@kernel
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
    j0: int,
    i0: int,
) -> None:
    """All frames onto the tile of columns that starts at ``j0``, ``i0``. ``columns`` is [j × i, k]."""
    count, nu, nv = frames.shape
    line, work = _work_space(nv, len(up))
    for n in range(count):
        sin, cos = np.sin(table[n, 0]), np.cos(table[n, 0])
        sid, sdd, u0, v0 = table[n, 1], table[n, 2], table[n, 3], table[n, 4]
        for j in range(j0, min(j0 + TILE, len(back))):
            for i in range(i0, min(i0 + TILE, len(left))):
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
                _add_resampled(work, -v0 / dv, sdd * nearness / dv, up, columns, j * len(left) + i)


@kernel
def _project(
    columns: np.ndarray,
    ni: int,
    nj: int,
    origin: np.ndarray,
    spacing: np.ndarray,
    pose: np.ndarray,
    du: float,
    dv: float,
    rows: np.ndarray,
    frame: np.ndarray,
) -> None:
    """Joseph's method: each fan of rays is sampled where it crosses the planes of voxels that face it most."""
    (nu, nv), nk = frame.shape, columns.shape[1]
    line, work = _work_space(nk, nv)
    sin, cos, sid, sdd, v0 = np.sin(pose[0]), np.cos(pose[0]), pose[1], pose[2], pose[4]
    for pixel in range(nu):
        u = pose[3] + pixel * du
        # The source, and the step from it to the pixel, in voxels: a runs across the planes, b within them.
        a, da = (sid * sin - origin[0]) / spacing[0], (u * cos - sdd * sin) / spacing[0]
        b, db = (-sid * cos - origin[1]) / spacing[1], (u * sin + sdd * cos) / spacing[1]
        na, nb, stride_a, stride_b = ni, nj, 1, ni
        if abs(db) > abs(da):
            a, da, na, stride_a, b, db, nb, stride_b = b, db, nb, stride_b, a, da, na, stride_a
        slab = max(int(SLAB_MM * abs(da) / sdd + 0.5), 1)
        for first in range(0, na, slab):
            for k in range(nk):
                line[k] = 0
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
                    line[k] += low * columns[one, k] + high * columns[other, k]
                crossed, depth = crossed + 1, depth + share
            if crossed:
                scale = depth / crossed / spacing[2]
                _add_resampled(work, v0 * scale - origin[2] / spacing[2], dv * scale, rows, frame, pixel)
        for v in range(nv):
            frame[pixel, v] *= np.sqrt(sdd * sdd + u * u + (v0 + v * dv) ** 2) / abs(da)
