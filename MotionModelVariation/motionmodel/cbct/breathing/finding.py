"""A scan's breathing cycles, from its own projections or from the user's signal."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from enginekit.errors import InputError
from motionmodel.cbct.breathing.shroud import Signal, breathing_signal
from motionmodel.cbct.breathing.signalfile import Trace
from motionmodel.cbct.breathing.sorting import MIN_BREATHS, Cycles, find_cycles, find_peaks, level_exhales
from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.recording import Recording

USUAL_FRAME_S, USUAL_BREATH_S = 0.18, 4.0
SHORTEST_BREATH_S = 1.4
MIN_STRENGTH = 0.22
UPSIDE_DOWN = -0.12
LONGEST_GAP_S = 1.5
"""A tracker may lose its marker for this long, or stop this much before the scan does."""
AGREEMENT, FIRM_AGREEMENT = 0.4, 0.8
"""Correlations between a user's signal and the projections' own."""


@dataclass(frozen=True)
class Breathing:
    cycles: Cycles
    note: str
    """Where the signal came from, and what was done to it."""


def find_breathing(recording: Recording, frames: np.ndarray, geometry: Geometry, trace: Trace | None) -> Breathing:
    """``frames`` and ``geometry`` are the recording's usable ones."""
    clock = _clock_s(recording)
    seen = breathing_signal(frames, geometry, float(np.median(np.diff(clock))))
    if recording.times_s is None and len(peaks := find_peaks(seen.values)) >= MIN_BREATHS:
        # With no frame times, the breaths themselves give the scale of time.
        clock *= USUAL_BREATH_S / np.median(np.diff(clock[peaks]))
        seen = breathing_signal(frames, geometry, float(np.median(np.diff(clock))))
    own = level_exhales(seen.values) if _is_breathing(seen, clock) else None
    if own is not None and seen.upright < UPSIDE_DOWN and recording.stated_position is None:
        raise InputError(
            f"{recording.frames.source} does not say how the patient lay, and the diaphragm looks upside down for "
            "head first. Set the patient position: FFS or FFP for feet first, HFS or HFP to go on as it is."
        )
    if trace:
        signal, note = _given_signal(trace, recording, own)
    elif own is None:
        raise InputError(
            f"No breathing can be detected in {recording.frames.source}. "
            "Use a free-breathing scan of the chest, or give a signal file."
        )
    else:
        signal, note = own, "From the projections."
    if len(peaks := find_peaks(signal)) < MIN_BREATHS:
        raise InputError(
            f"{trace.path if trace else recording.frames.source} shows {len(peaks)} whole breaths during the scan, "
            f"and sorting needs {MIN_BREATHS}. Use a slower scan, or check the signal."
        )
    return Breathing(find_cycles(signal, clock, peaks), note)


def _clock_s(recording: Recording) -> np.ndarray:
    """The usable frames' times, with any interruption of the scan closed up."""
    times_s = recording.times_s
    steps = np.diff(np.flatnonzero(recording.usable) * USUAL_FRAME_S if times_s is None else times_s)
    return np.cumsum([0, *np.clip(steps, 1e-3, max(LONGEST_GAP_S, 2 * np.median(steps)))])


def _is_breathing(seen: Signal, clock_s: np.ndarray) -> bool:
    peaks = find_peaks(seen.values)
    return seen.strength >= MIN_STRENGTH and len(peaks) > 1 and np.median(np.diff(clock_s[peaks])) >= SHORTEST_BREATH_S


def _given_signal(trace: Trace, recording: Recording, own: np.ndarray | None) -> tuple[np.ndarray, str]:
    """Where the projections show breathing too, they settle which way is inhale and when the scan began."""
    lag_s = 0.0 if own is None else _lag_s(trace, recording, own)
    signal = signal_at_frames(trace, recording, lag_s)
    note = f"From {trace.path.name}" + (f", in which the scan starts at {lag_s:.1f} s" if lag_s else "")
    if own is None:
        return signal, f"{note}. The projections show no breathing to check it against."
    agreement = _correlation(signal, own)
    if abs(agreement) < AGREEMENT:
        return signal, f"{note}. It does not match the breathing in the projections (correlation {agreement:.2f})."
    turned = ", turned over so that inhale is up" if agreement < 0 else ""
    return np.sign(agreement) * signal, f"{note}{turned}. Its correlation with the projections is {abs(agreement):.2f}."


def signal_at_frames(trace: Trace, recording: Recording, lag_s: float = 0.0) -> np.ndarray:
    """One value per usable frame: by time where both have times, and else row for frame."""
    listed, usable = len(recording.usable), np.flatnonzero(recording.usable)
    if trace.times_s is not None and recording.times_s is not None:
        rows, wanted, gap, unit = trace.times_s, _scan_times_s(recording) + lag_s, LONGEST_GAP_S, "s"
    elif len(trace.values) in (listed, len(usable)):
        rows = np.arange(listed) if len(trace.values) == listed else usable
        wanted, gap, unit = usable, LONGEST_GAP_S / USUAL_FRAME_S, "frames"
    else:
        without = "The file has no time column" if trace.times_s is None else "The scan has no frame times"
        raise InputError(
            f"{trace.path} has {len(trace.values)} rows, but the scan has {listed} frames. "
            f"{without} to match them by, so give one row for each frame."
        )
    known = np.isfinite(rows) & np.isfinite(trace.values)
    marks = np.concatenate([[-np.inf], rows[known], [np.inf]])
    after = np.searchsorted(marks, wanted)
    if (bare := np.minimum(marks[after] - wanted, wanted - marks[after - 1]) > gap / 2).any():
        raise InputError(
            f"{trace.path} has no value {wanted[bare][0]:.0f} {unit} into the scan of {wanted[-1]:.0f} {unit}. "
            "Give a signal that covers the whole scan, with its times in s or ms."
        )
    return np.interp(wanted, rows[known], trace.values[known])


def _scan_times_s(recording: Recording) -> np.ndarray:
    assert recording.times_s is not None and recording.poses.times_s is not None
    return recording.times_s - recording.poses.times_s[0]


def _lag_s(trace: Trace, recording: Recording, own: np.ndarray) -> float:
    """How long the tracker ran before the scan. 0 unless another start fits the projections firmly, and far better."""
    if trace.times_s is None or recording.times_s is None:
        return 0.0
    known, wanted = np.isfinite(trace.times_s) & np.isfinite(trace.values), _scan_times_s(recording)
    times_s, values = trace.times_s[known], trace.values[known]
    lags_s = np.arange(0, np.clip(times_s[-1] - wanted[-1] + LONGEST_GAP_S / 2, 0.05, 1800), 0.1)
    fits = np.abs([_correlation(np.interp(wanted + lag_s, times_s, values), own) for lag_s in lags_s])
    return float(lags_s[fits.argmax()]) if fits.max() > max(FIRM_AGREEMENT, fits[0] + 0.1) else 0.0


def _correlation(signal: np.ndarray, own: np.ndarray) -> float:
    """Without the drift, which the projections' signal cannot hold."""
    one, other = (x - ndimage.uniform_filter1d(x, len(x) // MIN_BREATHS) for x in (signal, own))
    return float(one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-30))
