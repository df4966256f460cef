"""Voxel grids in patient LPS millimetres, and the bridge between arrays and SimpleITK images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """Where an array's voxels sit. As in ITK, these are in (i, j, k) order while arrays are indexed [k, j, i]."""

    size: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    origin_lps: tuple[float, ...]
    direction: tuple[float, ...] = IDENTITY

    @classmethod
    def of(cls, image: Any) -> "Grid":
        """The grid of a SimpleITK image, or of a reader that has read its header."""
        return cls(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    @classmethod
    def centred(cls, size: tuple[int, ...], spacing_mm: float) -> "Grid":
        """An isotropic grid along L, P and S whose centre is the origin."""
        return cls(size, (spacing_mm,) * 3, tuple(-(n - 1) * spacing_mm / 2 for n in size))

    @classmethod
    def around(cls, points_lps: np.ndarray, spacing_mm: float, margin_mm: float = 0.0) -> "Grid":
        """An isotropic grid along L, P and S that holds [n, 3] points."""
        low, high = points_lps.min(0), points_lps.max(0)
        size = np.ceil((high - low + 2 * margin_mm) / spacing_mm).astype(int) + 1
        origin = (low + high - spacing_mm * (size - 1)) / 2
        return cls(tuple(size.tolist()), (spacing_mm,) * 3, tuple(origin.tolist()))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def axes(self) -> np.ndarray:
        """[3, 3]: its columns are the steps in LPS mm from a voxel to its neighbours along i, j and k."""
        return np.reshape(self.direction, (3, 3)) * self.spacing_mm

    @property
    def affine(self) -> np.ndarray:
        """[4, 4]: from (i, j, k, 1) to (L, P, S, 1)."""
        return np.vstack([np.column_stack([self.axes, self.origin_lps]), [0, 0, 0, 1]])

    @property
    def voxel_mm(self) -> float:
        """The edge of a cube with one voxel's volume."""
        return float(np.cbrt(np.prod(self.spacing_mm)))

    @property
    def centre_lps(self) -> np.ndarray:
        return self.to_lps((np.array(self.size) - 1) / 2)

    @property
    def corners_lps(self) -> np.ndarray:
        """[8, 3]: the centres of the corner voxels."""
        return self.to_lps(np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(self.size) - 1))

    def to_lps(self, index_ijk: np.ndarray) -> np.ndarray:
        """[..., 3] continuous indices to [..., 3] points."""
        return index_ijk @ self.axes.T + self.origin_lps

    def to_index(self, points_lps: np.ndarray) -> np.ndarray:
        """[..., 3] points to [..., 3] continuous (i, j, k) indices."""
        return (np.asarray(points_lps) - self.origin_lps) @ np.linalg.inv(self.axes).T

    def points(self, mask: np.ndarray) -> np.ndarray:
        """[n, 3] centres of the voxels in a [k, j, i] mask, in the order of ``array[mask]``."""
        return self.to_lps(np.argwhere(mask)[:, ::-1].astype(float))

    def points_at(self, flat_index: np.ndarray) -> np.ndarray:
        """float32 [n, 3] centres of the voxels at places in a flattened array."""
        return moved(self.affine, np.stack(np.unravel_index(flat_index, self.shape)[::-1], 1, dtype=np.float32))

    def contains(self, points_lps: np.ndarray) -> np.ndarray:
        index = self.to_index(points_lps)
        return ((index >= -0.5) & (index <= np.array(self.size) - 0.5)).all(-1)

    def covers(self, other: "Grid", transform: np.ndarray | None = None) -> np.ndarray:
        """[k, j, i] bool on ``other``: which of its voxels, after a 4×4 LPS ``transform``, fall inside this grid."""
        to_index = np.linalg.inv(self.affine) @ (np.eye(4) if transform is None else transform) @ other.affine
        k, j, i = np.indices(other.shape, np.float32, sparse=True)
        inside = np.ones(other.shape, bool)
        for (a, b, c, d), count in zip(to_index.tolist(), self.size):
            inside &= abs(a * i + b * j + (c * k + d - (count - 1) / 2)) <= count / 2
        return inside

    def with_spacing(self, spacing_mm: float | tuple[float, ...]) -> "Grid":
        """The grid with this one's centre, axes and extent (to the nearest voxel), and another spacing."""
        spacing = np.broadcast_to(np.asarray(spacing_mm, float), 3)
        size = np.maximum(np.rint(np.multiply(self.size, self.spacing_mm) / spacing), 1).astype(int)
        origin = self.centre_lps - np.reshape(self.direction, (3, 3)) @ (spacing * (size - 1) / 2)
        return Grid(tuple(size.tolist()), tuple(spacing.tolist()), tuple(origin.tolist()), self.direction)

    def matches(self, other: "Grid") -> bool:
        """Equal but for the rounding that file formats cause."""
        return (
            self.size == other.size
            and np.allclose(self.axes, other.axes, rtol=0, atol=1e-4)
            and np.allclose(self.origin_lps, other.origin_lps, rtol=0, atol=1e-2)
        )

    def image(self, array: np.ndarray) -> sitk.Image:
        """A SimpleITK copy of a [k, j, i] volume or a [k, j, i, 3] field."""
        image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
        image.SetSpacing(self.spacing_mm)
        image.SetOrigin(self.origin_lps)
        image.SetDirection(self.direction)
        return image


def moved(transform: np.ndarray, points_lps: np.ndarray) -> np.ndarray:
    """[..., 3] points under a 4×4 transform, in the points' own precision."""
    matrix = transform.astype(np.result_type(points_lps, np.float32))
    return points_lps @ matrix[:3, :3].T + matrix[:3, 3]


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most ``most`` rows, evenly spread, and always the same ones.

    One is drawn from each run of rows, since a fixed stride can fall in step with the width of an image.
    """
    if len(rows) <= most:
        return rows
    return rows[((np.arange(most) + np.random.default_rng(0).random(most)) * (len(rows) / most)).astype(int)]
