"""How well each phase was registered: what is left of the difference, and whether the field folds."""

from collections.abc import Sequence

import numba
import numpy as np

from enginekit.grid import Grid
from motionmodel.motion import LUNG, Phases
from motionmodel.sampling import warp


def pull_back(phases: Phases, fields: Sequence[np.ndarray], view: np.ndarray) -> tuple[np.ndarray, list[dict]]:
    """The mean of the phases on the reference, and each one's RMS difference from it, before and after.

    Tissue that a phase moves out of the [k, j, i] ``view`` counts for neither.
    """
    reference, residuals = phases.images[0], []
    change, count = np.zeros_like(reference), np.ones_like(reference)
    # Beyond the grid, sampling repeats the edge, so the edge is marked as out of view.
    seen = np.pad(view[1:-1, 1:-1, 1:-1].astype(np.float32), 1)
    for image, field in zip(phases.images[1:], fields):
        kept = view & (warp(seen, phases.grid, field) > 0.999)
        before, after = ((one - reference) * kept for one in (image, warp(image, phases.grid, field)))
        change += after
        count += kept
        sizes = (np.linalg.norm(one) / np.sqrt(np.count_nonzero(kept) or 1) for one in (before, after))
        residuals.append(dict(zip(("residual_before", "residual_after"), sizes)))
    return reference + change / count, residuals


def folding(field_mm: np.ndarray, grid: Grid, mask: np.ndarray) -> dict:
    """A Jacobian at or below zero means that tissue has been turned inside out."""
    determinants = jacobian(field_mm, grid)
    folded = determinants <= 0
    body, lung = mask > 0, mask == LUNG
    return {
        "min_jacobian": determinants.min(where=body, initial=np.inf),
        "folded_percent": 100 * np.count_nonzero(folded & body) / np.count_nonzero(body),
        "lung_folded_percent": 100 * np.count_nonzero(folded & lung) / np.count_nonzero(lung) if lung.any() else None,
    }


def jacobian(field_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """[k, j, i]: det(I + ∇u), by central differences, and one-sided ones at the edge."""
    out = np.empty(grid.shape, np.float32)
    _volumes(np.require(field_mm, np.float32, ["C", "W"]), grid.axes.astype(np.float32), out)
    return out / np.float32(np.linalg.det(grid.axes))


@numba.njit(nogil=True, fastmath=True, error_model="numpy", cache=True)
def _volumes(u: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
    """The signed volume of each displaced voxel: the triple product of its three edges."""
    nz, ny, nx = out.shape
    edges = np.empty((3, 3), np.float32)
    for k in range(nz):
        k0, k1 = max(k - 1, 0), min(k + 1, nz - 1)
        for j in range(ny):
            j0, j1 = max(j - 1, 0), min(j + 1, ny - 1)
            per_k, per_j = np.float32(1 / max(k1 - k0, 1)), np.float32(1 / max(j1 - j0, 1))
            for i in range(nx):
                i0, i1 = max(i - 1, 0), min(i + 1, nx - 1)
                per_i = np.float32(0.5 if i1 - i0 == 2 else 1)
                for c in range(3):
                    edges[0, c] = axes[c, 0] + (u[k, j, i1, c] - u[k, j, i0, c]) * per_i
                    edges[1, c] = axes[c, 1] + (u[k, j1, i, c] - u[k, j0, i, c]) * per_j
                    edges[2, c] = axes[c, 2] + (u[k1, j, i, c] - u[k0, j, i, c]) * per_k
                out[k, j, i] = (
                    edges[0, 0] * (edges[1, 1] * edges[2, 2] - edges[1, 2] * edges[2, 1])
                    + edges[0, 1] * (edges[1, 2] * edges[2, 0] - edges[1, 0] * edges[2, 2])
                    + edges[0, 2] * (edges[1, 0] * edges[2, 1] - edges[1, 1] * edges[2, 0])
                )
