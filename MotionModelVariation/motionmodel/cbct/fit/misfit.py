"""Where in the patient a volume disagrees with the views of one state of breathing."""

from dataclasses import dataclass

import numpy as np

from motionmodel.cbct.fdk.weights import arc_shares, redundancy
from motionmodel.cbct.fit import slabs
from motionmodel.cbct.fit.views import Views
from motionmodel.cbct.geometry import Geometry

f4 = np.float32
FADE_MM = 20.0
BODY_MM = 450.0
"""The longest path through a patient."""


@dataclass(frozen=True)
class Misfit:
    """Filtered backprojection of the difference between measured and computed views.

    Whatever the volume has right casts no streaks. Unlike FDK's, the weights stand on both sides of the filter, which
    makes the whole symmetric: adding the result to the volume, again and again, converges.
    """

    views: Views
    ramp: np.ndarray
    """[u, u]"""
    root_weights: np.ndarray
    """[view, u, 1]"""

    @classmethod
    def per_state(cls, views: Views) -> list["Misfit"]:
        ramp = _ramp(views.geometry)
        parts = [views[views.states == number] for number in range(views.states.max() + 1)]
        return [cls(part, ramp, np.sqrt(_weights(part)).astype(f4)[..., None]) for part in parts]

    def of(self, volume: np.ndarray, axes: slabs.Axes, support: np.ndarray) -> np.ndarray:
        """[j, i, k]: the attenuation that the volume lacks."""
        geometry = self.views.geometry
        difference = self.views.frames - slabs.project(volume, axes, support, geometry)
        filtered = self.ramp @ (difference * self.root_weights) * self.root_weights
        return slabs.backproject(filtered, geometry, axes, support)


def side_fade(geometry: Geometry, width_mm: float) -> np.ndarray:
    """[u]: from 0 at the panel's sides to 1 that far in. A hard end would draw a ring around the field of view."""
    from_side = np.arange(geometry.shape[0]) + 0.5
    inward_mm = np.minimum(from_side, from_side[::-1]) * geometry.pitch_mm[0] / geometry.magnification
    return (np.sin(np.pi / 2 * np.minimum(inward_mm / width_mm, 1)) ** 2).astype(f4)


def _weights(views: Views) -> np.ndarray:
    """[view, u]. The views of one visit to a bin share their part of the arc evenly."""
    _, visit, count = np.unique(views.visit, return_inverse=True, return_counts=True)
    shares = (np.bincount(visit, arc_shares(views.geometry)) / count)[visit]
    return shares[:, None] * redundancy(views.geometry) * side_fade(views.geometry, FADE_MM)


def _ramp(geometry: Geometry) -> np.ndarray:
    """The ramp in a cosine basis, which is blind to an even haze of scatter and needs no guess past the panel.

    It levels off at the detail for which neighbouring views no longer overlap, since more would overshoot.
    """
    pixels, pitch_mm = geometry.shape[0], geometry.pitch_mm[0] / geometry.magnification
    order = np.arange(pixels)
    cosines = np.cos(np.pi * order[:, None] * (order + 0.5) / pixels) * np.sqrt(2 / pixels)
    per_mm = np.minimum(order / (2 * pixels * pitch_mm), len(geometry) / geometry.sweep.length_rad / BODY_MM)
    return (cosines.T * per_mm @ cosines).astype(f4)
