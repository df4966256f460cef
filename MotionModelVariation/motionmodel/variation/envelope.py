"""All that the tumour sweeps through in a breath."""

from collections.abc import Sequence

import numpy as np

from enginekit.grid import Grid
from motionmodel.motion import Tumour

MOST_STEPS = 200


def envelope(
    tumour: Tumour, path_lps: np.ndarray, cycle: Sequence[float], transform: np.ndarray, grid: Grid
) -> np.ndarray:
    """[k, j, i] bool on a day's ``grid``. The tumour keeps its shape, and goes straight from phase to phase.

    ``path_lps`` is its [phase, 3] displacement on the reference's axes; ``transform`` leads from there to the day.
    """
    loop = path_lps[np.r_[np.argsort(cycle, kind="stable"), 0]]
    legs_mm = np.linalg.norm(np.diff(loop, axis=0), axis=1)
    step_mm = max(min(grid.spacing_mm) / 2, legs_mm.sum() / MOST_STEPS)
    stops = [np.linspace(a, b, int(mm / step_mm) + 1, endpoint=False) for a, b, mm in zip(loop, loop[1:], legs_mm)]
    places = np.tile(np.eye(4), (sum(map(len, stops)), 1, 1))
    places[:, :3, 3] = np.concatenate(stops)
    return tumour.on(grid, list(transform @ places))
