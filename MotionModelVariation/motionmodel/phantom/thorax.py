"""An analytic breathing thorax: a shape at rest, and motion that is known exactly."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from enginekit.grid import Grid
from motionmodel.motion import Phases
from motionmodel.phantom.anatomy import TUMOUR_RADIUS_MM, Anatomy, step
from motionmodel.sampling import sample

CHEST_LAG = 0.12
"""The share of a cycle by which the chest wall follows the diaphragm. It opens the tumour's path into a loop."""


@dataclass(frozen=True)
class Day:
    """How the patient lies and breathes on one day. The defaults are the first day's."""

    shift_lps: tuple[float, ...] = (0.0, 0.0, 0.0)
    turn_deg: tuple[float, ...] = (0.0, 0.0, 0.0)
    """A rotation vector about the origin. The set-up error takes x to turn · x + shift."""
    diaphragm_mm: float = 16.0
    chest_mm: float = 5.0
    swing_mm: float = 0.0
    """A sideways swing of the lung around the tumour, which a day without it cannot explain."""
    baseline_lps: tuple[float, ...] = (0.0, 0.0, 0.0)
    """How far the tumour sits from its usual place against bone."""

    @property
    def setup(self) -> np.ndarray:
        """[4, 4]: from the patient's own frame to the room's."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(self.turn_deg, degrees=True).as_matrix(), self.shift_lps
        return matrix


@dataclass(frozen=True)
class Thorax:
    """A chest with vessels, ribs and a tumour, whose centre is at the origin at exhale on a day without errors.

    A state of breathing is a pair of weights, for diaphragm and chest, that are about 0 at exhale and 1 at inhale.
    """

    seed: int = 0
    day: Day = field(default_factory=Day)
    tumour_radius_mm = TUMOUR_RADIUS_MM

    @cached_property
    def anatomy(self) -> Anatomy:
        return Anatomy(self.seed)

    @staticmethod
    def weights(phase: np.ndarray | float) -> np.ndarray:
        """[..., 2] states at the given phases, counted from 0 at exhale to 1 at the next."""
        return np.sin(np.pi * (np.asarray(phase)[..., None] - [0, CHEST_LAG])) ** 4

    def grid(self, spacing_mm: float) -> Grid:
        """A grid that holds the chest from skin to skin."""
        size = np.ceil(np.array([340, 250, 260]) / spacing_mm).astype(int)
        origin = self.anatomy.centre_lps - spacing_mm * (size - 1) / 2
        return Grid(tuple(size.tolist()), (spacing_mm,) * 3, tuple(origin.tolist()))

    def images(self, grid: Grid, states: np.ndarray) -> list[np.ndarray]:
        """A float32 [k, j, i] image in HU for each of the [n, 2] states."""
        patient = self._to_patient(grid.points(np.ones(grid.shape, bool)).astype(np.float32))
        rest, rest_grid = self.anatomy.image(min(grid.spacing_mm))
        fixed, patterns = self._pull_back(patient)
        at = (fixed + np.tensordot(state.astype(np.float32), patterns, 1) for state in np.asarray(states))
        return [sample(rest, rest_grid, points).reshape(grid.shape) for points in at]

    def phases(self, grid: Grid, count: int = 6, noise_hu: float = 0.0, noise_seed: int = 0) -> Phases:
        """Evenly spaced phases, from exhale."""
        images = self.images(grid, self.weights(np.arange(count) / count))
        rng = np.random.default_rng([self.seed, noise_seed])
        for image in images if noise_hu else []:
            image += noise_hu * rng.standard_normal(grid.shape, np.float32)
        return Phases(grid, images, [f"{100 * n / count:.0f}%" for n in range(count)])

    def rest_points(self, points_lps: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Where in the anatomy at rest the tissue at [n, 3] points belongs."""
        fixed, patterns = self._pull_back(self._to_patient(points_lps))
        return fixed + np.tensordot(state, patterns, 1)

    def place(self, rest_lps: np.ndarray, state: np.ndarray) -> np.ndarray:
        """The inverse of ``rest_points``."""
        points = np.array(rest_lps, float)
        for _ in range(30):
            points += 0.8 * (rest_lps - self.rest_points(points, state)) @ self.day.setup[:3, :3].T
        return points

    def displacement(self, points_lps: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """[n, 3]: how far the tissue at [n, 3] points in one state moves on the way to another."""
        return self.place(self.rest_points(points_lps, start), stop) - points_lps

    def lung(self, grid: Grid, state: np.ndarray) -> np.ndarray:
        """[k, j, i] bool."""
        rest = self.rest_points(grid.points(np.ones(grid.shape, bool)).astype(np.float32), state)
        return self.anatomy.lung_depth_mm(*(rest - self.anatomy.centre_lps).T).reshape(grid.shape) > 0

    def _to_patient(self, points_lps: np.ndarray) -> np.ndarray:
        setup = self.day.setup.astype(points_lps.dtype)
        return (points_lps - setup[:3, 3]) @ setup[:3, :3]

    def _pull_back(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tissue at x belongs at fixed(x) + Σ weight · pattern(x). Returns [n, 3] and [2, n, 3]."""
        day = self.day
        x, y, z = (points - self.anatomy.centre_lps.astype(points.dtype)).T
        inside = step(self.anatomy.cavity_depth_mm(x, y) - 6, 28)
        low = inside * step(20 - z, 230)
        front = step(-10 - y, 190)
        near = inside * np.exp(-((np.linalg.norm(points, axis=1) / 48) ** 4))
        patterns = np.zeros((2, *points.shape), points.dtype)
        patterns[0, :, 0], patterns[0, :, 1] = -0.5 * day.swing_mm * near, day.swing_mm * near
        patterns[0, :, 2] = day.diaphragm_mm * low
        patterns[1, :, 0], patterns[1, :, 1] = -day.chest_mm * front * x / 400, day.chest_mm * front
        patterns[1, :, 2] = -0.2 * day.chest_mm * front
        return points - near[:, None] * np.array(day.baseline_lps, points.dtype), patterns
