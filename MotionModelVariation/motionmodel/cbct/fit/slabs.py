"""A quick, slightly blurred projector and backprojector, for loops that call them hundreds of times.

Volumes are [j, i, k], so that each column along the rotation axis is contiguous. The cone's magnification along that
axis is held constant within slabs of some depth. Whole columns are then added without interpolation, and the costly
resampling between rows and slices happens once per slab instead of once per voxel. Only the columns in a [j, i]
``support`` are visited. The kernels release the GIL, so phases can run in threads.
"""

import numba
import numpy as np

from motionmodel.cbct.geometry import Geometry

SLAB_SLICES = 10
"""A slab's depth, in slice spacings. At a tenth of the source's distance from the mid-plane, it blurs by ±½ slice."""

f4 = np.float32
Axes = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The evenly spaced voxel centres along P, L and S, in mm."""


def project(volume: np.ndarray, axes: Axes, support: np.ndarray, geometry: Geometry) -> np.ndarray:
    """[frame, u, v] line integrals. The volume's first and last slices go on, as a patient does."""
    frames = np.zeros((len(geometry), *geometry.shape), f4)
    _check_shapes(volume, axes, support, frames, geometry)
    _project(volume, *axes, support, geometry.table, *geometry.pitch_mm, frames)
    return frames


def backproject(frames: np.ndarray, geometry: Geometry, axes: Axes, support: np.ndarray) -> np.ndarray:
    """The sum of ``(sid / depth)² × frame`` at each voxel. Past the panel's top and bottom, its last rows go on."""
    volume = np.zeros([len(axis) for axis in axes], f4)
    _check_shapes(volume, axes, support, frames, geometry)
    _backproject(frames, geometry.table, *geometry.pitch_mm, *axes, support, volume)
    return volume


def _check_shapes(volume: np.ndarray, axes: Axes, support: np.ndarray, frames: np.ndarray, geometry: Geometry) -> None:
    """The kernels check no bounds."""
    fits = volume.shape == tuple(map(len, axes)) and support.shape == volume.shape[:2]
    if not fits or frames.shape != (len(geometry), *geometry.shape):
        raise ValueError(f"A volume of {volume.shape} or frames of {frames.shape} do not fit their geometry.")


