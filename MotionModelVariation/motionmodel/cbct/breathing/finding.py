"""A scan's breathing cycles, from its own projections or from the user's signal."""

from dataclasses import dataclass

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.breathing.matching import LONGEST_GAP_S, USUAL_FRAME_S, matched, overlay
from motionmodel.cbct.breathing.shroud import breathing_signal
from motionmodel.cbct.breathing.signalfile import Trace
from motionmodel.cbct.breathing.sorting import MIN_BREATHS, Cycles, find_cycles, find_peaks, level_exhales
from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.recording import Recording

USUAL_BREATH_S, SHORTEST_BREATH_S = 4.0, 1.4
MIN_STRENGTH = 0.22


@dataclass(frozen=True)
class Seen:
    """What the projections themselves show of the breathing."""

    clock_s: np.ndarray
    """[frame], with any interruption of the scan closed up."""
    signal: np.ndarray | None
    """[frame]. None where they show no breathing."""
    upright: bool | None
    """Whether the head is toward the frames' top. None where they do not show it."""


def see_breathing(recording: Recording, frames: np.ndarray, geometry: Geometry) -> Seen:
    """``frames`` and ``geometry`` are the recording's usable ones."""
    times_s = recording.times_s
    steps = np.diff(np.flatnonzero(recording.usable) * USUAL_FRAME_S if times_s is None else times_s)
    clock_s = np.cumsum([0, *np.clip(steps, 1e-3, max(LONGEST_GAP_S, 2 * np.median(steps)))])
    found = breathing_signal(frames, geometry, float(np.median(np.diff(clock_s))))
    if times_s is None and len(peaks := find_peaks(found.values)) >= MIN_BREATHS:
        # With no frame times, the breaths themselves give the scale of time.
        clock_s *= USUAL_BREATH_S / np.median(np.diff(clock_s[peaks]))
        found = breathing_signal(frames, geometry, float(np.median(np.diff(clock_s))))
    periods_s = np.diff(clock_s[find_peaks(found.values)])
    if found.strength >= MIN_STRENGTH and periods_s.size and np.median(periods_s) >= SHORTEST_BREATH_S:
        return Seen(clock_s, level_exhales(found.values), found.upright)
    return Seen(clock_s, None, None)


def find_breathing(recording: Recording, seen: Seen, trace: Trace | None) -> tuple[Cycles, str]:
    """The cycles, and a note of where their signal came from and what was done to it."""
    source = recording.frames.source
    if trace:
        signal, note = matched(overlay(trace, recording), seen.signal, source)
    elif seen.signal is None:
        raise InputError(
            f"No breathing can be detected in {source}. Use a free-breathing scan of the chest, or give a signal file."
        )
    else:
        signal, note = seen.signal, "From the projections."
    if len(peaks := find_peaks(signal)) < MIN_BREATHS:
        raise InputError(
            f"{trace.path if trace else source} shows {len(peaks)} whole breaths during the scan, "
            f"and sorting needs {MIN_BREATHS}. Use a slower scan, or check the signal."
        )
    return find_cycles(signal, seen.clock_s, peaks), note
