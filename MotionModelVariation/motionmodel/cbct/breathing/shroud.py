"""The Amsterdam shroud, and the breathing signal in it.

A shroud keeps the horizontal edges of each frame and sums them across it. From one frame to the next it changes by
``speed(t) × pattern(t)``, plus what the turning gantry adds. The pattern is whatever moves with the breath, be it the
diaphragm or only vessels and ribs, and it changes slowly with the angle. Both factors are found from the data.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage

from motionmodel.cbct.geometry import Geometry

STRIPS = 3
"""Side by side across the frame, so that what moves in one lung is not drowned by the spine or the heart."""
EDGE_MM = (3.0, 30.0)
"""The band of detail that is kept. Finer is noise; coarser is scatter and the tube's flicker."""
ROW_MM = 4.0
HEART_HZ = 0.75
SLOW_S, SLOW_DEG = 3.0, 8.0
"""What changes more slowly than the shorter of these is put down to the gantry."""
PATTERN_S = 5.0
GAIN_DEG = 25.0
"""Beyond this much rotation, a stronger pattern means a better view and not a deeper breath."""
CLEAR_DOME, CLEAR_END = 0.12, 0.45
"""How clearly one side of the moving edges must be the denser, or how far toward one end of the frame they must lie."""


@dataclass(frozen=True)
class Signal:
    values: np.ndarray
    """[frame], rising with inhalation, in no unit."""
    strength: float
    """The share of the shroud's frame-to-frame change, heartbeat apart, that the signal explains."""
    upright: bool | None
    """Whether the head is toward the frames' top. None where the motion does not show it."""


def shroud(frames: np.ndarray) -> np.ndarray:
    """[frame, v]: the picture for people to look at. The diaphragm is its brightest wave."""
    return -np.gradient(frames.mean(1), axis=1)


def breathing_signal(frames: np.ndarray, geometry: Geometry, frame_s: float) -> Signal:
    """The breathing in [frame, u, v] line integrals that were taken ``frame_s`` apart."""
    frame_deg = max(float(np.degrees(np.abs(np.diff(np.unwrap(geometry.angle_rad))).mean())), 1e-3)
    slow, window = min(SLOW_S / frame_s, SLOW_DEG / frame_deg), PATTERN_S / frame_s
    edges = _strip_shrouds(frames, geometry)
    change = np.gradient(edges, axis=0).reshape(len(edges), -1)
    quick = change - _smooth(change, slow)
    calm = _low_pass(quick, HEART_HZ * frame_s)

    speed = _leading_component(calm, window)
    for _ in range(2):
        speed = speed / np.sqrt(np.maximum(_smooth(speed**2, window), 1e-20))
        pattern = _smooth(calm * speed[:, None], window)
        reader = _reader(pattern, quick - speed[:, None] * pattern, window)
        speed = (calm * reader).sum(1)

    size = np.linalg.norm(pattern, axis=1) + 1e-20
    steps = _low_pass((change * reader).sum(1), 1.3 * HEART_HZ * frame_s) * size / _smooth(size, GAIN_DEG / frame_deg)
    values = _without_trend(np.cumsum(steps) - steps / 2, 2 * slow)

    # Tissue that moves down by d changes a shroud by d times its slope.
    slope = np.gradient(edges, axis=2).reshape(change.shape)
    still_slope = _smooth(slope, slow)
    along_slope = _cosine(pattern, still_slope)
    # Where still bone hides that, the pattern's own movement within a breath shows the direction.
    own_movement = _cosine(calm - speed[:, None] * pattern, speed[:, None] * (slope - still_slope))
    dwell = float(np.clip(np.mean(values**3) / max(values.std() ** 3, 1e-30), -0.5, 0.5))
    sign = 1 if along_slope + own_movement + 0.3 * dwell >= 0 else -1
    strength = float(((speed * size) ** 2).sum() / max((_low_pass(change, HEART_HZ * frame_s) ** 2).sum(), 1e-20))
    dome = -abs(along_slope) * _cosine(pattern**2, still_slope)
    return Signal(sign * values, strength, _upright(dome, (pattern**2).reshape(edges.shape).sum((0, 1))))


