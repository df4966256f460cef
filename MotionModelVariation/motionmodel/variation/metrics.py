"""The paper's three metrics, and the principal angles, between two days' unit modes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motionmodel.model import pca

CLOSE_RATIO = 1.5
"""Modes whose eigenvalues are within this ratio mix easily, so only their joint subspace can be compared."""


@dataclass(frozen=True)
class ModeOverlap:
    dots: np.ndarray
    """[reference mode, day's mode], for as many modes as both days can have. NaN where a mode is undefined."""
    leading: int
    """How many of the reference's modes make up its model."""
    close: np.ndarray
    """[mode]: whether it is too close to the next on either day."""

    @property
    def dot(self) -> np.ndarray:
        return np.diag(self.dots)

    @property
    def emn(self) -> np.ndarray:
        """Euclidean model norm: the length of each of the day's modes within the reference's model."""
        lengths = np.sqrt(np.nansum(self.dots[: self.leading] ** 2, 0)).clip(0, 1)
        return np.where(np.isnan(self.dots).all(0), np.nan, lengths)

    def subspaces(self) -> dict[tuple[int, int], np.ndarray]:
        """Principal angles in degrees, by first and last mode: of all leading modes, and of each run of close ones."""
        defined = int(np.isfinite(self.dot).sum())
        count = min(defined, self.leading)
        starts = [mode for mode in range(defined) if mode == 0 or not self.close[mode - 1]]
        runs = [(start, stop) for start, stop in zip(starts, [*starts[1:], defined]) if start < min(stop - 1, count)]
        return {
            (start + 1, stop): np.degrees(np.arccos(np.linalg.svdvals(self.dots[start:stop, start:stop]).clip(0, 1)))
            for start, stop in ([(0, count), *runs] if count else [])
        }


def overlap(products: np.ndarray, cycles: Sequence[Sequence[float]], leading: int) -> ModeOverlap:
    """From the inner products of the reference's phases and then the day's, with a ``cycles`` entry for each day."""
    split, modes = len(cycles[0]), max(leading, min(map(len, cycles)) - 1)
    reference, day = pca.fit(products[:split, :split]), pca.fit(products[split:, split:])
    day = day.flipped(pca.matching_signs(reference.coefficients, day.coefficients, cycles))
    defined = reference.unit_weights[:modes] @ products[:split, split:] @ day.unit_weights[:modes].T
    dots = np.full((modes, modes), np.nan)
    dots[: defined.shape[0], : defined.shape[1]] = defined.clip(-1, 1)
    close = close_to_next(reference.eigenvalues, modes) | close_to_next(day.eigenvalues, modes)
    return ModeOverlap(dots, leading, close)


def rms(dot: np.ndarray, components: int) -> np.ndarray:
    """The root-mean-square difference between two unit vectors with that many components."""
    return np.sqrt(2 * (1 - dot) / components)


def close_to_next(eigenvalues: np.ndarray, modes: int) -> np.ndarray:
    padded = np.pad(eigenvalues, (0, modes + 1))
    return padded[:modes] < CLOSE_RATIO * padded[1 : modes + 1]
