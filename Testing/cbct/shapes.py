"""Exact cone-beam projections of ellipsoids, worked out in the room's IEC frame without the engine's geometry."""

from dataclasses import dataclass, field

import numpy as np

from motionmodel.cbct.geometry import Geometry

WATER = 0.02
# Rows are the room's X (right, seen from the foot of the couch), Y (toward the gantry) and Z (up), in LPS.
ROOM_AXES = {
    "HFS": [(1, 0, 0), (0, 0, 1), (0, -1, 0)],
    "HFP": [(-1, 0, 0), (0, 0, 1), (0, 1, 0)],
    "FFS": [(-1, 0, 0), (0, 0, -1), (0, -1, 0)],
    "FFP": [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
    "HFDR": [(0, 1, 0), (0, 0, 1), (1, 0, 0)],
    "HFDL": [(0, -1, 0), (0, 0, 1), (-1, 0, 0)],
    "FFDR": [(0, -1, 0), (0, 0, -1), (1, 0, 0)],
    "FFDL": [(0, 1, 0), (0, 0, -1), (-1, 0, 0)],
}
MARKER_LPS = np.array([45.0, -25.0, 30.0])
# Centre in LPS, radii, and added attenuation per mm.
LOPSIDED = [((0, 0, 0), (105, 85, 400), WATER), (MARKER_LPS, (14, 14, 14), WATER), ((-40, 20, 0), (30, 25, 50), -0.015)]
WIDE = [((0, 0, 0), (175, 110, 400), WATER), *LOPSIDED[1:]]


@dataclass(frozen=True)
class Orbit:
    angle_deg: np.ndarray = field(default_factory=lambda: np.linspace(-90, 110, 200))
    shape: tuple = (64, 64)
    offset_mm: float = 0.0
    panel_mm: tuple = (409.6, 409.6)
    sid_mm: float = 1000.0
    sdd_mm: float = 1536.0
    sag_mm: float = 4.0
    frame_s: float = 0.4

    @property
    def pitch_mm(self):
        return tuple(np.divide(self.panel_mm, self.shape).tolist())

    @property
    def centres_mm(self):
        """[2, frame]: the middle of the panel."""
        angle = np.radians(self.angle_deg)
        return np.array([self.offset_mm + self.sag_mm * np.sin(angle), self.sag_mm * (np.cos(angle) - 0.5)])

    @property
    def times_s(self):
        return np.arange(len(self.angle_deg)) * self.frame_s

    @property
    def geometry(self):
        return Geometry.circular(self.angle_deg, self.shape, self.pitch_mm, self.sid_mm, self.sdd_mm, *self.centres_mm)


def project(shapes, orbit, position="HFS"):
    """[frame, v, u] line integrals. A shape's centre and radii may be given per frame, as [frame, 3]."""
    angle = np.radians(orbit.angle_deg)
    outward = np.stack([np.sin(angle), 0 * angle, np.cos(angle)], -1)
    sideways = np.stack([np.cos(angle), 0 * angle, -np.sin(angle)], -1)
    u, v = (
        centre[:, None] + pitch * (np.arange(count) - (count - 1) / 2)
        for centre, pitch, count in zip(orbit.centres_mm, orbit.pitch_mm, orbit.shape)
    )
    to_lps = np.array(ROOM_AXES[position])
    source = orbit.sid_mm * outward @ to_lps
    fan = (u[..., None] * sideways[:, None] - orbit.sdd_mm * outward[:, None]) @ to_lps
    rise = v[..., None] * to_lps[1]

    def dot(one, other):
        """Of two rays' parts. The fan and the rise are at right angles, along the ellipsoids' axes."""
        return (fan * one[:, None] * other(fan)).sum(-1)[:, None] + (rise * one[:, None] * other(rise)).sum(-1)[
            ..., None
        ]

    total = 0
    for centre, radii, attenuation in shapes:
        start, scale = source - centre, np.broadcast_to(1 / np.square(radii), source.shape)
        a, b = dot(scale, lambda ray: ray), dot(scale * start, np.ones_like)
        c = (scale * start**2).sum(-1)[:, None, None] - 1
        total = total + attenuation * 2 * np.sqrt(np.maximum(b * b - a * c, 0)) / a
    return (total * np.sqrt(dot(np.ones_like(source), lambda ray: ray))).astype(np.float32)


def breaths(times_s, period_s=4.0):
    """0 at exhale and about 1 at inhale, with uneven periods and depths. The first peak is a whole one."""
    count = times_s / period_s + 0.12 * np.sin(times_s / 3.1)
    return (1 + 0.15 * np.sin(1.7 * np.floor(count))) * np.sin(np.pi * count) ** 4


def chest(depth):
    """A body with two lungs, a liver and a tumour. Inhaling by 1 lowers the liver's dome 16 mm and the tumour 12 mm."""
    down = np.asarray(depth)[:, None] * [0, 0, -1]
    return [
        ((0, 0, 0), (125, 95, 900), WATER),
        ((-55, 0, 0), (48, 65, 500), -0.8 * WATER),
        ((55, 0, 0), (48, 65, 500), -0.8 * WATER),
        ((-55, 0, -190) + 16 * down, (44, 60, 140), 0.8 * WATER),
        ((55, 0, -200) + 16 * down, (44, 60, 140), 0.8 * WATER),
        (MARKER_LPS + 12 * down, (14, 14, 14), 0.8 * WATER),
    ]


def marker_lps(image, grid, threshold):
    """The centre of what exceeds ``threshold`` in the part of a [k, j, i] image that is near the marker."""
    points = grid.points(image > threshold)
    near = np.abs(points - MARKER_LPS) < (22, 22, 36)
    weights = (image[image > threshold] - threshold) * near.all(1)
    return weights @ points / weights.sum()
