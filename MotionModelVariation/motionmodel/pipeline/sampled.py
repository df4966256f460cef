"""A day's motion at points of the reference, with the vectors turned onto the reference's axes."""

from collections.abc import Callable, Sequence

import numpy as np

from enginekit.grid import Grid, moved
from motionmodel.io.fraction import Fraction
from motionmodel.motion import Controls
from motionmodel.sampling import resample, sample
from motionmodel.threads import each
from motionmodel.variation.trust import Trust, assess

STATISTICS_POINTS = 50_000
"""Means, percentiles and noise floors are taken over this many points of a region at most."""
UNMOVED = np.eye(4)


def body_on(day: Fraction, grid: Grid, transform: np.ndarray) -> np.ndarray:
    """[k, j, i] bool: the voxels of the reference's ``grid`` that lie in a day's body and field of view."""
    return day.grid.covers(grid, transform) & (resample(day.mask() > 0, day.grid, grid, transform) > 0.5)


def motion_at(
    field: Callable[[int], np.ndarray], phases: int, grid: Grid, points_lps: np.ndarray, transform: np.ndarray = UNMOVED
) -> np.ndarray:
    """[phase, point, 3]: u′(x) = Rᵀ u(Tx). ``field`` gives u by phase, from 1; at exhale nothing has moved."""
    at, turn = moved(transform, points_lps), transform[:3, :3].astype(np.float32)
    motion = np.zeros((phases, len(at), 3), np.float32)
    each(lambda n: np.matmul(sample(field(n), grid, at), turn, out=motion[n]), range(1, phases), most=2)
    return motion


def motion_at_voxels(day: Fraction, flat_index: np.ndarray) -> np.ndarray:
    """The same at voxels of the day's own grid, which need no interpolation."""
    motion = np.zeros((day.phase_count, len(flat_index), 3), np.float32)
    each(lambda n: day.field(n).reshape(-1, 3).take(flat_index, 0, motion[n], "clip"), range(1, len(motion)), most=2)
    return motion


def motion_in(
    fields: Sequence[np.ndarray] | np.ndarray, grid: Grid, points_lps: np.ndarray, transform: np.ndarray = UNMOVED
) -> np.ndarray:
    return motion_at(lambda n: fields[n - 1], len(fields) + 1, grid, points_lps, transform)


def trust_at(
    motion: np.ndarray, controls: Controls | None, points_lps: np.ndarray, modes: int, transform: np.ndarray = UNMOVED
) -> Trust | None:
    if controls is None:
        return None
    repeats = (*controls.halves, controls.still)
    half_a, half_b, still = (motion_in(one, controls.grid, points_lps, transform) for one in repeats)
    return assess(motion, half_a, half_b, still, modes)
