"""A day's motion at points of the reference, with the vectors turned onto the reference's axes."""

from collections.abc import Iterable

import numpy as np

from motionmodel.grid import Grid, moved
from motionmodel.motion import Controls
from motionmodel.sampling import sample
from motionmodel.variation.trust import Trust, assess

STATISTICS_POINTS = 50_000
"""Means, percentiles and noise floors are taken over this many points of a region at most."""
UNMOVED = np.eye(4)


def motion_at(
    fields: Iterable[np.ndarray], phases: int, grid: Grid, points_lps: np.ndarray, transform: np.ndarray = UNMOVED
) -> np.ndarray:
    """[phase, point, 3]: u′(x) = Rᵀ u(Tx). The first phase is exhale, where nothing has moved."""
    at, turn = moved(transform, points_lps), transform[:3, :3].astype(np.float32)
    motion = np.zeros((phases, len(at), 3), np.float32)
    for out, field in zip(motion[1:], fields):
        np.matmul(sample(field, grid, at), turn, out=out)
    return motion


def trust_at(
    motion: np.ndarray, controls: Controls | None, points_lps: np.ndarray, modes: int, transform: np.ndarray = UNMOVED
) -> Trust | None:
    if controls is None:
        return None
    repeats = (*controls.halves, controls.still)
    half_a, half_b, still = (motion_at(one, len(motion), controls.grid, points_lps, transform) for one in repeats)
    return assess(motion, half_a, half_b, still, modes)
