"""Which points lie in a stack of polygonal prisms. Slab s has the edges ``starts[s]`` up to ``starts[s + 1]``."""

import numpy as np
from numba import njit

BANDS = 64
"""Each slab is cut into this many strips along y, so that a point meets only the few edges in its own."""


@njit(inline="always")
def _band(y: float, lowest: float, highest: float) -> int:
    return min(int((y - lowest) / (highest - lowest + 1e-9) * BANDS), BANDS - 1)


@njit(cache=True)
def index_edges(edges: np.ndarray, starts: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
    """The range of y, ``firsts`` and ``members``: strip b holds the edges ``members[firsts[b] : firsts[b + 1]]``."""
    lowest, highest = edges[:, 1].min(), edges[:, 1].max()
    firsts, members = np.zeros((len(starts) - 1) * BANDS + 1, np.int64), np.empty(0, np.int32)
    for filling in (False, True):
        for slab in range(len(starts) - 1):
            for edge in range(starts[slab], starts[slab + 1]):
                a, b = _band(edges[edge, 1], lowest, highest), _band(edges[edge, 3], lowest, highest)
                for strip in range(slab * BANDS + min(a, b), slab * BANDS + max(a, b) + 1):
                    firsts[strip] += -1 if filling else 1
                    if filling:
                        members[firsts[strip]] = edge
        if not filling:
            firsts = np.cumsum(firsts)
            members = np.empty(firsts[-1], np.int32)
    return lowest, highest, firsts, members


@njit(cache=True, nogil=True)
def even_odd(
    points: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    edges: np.ndarray,
    index: tuple[float, float, np.ndarray, np.ndarray],
) -> np.ndarray:
    """For points [n, 3]: whether an odd number of its slab's edges cross each one's row to its left."""
    lowest, highest, firsts, members = index
    inside = np.zeros(len(points), np.bool_)
    per_mm = len(lower) / (upper[-1] - lower[0])
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        if not (lowest <= y < highest and lower[0] <= z < upper[-1]):
            continue
        # Slabs are nearly always even, so a guess is quicker than a search.
        slab = min(int((z - lower[0]) * per_mm), len(lower) - 1)
        if not lower[slab] <= z < upper[slab]:
            slab = np.searchsorted(lower, z, side="right") - 1
        strip, odd = slab * BANDS + _band(y, lowest, highest), False
        for member in range(firsts[strip], firsts[strip + 1]):
            edge = members[member]
            x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
            side = ((y - y0) * (x1 - x0) - (x - x0) * (y1 - y0)) * (y1 - y0)
            odd ^= ((y0 <= y) != (y1 <= y)) & (side <= 0)
        inside[n] = odd and z < upper[slab]
    return inside
