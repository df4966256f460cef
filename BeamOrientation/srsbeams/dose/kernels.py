"""The dose model's inner loops. A point is (u, v), projected to the isocentre plane, and w toward the source.

All arithmetic is float32 and all indices are unsigned, which spares a test for negative ones at each look-up.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, njit, uint64

from srsbeams.dose.machine import DEPTHS_PER_MM, MAX_DEPTH_MM, SAD_MM

BLOCK = 512
COARSER = 4
"""Away from the field, where only a little scatter arrives, tables have this many times fewer rows and columns."""


class Table(NamedTuple):
    """Values over the isocentre plane, [v, u, ...], with the beam's axis in the middle."""

    values: np.ndarray
    fine_mm: float
    """How far from the axis the rows and columns are ``gap_mm`` apart."""
    gap_mm: float


def table_places(fine_mm: float, gap_mm: float, reach_mm: float) -> np.ndarray:
    """The u, or the v, of a table's columns. ``fine_mm`` must be a whole number of gaps."""
    fine = round(fine_mm / gap_mm)
    half = fine + max(0, int(np.ceil((reach_mm - fine_mm) / (COARSER * gap_mm))))
    steps = np.arange(-half, half + 1)
    return gap_mm * (COARSER * steps - (COARSER - 1) * steps.clip(-fine, fine))


@njit(inline="always", fastmath=True)
def _fraction(x: float) -> float:
    return x - float32(int32(x))


@njit(inline="always", fastmath=True)
def _bilinear(values: np.ndarray, at: int, across: int, down: int, s: float, t: float) -> float:
    near = values[at] + s * (values[at + across] - values[at])
    far = values[at + down] + s * (values[at + down + across] - values[at + down])
    return near + t * (far - near)


@njit(inline="always", fastmath=True)
def _trilinear(values: np.ndarray, at: int, across: int, down: int, r: float, s: float, t: float) -> float:
    """``r`` is the share of the way to the next element, ``s`` to the one ``across``, and ``t`` to the one ``down``."""
    first = _bilinear(values, at, across, down, s, t)
    return first + r * (_bilinear(values, at + uint64(1), across, down, s, t) - first)


@njit(cache=True, fastmath=True, error_model="numpy")
def _project(x: np.ndarray, y: np.ndarray, z: np.ndarray, axes: np.ndarray, view: np.ndarray) -> None:
    """Fill the rows of ``view`` with u, v, w and the magnification, in loops so plain that they are vectorised."""
    for row in range(3):
        out, a, b, c = view[row], axes[row, 0], axes[row, 1], axes[row, 2]
        for n in range(len(x)):
            out[n] = a * x[n] + b * y[n] + c * z[n]
    w, scale = view[2], view[3]
    for n in range(len(x)):
        scale[n] = float32(SAD_MM) / max(float32(SAD_MM) - w[n], float32(1))
    for row in range(2):
        out = view[row]
        for n in range(len(x)):
            out[n] *= scale[n]


