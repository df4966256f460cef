"""Trilinear interpolation of [k, j, i] volumes and [k, j, i, 3] fields. An array keeps its value beyond its edge."""

import numba
import numpy as np

from motionmodel.grid import Grid

NO_FIELD = np.zeros((0, 0, 0, 3), np.float32)


def sample(array: np.ndarray, grid: Grid, points_lps: np.ndarray) -> np.ndarray:
    """The values at [..., 3] points: float32 [...] of a volume, [..., 3] of a field."""
    points = np.require(np.reshape(points_lps, (1, -1, 1, 3)), np.float32, ["C", "W"])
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


def invert(field_mm: np.ndarray, grid: Grid, iterations: int = 12) -> np.ndarray:
    """The field v with v(x) = −u(x + v(x)), by damped fixed-point iteration."""
    inverse = -field_mm
    for _ in range(iterations):
        inverse -= 0.7 * (inverse + warp(field_mm, grid, inverse))
    return inverse


def shrink(volume: np.ndarray, grid: Grid, spacing_mm: float) -> tuple[np.ndarray, Grid]:
    """The means of blocks of whole voxels, each about ``spacing_mm`` wide, and their grid. No axis gets under 8."""
    factors = np.clip(np.rint(spacing_mm / np.array(grid.spacing_mm)), 1, np.maximum(np.array(grid.size) // 8, 1))
    steps = factors.astype(int)
    size = np.array(grid.size) // steps
    first = (grid.size - size * steps) // 2
    means = np.asarray(volume, np.float32)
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
    source = np.require(array, np.float32, ["C", "W"]).reshape(*array.shape[:3], -1)
    out = np.empty((*shape, source.shape[3]), np.float32)
    _interpolate(source, np.array(to_index, np.float32), shifts, np.array(shift_to_index, np.float32), out)
    return out.reshape(*shape, *array.shape[3:])


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def _interpolate(source: np.ndarray, a: np.ndarray, shifts: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out[k, j, i] = source at the (i, j, k) index a·(i, j, k, 1) + b·shifts[k, j, i]. ``shifts`` may be empty."""
    nz, ny, nx, channels = source.shape
    rows = out.shape[1]
    for row in numba.prange(out.shape[0] * rows):
        k, j = np.int64(row) // rows, np.int64(row) % rows
        for i in range(out.shape[2]):
            x, y, z = _times(a, np.float32(i), np.float32(j), np.float32(k))
            x, y, z = x + a[0, 3], y + a[1, 3], z + a[2, 3]
            if shifts.size:
                dx, dy, dz = _times(b, shifts[k, j, i, 0], shifts[k, j, i, 1], shifts[k, j, i, 2])
                x, y, z = x + dx, y + dy, z + dz
            x0, x1, x = _cell(x, nx)
            y0, y1, y = _cell(y, ny)
            z0, z1, z = _cell(z, nz)
            for c in range(channels):
                near = lerp(
                    lerp(source[z0, y0, x0, c], source[z0, y0, x1, c], x),
                    lerp(source[z0, y1, x0, c], source[z0, y1, x1, c], x),
                    y,
                )
                far = lerp(
                    lerp(source[z1, y0, x0, c], source[z1, y0, x1, c], x),
                    lerp(source[z1, y1, x0, c], source[z1, y1, x1, c], x),
                    y,
                )
                out[k, j, i, c] = lerp(near, far, z)


@numba.njit(fastmath=True, cache=True)
def lerp(low: float, high: float, share: float) -> float:
    return low + share * (high - low)


@numba.njit(fastmath=True, cache=True)
def _times(m: np.ndarray, x: np.float32, y: np.float32, z: np.float32) -> tuple:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z,
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z,
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z,
    )


@numba.njit(cache=True)
def _cell(index: np.float32, size: int) -> tuple:
    """The two voxels around an index, and the second one's share. Even NaN stays inside the array."""
    index = min(index, np.float32(size - 1)) if index > 0 else np.float32(0)
    low = np.uint32(index)
    return low, min(np.uint32(low + 1), np.uint32(size - 1)), index - np.float32(low)
