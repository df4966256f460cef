"""Shapes in LPS millimetres, however they were drawn, and values on a regular grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np


class Solid(Protocol):
    """A named shape. ``enginekit.rtstruct.Structure`` is one."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def source(self) -> str: ...

    @property
    def frame_uid(self) -> str: ...

    @property
    def problem(self) -> str: ...

    @property
    def corners_lps(self) -> np.ndarray: ...

    @property
    def bounds_lps(self) -> np.ndarray: ...

    def contains(self, points_lps: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Volume:
    """Values on cubic voxels along the L, P and S axes."""

    array: np.ndarray
    """[z, y, x]."""
    origin_lps: np.ndarray
    """The centre of the first voxel."""
    spacing_mm: float

    @classmethod
    def covering(cls, bounds_lps: np.ndarray, spacing_mm: float) -> "Volume":
        """Zeros on a grid that is centred on the box and has a spare voxel on every side."""
        size = np.ceil((bounds_lps[1] - bounds_lps[0]) / spacing_mm).astype(int) + 2
        origin = bounds_lps.mean(axis=0) - (size - 1) * spacing_mm / 2
        return cls(np.zeros(size[::-1], np.float32), origin, spacing_mm)

    def holding(self, array: np.ndarray) -> "Volume":
        return Volume(array, self.origin_lps, self.spacing_mm)

    def points(self) -> np.ndarray:
        """[z, y, x, 3]: the voxels' centres."""
        points = np.empty((*self.array.shape, 3), np.float32)
        for axis, size in enumerate(self.array.shape[::-1]):
            points[..., axis] = self.origin_lps[axis] + self.spacing_mm * np.arange(size).reshape(-1, *[1] * axis)
        return points

    def points_where(self, mask: np.ndarray) -> np.ndarray:
        """[n, 3]: the centres of the voxels that are set in ``mask``."""
        return np.column_stack(np.nonzero(mask)[::-1]) * self.spacing_mm + self.origin_lps

    def nearest_on(self, grid: "Volume") -> np.ndarray:
        """The value of the nearest voxel for each voxel of another grid."""
        indices = (
            np.rint((start + grid.spacing_mm * np.arange(count) - own) / self.spacing_mm).astype(int).clip(0, size - 1)
            for start, count, own, size in zip(
                grid.origin_lps[::-1], grid.array.shape, self.origin_lps[::-1], self.array.shape
            )
        )
        return self.array[np.ix_(*indices)]

    def nearest(self, points_lps: np.ndarray) -> np.ndarray:
        """The value of the voxel that holds each point, and zero outside the grid."""
        return _look_up(self.array, ((points_lps[..., n] - self.origin_lps[n]) / self.spacing_mm for n in (2, 1, 0)))


@dataclass(frozen=True, eq=False)
class Mask:
    """A solid made of voxels, on any grid."""

    name: str
    voxels: np.ndarray
    """Boolean, [k, j, i]."""
    ijk_to_lps: np.ndarray
    source: str = ""
    kind: str = ""
    frame_uid: str = ""

    @property
    def problem(self) -> str:
        return "" if self.voxels.any() else "is empty"

    @cached_property
    def corners_lps(self) -> np.ndarray:
        """The middle of every exposed voxel face."""
        padded = np.pad(self.voxels, 1)
        faces = [np.argwhere(np.diff(padded, axis=axis)) - 1 + np.eye(3)[axis] / 2 for axis in range(3)]
        return np.concatenate(faces)[:, ::-1] @ self.ijk_to_lps[:3, :3].T + self.ijk_to_lps[:3, 3]

    @cached_property
    def bounds_lps(self) -> np.ndarray:
        # An oblique voxel's corner reaches beyond the middles of its faces.
        steps = np.abs(self.ijk_to_lps[:3, :3])
        beyond = (steps.sum(axis=1) - steps.max(axis=1)) / 2
        return np.array([self.corners_lps.min(axis=0) - beyond, self.corners_lps.max(axis=0) + beyond])

    def contains(self, points_lps: np.ndarray) -> np.ndarray:
        to_ijk = np.linalg.inv(self.ijk_to_lps)
        return _look_up(self.voxels, (points_lps @ row[:3] + row[3] for row in to_ijk[2::-1]))


def spread_points(bounds_lps: np.ndarray, count: int, skip: int = 0) -> np.ndarray:
    """[count, 3]: points that fill a box evenly, as does every run of them, and never line up with slices.

    They are the multiples of (1/g, 1/g², 1/g³) modulo 1, where g⁴ = g + 1.
    """
    turns = 1.2207440846057596 ** -np.arange(1.0, 4.0)[:, None] * np.arange(skip + 0.5, skip + count)
    turns -= np.floor(turns)
    turns *= (bounds_lps[1] - bounds_lps[0])[:, None]
    turns += bounds_lps[0][:, None]
    return turns.T


def box_cc(bounds_lps: np.ndarray) -> float:
    return float(np.prod(bounds_lps[1] - bounds_lps[0])) / 1000


def _look_up(array: np.ndarray, kji: Iterable[np.ndarray]) -> np.ndarray:
    flat, inside = np.intp(0), np.True_
    for along, size in zip(kji, array.shape):
        index = np.floor(along + 0.5).astype(np.intp)
        flat, inside = flat * size + index, inside & (index >= 0) & (index < size)
    return array.take(flat, mode="clip") * inside