def beams_eye_view(offsets: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """[3, n]: u, v and w of offsets from the isocentre, [3, n]."""
    view = np.empty((4, offsets.shape[1]), np.float32)
    _project(*offsets, axes.astype(np.float32), view)
    return view[:3]


@njit(cache=True, fastmath=True)
def trace(density: np.ndarray, starts: np.ndarray, steps: np.ndarray, count: int) -> np.ndarray:
    """[rays, count]: the integral of density from ``start`` to ``start + n · step``, all in voxels."""
    depths = np.empty((len(starts), count), np.float32)
    last_z, last_y, last_x = float32(density.shape[0] - 1), float32(density.shape[1] - 1), float32(density.shape[2] - 1)
    values, row, plane = density.ravel(), uint64(density.shape[2]), uint64(density.shape[1] * density.shape[2])
    for ray in range(len(starts)):
        dx, dy, dz = float32(steps[ray, 0]), float32(steps[ray, 1]), float32(steps[ray, 2])
        x, y, z = float32(starts[ray, 0] - dx / 2), float32(starts[ray, 1] - dy / 2), float32(starts[ray, 2] - dz / 2)
        length, total = np.sqrt(dx * dx + dy * dy + dz * dz), float32(0)
        for n in range(count):
            depths[ray, n] = total
            x, y, z = x + dx, y + dy, z + dz
            if min(x, y, z) >= 0 and x < last_x and y < last_y and z < last_z:
                at = uint64(int32(x)) + uint64(int32(y)) * row + uint64(int32(z)) * plane
                total += length * _trilinear(values, at, row, plane, _fraction(x), _fraction(y), _fraction(z))
    return depths


@njit(cache=True, fastmath=True, error_model="numpy")
def _locate(table: Table, view: np.ndarray, cells: np.ndarray, shares: np.ndarray) -> None:
    """For each point, the first element of its cell in the flattened table, and how far across the cell it lies."""
    size, stride = table.values.shape[1], int32(table.values.shape[2])
    fine_mm, per_mm = float32(table.fine_mm), float32(1 / (COARSER * table.gap_mm))
    middle, last = float32(size // 2), float32(size - 1.01)
    cells[:] = 0
    for row in range(2):
        along, share = view[row], shares[row]
        for n in range(len(cells)):
            # The inverse of ``table_places``.
            column = middle + per_mm * (along[n] + float32(COARSER - 1) * min(max(along[n], -fine_mm), fine_mm))
            column = min(max(column, float32(0)), last)
            cells[n] += int32(column) * stride
            share[n] = _fraction(column)
        stride = int32(stride * size)


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def add_dose(
    dose: np.ndarray,
    offsets: np.ndarray,
    axes: np.ndarray,
    fluences: Table,
    depths: Table,
    first_w: float,
    step_mm: float,
    curves: np.ndarray,
) -> None:
    """dose += (SAD / (SAD − w))² · Σₖ curveₖ(depth) · fluenceₖ(u, v), at the first offsets from the isocentre, [3, n].

    ``fluences`` is [v, u, k]. ``depths`` is [v, u, step], from ``first_w`` away from the source.
    Places are worked out for a block of points before any look-up, which takes half the time.
    """
    view, shares = np.zeros((4, BLOCK), np.float32), np.empty((2, BLOCK), np.float32)
    cells, rows = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    w, scale, s, t = view[2], view[3], shares[0], shares[1]
    fluence, depth, curve = fluences.values.ravel(), depths.values.ravel(), curves.ravel()
    steps, three = uint64(depths.values.shape[2]), uint64(3)
    fluence_row, depth_row = three * uint64(fluences.values.shape[1]), steps * uint64(depths.values.shape[1])
    first, per_mm, last = float32(first_w), float32(1 / step_mm), float32(steps - 1.01)
    for start in range(0, len(dose), BLOCK):
        stop = min(start + BLOCK, len(dose))
        out = dose[start:stop]
        _project(offsets[0, start:stop], offsets[1, start:stop], offsets[2, start:stop], axes, view)
        for n in range(BLOCK):
            w[n] = min(max((first - w[n]) * per_mm, float32(0)), last)
        _locate(depths, view, cells, shares)
        for n in range(len(out)):
            depth_mm = _trilinear(depth, cells[n] + uint64(int32(w[n])), steps, depth_row, _fraction(w[n]), s[n], t[n])
            rows[n] = 3 * int32(min(depth_mm, float32(MAX_DEPTH_MM)) * float32(DEPTHS_PER_MM) + float32(0.5))
        _locate(fluences, view, cells, shares)
        for n in range(len(out)):
            total = float32(0)
            for k in (uint64(0), uint64(1), uint64(2)):
                total += curve[rows[n] + k] * _bilinear(fluence, cells[n] + k, three, fluence_row, s[n], t[n])
            out[n] += total * scale[n] * scale[n]
