"""The separate lesions that one target may be made of."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from srsbeams.case import Region
from srsbeams.solids import Volume

CELL_MM = 2.0
MOST_PIECES = 100


class Piece(NamedTuple):
    centre_lps: np.ndarray
    points_lps: np.ndarray
    """Within it and on its surface."""
    volume_cc: float


def pieces_of(target: Region) -> list[Piece]:
    """Parts that are more than about 4 mm apart. A target that crumbles into very many counts as one."""
    count, points = len(target.points_lps), target.with_surface_lps
    grid = Volume.covering(target.solid.bounds_lps, max(CELL_MM, 20 * np.cbrt(target.volume_cc / count)))
    cells = tuple(
        np.rint((points[:, axis] - grid.origin_lps[axis]) / grid.spacing_mm).astype(int) for axis in (2, 1, 0)
    )
    grid.array[cells] = 1
    labels = ndimage.label(grid.array, np.ones((3, 3, 3)))[0][cells]
    sizes = np.bincount(labels[:count])
    if not 1 < np.count_nonzero(sizes) <= MOST_PIECES:
        return [Piece(target.centre_lps, points, target.volume_cc)]
    return [
        Piece((own := points[labels == label])[:size].mean(axis=0), own, target.volume_cc * size / count)
        for label, size in enumerate(sizes)
        if size
    ]
