"""The dose model's inner loops. A point is (u, v), projected to the isocentre plane, and w toward the source.

All arithmetic is float32 and all indices are unsigned, which spares a test for negative ones at each look-up.
"""

import numpy as np
from numba import float32, njit, uint32

from srsbeams.dose.machine import MAX_DEPTH_MM, SAD_MM

ONE = np.uint32(1)


@njit(inline="always", fastmath=True)
def _split(x: float) -> tuple[int, float]:
    whole = uint32(np.int32(x))
    return whole, x - float32(np.int32(x))


@njit(inline="always", fastmath=True)
def _bilinear(volume: np.ndarray, x: float, y: float, k: int) -> float:
    i, s = _split(x)
    j, t = _split(y)
    near = volume[k, j, i] + s * (volume[k, j, i + ONE] - volume[k, j, i])
    far = volume[k, j + ONE, i] + s * (volume[k, j + ONE, i + ONE] - volume[k, j + ONE, i])
    return near + t * (far - near)


@njit(inline="always", fastmath=True)
def _trilinear(volume: np.ndarray, x: float, y: float, z: float) -> float:
    k, r = _split(z)
    below = _bilinear(volume, x, y, k)
    return below + r * (_bilinear(volume, x, y, k + ONE) - below)


@njit(cache=True, fastmath=True)
def trace(density: np.ndarray, starts: np.ndarray, steps: np.ndarray, count: int) -> np.ndarray:
    """[rays, count]: the integral of density from ``start`` to ``start + n · step``, all in voxels."""
    depths = np.empty((len(starts), count), np.float32)
    last_z, last_y, last_x = float32(density.shape[0] - 1), float32(density.shape[1] - 1), float32(density.shape[2] - 1)
    for ray in range(len(starts)):
        dx, dy, dz = float32(steps[ray, 0]), float32(steps[ray, 1]), float32(steps[ray, 2])
        x, y, z = float32(starts[ray, 0] - dx / 2), float32(starts[ray, 1] - dy / 2), float32(starts[ray, 2] - dz / 2)
        length, total = np.sqrt(dx * dx + dy * dy + dz * dz), float32(0)
        for n in range(count):
            depths[ray, n] = total
            x, y, z = x + dx, y + dy, z + dz
            if min(x, y, z) >= 0 and x < last_x and y < last_y and z < last_z:
                total += length * _trilinear(density, x, y, z)
    return depths


@njit(cache=True, fastmath=True, nogil=True)
def add_dose(
    dose: np.ndarray,
    offsets: np.ndarray,
    axes: np.ndarray,
    fluences: np.ndarray,
    per_mm: np.ndarray,
    depths: np.ndarray,
    fan: np.ndarray,
    curves: np.ndarray,
) -> None:
    """dose += (SAD / (SAD − w))² · Σₖ curveₖ(depth) · fluenceₖ(u, v), at ``offsets`` from the isocentre.

    ``fan`` holds the (u, v, w) of the first element of ``depths``, which is [v, u, w], then its elements per mm.
    """
    sad, zero, middle = float32(SAD_MM), float32(0), float32((fluences.shape[1] - 1) / 2)
    edge = float32(middle - 0.01)
    last_v, last_u = float32(depths.shape[0] - 1.01), float32(depths.shape[1] - 1.01)
    last_w = float32(depths.shape[2] - 1.01)
    for n in range(len(offsets)):
        x, y, z = offsets[n, 0], offsets[n, 1], offsets[n, 2]
        w = axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
        scale = sad / max(sad - w, float32(1))
        u = (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) * scale
        v = (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) * scale
        depth = _trilinear(
            depths,
            min(max((w - fan[0, 2]) * fan[1, 2], zero), last_w),
            min(max((u - fan[0, 0]) * fan[1, 0], zero), last_u),
            min(max((v - fan[0, 1]) * fan[1, 1], zero), last_v),
        )
        d, beyond = _split(min(depth, float32(MAX_DEPTH_MM)))
        total, off_axis = zero, max(abs(u), abs(v))
        for k in range(3):
            if off_axis * per_mm[k] < edge:
                curve = curves[d, k] + beyond * (curves[d + ONE, k] - curves[d, k])
                total += curve * _bilinear(fluences, u * per_mm[k] + middle, v * per_mm[k] + middle, k)
        dose[n] += total * scale * scale
