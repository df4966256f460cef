"""One static field: its aperture, blurred by each pencil kernel, and the water-equivalent depth along its rays."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import ndtr

from srsbeams.case import Head
from srsbeams.dose import kernels
from srsbeams.dose.machine import SAD_MM, Machine

PIXEL_MM = 0.5
RAY_GAP_MM = 4.0
RAY_STEP_MM = 2.0


@dataclass(frozen=True, eq=False)
class Aperture:
    """How open each square pixel of the isocentre plane is. The beam's axis goes through the middle."""

    opening: np.ndarray
    """[v, u], from 0 to 1."""
    pixel_mm: float = PIXEL_MM

    @classmethod
    def around(cls, outline_mm: np.ndarray, margin_mm: float) -> "Aperture":
        """Everything within the margin of the points, [n, 2]."""
        half = int((np.abs(outline_mm).max() + margin_mm) / PIXEL_MM) + 2
        closed = np.ones((2 * half + 1, 2 * half + 1), bool)
        u, v = np.rint(outline_mm.T / PIXEL_MM).astype(int) + half
        closed[v, u] = False
        return cls(np.clip(margin_mm / PIXEL_MM - distance_transform_edt(closed) + 0.5, 0, 1))

    @property
    def edges_mm(self) -> np.ndarray:
        return (np.arange(len(self.opening) + 1) - len(self.opening) / 2) * self.pixel_mm

    def blurred(self, sigmas_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The opening under each Gaussian, [k, n, n], on a grid that suits it; and those grids' pixels per mm."""
        reaches = self.edges_mm[-1] + 4 * sigmas_mm
        half = int(np.ceil(4 * (reaches / sigmas_mm).max()))
        places = np.linspace(-reaches, reaches, 2 * half + 1).T
        shares = np.diff(ndtr((self.edges_mm - places[..., None]) / sigmas_mm[:, None, None]))
        return (shares @ self.opening @ shares.transpose(0, 2, 1)).astype(np.float32), (half / reaches).astype(
            np.float32
        )


def beams_eye_view(offsets_mm: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """[n, 3]: offsets from the isocentre as (u, v), projected from the source to the isocentre plane, and w."""
    view = offsets_mm @ axes.T
    view[:, :2] *= SAD_MM / (SAD_MM - view[:, 2:])
    return view


class Field:
    """Dose relative to that of a 100 mm square field at the machine's reference depth."""

    def __init__(
        self, head: Head, isocentre_lps: np.ndarray, axes: np.ndarray, aperture: Aperture, machine: Machine
    ) -> None:
        self._axes, self._curves = axes.astype(np.float32), machine.depth_table
        self._fluences, self._per_mm = aperture.blurred(machine.sigma_mm)
        self._depths, self._fan = _depth_fan(head, isocentre_lps, axes)

    def scale(self, factor: float) -> None:
        self._fluences *= factor

    def add_to(self, dose: np.ndarray, offsets_mm: np.ndarray) -> None:
        """Add this field's dose at offsets from the isocentre. Both arrays are float32."""
        kernels.add_dose(
            dose, offsets_mm, self._axes, self._fluences, self._per_mm, self._depths, self._fan, self._curves
        )


def _depth_fan(head: Head, isocentre_lps: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Depths along diverging rays that cover the head. One of them is the beam's axis."""
    skin = beams_eye_view(head.skin_lps - isocentre_lps, axes).T.copy()
    gaps = np.array([RAY_GAP_MM, RAY_GAP_MM, RAY_STEP_MM])
    low, high = np.floor(skin.min(axis=1) / gaps) - 3, np.ceil(skin.max(axis=1) / gaps) + 3
    u, v = (np.arange(low[axis], high[axis] + 1) * RAY_GAP_MM for axis in (0, 1))
    rays = (u[None, :, None] * axes[0] + v[:, None, None] * axes[1]).reshape(-1, 3) / SAD_MM - axes[2]
    first_w, density = high[2] * RAY_STEP_MM, head.density
    starts = isocentre_lps + SAD_MM * axes[2] + (SAD_MM - first_w) * rays
    depths = kernels.trace(
        density.array,
        (starts - density.origin_lps) / density.spacing_mm,
        rays * RAY_STEP_MM / density.spacing_mm,
        int(high[2] - low[2]) + 1,
    )
    depths *= density.spacing_mm
    return depths.reshape(len(v), len(u), -1), np.array([[u[0], v[0], first_w], [1, 1, -1] / gaps], np.float32)
