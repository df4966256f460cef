"""Whether a scan, and each of its bins, saw the patient from enough directions."""

from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.fdk.weights import along_arc
from motionmodel.cbct.geometry import SHORT_SCAN_GAP_RAD, Geometry

ARC_SLACK_DEG = 1.0
"""The first and last frames lie a little inside the arc that was asked for."""
MIN_BIN_FRAMES = 8
MAX_BIN_GAP_DEG = 90


def check_arc(geometry: Geometry, source: Path) -> None:
    sweep = geometry.sweep
    if sweep.overlap_rad <= 0:
        raise InputError(
            f"By {source}, the panel misses the ray through the isocentre. "
            "Its offsets must be in mm, and a projection stack's origin must place the panel as RTK expects."
        )
    if geometry.view_slopes[0] >= geometry.view_slopes[1]:
        raise InputError(f"By {source}, the frames share no rows. The panel's offsets must be in mm.")
    arc_deg, needed_deg = np.degrees([sweep.length_rad, np.pi + 2 * sweep.overlap_rad])
    if sweep.is_short and sweep.is_offset:
        raise InputError(
            f"The arc in {source} is too short: it covers {arc_deg:.1f}°, and an offset panel needs 360°. "
            "Use a complete scan."
        )
    if arc_deg < needed_deg - ARC_SLACK_DEG:
        raise InputError(
            f"The arc in {source} is too short: it covers {arc_deg:.1f}°, and this panel needs {needed_deg:.1f}°. "
            "Use a complete scan, with its angles in degrees."
        )
    if (gap_deg := _widest_gap_deg(geometry)) >= np.degrees(SHORT_SCAN_GAP_RAD):
        raise InputError(f"The arc in {source} has a gap of {gap_deg:.0f}° with no usable frame. Use a complete scan.")


def check_frames_per_bin(frames: int, count: int, source: Path) -> None:
    if frames < count * MIN_BIN_FRAMES:
        raise InputError(
            f"{source} has {frames} usable frames, so with {count} phases some bins would be empty or nearly so. "
            "Ask for fewer phases."
        )


def check_bins(geometry: Geometry, bins: np.ndarray, count: int, source: Path) -> None:
    sizes = np.bincount(bins, minlength=count)
    if sizes.min() < MIN_BIN_FRAMES:
        held = f"has only {sizes.min()} frames" if sizes.min() else "is empty"
        raise InputError(f"{source}: bin {sizes.argmin()} of {count} {held}. Ask for fewer phases.")
    for number in range(count):
        if (gap_deg := _widest_gap_deg(geometry[bins == number])) > MAX_BIN_GAP_DEG:
            raise InputError(
                f"{source}: bin {number} of {count} is empty over {gap_deg:.0f}° of the arc. "
                "Ask for fewer phases, sort by phase, or use a slower scan."
            )


def _widest_gap_deg(geometry: Geometry) -> float:
    sweep, along = geometry.sweep, np.sort(along_arc(geometry))
    ends = [0, sweep.length_rad] if sweep.is_short else [along[0], along[0] + sweep.length_rad]
    return float(np.degrees(np.diff(along, prepend=ends[0], append=ends[1]).max()))
