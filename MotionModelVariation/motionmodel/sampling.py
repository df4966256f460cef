"""Trilinear interpolation of [k, j, i] volumes and [k, j, i, 3] fields. An array keeps its value beyond its edge."""

import math

import numba
import numpy as np

from enginekit.grid import Grid
from motionmodel.threads import each

NO_FIELD = np.zeros((0, 0, 0, 3), np.float32)
RUN = 512
SHARE = 1 << 18
"""The points that a thread takes at a time."""


def sample(array: np.ndarray, grid: Grid, points_lps: np.ndarray) -> np.ndarray:
    """The values at [..., 3] points: float32 [...] of a volume, [..., 3] of a field."""
    points = np.require(np.reshape(points_lps, (1, 1, -1, 3)), np.float32, ["C", "W"])
    to_index = np.linalg.inv(grid.affine)
    values = _lookup(array, to_index * [0, 0, 0, 1], points, to_index, points.shape[:3])
    return values.reshape(np.shape(points_lps)[:-1] + array.shape[3:])


def resample(array: np.ndarray, grid: Grid, onto: Grid, transform: np.ndarray | None = None) -> np.ndarray:
    """``array`` at the voxels of ``onto``, or at their images under a 4×4 LPS ``transform``. Vectors are not turned."""
    moved = onto.affine if transform is None else transform @ onto.affine
    return _lookup(array, np.linalg.inv(grid.affine) @ moved, NO_FIELD, np.eye(4), onto.shape)


def warp(array: np.ndarray, grid: Grid, field_mm: np.ndarray) -> np.ndarray:
    """``array`` at x + field(x), both on ``grid``. This pulls a moving image back onto the reference."""
    return _lookup(
        array, np.eye(4), np.require(field_mm, np.float32, ["C", "W"]), np.linalg.inv(grid.affine), grid.shape
    )


def shrink(volume: np.ndarray, grid: Grid, spacing_mm: float) -> tuple[np.ndarray, Grid]:
    """The means of blocks of whole voxels, each about ``spacing_mm`` wide, and their grid. No axis gets under 8."""
    factors = np.clip(np.rint(spacing_mm / np.array(grid.spacing_mm)), 1, np.maximum(np.array(grid.size) // 8, 1))
    steps = factors.astype(int)
    size = np.array(grid.size) // steps
    first = (grid.size - size * steps) // 2
    means: np.ndarray = np.asarray(volume, np.float32)
    for axis, (start, count, step) in enumerate(zip(first[::-1], size[::-1], steps[::-1])):
        if step > 1:
            planes = np.moveaxis(means, axis, 0)[start : start + count * step]
            means = np.moveaxis(sum((planes[i::step] for i in range(1, step)), planes[::step]) / int(step), 0, axis)
    origin = grid.to_lps(first + (steps - 1) / 2)
    spacing = factors * grid.spacing_mm
    return means, Grid(tuple(size.tolist()), tuple(spacing.tolist()), tuple(origin.tolist()), grid.direction)


def _lookup(
    array: np.ndarray, to_index: np.ndarray, shifts: np.ndarray, shift_to_index: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """out[k, j, i] = array at the index to_index·(i, j, k, 1) + shift_to_index·shifts[k, j, i], if there are shifts."""
    source = np.require(array, np.float32, ["C", "W"]).reshape(*array.shape[:3], -1)
    out = np.empty((*shape, *array.shape[3:]), np.float32)
    matrices = np.array([to_index, shift_to_index], np.float32)

    def fill(first: int) -> None:
        _interpolate(source, matrices, shifts.ravel(), *shape[1:], first, min(first + SHARE, count), out.ravel())

    count = math.prod(shape)
    if count > SHARE:
        each(fill, range(0, count, SHARE), most=64)
    else:
        fill(0)
    return out


@numba.njit(nogil=True, fastmath={"contract", "arcp"}, error_model="numpy", cache=True)
def _interpolate(
    source: np.ndarray,
    matrices: np.ndarray,
    shifts: np.ndarray,
    rows: int,
    columns: int,
    first: int,
    last: int,
    out: np.ndarray,
) -> None:
    """Points ``first`` to ``last``, a run at a time: finding their cells vectorises, though fetching does not."""
    nz, ny, nx, channels = source.shape
    values, sizes, strides = source.ravel(), (nx, ny, nz), (channels, nx * channels, ny * nx * channels)
    dx, dy, dz = np.uint64(strides[0] * (nx > 1)), np.uint64(strides[1] * (ny > 1)), np.uint64(strides[2] * (nz > 1))
    cells, shares = np.empty(RUN, np.uint64), np.empty((3, RUN), np.float32)
    while first < last:
        k, j, i = first // (rows * columns), first // columns % rows, first % columns
        count = min(RUN, last - first, columns - i)
        cells[:count] = 0
        for axis in range(3):
            a, b, at = matrices[0, axis], matrices[1, axis], shares[axis]
            start, step = a[0] * np.float32(i) + a[1] * np.float32(j) + a[2] * np.float32(k) + a[3], a[0]
            for p in range(count):
                at[p] = start + step * np.float32(np.int32(p))
            if shifts.size:
                near, b0, b1, b2 = shifts[3 * first :], b[0], b[1], b[2]
                for p in range(count):
                    at[p] += b0 * near[3 * p] + b1 * near[3 * p + 1] + b2 * near[3 * p + 2]
            end, last_cell = np.float32(sizes[axis] - 1), np.int32(max(sizes[axis] - 2, 0))
            for p in range(count):
                # Written so that even NaN stays inside the array.
                index = at[p] if at[p] > 0 else np.float32(0)
                index = index if index < end else end
                cell = np.int32(min(np.int32(index), last_cell))
                at[p] = index - np.float32(cell)
                cells[p] += np.uint64(np.uint32(cell)) * np.uint64(np.uint32(strides[axis]))
        for c in range(channels):
            own, into = values[c:], out[first * channels + c :]
            for p in range(count):
                o, x, y = cells[p], shares[0, p], shares[1, p]
                low = lerp(lerp(own[o], own[o + dx], x), lerp(own[o + dy], own[o + dy + dx], x), y)
                o += dz
                high = lerp(lerp(own[o], own[o + dx], x), lerp(own[o + dy], own[o + dy + dx], x), y)
                into[np.uint64(p * channels)] = lerp(low, high, shares[2, p])
        first += count


@numba.njit(fastmath=True, cache=True)
def lerp(low: float, high: float, share: float) -> float:
    return low + share * (high - low)
