"""Under one alignment: the points that all days share, and each day's motion and findings there."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import thinned
from enginekit.room import require_memory
from motionmodel.io.fraction import Fraction
from motionmodel.model import pca
from motionmodel.motion import Tumour
from motionmodel.pipeline.sampled import STATISTICS_POINTS, body_on, motion_at, motion_at_voxels, trust_at
from motionmodel.threads import each
from motionmodel.tissue import lung_clear_of_edge
from motionmodel.variation import fitting, metrics, trust
from motionmodel.variation.metrics import ModeOverlap
from motionmodel.variation.trust import Trust

LEAST_LUNG_VOXELS = 100
CHUNK = 1 << 16


@dataclass(frozen=True)
class Findings:
    """How a later day compares with the reference in one region."""

    voxels: int
    overlap: ModeOverlap
    trust: Trust | None
    left: np.ndarray
    """[phase, point, 3]: what the reference's model leaves unexplained, at some of the points."""
    left_after_update: np.ndarray


class Shared:
    """The reference's voxels that lie in the body and the field of view on every day."""

    def __init__(
        self,
        fractions: Mapping[str, Fraction],
        reference: str,
        transforms: Mapping[str, np.ndarray],
        tumour: Tumour | None,
        modes: int,
    ) -> None:
        self.reference, self.modes = fractions[reference], modes
        grid, mask = self.reference.grid, self.reference.mask()
        inside, marked = mask > 0, tumour.on(grid) if tumour else None
        for name, day in fractions.items():
            if name != reference:
                inside &= body_on(day, grid, transforms[name])
            if not inside.any():
                raise InputError(f"{name} does not overlap the other fractions. Check that all show the same anatomy.")
            if marked is not None and not inside[marked].any():
                raise InputError(f"The tumour is outside the field of view of {name}. Leave that fraction out.")
        self.index = np.flatnonzero(inside)
        phases = self.reference.phase_count + max(day.phase_count for day in fractions.values())
        require_memory(12.0 * len(self.index) * (phases + 3) + 36.0 * inside.size, "Comparing the fractions")
        self.points = grid.points_at(self.index)
        self.regions = {"field": np.ones(len(self.index), bool)}
        if np.count_nonzero(lung := lung_clear_of_edge(mask * inside, grid).take(self.index)) >= LEAST_LUNG_VOXELS:
            self.regions["lung"] = lung
        if marked is not None:
            self.regions["tumour"] = marked.take(self.index)
        self.few = {name: thinned(np.flatnonzero(one), STATISTICS_POINTS) for name, one in self.regions.items()}
        self.motion = motion_at_voxels(self.reference, self.index)
        self.trust = self._trust(self.reference, self.motion, np.eye(4))

    @property
    def fitted_region(self) -> str:
        return "lung" if "lung" in self.regions else "field"

    def motion_of(self, day: Fraction, transform: np.ndarray) -> np.ndarray:
        return motion_at(day.field, day.phase_count, day.grid, self.points, transform)

    def path_of(self, motion: np.ndarray) -> np.ndarray:
        """[phase, 3]: the tumour's displacement."""
        return motion[:, self.few["tumour"]].mean(1, dtype=float)

    def compare(
        self, day: Fraction, motion: np.ndarray, transform: np.ndarray
    ) -> tuple[dict[str, Findings], np.ndarray]:
        """The findings by region, and the weights that give the unexplained motion anywhere."""
        samples, split = [*self.motion, *motion], len(self.motion)
        products = dict(zip(self.regions, each(partial(pca.inner_products, samples), self.regions.values())))
        weights = fitting.reference_residuals(products[self.fitted_region], split, self.modes)
        updated = fitting.updated_residuals(products[self.fitted_region], split, self.modes)
        cycles, own_trust = (self.reference.record["cycle"], day.record["cycle"]), self._trust(day, motion, transform)
        findings = {}
        for name, few in self.few.items():
            pair = self.motion.take(few, 1), motion.take(few, 1)
            findings[name] = Findings(
                int(np.count_nonzero(self.regions[name])),
                metrics.overlap(products[name], cycles, self.modes),
                trust.between(self.trust[name], own_trust[name]),
                fitting.residuals(weights, *pair),
                fitting.residuals(updated, *pair),
            )
        return findings, weights

    def unexplained(self, motion: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[k, j, i] on the reference's grid: the mean error in mm over the phases that move."""
        error_mm = np.zeros(self.reference.grid.shape, np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + CHUNK)
            left = fitting.residuals(weights[1:], self.motion[:, part], motion[:, part])
            error_mm.put(self.index[part], fitting.lengths(left).mean(0))

        each(fill, range(0, len(self.index), CHUNK))
        return error_mm

    def _trust(self, day: Fraction, motion: np.ndarray, transform: np.ndarray) -> dict[str, Trust | None]:
        controls = day.controls()
        return {
            name: trust_at(motion.take(few, 1), controls, self.points[few], self.modes, transform)
            for name, few in self.few.items()
        }