def _upright(dome: float, motion_by_row: np.ndarray) -> bool | None:
    """The diaphragm has dense tissue below it. Out of view, it moves the end of the frame nearest to it most."""
    if abs(dome) > CLEAR_DOME:
        return dome > 0
    height = float(motion_by_row @ np.linspace(-1, 1, len(motion_by_row)) / max(motion_by_row.sum(), 1e-30))
    return height < 0 if abs(height) > CLEAR_END else None


def _strip_shrouds(frames: np.ndarray, geometry: Geometry) -> np.ndarray:
    """[frame, strip, row]. The strips overlap and fade out, so that nothing enters one abruptly."""
    (nu, nv), pixel_mm = geometry.shape, geometry.pitch_mm[1] / geometry.magnification
    across = (np.arange(nu) + 0.5) / nu * (STRIPS + 1) - np.arange(1, STRIPS + 1)[:, None]
    strips = np.cos(np.pi / 2 * np.clip(across, -1, 1)) ** 2
    fine = ndimage.gaussian_filter1d(np.eye(nv), EDGE_MM[0] / pixel_mm, mode="nearest")
    band = fine - ndimage.gaussian_filter1d(fine, EDGE_MM[1] / pixel_mm, mode="nearest")
    band = band[:, :: max(min(round(ROW_MM / pixel_mm), nv // 8), 1)]
    return (strips / strips.sum(1, keepdims=True)).astype(np.float32) @ frames @ band.astype(np.float32)


def _leading_component(change: np.ndarray, window: float) -> np.ndarray:
    """[frame]: the first principal component of overlapping stretches, each with the sign that continues the last."""
    count = len(change)
    joined = np.zeros(count, np.float32)
    for centre in np.linspace(0, count - 1, int(1.5 * count / window) + 2):
        near = np.flatnonzero(np.abs(np.arange(count) - centre) < 2 * window)
        fade = np.cos(np.pi / 4 * (near - centre) / window).astype(np.float32)
        stretch = change[near] * fade[:, None]
        last = stretch.shape[1] - 1
        piece = fade * (stretch @ linalg.eigh(stretch.T @ stretch, subset_by_index=(last, last))[1][:, 0])
        joined[near] += piece if piece @ joined[near] >= 0 else -piece
    return joined


def _reader(pattern: np.ndarray, unexplained: np.ndarray, window: float) -> np.ndarray:
    """Weights that give a frame's speed by least squares, and rely less on rows where other things move."""
    variance = np.maximum(_smooth(unexplained**2, window), 0)
    weights = pattern / (variance + 0.3 * variance.mean(1, keepdims=True) + 1e-20)
    return weights / np.maximum((pattern * weights).sum(1, keepdims=True), 1e-20)


def _smooth(series: np.ndarray, sigma: float) -> np.ndarray:
    """Nearly a Gaussian along the frames, at a cost that does not grow with ``sigma``."""
    for _ in range(3):
        series = ndimage.uniform_filter1d(series, 2 * max(round(min(sigma, len(series))), 1) + 1, axis=0)
    return series


def _low_pass(series: np.ndarray, cycles_per_frame: float) -> np.ndarray:
    if cycles_per_frame >= 0.5:
        return series
    reach = int(2 / cycles_per_frame)
    kernel = np.sinc(2 * cycles_per_frame * np.arange(-reach, reach + 1)) * np.hanning(2 * reach + 3)[1:-1]
    return ndimage.correlate1d(series, kernel / kernel.sum(), axis=0, mode="mirror")


def _without_trend(values: np.ndarray, sigma: float) -> np.ndarray:
    """Less a local straight line, which unlike a local mean holds to the ends."""
    x, y = np.arange(len(values), dtype=float), values.astype(float)
    total, *sums = (ndimage.gaussian_filter1d(z, sigma, mode="constant") for z in (x**0, x, y, x * x, x * y))
    mean_x, mean_y, mean_xx, mean_xy = sums / total
    return y - mean_y - (x - mean_x) * (mean_xy - mean_x * mean_y) / np.maximum(mean_xx - mean_x**2, 1e-9)


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.vdot(one, other) / max(float(np.linalg.norm(one)) * float(np.linalg.norm(other)), 1e-30))
