"""What is left of a day's motion when a model's leading modes are fitted to each of its phases.

The samples are the reference's phases and then the day's. A residual is a weighted sum of them, so the fit needs only
their inner products, and can then be looked at in any region.
"""

from collections.abc import Sequence

import numpy as np

from motionmodel.model import pca


def reference_residuals(products: np.ndarray, split: int, modes: int) -> np.ndarray:
    """[day's phase, sample] weights, for the model of the first ``split`` samples."""
    return np.array([_residual(products, range(split), target, modes) for target in range(split, len(products))])


def updated_residuals(products: np.ndarray, split: int, modes: int) -> np.ndarray:
    """The same for a model of both days. Each phase is left out of the model that is tested on it."""
    later = range(split + 1, len(products))
    pools = ((target, [*range(split), *(n for n in later if n != target)]) for target in (split, *later))
    return np.array([_residual(products, pool, target, modes) for target, pool in pools])


def residuals(weights: np.ndarray, reference: np.ndarray, day: np.ndarray) -> np.ndarray:
    """[day's phase, point, 3]."""
    first, second = np.split(weights.astype(np.float32), [len(reference)], 1)
    return np.tensordot(first, reference, 1) + np.tensordot(second, day, 1)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c", vectors, vectors))


def _residual(products: np.ndarray, pool: Sequence[int], target: int, modes: int) -> np.ndarray:
    samples = np.eye(len(products))
    units = pca.fit(products[np.ix_(pool, pool)]).unit_weights[:modes] @ samples[pool]
    centred = samples[target] - samples[pool].mean(0)
    return centred - (units @ products @ centred) @ units
