"""FDK's weights: each frame's share of the arc, and each ray's share among the rays that measure the same line."""

import numpy as np

from motionmodel.cbct.geometry import TURN, Geometry, Sweep


def arc_shares(geometry: Geometry) -> np.ndarray:
    """[frame] radians: the part of the whole scan's arc that is nearer to each frame than to any other of these.

    A short scan's ends count as frames, with Parker's weight of 0.
    """
    sweep = geometry.sweep
    along, frame_at, repeats = np.unique(along_arc(geometry), return_inverse=True, return_counts=True)
    if sweep.is_short:
        first, last = along[0] / 2, (along[-1] + sweep.length_rad) / 2
    else:
        last = (along[-1] + along[0] + TURN) / 2
        first = last - TURN
    borders = np.concatenate([[first], (along[1:] + along[:-1]) / 2, [last]])
    return (np.diff(borders) / repeats)[frame_at]


def along_arc(geometry: Geometry) -> np.ndarray:
    """[frame] radians from the low end of the whole scan's arc, whichever way the gantry turned."""
    rounding = 1e-9
    return np.maximum((geometry.angle_rad - geometry.sweep.start_rad + rounding) % TURN - rounding, 0)


def redundancy(geometry: Geometry) -> np.ndarray:
    """[frame, u]: weights that add up to 1 over the two rays along any line."""
    sweep = geometry.sweep
    fan = np.arctan(geometry.u_mm / geometry.sdd_mm[:, None])
    if sweep.is_short:
        return _parker(along_arc(geometry)[:, None], fan, sweep)
    if sweep.is_offset:
        return _wang(fan, sweep)
    return np.full(fan.shape, 0.5)


def _parker(along: np.ndarray, fan: np.ndarray, sweep: Sweep) -> np.ndarray:
    """Parker (Med Phys 1982), spread over all of the arc beyond half a turn."""
    spare = (sweep.length_rad - np.pi) / 2
    rise = along / np.maximum(2 * (spare + fan), 1e-9)
    fall = (sweep.length_rad - along) / np.maximum(2 * (spare - fan), 1e-9)
    return np.sin(np.pi / 2 * np.clip(np.minimum(rise, fall), 0, 1)) ** 2


def _wang(fan: np.ndarray, sweep: Sweep) -> np.ndarray:
    """Wang (Med Phys 2002): from 0 at the panel's near edge to 1 at that edge's mirror image."""
    toward_far_edge = np.sign(sum(sweep.fan_rad)) * fan / sweep.overlap_rad
    return (1 + np.sin(np.pi / 2 * np.clip(toward_far_edge, -1, 1))) / 2
