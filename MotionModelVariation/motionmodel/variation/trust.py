"""How much of a day's measured motion is noise or artefact, from its controls."""

from dataclasses import dataclass

import numpy as np

from motionmodel.model import pca
from motionmodel.variation.metrics import overlap

LEAST_AGREEMENT = 0.8
"""A reliable mode has at least this dot product between the two halves of the breaths."""
LEAST_OVER_STILL = 2.0
"""It is also this many times larger than the motionless volume's motion along it, and larger than all the noise."""


@dataclass(frozen=True)
class Trust:
    """The arrays hold one value per mode."""

    dot: np.ndarray
    """What two scans of the same breathing would agree to."""
    emn: np.ndarray
    reliable: np.ndarray
    scatter_mm: float
    """The error at a point, averaged over the points and phases."""
    offset_mm: float
    """The error of the points' common motion, in the worst phase."""


def assess(motion: np.ndarray, half_a: np.ndarray, half_b: np.ndarray, still: np.ndarray, leading: int) -> Trust:
    """All four are [phase, point, 3] at the same points."""
    count = len(motion)
    halves = overlap(pca.inner_products([*half_a, *half_b]), [[n / count for n in range(count)]] * 2, leading)
    agreement = np.nan_to_num(abs(halves.dot))

    products = pca.inner_products([*motion, *still])
    own, false = pca.fit(products[:count, :count]), pca.fit(products[count:, count:])
    false_along = (own.unit_weights @ products[:count, count:]).var(1, ddof=1)
    # Each half has twice the whole scan's variance, so half their difference is as noisy as the whole scan.
    noise = (half_a - half_b) / 2
    floor = max(noise.var(0, ddof=1).sum(dtype=float), false.eigenvalues.max(initial=0))
    above = own.eigenvalues > np.maximum(LEAST_OVER_STILL**2 * false_along, floor)
    reliable = np.pad(above, (0, len(agreement) - len(above))) & (agreement >= LEAST_AGREEMENT)

    errors = noise[1:], still[1:]
    scatter_mm = np.hypot(*(np.linalg.norm(error, axis=-1).mean() for error in errors))
    offset_mm = np.hypot(*(np.linalg.norm(error.mean(1), axis=-1).max() for error in errors))
    dot, emn = (2 * half / (1 + half) for half in (agreement, np.nan_to_num(halves.emn)))  # Spearman-Brown
    return Trust(dot, emn, reliable, float(scatter_mm), float(offset_mm))


def between(reference: Trust | None, day: Trust | None) -> Trust | None:
    """For a comparison of two days. A day without controls adds no noise, since none is known."""
    if reference is None or day is None:
        known = reference or day
        return known and Trust(
            np.sqrt(known.dot), np.sqrt(known.emn), known.reliable, known.scatter_mm, known.offset_mm
        )
    both = slice(min(len(reference.dot), len(day.dot)))
    return Trust(
        np.sqrt(reference.dot[both] * day.dot[both]),
        np.sqrt(reference.emn[both] * day.emn[both]),
        reference.reliable[both] & day.reliable[both],
        float(np.hypot(reference.scatter_mm, day.scatter_mm)),
        float(np.hypot(reference.offset_mm, day.offset_mm)),
    )
