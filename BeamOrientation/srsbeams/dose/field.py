"""One static field: its aperture, blurred by each pencil kernel, and the water-equivalent depth along its rays."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import ndtr

from srsbeams.case import Head
from srsbeams.dose.kernels import Table, add_dose, beams_eye_view, table_places, trace
from srsbeams.dose.machine import SAD_MM, Machine

PIXEL_MM = 0.5
RAY_GAP_MM = 4.0
RAY_STEP_MM = 2.0
PENUMBRA_MM = 10.0
"""How far beyond the aperture the tables stay fine."""


@dataclass(frozen=True, eq=False)
class Aperture:
    """How open each square pixel of the isocentre plane is. The beam's axis goes through the middle."""

    opening: np.ndarray
    """[v, u], from 0 to 1."""
    pixel_mm: float = PIXEL_MM

    @classmethod
    def around(cls, outline_mm: np.ndarray, margin_mm: float) -> "Aperture":
        """Everything within the margin of the points, [2, n]."""
        half = int((np.abs(outline_mm).max() + margin_mm) / PIXEL_MM) + 2
        closed = np.ones((2 * half + 1, 2 * half + 1), bool)
        u, v = (outline_mm / PIXEL_MM + (half + 0.5)).astype(np.int32)
        closed.ravel()[v * len(closed) + u] = False
        return cls(np.clip(margin_mm / PIXEL_MM - distance_transform_edt(closed) + 0.5, 0, 1))

    @property
    def reach_mm(self) -> float:
        return len(self.opening) * self.pixel_mm / 2

    def blurred(self, machine: Machine) -> Table:
        """The opening under each of the machine's Gaussians."""
        shares, fine_mm, gap_mm = _blurring(len(self.opening), self.pixel_mm, machine)
        values = np.empty((shares.shape[1], shares.shape[1], len(shares)), np.float32)
        for k, share in enumerate(shares):
            values[..., k] = share @ self.opening.astype(np.float32) @ share.T
        return Table(values, fine_mm, gap_mm)


def _fine_mm(reach_mm: float, gap_mm: float) -> float:
    return float(np.ceil((reach_mm + PENUMBRA_MM) / gap_mm) * gap_mm)


@lru_cache(32)
def _blurring(pixels: int, pixel_mm: float, machine: Machine) -> tuple[np.ndarray, float, float]:
    """[kernel, column, pixel]: how much of each Gaussian, about each column of a table, falls on each pixel."""
    edges, gap_mm = (np.arange(pixels + 1) - pixels / 2) * pixel_mm, float(machine.sigma_mm.min() / 4)
    places = table_places(fine_mm := _fine_mm(edges[-1], gap_mm), gap_mm, edges[-1] + 4 * machine.sigma_mm.max())
    shares = np.diff(ndtr((edges - places[:, None]) / machine.sigma_mm[:, None, None]))
    # Numbers that are too small for float32 would slow all arithmetic on them.
    return np.where(shares > 1e-9, shares, 0).astype(np.float32), fine_mm, gap_mm


def offsets_from(isocentre_lps: np.ndarray, points_lps: np.ndarray) -> np.ndarray:
    """Points [..., 3] as the kernels take them: [3, n], float32."""
    return np.array([along - origin for along, origin in zip(points_lps.reshape(-1, 3).T, isocentre_lps)], np.float32)


class Field:
    """Dose relative to that of a 100 mm square field at the machine's reference depth."""

    def __init__(
        self, head: Head, isocentre_lps: np.ndarray, axes: np.ndarray, aperture: Aperture, machine: Machine
    ) -> None:
        self._axes, self._curves = axes.astype(np.float32), machine.depth_table
        self._fluences = aperture.blurred(machine)
        self._depths, self._first_w = _depth_fan(
            head, isocentre_lps, self._axes, _fine_mm(aperture.reach_mm, RAY_GAP_MM)
        )

    def scale(self, factor: float) -> None:
        self._fluences.values[:] *= factor

    def add_to(self, dose: np.ndarray, offsets_mm: np.ndarray) -> None:
        """Add this field's dose, in float32, at what ``offsets_from`` gives."""
        add_dose(dose, offsets_mm, self._axes, self._fluences, self._depths, self._first_w, RAY_STEP_MM, self._curves)


def _depth_fan(head: Head, isocentre_lps: np.ndarray, axes: np.ndarray, fine_mm: float) -> tuple[Table, float]:
    """Depths along diverging rays that cover the head, and the w at which they start. One is the beam's axis."""
    skin = beams_eye_view(offsets_from(isocentre_lps, head.skin_lps), axes)
    places = table_places(fine_mm, RAY_GAP_MM, float(np.abs(skin[:2]).max()) + RAY_GAP_MM)
    first, last = int(skin[2].max() / RAY_STEP_MM) + 4, int(skin[2].min() / RAY_STEP_MM) - 4
    rays = (places[None, :, None] * axes[0] + places[:, None, None] * axes[1]).reshape(-1, 3) / SAD_MM - axes[2]
    first_w, density = first * RAY_STEP_MM, head.density
    starts = isocentre_lps + SAD_MM * axes[2].astype(float) + (SAD_MM - first_w) * rays
    depths = trace(
        density.array,
        (starts - density.origin_lps) / density.spacing_mm,
        rays * RAY_STEP_MM / density.spacing_mm,
        first - last + 1,
    )
    depths *= density.spacing_mm
    return Table(depths.reshape(len(places), len(places), -1), fine_mm, RAY_GAP_MM), first_w
