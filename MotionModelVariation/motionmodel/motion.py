"""What passes from stage to stage: phase images, the motion measured in them, its model, and the tumour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enginekit.grid import Grid, moved

BODY, LUNG = 1, 2
"""The values of a fraction's mask."""


@dataclass(frozen=True)
class Phases:
    """One breathing cycle, in breathing order, as float32 [k, j, i] images on one grid."""

    grid: Grid
    images: list[np.ndarray]
    labels: list[str]
    view: np.ndarray | None = None
    """[k, j, i] bool: the voxels that the scanner saw. None where that is not known."""


@dataclass(frozen=True)
class Controls:
    """Repeat measurements that show how much of the motion is noise or artefact.

    Each is [phase - 1, k, j, i, 3] in LPS mm, like ``Motion.fields``, on a grid that may be coarser.
    """

    grid: Grid
    halves: tuple[np.ndarray, np.ndarray]
    """The motion measured from every other breath, and from the breaths between them."""
    still: np.ndarray
    """The motion measured in a motionless volume that was scanned and sorted alike. All of it is false."""


@dataclass(frozen=True)
class Motion:
    """A fraction's phases, the reference first, and where the reference's tissue is in each of the others."""

    phases: Phases
    fields: list[np.ndarray]
    """float32 [k, j, i, 3] in LPS mm. The tissue at x in phase 0 is at x + fields[n - 1](x) in phase n."""
    controls: Controls | None = None


@dataclass(frozen=True)
class MotionModel:
    """u = mean + Σ coefficient × mode. Fields are [k, j, i, 3] in LPS mm, and zero outside the fraction's mask."""

    grid: Grid
    mean: np.ndarray
    modes: list[np.ndarray]
    """Each unit eigenvector times its coefficients' standard deviation."""
    eigenvalues: np.ndarray
    explained_variance: np.ndarray
    coefficients: np.ndarray
    """[phase, mode], in standard deviations."""

    def field(self, coefficients: Sequence[float]) -> np.ndarray:
        """The field for coefficients of the leading modes, in standard deviations."""
        if len(coefficients) > len(self.modes):
            raise ValueError(f"The model has {len(self.modes)} modes, not {len(coefficients)}.")
        return sum((np.float32(weight) * mode for weight, mode in zip(coefficients, self.modes)), self.mean.copy())


@dataclass(frozen=True)
class Tumour:
    """Where the tumour is in the reference fraction's reference phase, as a mask on a small grid of its own."""

    grid: Grid
    mask: np.ndarray
    """[k, j, i] bool, False along every edge."""
    source: str
    kind: str = ""
    """GTV, ITV, CTV or PTV, where its name says so."""
    frame_uid: str = ""
    series_uid: str = ""
    """The DICOM frame of reference and the series that it was drawn on, if those are known."""

    @cached_property
    def points_lps(self) -> np.ndarray:
        return self.grid.points(self.mask)

    @cached_property
    def centre_lps(self) -> np.ndarray:
        return self.points_lps.mean(0)

    def contains(self, points_lps: np.ndarray) -> np.ndarray:
        index = np.rint(self.grid.to_index(points_lps)).astype(int).clip(0, np.array(self.grid.size) - 1)
        return self.mask[tuple(np.moveaxis(index, -1, 0)[::-1])]

    def on(self, grid: Grid, transforms: Sequence[np.ndarray] = (np.eye(4),)) -> np.ndarray:
        """[k, j, i] bool: the voxels of ``grid`` that the tumour covers under any of the 4×4 ``transforms``.

        However small it is, it covers the voxel of its centre.
        """
        covered, centre = np.zeros(grid.shape, bool), self.centre_lps
        for transform in transforms:
            corners = grid.to_index(moved(transform, self.grid.corners_lps))[:, ::-1]
            low, high = (
                np.clip(np.rint(end), 0, grid.shape).astype(int) for end in (corners.min(0), corners.max(0) + 1)
            )
            index = np.moveaxis(np.indices(high - low), 0, -1) + low
            inside = self.contains(moved(np.linalg.inv(transform), grid.to_lps(index[..., ::-1])))
            covered[tuple(map(slice, low, high))] |= inside
            middle = np.rint(grid.to_index(moved(transform, centre)))[::-1]
            if not inside.any() and (middle >= 0).all() and (middle < grid.shape).all():
                covered[tuple(middle.astype(int))] = True
        return covered

    @property
    def volume_cc(self) -> float:
        return float(self.mask.sum() * self.grid.voxel_mm**3 / 1000)
