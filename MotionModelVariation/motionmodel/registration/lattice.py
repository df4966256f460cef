"""Images and displacement fields on boxes of any spacing, and the moves between them.

An image is float32 [a, b, c], in any order of axes. A field is [3, a, b, c] in mm along those same axes, held at the
nodes of a coarser box, its lattice, and linear in between. The kernels release the GIL, so phases can run in threads.

Boxes share their axes, so the field is never held at full size. That makes a warp over three times faster than one by
``sampling.py``, which serves grids at any angle.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np

f4 = np.float32
u4 = np.uint32


@dataclass(frozen=True)
class Box:
    """Where an array's samples sit, in the array's own order of axes."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    origin_mm: tuple[float, ...]

    @classmethod
    def of_axes(cls, axes: Sequence[np.ndarray]) -> "Box":
        """The box of three evenly spaced rows of positions."""
        steps = tuple(float(axis[1] - axis[0]) for axis in axes)
        return cls(tuple(map(len, axes)), steps, tuple(float(axis[0]) for axis in axes))

    @property
    def axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.along(0), self.along(1), self.along(2)

    def along(self, axis: int) -> np.ndarray:
        return self.origin_mm[axis] + self.spacing_mm[axis] * np.arange(self.shape[axis])

    def index(self, axis: int, position_mm: np.ndarray) -> np.ndarray:
        return ((position_mm - self.origin_mm[axis]) / self.spacing_mm[axis]).astype(f4)

    def padded(self) -> "Box":
        """With one more sample at each end of each axis."""
        origin = np.subtract(self.origin_mm, self.spacing_mm)
        return Box(tuple(n + 2 for n in self.shape), self.spacing_mm, tuple(origin.tolist()))

    def with_spacing(self, spacing_mm: float | tuple[float, ...] | np.ndarray) -> "Box":
        """The box of the same extent whose spacing is nearest to that, with at least two samples along each axis."""
        extent = np.multiply(self.shape, self.spacing_mm)
        shape = np.maximum(np.rint(extent / spacing_mm), 2).astype(int)
        spacing = extent / shape
        origin = self.origin_mm + (spacing - self.spacing_mm) / 2
        return Box(tuple(shape.tolist()), tuple(spacing.tolist()), tuple(origin.tolist()))


def resample(array: np.ndarray, box: Box, onto: Box, blur_mm: float = 0.0) -> np.ndarray:
    """[..., a, b, c] on another box: linear where that is finer, and a mean under a tent where it is coarser.

    The tent reaches at least ``blur_mm`` to either side. Past the box, its edges go on.
    """
    # The last axis does not vectorise, so it has its turn when the array is smallest.
    for axis in (0, 1, 2) if np.prod(onto.shape) <= np.prod(box.shape) else (2, 1, 0):
        array = _resample_axis(array, axis, box, onto, blur_mm)
    return array


def warp(image: np.ndarray, box: Box, field: np.ndarray, lattice: Box, onto: Box | None = None) -> np.ndarray:
    """image(x + field(x)) for each x of ``onto``, or of the image's own box. ``image`` may have leading axes."""
    onto = onto or box
    steps = _resample_axis(field, 2, lattice, onto, 0.0) / np.array(box.spacing_mm, f4)[:, None, None, None]
    nodes = [lattice.index(axis, onto.along(axis)).clip(0, lattice.shape[axis] - 1.001) for axis in (0, 1)]
    starts = [box.index(axis, onto.along(axis)) for axis in range(3)]
    out = np.empty((*image.shape[:-3], *onto.shape), f4)
    images = np.ascontiguousarray(image, f4).reshape(-1, *box.shape)
    _warp(images, steps, *nodes, *starts, out.reshape(-1, *onto.shape))
    return out


def invert(field: np.ndarray, lattice: Box, guess: np.ndarray, rounds: int) -> np.ndarray:
    """The field v for which v(y) = -field(y + v(y))."""
    inverse = guess
    for _ in range(rounds):
        # A full step would swing ever wider where tissue stretches to twice its length.
        inverse = f4(0.2) * inverse - f4(0.8) * warp(field, lattice, inverse, lattice)
    return inverse


def least_volume(field: np.ndarray, lattice: Box) -> np.ndarray:
    """[a - 1, b - 1, c - 1]: the smaller Jacobian determinant at two opposite corners of each cell."""
    volumes = []
    for corner in (slice(-1), slice(1, None)):
        edges = []
        for axis, step_mm in enumerate(lattice.spacing_mm):
            within = (slice(None), *(slice(None) if other == axis else corner for other in range(3)))
            edges.append(np.diff(field[within], axis=axis + 1) / f4(step_mm))
            edges[axis][axis] += 1
        a, b, c = edges
        volumes.append(sum(a[n] * (b[n - 2] * c[n - 1] - b[n - 1] * c[n - 2]) for n in range(3)))
    return np.min(volumes, 0)


