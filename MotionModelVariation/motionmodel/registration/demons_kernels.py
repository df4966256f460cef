"""The two passes of a demons iteration.

Planes carry a margin of RADIUS voxels, so that each step is one long loop over a flat plane, which vectorises. Each
pass does all that it can to a plane while that is in the cache: memory limits the iteration, not arithmetic.
"""

import numba
import numpy as np

from motionmodel.sampling import lerp

RADIUS = 4
GREY_LEVELS = 65535

kernel = numba.njit(fastmath=True, error_model="numpy", cache=True)
parallel_kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)


def pack_corners(greys: np.ndarray) -> np.ndarray:
    """Each voxel with its neighbours along i, j and both, as four 16-bit values in one word.

    Trilinear interpolation then costs two scattered reads, not eight.
    """
    padded = np.pad(greys.astype(np.uint16), ((0, 1), (0, 1), (0, 1)), "edge")
    corners = [padded[:, :-1, :-1], padded[:, :-1, 1:], padded[:, 1:, :-1], padded[:, 1:, 1:]]
    return np.stack(corners, -1, out=np.empty((*corners[0].shape, 4), np.uint16)).view(np.uint64)[..., 0]


@parallel_kernel
def smooth_and_warp(
    blurred: np.ndarray,
    taps: np.ndarray,
    corners: np.ndarray,
    fixed: np.ndarray,
    places: np.ndarray,
    field: np.ndarray,
    warped: np.ndarray,
) -> None:
    """field = ``blurred`` smoothed along k; warped(x) = moving(x + field(x))."""
    for k in numba.prange(len(fixed)):
        _smooth_and_warp_plane(np.int64(k), blurred, taps, corners, fixed, places, field, warped)


@parallel_kernel
def add_forces(
    fixed: np.ndarray,
    warped: np.ndarray,
    active: np.ndarray,
    field: np.ndarray,
    per_step: np.ndarray,
    terms: np.ndarray,
    taps: np.ndarray,
    threads: int,
    blurred: np.ndarray,
) -> None:
    """blurred = field + force, smoothed along i and j."""
    depth = len(fixed)
    for thread in numba.prange(threads):
        first, last = np.int64(thread) * depth // threads, (np.int64(thread) + 1) * depth // threads
        _add_forces_to_planes(first, last, fixed, warped, active, field, per_step, terms, taps, blurred)


@kernel
def _smooth_and_warp_plane(
    k: int,
    blurred: np.ndarray,
    taps: np.ndarray,
    corners: np.ndarray,
    fixed: np.ndarray,
    places: np.ndarray,
    field: np.ndarray,
    warped: np.ndarray,
) -> None:
    """Where the tissue has left the image there is nothing to compare, so warped is set to fixed."""
    area = places.shape[1]
    for c in range(3):
        _blur(blurred[c].ravel(), (k + RADIUS) * area, area, taps, field[c, k].ravel())
    nz, ny, nx = corners.shape[0] - 1, corners.shape[1], corners.shape[2]
    zero, half = np.float32(0), np.float32(0.5)
    last_x, last_y, last_z = np.float32(nx - 1), np.float32(ny - 1), np.float32(nz - 1)
    words, next_plane = corners.ravel(), np.uint32(ny * nx)
    block = 512
    index, shares = np.empty(block, np.uint32), np.empty((4, block), np.float32)
    near, far = np.empty(block, np.uint64), np.empty(block, np.uint64)
    for start in range(0, area, block):
        u, v, w = field[0, k].ravel()[start:], field[1, k].ravel()[start:], field[2, k].ravel()[start:]
        row, column = places[0, start:], places[1, start:]
        count = min(block, area - start)
        for p in range(count):
            x, y, z = column[p] + u[p], row[p] + v[p], np.float32(k) + w[p]
            cx, cy, cz = min(max(x, zero), last_x), min(max(y, zero), last_y), min(max(z, zero), last_z)
            i, j, n = np.int32(cx), np.int32(cy), np.int32(cz)
            index[p] = (n * ny + j) * nx + i
            shares[0, p], shares[1, p], shares[2, p] = cx - np.float32(i), cy - np.float32(j), cz - np.float32(n)
            shares[3, p] = abs(x - cx) + abs(y - cy) + abs(z - cz)
        for p in range(count):
            near[p], far[p] = words[index[p]], words[np.uint32(index[p] + next_plane)]
        target, out = fixed[k].ravel()[start:], warped[k].ravel()[start:]
        for p in range(count):
            x, y, instead = shares[0, p], shares[1, p], target[p]
            value = lerp(_bilinear(near[p], x, y), _bilinear(far[p], x, y), shares[2, p])
            out[p] = value if shares[3, p] < half else instead


