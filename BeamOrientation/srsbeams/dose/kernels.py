"""The dose model's inner loops. A point is (u, v), projected to the isocentre plane, and w toward the source."""

import numpy as np
from numba import njit, prange

from srsbeams.dose.machine import MAX_DEPTH_MM, SAD_MM


@njit(inline="always", fastmath=True)
def _bilinear(plane: np.ndarray, x: float, y: float) -> float:
    i, j = int(x), int(y)
    s, t = x - i, y - j
    near = plane[j, i] + s * (plane[j, i + 1] - plane[j, i])
    far = plane[j + 1, i] + s * (plane[j + 1, i + 1] - plane[j + 1, i])
    return near + t * (far - near)


@njit(cache=True, fastmath=True)
def _trilinear(volume: np.ndarray, x: float, y: float, z: float) -> float:
    """Zero outside the grid."""
    if not (0 <= x < volume.shape[2] - 1 and 0 <= y < volume.shape[1] - 1 and 0 <= z < volume.shape[0] - 1):
        return 0.0
    i, j, k = int(x), int(y), int(z)
    s, t, r = x - i, y - j, z - k
    a = volume[k, j, i] + s * (volume[k, j, i + 1] - volume[k, j, i])
    b = volume[k, j + 1, i] + s * (volume[k, j + 1, i + 1] - volume[k, j + 1, i])
    c = volume[k + 1, j, i] + s * (volume[k + 1, j, i + 1] - volume[k + 1, j, i])
    d = volume[k + 1, j + 1, i] + s * (volume[k + 1, j + 1, i + 1] - volume[k + 1, j + 1, i])
    return (a + t * (b - a)) * (1 - r) + (c + t * (d - c)) * r


@njit(cache=True, fastmath=True)
def trace(density: np.ndarray, starts: np.ndarray, steps: np.ndarray, count: int) -> np.ndarray:
    """[rays, count]: the integral of density from ``start`` to ``start + n · step``, all in voxels."""
    depths = np.empty((len(starts), count), np.float32)
    for ray in range(len(starts)):
        x, y, z = starts[ray, 0], starts[ray, 1], starts[ray, 2]
        dx, dy, dz = steps[ray, 0], steps[ray, 1], steps[ray, 2]
        length, total = np.sqrt(dx * dx + dy * dy + dz * dz), 0.0
        for n in range(count):
            depths[ray, n] = total
            total += length * _trilinear(density, x + (n + 0.5) * dx, y + (n + 0.5) * dy, z + (n + 0.5) * dz)
    return depths


@njit(cache=True, fastmath=True, parallel=True)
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
    last = fluences.shape[1] - 1
    for n in prange(len(offsets)):
        x, y, z = offsets[n, 0], offsets[n, 1], offsets[n, 2]
        w = axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
        scale = SAD_MM / max(SAD_MM - w, 1.0)
        u = (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) * scale
        v = (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) * scale
        along = min((w - fan[0, 2]) * fan[1, 2], depths.shape[2] - 1.001)
        depth = _trilinear(depths, along, (u - fan[0, 0]) * fan[1, 0], (v - fan[0, 1]) * fan[1, 1])
        depth = min(depth, MAX_DEPTH_MM)
        d, total = int(depth), 0.0
        for k in range(3):
            i, j = u * per_mm[k] + last / 2, v * per_mm[k] + last / 2
            if 0 <= i < last and 0 <= j < last:
                curve = curves[d, k] + (depth - d) * (curves[d + 1, k] - curves[d, k])
                total += curve * _bilinear(fluences[k], i, j)
        dose[n] += total * scale * scale
