"""From a breathing signal to breaths, phases and bins."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SHALLOWEST = 0.2
"""A rise and fall counts as a breath from this share of the usual depth."""
CYCLE_STEPS = 120
MIN_BREATHS = 4


@dataclass(frozen=True)
class Cycles:
    """One value per frame in each array."""

    amplitude: np.ndarray
    """About 0 at exhale and 1 at inhale."""
    phase: np.ndarray
    """From 0 at peak exhale up to 1."""
    breath: np.ndarray
    """Which breath the frame is in, from 0. A breath runs from one peak exhale to the next."""
    rising: np.ndarray


def find_peaks(signal: np.ndarray) -> np.ndarray:
    """Indices of peak inhale."""
    depth = np.ptp(np.percentile(signal, [5, 95]))
    peaks = _turning_points(signal, SHALLOWEST * depth)
    if len(peaks) < 2:
        return peaks
    troughs = np.minimum.reduceat(signal, peaks)[:-1]
    return _turning_points(signal, SHALLOWEST * float(np.median(signal[peaks[1:]] - troughs)))


def _turning_points(signal: np.ndarray, swing: float) -> np.ndarray:
    """The maxima that have a rise of more than ``swing`` before them and such a fall after them."""
    values = signal.tolist()
    peaks, low, high = [], values[0], None
    for n, value in enumerate(values):
        if high is None:
            low = min(low, value)
            high = n if value > low + swing else None
        elif value > values[high]:
            high = n
        elif value < values[high] - swing:
            peaks.append(high)
            low, high = value, None
    return np.array(peaks, int)


def find_cycles(signal: np.ndarray, times: np.ndarray, peaks: np.ndarray) -> Cycles:
    """Phase advances evenly between the moments at which the signal passes half way up and half way down.

    Those are sharp even where a peak is flat, and a pause at exhale does not smear the rest of its breath.
    """
    troughs = _troughs(signal, peaks)
    floor = signal[troughs]
    # The scan starts and ends in mid-breath, so its first and last troughs may be cut off.
    floor[[0, -1]] = np.minimum(floor[[0, -1]], floor[[1, -2]])
    up = np.array([_half_way(signal, times, p, t, low) for p, t, low in zip(peaks, troughs, floor)])
    down = np.array([_half_way(signal, times, p, t, low) for p, t, low in zip(peaks, troughs[1:], floor[1:])])
    period, inhaled = np.median(np.diff(up)), np.median((down - up)[:-1] / np.diff(up))
    marks, counts = np.stack([up, down], 1).ravel(), (np.arange(len(up))[:, None] + [0, inhaled]).ravel()
    cycles = np.interp(times, marks, counts) + (times - np.clip(times, marks[0], marks[-1])) / period
    cycles -= _exhale(signal, cycles)
    turns = np.sort([*peaks, *troughs])
    rising = np.searchsorted(turns, np.arange(len(signal)), side="right") % 2 == 1
    low, high = np.median(floor), np.median(signal[peaks])
    breath = np.floor(cycles).astype(int)
    return Cycles((signal - low) / (high - low), cycles - breath, breath - breath[0], rising)


def _half_way(signal: np.ndarray, times: np.ndarray, peak: int, trough: int, floor: float) -> float:
    """When the signal, followed from ``peak`` toward ``trough``, first comes half way to ``floor``."""
    step = 1 if trough > peak else -1
    path = np.arange(peak, trough + step, step)
    return float(np.interp(-(signal[peak] + floor) / 2, -np.minimum.accumulate(signal[path]), times[path]))


def _exhale(signal: np.ndarray, cycles: np.ndarray) -> float:
    """Where in the cycle the average breath is lowest."""
    step = (cycles % 1 * CYCLE_STEPS).astype(int) % CYCLE_STEPS
    total, count = (
        ndimage.gaussian_filter1d(np.bincount(step, weights, CYCLE_STEPS), CYCLE_STEPS / 10, mode="wrap")
        for weights in (signal - signal.max(), np.ones(len(signal)))
    )
    return (float(np.argmin(total / np.maximum(count, 1e-9))) + 0.5) / CYCLE_STEPS


def sort_frames(cycles: Cycles, bins: int, by: str) -> np.ndarray:
    """[frame] bin numbers in breathing order, with bin 0 centred on peak exhale.

    By amplitude, the bins hold about equal shares of the frames, and breathing in is kept apart from breathing out.
    """
    along = cycles.phase
    if by == "amplitude":
        rank = (np.argsort(np.argsort(cycles.amplitude)) + 0.5) / len(along)
        along = np.where(cycles.rising, rank / 2, 1 - rank / 2)
    return np.rint(along * bins).astype(int) % bins


def level_exhales(signal: np.ndarray) -> np.ndarray:
    """Take out the wander of the baseline. Breaths differ far more in how high they go than in where they end."""
    peaks = find_peaks(signal)
    if len(peaks) < MIN_BREATHS:
        return signal
    troughs = [n for n in _troughs(signal, peaks) if 1 < n < len(signal) - 2]
    floor = np.interp(np.arange(len(signal)), troughs, signal[troughs])
    return signal - ndimage.gaussian_filter1d(floor, np.median(np.diff(peaks)) / 2, mode="nearest")


def _troughs(signal: np.ndarray, peaks: np.ndarray) -> list[int]:
    """The lowest point before each peak, and after the last."""
    return [first + int(part.argmin()) for first, part in zip([0, *peaks], np.split(signal, peaks))]