def _resample_axis(array: np.ndarray, axis: int, box: Box, onto: Box, blur_mm: float) -> np.ndarray:
    if array.shape[axis - 3] != box.shape[axis]:
        raise ValueError(f"An array of {array.shape} does not fit its box of {box.shape}.")
    array = np.ascontiguousarray(array, f4)
    if blur_mm <= box.spacing_mm[axis] and np.array_equal(box.along(axis), onto.along(axis)):
        return array
    before, after = array.shape[: array.ndim - 3 + axis], array.shape[array.ndim - 2 + axis :]
    out = np.zeros((*before, onto.shape[axis], *after), f4)
    rows = int(np.prod(before))
    source, target = array.reshape(rows, box.shape[axis], -1), out.reshape(rows, onto.shape[axis], -1)
    _mix(source, *_tents(axis, box, onto, blur_mm), target)
    return out


@lru_cache(maxsize=256)
def _tents(axis: int, box: Box, onto: Box, blur_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """[tap, sample of ``onto``]: which samples of ``box`` each one mixes, and their weights."""
    reach = max(box.spacing_mm[axis], onto.spacing_mm[axis], blur_mm) / box.spacing_mm[axis]
    centres = box.index(axis, onto.along(axis))
    taps = np.floor(centres - reach) + 1 + np.arange(np.ceil(2 * reach - 1e-6))[:, None]
    weights = np.maximum(reach - np.abs(taps - centres), 0)
    return taps.clip(0, box.shape[axis] - 1).astype(u4), (weights / weights.sum(0)).astype(f4)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _mix(source: np.ndarray, taps: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out[row, n, :] += Σ weights[tap, n] × source[row, taps[tap, n], :]"""
    rows, samples, inner = out.shape
    for row in range(rows):
        if inner == 1:
            line, total = source[row].reshape(-1), out[row].reshape(-1)
            for tap in range(len(taps)):
                for n in range(samples):
                    total[n] += weights[tap, n] * line[taps[tap, n]]
            continue
        for n in range(samples):
            for tap in range(len(taps)):
                weight, at = weights[tap, n], taps[tap, n]
                for m in range(inner):
                    out[row, n, m] += weight * source[row, at, m]


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _warp(
    images: np.ndarray,
    steps: np.ndarray,
    nodes_a: np.ndarray,
    nodes_b: np.ndarray,
    starts_a: np.ndarray,
    starts_b: np.ndarray,
    starts_c: np.ndarray,
    out: np.ndarray,
) -> None:
    """Trilinear. ``steps`` is the field in the images' voxels, already at ``out``'s samples along the last axis."""
    _, na, nb, nc = images.shape
    length = len(starts_c)
    at, corner = np.empty((3, length), f4), np.empty(length, u4)
    last_a, last_b, last_c = f4(na - 1.001), f4(nb - 1.001), f4(nc - 1.001)
    row, plane, one = u4(nc), u4(nb * nc), u4(1)
    last_corner = u4((na - 1) * nb * nc - nc - 2)  # Even NaN stays inside the image.
    for a in range(len(starts_a)):
        for b in range(len(starts_b)):
            i, j = int(nodes_a[a]), int(nodes_b[b])
            s, t, start_a, start_b = nodes_a[a] - f4(i), nodes_b[b] - f4(j), starts_a[a], starts_b[b]
            for axis in range(3):
                for c in range(length):
                    low = steps[axis, i, j, c] + t * (steps[axis, i, j + 1, c] - steps[axis, i, j, c])
                    high = steps[axis, i + 1, j, c] + t * (steps[axis, i + 1, j + 1, c] - steps[axis, i + 1, j, c])
                    at[axis, c] = low + s * (high - low)
            xs, ys, zs = at[0], at[1], at[2]
            for c in range(length):
                x = min(max(start_a + xs[c], f4(0)), last_a)
                y = min(max(start_b + ys[c], f4(0)), last_b)
                z = min(max(starts_c[c] + zs[c], f4(0)), last_c)
                corner[c] = min(u4(u4(x) * plane + u4(y) * row + u4(z)), last_corner)
                xs[c], ys[c], zs[c] = x - np.floor(x), y - np.floor(y), z - np.floor(z)
            for n in range(len(images)):
                flat, line = images[n].reshape(-1), out[n, a, b]
                for c in range(length):
                    p, z = corner[c], zs[c]
                    v00 = flat[p] + z * (flat[p + one] - flat[p])
                    v01 = flat[p + row] + z * (flat[p + row + one] - flat[p + row])
                    v10 = flat[p + plane] + z * (flat[p + plane + one] - flat[p + plane])
                    v11 = flat[p + plane + row] + z * (flat[p + plane + row + one] - flat[p + plane + row])
                    v0, v1 = v00 + ys[c] * (v01 - v00), v10 + ys[c] * (v11 - v10)
                    line[c] = v0 + xs[c] * (v1 - v0)