@numba.njit(cache=True, fastmath=True, nogil=True)
def _taps(first: float, step: float, length: int, below: np.ndarray, share: np.ndarray) -> None:
    """For reading a line of that length at first + n × step: the sample below, and the share of the one above."""
    for n in range(len(below)):
        at = min(max(f4(first) + f4(n) * f4(step), f4(0)), f4(length - 1.001))
        below[n], share[n] = np.uint32(at), at - np.floor(at)


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _project(
    volume: np.ndarray,
    back: np.ndarray,
    left: np.ndarray,
    up: np.ndarray,
    support: np.ndarray,
    table: np.ndarray,
    du: float,
    dv: float,
    frames: np.ndarray,
) -> None:
    """Joseph's method: each fan of rays is sampled where it crosses the planes of voxels that face the source most."""
    count, nu, nv = frames.shape
    nj, ni, nk = volume.shape
    columns, inside = volume.reshape(nj * ni, nk), support.reshape(nj * ni)
    dx, dy, dz = left[1] - left[0], back[1] - back[0], up[1] - up[0]
    slabs = int(np.hypot(ni * dx, nj * dy) / (SLAB_SLICES * dz)) + 2
    lines, used = np.zeros((slabs, nk), f4), np.zeros(slabs, np.bool_)
    below, share = np.empty((slabs, nv), np.uint32), np.empty((slabs, nv), f4)
    for n in range(count):
        sin, cos, sid, sdd, v0 = np.sin(table[n, 0]), np.cos(table[n, 0]), table[n, 1], table[n, 2], table[n, 4]
        nearest = sid + min(-left[0] * sin, -left[-1] * sin) + min(back[0] * cos, back[-1] * cos)
        for slab in range(slabs):
            scale = (nearest + (slab + 0.5) * SLAB_SLICES * dz) / sdd / dz
            _taps(v0 * scale - up[0] / dz, dv * scale, nk, below[slab], share[slab])
        for pixel in range(nu):
            u = table[n, 3] + pixel * du
            # The source, and the step from it to the pixel, in voxels: a runs across the planes, b within them.
            a, da, na, stride_a = (sid * sin - left[0]) / dx, (u * cos - sdd * sin) / dx, ni, 1
            b, db, nb, stride_b = (-sid * cos - back[0]) / dy, (u * sin + sdd * cos) / dy, nj, ni
            if abs(db) > abs(da):
                a, da, na, stride_a, b, db, nb, stride_b = b, db, nb, stride_b, a, da, na, stride_a
            per_plane, slab_at_0 = 1 / da, -nearest / (SLAB_SLICES * dz)
            slabs_per_ray = sdd / (SLAB_SLICES * dz)
            for plane in range(na):
                along = (plane - a) * per_plane
                at = b + along * db
                if not 0 <= at < nb - 1:
                    continue
                one = plane * stride_a + int(at) * stride_b
                if inside[one] or inside[one + stride_b]:
                    slab, high = int(slab_at_0 + along * slabs_per_ray), f4(at - int(at))
                    used[slab] = True
                    for k in range(nk):
                        lines[slab, k] += columns[one, k] + high * (columns[one + stride_b, k] - columns[one, k])
            total = frames[n, pixel]
            for slab in range(slabs):
                if used[slab]:
                    for v in range(nv):
                        low = lines[slab, below[slab, v]]
                        total[v] += low + share[slab, v] * (lines[slab, below[slab, v] + np.uint32(1)] - low)
                    lines[slab], used[slab] = 0, False
            for v in range(nv):
                total[v] *= np.sqrt(f4(sdd * sdd + u * u) + (f4(v0) + f4(v) * f4(dv)) ** 2) * f4(abs(per_plane))


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _backproject(
    frames: np.ndarray,
    table: np.ndarray,
    du: float,
    dv: float,
    back: np.ndarray,
    left: np.ndarray,
    up: np.ndarray,
    support: np.ndarray,
    volume: np.ndarray,
) -> None:
    count, nu, nv = frames.shape
    nj, ni, nk = volume.shape
    dz = up[1] - up[0]
    slabs = int(np.hypot(left[-1] - left[0], back[-1] - back[0]) / (SLAB_SLICES * dz)) + 2
    lines, made = np.empty((slabs * nu, nk), f4), np.empty(slabs * nu, np.bool_)
    below, share = np.empty((slabs, nk), np.uint32), np.empty((slabs, nk), f4)
    for n in range(count):
        sin, cos, sid, sdd = np.sin(table[n, 0]), np.cos(table[n, 0]), table[n, 1], table[n, 2]
        nearest = sid + min(-left[0] * sin, -left[-1] * sin) + min(back[0] * cos, back[-1] * cos)
        for slab in range(slabs):
            scale = sdd / (nearest + (slab + 0.5) * SLAB_SLICES * dz) / dv
            _taps(up[0] * scale - table[n, 4] / dv, dz * scale, nv, below[slab], share[slab])
        made[:] = False
        frame, first, slabs_per_mm = frames[n], table[n, 3] / du, 1 / (SLAB_SLICES * dz)
        for j in range(nj):
            for i in range(ni):
                if not support[j, i]:
                    continue
                depth = sid - left[i] * sin + back[j] * cos
                nearness = 1 / depth
                at = (left[i] * cos + back[j] * sin) * (sdd / du) * nearness - first
                if not 0 <= at < nu - 1:
                    continue
                pixel, slab = int(at), int((depth - nearest) * slabs_per_mm)
                line = slab * nu + pixel
                for side in range(2):
                    if not made[line + side]:
                        made[line + side] = True
                        for k in range(nk):
                            value = frame[pixel + side, below[slab, k]]
                            above = frame[pixel + side, below[slab, k] + np.uint32(1)]
                            lines[line + side, k] = value + share[slab, k] * (above - value)
                high = f4((sid * nearness) ** 2 * (at - pixel))
                low = f4((sid * nearness) ** 2) - high
                for k in range(nk):
                    volume[j, i, k] += low * lines[line, k] + high * lines[line + 1, k]
