"""One lesion in one head: what every stage works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from enginekit.errors import InputError
from srsbeams.settings import ORGANS
from srsbeams.solids import Solid, Volume, box_cc, spread_points

MOST_TRIES = 2_000_000
MOST_SURFACE_POINTS = 6000
CRANIUM_MM = 130
CASE_BYTES = 400e6
"""What planning one lesion adds to the memory of the process."""


@dataclass(frozen=True, eq=False)
class Region:
    """A solid as points that each stand for the same volume. However small it is, it gets thousands."""

    solid: Solid
    points_lps: np.ndarray
    volume_cc: float

    @classmethod
    def of(cls, solid: Solid, count: int = 8000) -> "Region":
        found, tried, batch = np.empty((0, 3)), 0, 2 * count
        while len(found) < 0.7 * count and tried < MOST_TRIES:
            points = spread_points(solid.bounds_lps, batch, tried)
            found, tried = np.concatenate([found, points.compress(solid.contains(points), axis=0)]), tried + batch
            batch = min(tried * count // max(len(found), 1), MOST_TRIES) - tried
        if len(found) < 10:
            raise InputError(f"{solid.source}: the structure '{solid.name}' encloses no volume. Choose another.")
        return cls(solid, found, box_cc(solid.bounds_lps) * len(found) / tried)

    @property
    def name(self) -> str:
        return self.solid.name

    @cached_property
    def centre_lps(self) -> np.ndarray:
        return self.points_lps.mean(axis=0)

    @cached_property
    def with_surface_lps(self) -> np.ndarray:
        """``points_lps``, then points on the surface, where the extreme doses are."""
        corners = self.solid.corners_lps
        return np.concatenate([self.points_lps, corners[:: 1 + len(corners) // MOST_SURFACE_POINTS]])


@dataclass(frozen=True, eq=False)
class Head:
    density: Volume
    """Electron density relative to water, and zero outside the body."""
    organs: Mapping[str, Region] = field(default_factory=dict)
    """By the keys of ``ORGANS``. A missing organ has no entry."""
    avoided: tuple[Region, ...] = ()
    position: str = "HFS"

    @cached_property
    def inside(self) -> np.ndarray:
        return self.density.array > 0

    @cached_property
    def centre_lps(self) -> np.ndarray:
        """The centroid of the top 130 mm, which does not depend on how much of the neck was scanned."""
        areas = self.inside.sum(axis=(1, 2))
        top = np.flatnonzero(areas)[-1]
        shares = np.clip(CRANIUM_MM / self.density.spacing_mm - (top - np.arange(len(areas))), 0, 1)
        profiles = (shares @ self.inside.sum(axis=1), shares @ self.inside.sum(axis=2), shares * areas)
        index = np.array([np.average(np.arange(len(profile)), weights=profile) for profile in profiles])
        return self.density.origin_lps + self.density.spacing_mm * index

    @cached_property
    def skin_lps(self) -> np.ndarray:
        """Both ends of every row of voxels. They span the head from any side."""
        return np.asfortranarray(self.density.points_where(np.diff(self.inside, axis=2, prepend=False, append=False)))


@dataclass(frozen=True, eq=False)
class Case:
    head: Head
    target: Region
    dose_gy: float
    other_targets: tuple[Region, ...] = ()
    """Treated in the same session, the nearest first."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the anatomy was read."""

    @property
    def isocentre_lps(self) -> np.ndarray:
        return self.target.centre_lps

    @property
    def spared(self) -> dict[str, Region]:
        """The organs by their keys, then any further structures to spare as ``avoid_1``, ``avoid_2``…"""
        return {**self.head.organs, **{f"avoid_{i}": region for i, region in enumerate(self.head.avoided, 1)}}

    @property
    def regions(self) -> dict[str, Region]:
        return {"target": self.target, **self.spared}

    @property
    def titles(self) -> dict[str, str]:
        """What charts and tables call each of ``regions``."""
        return {key: ORGANS.get(key, region.name) for key, region in self.regions.items()}
