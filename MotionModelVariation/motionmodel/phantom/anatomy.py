"""The phantom's chest at rest. Shapes are given by the depth below their surface, about the chest's centre."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from enginekit.grid import Grid
from motionmodel.sampling import resample

TUMOUR_RADIUS_MM = 12.0
AIR, LUNG, FAT, TUMOUR, BLOOD, LIVER, BONE = -1000, -830, -40, 30, 45, 60, 750
RIB_PITCH_MM = 27.0
MOTTLE_MM, MOTTLE_HU = 5.0, 90


def step(depth_mm: np.ndarray, width_mm: float) -> np.ndarray:
    """Rises smoothly from 0 to 1 over ``width_mm``, and is one half at depth 0."""
    t = np.clip(depth_mm / width_mm + 0.5, 0, 1)
    return t * t * (3 - 2 * t)


@dataclass(frozen=True)
class Anatomy:
    seed: int = 0

    @property
    def centre_lps(self) -> np.ndarray:
        """The tumour is at the origin, low in the right lung."""
        return np.array([68.0, -10.0, 12.0])

    def image(self, voxel_mm: float) -> tuple[np.ndarray, Grid]:
        """HU on a grid that is finer than ``voxel_mm``, with edges as soft as voxels of that size make them."""
        return _render(self, voxel_mm)

    @staticmethod
    def cavity_depth_mm(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Inside the rib cage, and clear of the spine."""
        return np.minimum(_oval((x, y), (128, 84)), -_oval((x, y - 66), (22, 26)))

    @classmethod
    def lung_depth_mm(cls, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        lobes = np.minimum(_oval((abs(x) - 58, y, z + 40), (78, 92, 158)), abs(x) - 16)
        above_diaphragm = z + 50 + ((abs(x) - 60) ** 2 + (y + 5) ** 2) / 150 + 6 * np.sign(x)
        return np.minimum(np.minimum(lobes, cls.cavity_depth_mm(x, y)), np.minimum(above_diaphragm, -_heart(x, y, z)))


def _oval(offsets: tuple[np.ndarray, ...], radii: tuple[float, ...]) -> np.ndarray:
    """The approximate depth below an ellipse or ellipsoid."""
    scaled = np.sqrt(sum((offset / radius) ** 2 for offset, radius in zip(offsets, radii)))
    slope = np.sqrt(sum((offset / radius**2) ** 2 for offset, radius in zip(offsets, radii)))
    return (1 - scaled) * (scaled + 1e-3) / (slope + 1e-3 / min(radii))


def _heart(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    return _oval((x - 22, y + 30, z + 22), (48, 42, 46))


@lru_cache(maxsize=1)
def _render(anatomy: Anatomy, voxel_mm: float) -> tuple[np.ndarray, Grid]:
    spacing = max(0.6 * voxel_mm, 1.0)
    size = np.ceil(np.array([340, 250, 320]) / spacing).astype(int)
    about_centre = Grid.centred(tuple(size.tolist()), spacing)
    x, y, z = (np.arange(n, dtype=np.float32) * spacing + first for n, first in zip(size, about_centre.origin_lps))
    y, z = y[:, None], z[:, None, None]
    edge_mm = 1.6 * voxel_mm
    hu = np.full(about_centre.shape, AIR, np.float32)

    def paint(depth_mm: np.ndarray, value: np.ndarray | float) -> None:
        hu[...] += step(depth_mm, edge_mm) * (value - hu)

    paint(_oval((x, y), (156, 110)), FAT)
    paint(anatomy.cavity_depth_mm(x, y), LIVER)
    paint(_heart(x, y, z), BLOOD)
    vessels = _vessels(np.random.default_rng(anatomy.seed), about_centre, edge_mm)
    parenchyma = LUNG + _mottle(np.random.default_rng([anatomy.seed, 1]), about_centre, voxel_mm)
    paint(anatomy.lung_depth_mm(x, y, z), parenchyma + vessels * (BLOOD - parenchyma))
    along_rib = (z - 0.3 * y) % RIB_PITCH_MM - RIB_PITCH_MM / 2
    paint(_oval((_oval((x, y), (135, 91)), along_rib), (4.5, 7.0)), BONE)
    vertebra = RIB_PITCH_MM / 2 - 2.5 - abs(z % RIB_PITCH_MM - RIB_PITCH_MM / 2)
    paint(np.minimum(_oval((x, y - 62), (18, 16)), vertebra), BONE)
    paint(np.minimum(_oval((x, y - 92), (5, 12)), vertebra - 4), BONE)
    paint(_oval((x, y + 92, z - 35), (14, 6, 75)), BONE)
    left, back, up = anatomy.centre_lps.tolist()
    paint(_oval((x + left, y + back, z + up), (TUMOUR_RADIUS_MM,) * 3), TUMOUR)
    origin = anatomy.centre_lps + about_centre.origin_lps
    return hu, Grid(about_centre.size, about_centre.spacing_mm, tuple(origin.tolist()))


def _mottle(rng: np.random.Generator, grid: Grid, voxel_mm: float) -> np.ndarray:
    """In HU: the vessels that are too fine to draw one by one."""
    lattice = Grid.centred((70, 52, 66), MOTTLE_MM)
    values = ndimage.gaussian_filter(rng.exponential(MOTTLE_HU, lattice.shape), 0.5 * voxel_mm / MOTTLE_MM)
    return resample(values - MOTTLE_HU, lattice, grid)


def _vessels(rng: np.random.Generator, grid: Grid, edge_mm: float) -> np.ndarray:
    """The share of each voxel that two branching trees fill. A branch heads for the middle of what it feeds."""
    filled = np.zeros(grid.shape, np.float32)
    fed = rng.uniform((-130, -90, -110), (130, 90, 120), (5000, 3))
    fed = fed[Anatomy.lung_depth_mm(*fed.T) > 0]
    branches = [(np.array([18.0 * side, 5, 25]), fed[side * fed[:, 0] > 0], 5.0) for side in (-1, 1)]
    while branches:
        start, fed, radius = branches.pop()
        stop = start + (fed.mean(0) - start) * (0.45 if len(fed) > 4 else 1.0)
        _draw_tube(filled, grid, start, stop, radius, edge_mm)
        if len(fed) > 4:
            order = np.argsort(fed[:, np.argmax(fed.std(0))])
            branches += [(stop, fed[half], max(0.82 * radius, 1.3)) for half in np.array_split(order, 2)]
    return filled


def _draw_tube(
    filled: np.ndarray, grid: Grid, start: np.ndarray, stop: np.ndarray, radius: float, edge_mm: float
) -> None:
    ends, spacing = grid.to_index(np.array([start, stop]))[:, ::-1], grid.spacing_mm[0]
    reach = (radius + edge_mm) / spacing
    box = tuple(slice(max(int(a - reach), 0), int(b + reach) + 1) for a, b in zip(ends.min(0), ends.max(0)))
    offsets = np.moveaxis(np.indices(filled[box].shape), 0, -1) + [side.start for side in box] - ends[0]
    axis = ends[1] - ends[0]
    along = np.clip(offsets @ axis / (axis @ axis), 0, 1)
    distance_mm = spacing * np.linalg.norm(offsets - along[..., None] * axis, axis=-1)
    # A vessel thinner than a voxel only partly fills it.
    share = step(radius - distance_mm, edge_mm) * min(1.0, 3 * radius / edge_mm)
    np.maximum(filled[box], share, out=filled[box])