@kernel
def _bilinear(word: np.uint64, x: float, y: float) -> float:
    low, high = np.uint32(word), np.uint32(word >> np.uint64(32))
    return lerp(
        lerp(np.float32(np.uint16(low)), np.float32(np.uint16(low >> 16)), x),
        lerp(np.float32(np.uint16(high)), np.float32(np.uint16(high >> 16)), x),
        y,
    )


@kernel
def _add_forces_to_planes(
    first: int,
    last: int,
    fixed: np.ndarray,
    warped: np.ndarray,
    active: np.ndarray,
    field: np.ndarray,
    per_step: np.ndarray,
    terms: np.ndarray,
    taps: np.ndarray,
    blurred: np.ndarray,
) -> None:
    """force = d∇f / (‖∇f‖² + α²d² + ε) + d∇m / (‖∇m‖² + α²d² + ε), with d = f − m and terms = (α², ε)."""
    depth, height, width = fixed.shape
    margin, count = RADIUS * width, (height - 2 * RADIUS) * width
    gain_f, gain_m = np.empty(count, np.float32), np.empty(count, np.float32)
    moved, across = np.zeros((height, width), np.float32), np.zeros(height * width, np.float32)
    alpha2, epsilon = terms[0], terms[1]
    sx, sy, sz = np.float32(0.5) * per_step[0], np.float32(0.5) * per_step[1], np.float32(0.5) * per_step[2]
    for k in range(first, last):
        here = k * height * width + margin
        steps = (1, width, height * width if 0 < k < depth - 1 else 0)
        f, m, on = fixed.ravel(), warped.ravel(), active.ravel()[here:]
        for image, gain in ((f, gain_f), (m, gain_m)):
            left, right, front, back = (
                image[here - 1 :],
                image[here + 1 :],
                image[here - width :],
                image[here + width :],
            )
            below, above, f0, m0 = image[here - steps[2] :], image[here + steps[2] :], f[here:], m[here:]
            for p in range(count):
                d = f0[p] - m0[p]
                gx, gy, gz = sx * (right[p] - left[p]), sy * (back[p] - front[p]), sz * (above[p] - below[p])
                gain[p] = np.float32(on[p]) * d / (gx * gx + gy * gy + gz * gz + alpha2 * d * d + epsilon)
        for c in range(3):
            scale = np.float32(0.5) * per_step[c] * per_step[c]
            f0, f1, m0, m1 = f[here - steps[c] :], f[here + steps[c] :], m[here - steps[c] :], m[here + steps[c] :]
            old, new = field[c].ravel()[here:], moved.ravel()[margin:]
            for p in range(count):
                new[p] = old[p] + scale * (gain_f[p] * (f1[p] - f0[p]) + gain_m[p] * (m1[p] - m0[p]))
            _fill_margin(moved)
            _blur(moved.ravel(), RADIUS, 1, taps[0], across[RADIUS:-RADIUS])
            _blur(across, margin, width, taps[1], blurred[c, k + RADIUS].ravel()[margin:-margin])


@kernel
def _fill_margin(plane: np.ndarray) -> None:
    height, width = plane.shape
    for j in range(RADIUS, height - RADIUS):
        left, right = plane[j, RADIUS], plane[j, width - RADIUS - 1]
        for i in range(RADIUS):
            plane[j, i], plane[j, width - RADIUS + i] = left, right
    for j in range(RADIUS):
        for i in range(width):
            plane[j, i], plane[height - RADIUS + j, i] = plane[RADIUS, i], plane[height - RADIUS - 1, i]


@kernel
def _blur(source: np.ndarray, start: int, stride: int, taps: np.ndarray, out: np.ndarray) -> None:
    """out[p] = Σ taps[|t|] · source[start + p + t · stride], for t from −4 to 4."""
    a1, a2, a3, a4 = [source[start - t * stride :] for t in (1, 2, 3, 4)]
    b1, b2, b3, b4 = [source[start + t * stride :] for t in (1, 2, 3, 4)]
    centre, w0, w1, w2, w3, w4 = source[start:], taps[0], taps[1], taps[2], taps[3], taps[4]
    for p in range(len(out)):
        out[p] = (
            w0 * centre[p] + w1 * (a1[p] + b1[p]) + w2 * (a2[p] + b2[p]) + w3 * (a3[p] + b3[p]) + w4 * (a4[p] + b4[p])
        )
