"""Principal components of a few very long vectors, through the small matrix of their inner products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

NO_VARIANCE = 1e-10
"""Below this share of the fields' power, an eigenvalue is rounding error and its mode is undefined."""
CHUNK = 1 << 13


@dataclass(frozen=True)
class Components:
    eigenvalues: np.ndarray
    """[mode], descending: the variance of each mode's coefficients."""
    coefficients: np.ndarray
    """[sample, mode], in standard deviations."""

    @property
    def explained_variance(self) -> np.ndarray:
        return self.eigenvalues / self.eigenvalues.sum()

    @property
    def mode_weights(self) -> np.ndarray:
        """[mode, sample]: the sums of samples that give each eigenvector times its standard deviation."""
        return self.coefficients.T / (len(self.coefficients) - 1)

    @property
    def unit_weights(self) -> np.ndarray:
        """[mode, sample]: the sums of samples that give the unit eigenvectors."""
        return self.mode_weights / np.sqrt(self.eigenvalues)[:, None]

    def flipped(self, signs: np.ndarray) -> "Components":
        return Components(self.eigenvalues, self.coefficients * signs)


def inner_products(fields: Sequence[np.ndarray] | np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """[n, n] float64: every pair of [..., 3] fields multiplied and summed, within a [...] mask."""
    vectors = [field.reshape(-1, 3) for field in fields]
    products = np.zeros((len(vectors),) * 2)
    for start in range(0, len(vectors[0]), CHUNK):
        part = slice(start, start + CHUNK)
        rows = [vector[part] for vector in vectors]
        if mask is not None and not (inside := mask.ravel()[part]).all():
            chosen = np.flatnonzero(inside)
            rows = [row.take(chosen, 0) for row in rows]
        block = np.array(rows, float).reshape(len(rows), -1)
        products += block @ block.T
    return products


def fit(products: np.ndarray) -> Components:
    """PCA of samples with the given inner products. The first sample is the reference phase, at exhale.

    The first mode points away from it, toward inhale. Each other mode's largest coefficient is positive.
    """
    from sklearn.decomposition import KernelPCA  # A job that has nothing to do need not wait a second for this.

    count = len(products)
    # The copy matters: scikit-learn centres a precomputed kernel in place.
    pca = KernelPCA(kernel="precomputed", eigen_solver="dense").fit(products.copy())
    defined = np.flatnonzero(pca.eigenvalues_ > NO_VARIANCE * np.trace(products))[: count - 1]
    coefficients = pca.eigenvectors_[:, defined] * np.sqrt(count - 1)
    if len(defined) and coefficients[0, 0] > 0:
        coefficients[:, 0] *= -1
    return Components(pca.eigenvalues_[defined] / (count - 1), coefficients)


def with_reference(products: np.ndarray) -> np.ndarray:
    """Inner products with the reference phase's zero field put first."""
    return np.pad(products, (1, 0))


def combine(weights: np.ndarray, fields: Sequence[np.ndarray], mask: np.ndarray) -> Iterator[np.ndarray]:
    """Σ weight × field for [sum, field] weights, a slice at a time: float32 [sum, j × i × 3], zero outside the mask."""
    for k, inside in enumerate(mask):
        sums = weights.astype(np.float32) @ np.array([field[k].ravel() for field in fields])
        sums *= np.repeat(inside, 3)
        yield sums


def matching_signs(reference: np.ndarray, other: np.ndarray, cycles: Sequence[Sequence[float]]) -> np.ndarray:
    """±1 per mode of ``other``, so that its [phase, mode] coefficients rise and fall with the reference's.

    ``cycles`` holds, for each of the two, its phases' places in the breathing cycle, from 0 to 1.
    """
    even = np.arange(120) / 120
    signs = np.ones(other.shape[1])
    for mode, pair in enumerate(zip(reference.T, other.T)):
        a, b = (np.interp(even, cycle, curve, period=1) for cycle, curve in zip(cycles, pair))
        signs[mode] = -1 if (a - a.mean()) @ b < 0 else 1
    return signs
