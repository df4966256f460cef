"""The optimiser's inner loops."""

from typing import NamedTuple

import numpy as np
from numba import njit

from srsbeams.dose.machine import SAD_MM

SIDES = 16
PROFILE_FROM_MM = -12.0
PROFILE_PER_MM = 8.0
CLOSEST_SINE = 0.25
"""Axes that are closer than about 15° are all but forbidden."""
EXCESS_WEIGHT = 10.0


class Objective(NamedTuple):
    """cost = Σ organs weight · (h + 10 · max(h − ceiling, 0)) + mean over pairs of overlap + mean over beams of toll
    + evenness · (the target's mean dose / that of its coldest piece − 1).

    h is the organ's hot spot: the 8-norm of the plan's dose over its points, as a share of the target's.
    The overlap of two beams, 1 / (0.1 + sine of the angle between their axes), grows as the volume that they share.
    """

    doses: np.ndarray
    """[candidate, point], the points organ after organ."""
    organ_ends: np.ndarray
    weights: np.ndarray
    ceilings: np.ndarray
    directions: np.ndarray
    tolls: np.ndarray
    piece_doses: np.ndarray
    """[candidate, piece of the target], as shares of the target's mean dose."""
    evenness: float


@njit(cache=True, fastmath=True)
def organ_doses(axes: np.ndarray, target: np.ndarray, points: np.ndarray, profile: np.ndarray, mu: float) -> np.ndarray:
    """[candidate, point]: profile(distance outside the target's convex outline) · growth toward the source.

    ``target`` and ``points`` are [3, n] offsets from the isocentre. The outline is a polygon of 16 sides.
    """
    doses = np.empty((len(axes), points.shape[1]), np.float32)
    both = np.concatenate((points, target), axis=1)
    view, outside = np.empty_like(both), np.empty(points.shape[1], np.float32)
    count, turns = points.shape[1], np.arange(SIDES) * 2 * np.pi / SIDES
    cosines, sines, sad = np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32), np.float32(SAD_MM)
    u, v, w = view[0], view[1], view[2]
    for c in range(len(axes)):
        for row in range(3):
            x, y, z = axes[c, row, 0], axes[c, row, 1], axes[c, row, 2]
            for p in range(both.shape[1]):
                view[row, p] = x * both[0, p] + y * both[1, p] + z * both[2, p]
        for p in range(both.shape[1]):
            u[p] *= sad / (sad - w[p])
            v[p] *= sad / (sad - w[p])
        outside[:] = PROFILE_FROM_MM
        for side in range(SIDES):
            cosine, sine, edge = cosines[side], sines[side], np.float32(-1e6)
            for p in range(count, both.shape[1]):
                edge = max(edge, cosine * u[p] + sine * v[p])
            for p in range(count):
                outside[p] = max(outside[p], cosine * u[p] + sine * v[p] - edge)
        for p in range(count):
            index = min(int((outside[p] - PROFILE_FROM_MM) * PROFILE_PER_MM), len(profile) - 1)
            doses[c, p] = profile[index] * (1 + mu * w[p] / 4) ** 4
    return doses


@njit(cache=True, fastmath=True)
def hot_spot(first: np.ndarray, second: np.ndarray) -> float:
    """The 8-norm of the sum of two doses."""
    total = np.float32(0)
    for p in range(len(first)):
        square = (first[p] + second[p]) * (first[p] + second[p])
        total += (square * square) * (square * square)
    return np.sqrt(np.sqrt(np.sqrt(total)))


@njit(cache=True, fastmath=True)
def _overlap(directions: np.ndarray, a: int, b: int) -> float:
    cosine = directions[a, 0] * directions[b, 0] + directions[a, 1] * directions[b, 1]
    cosine += directions[a, 2] * directions[b, 2]
    sine = np.sqrt(max(1 - cosine * cosine, 0.0))
    return 1 / (0.1 + sine) + 1000 * max(CLOSEST_SINE - sine, 0.0)


@njit(cache=True, fastmath=True)
def _best_for(objective: Objective, chosen: np.ndarray, slot: int, options: np.ndarray) -> tuple[int, float]:
    """The best option for one slot, and the plan's cost with it. Slots that hold -1 are still empty."""
    count = len(chosen)
    pairs = count * (count - 1) / 2
    others = np.zeros(objective.doses.shape[1], np.float32)
    fixed, pieces, filled = 0.0, np.zeros(objective.piece_doses.shape[1]), 1
    for i in range(count):
        if i != slot and chosen[i] >= 0:
            dose = objective.doses[chosen[i]]
            for p in range(len(others)):
                others[p] += dose[p]
            fixed += objective.tolls[chosen[i]] / count
            pieces += objective.piece_doses[chosen[i]]
            filled += 1
            for j in range(i):
                if j != slot and chosen[j] >= 0:
                    fixed += _overlap(objective.directions, chosen[i], chosen[j]) / pairs
    best, least = -1, 1e30
    for option in options:
        coldest = float(filled)
        for piece in range(len(pieces)):
            coldest = min(coldest, pieces[piece] + objective.piece_doses[option, piece])
        cost, start = fixed + objective.tolls[option] / count + objective.evenness * (filled / (coldest + 1e-9) - 1), 0
        for i in range(count):
            if i != slot and chosen[i] >= 0:
                cost += _overlap(objective.directions, option, chosen[i]) / pairs
        for organ, end in enumerate(objective.organ_ends):
            if cost >= least:
                break
            hot = hot_spot(others[start:end], objective.doses[option, start:end]) / count
            cost += objective.weights[organ] * (hot + EXCESS_WEIGHT * max(hot - objective.ceilings[organ], 0.0))
            start = end
        if cost < least:
            best, least = option, cost
    return best, least


@njit(cache=True, fastmath=True)
def settle(objective: Objective, chosen: np.ndarray, slots: np.ndarray, options: np.ndarray, rounds: int) -> float:
    """Move each of ``slots`` in turn to its best option until none moves. Changes ``chosen``; returns its cost."""
    cost, still = 0.0, 0
    for turn in range(rounds * len(slots)):
        slot = slots[turn % len(slots)]
        best, cost = _best_for(objective, chosen, slot, options)
        still = still + 1 if best == chosen[slot] else 1
        chosen[slot] = best
        if still == len(slots):
            break
    return cost
