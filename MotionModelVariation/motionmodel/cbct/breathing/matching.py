"""Laying the user's signal over a scan's frames, and checking it against the breathing that they show."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from enginekit.errors import InputError
from motionmodel.cbct.breathing.signalfile import Trace
from motionmodel.cbct.breathing.sorting import find_peaks
from motionmodel.cbct.recording import Recording

USUAL_FRAME_S = 0.18
LONGEST_GAP_S = 1.5
"""A tracker may lose its marker for this long."""
LEAST_AGREEMENT, LEAST_IN_A_STRETCH = 0.75, 0.3
"""Correlations with the projections' own signal: over the scan, and over any few breaths."""
STRETCH_BREATHS = 6
CLEARLY_BETTER = 0.04
STEPS_PER_BREATH, MOST_STEPS = 80, 400_000


@dataclass(frozen=True)
class Overlay:
    """A signal and a scan's usable frames on one axis, on which both start at 0."""

    path: Path
    rows: np.ndarray
    values: np.ndarray
    frames: np.ndarray
    unit: str
    reach: float
    """A frame takes no value from a row that is further away."""

    def lacking(self, lag: float) -> np.ndarray:
        """[frame] bool: those without a value, if the scan starts ``lag`` into the signal."""
        marks, wanted = np.concatenate([[-np.inf], self.rows, [np.inf]]), self.frames + lag
        after = np.searchsorted(marks, wanted)
        return np.minimum(marks[after] - wanted, wanted - marks[after - 1]) > self.reach

    def at_frames(self, lag: float) -> np.ndarray:
        if (bare := self.lacking(lag)).any():
            side = "before" if lag > 0 else "after"
            shifted = f"By the projections, it starts {abs(lag):.1f} {self.unit} {side} the scan. " if lag else ""
            raise InputError(
                f"{self.path} has no value {self.frames[bare][0]:.0f} {self.unit} into the scan of "
                f"{self.frames[-1]:.0f} {self.unit}. {shifted}"
                "Give a signal that covers the whole scan, with its times in s or ms."
            )
        return np.interp(self.frames + lag, self.rows, self.values)


def overlay(trace: Trace, recording: Recording) -> Overlay:
    """By time where both have times, and else row for frame."""
    listed, usable, scan_s = len(recording.usable), np.flatnonzero(recording.usable), recording.poses.times_s
    if trace.times_s is not None and scan_s is not None:
        rows, frames, unit, gap = trace.times_s, scan_s[usable] - scan_s[0], "s", LONGEST_GAP_S
    elif len(trace.values) in (listed, len(usable)):
        rows = np.arange(listed) if len(trace.values) == listed else usable
        frame_s = USUAL_FRAME_S if scan_s is None else np.ptp(scan_s) / (listed - 1)
        frames, unit, gap = usable, "frames", max(LONGEST_GAP_S / frame_s, 2)
    else:
        without = "The file has no time column" if trace.times_s is None else "The scan has no frame times"
        raise InputError(
            f"{trace.path} has {len(trace.values)} rows, but the scan has {listed} frames. "
            f"{without} to match them by, so give one row for each frame."
        )
    known = np.isfinite(rows) & np.isfinite(trace.values)
    return Overlay(trace.path, rows[known], trace.values[known], frames, unit, gap / 2)


def matched(given: Overlay, own: np.ndarray | None, source: Path) -> tuple[np.ndarray, str]:
    """The signal at each frame, and a note. ``own``, the projections' signal, settles its start and which way is up."""
    note = f"From {given.path.name}"
    if own is None:
        return given.at_frames(0), f"{note}. The projections show no breathing to check it against."
    breath_frames = len(own) / max(len(find_peaks(own)), 1)
    own = _evened(own, breath_frames)
    lag = _lag(given, own, breath_frames * float(np.median(np.diff(given.frames))))
    signal = given.at_frames(lag)
    products = _evened(signal, breath_frames) * own
    sign = 1 if products.sum() >= 0 else -1
    agreement = sign * products.mean()
    stretches = ndimage.uniform_filter1d(sign * products, round(STRETCH_BREATHS * breath_frames))
    remedy = "Give the signal that was recorded during this scan, or none, to use the projections' own."
    if agreement < LEAST_AGREEMENT:
        raise InputError(
            f"{given.path} does not match the breathing in {source}, whenever it starts and either way up "
            f"(correlation {agreement:.2f}). It may be another day's, or its times in another unit. {remedy}"
        )
    if stretches.min() < LEAST_IN_A_STRETCH:
        raise InputError(
            f"{given.path} does not match the breathing in {source} around {given.frames[stretches.argmin()]:.0f} "
            f"{given.unit} into the scan. Rows may be missing there, or the marker was lost. {remedy}"
        )
    shifted = f", in which the scan starts at {lag:.1f} {given.unit}" if lag else ""
    turned = ", turned over so that inhale is up" if sign < 0 else ""
    return sign * signal, f"{note}{shifted}{turned}. Its correlation with the projections is {agreement:.2f}."


def _evened(signal: np.ndarray, breath_samples: float) -> np.ndarray:
    """With a mean square of 1, no drift, and deep and shallow stretches alike. Only the timing is left to compare."""
    window = max(round(2 * breath_samples), 3)
    wave = signal - ndimage.uniform_filter1d(signal, window)
    power = np.maximum(ndimage.uniform_filter1d(wave**2, 2 * window), 0)
    wave = wave / np.sqrt(power + 0.1 * power.mean() + 1e-30)
    return wave / np.sqrt(np.mean(wave**2) + 1e-30)


def _lag(given: Overlay, own: np.ndarray, breath: float) -> float:
    """How far into the signal the scan starts. 0 unless another start fits well, and clearly better."""
    if len(given.rows) < 2 or not breath > 0:
        return 0.0
    step = max(breath / STEPS_PER_BREATH, given.rows[-1] / MOST_STEPS, given.frames[-1] / MOST_STEPS)
    signal = _evened(np.interp(np.arange(0, given.rows[-1] + step, step), given.rows, given.values), breath / step)
    slots = np.rint(given.frames / step).astype(int)
    length = 1 << int(len(signal) + slots[-1]).bit_length()

    def slid(of_signal: np.ndarray, of_frames: np.ndarray) -> np.ndarray:
        """[lag]: the sum of their products. Lags below 0 wrap round to the end."""
        spectrum = np.fft.rfft(of_signal, length) * np.fft.rfft(np.bincount(slots, of_frames), length).conj()
        return np.fft.irfft(spectrum, length)

    energy = slid(signal**2, np.ones(len(own))) * slid(np.ones(len(signal)), own**2)
    covered = slid(np.ones(len(signal)), np.ones(len(own))) / len(own)
    # Over a part of the scan, another day's breaths may fit by chance.
    fits = np.abs(slid(signal, own)) * np.sqrt(covered.clip(0) / np.maximum(energy, 1e-9))
    # Even breathing fits nearly as well a breath earlier or later. Then the start that covers the scan is the one.
    best = int(np.argmax(fits + CLEARLY_BETTER * (covered > 0.995)))
    if fits[best] < max(fits[0] + CLEARLY_BETTER, LEAST_AGREEMENT):
        return 0.0
    return step * (best if best < len(signal) else best - length)
