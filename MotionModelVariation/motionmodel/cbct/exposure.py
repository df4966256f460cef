"""What a sample of the frames shows of the beam: which frames and pixels it reached, and how bright air is."""

from dataclasses import replace

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.recording import MIN_PIXELS, Recording

SAMPLE_FRAMES, SAMPLE_PIXELS = 48, 192
BLANK_CONTRAST = 0.1
"""A frame is blank below this share of the usual contrast."""
SHADOW_STEP, PENUMBRA_MM = 1.0, 16.0
"""At the edge of the collimator's shadow, the line integrals fall by at least this much within this distance."""
AIR_SPREAD, AIR_SHARE = 0.1, 0.003
"""The brightest pixels are air if at least this share of all pixels lies this close to them."""
MAX_TRANSMISSION = 1.5


def calibrated(recording: Recording) -> Recording:
    """The recording without the collimator's shadow, and with air at 0 if any ray misses the patient."""
    frames, usable = recording.frames, np.flatnonzero(recording.usable)
    binning = max(min(frames.shape) // SAMPLE_PIXELS, 1)
    numbers = usable[np.linspace(0, len(usable) - 1, min(SAMPLE_FRAMES, len(usable))).astype(int)]
    sample = np.stack([frames.read(number, binning).T for number in numbers])
    sample = sample[_shown(sample, recording)]
    across = sample.mean((0, 2))
    if sample.max() < MAX_TRANSMISSION and across[[0, -1]].mean() > across[len(across) // 2]:
        raise InputError(
            f"The frames in {frames.source} look like the share of the beam that got through. "
            "Save line integrals, which are minus its logarithm."
        )
    brightest = sample.min(0)
    lit = [_lit(brightest.min(1 - axis), binning * frames.pitch_mm[axis]) for axis in (0, 1)]
    if any(binning * (stop - start) < MIN_PIXELS / 2 for start, stop in lit):
        raise InputError(f"The beam reaches only a sliver of the frames in {frames.source}. Use a cone-beam scan.")
    shadow = [(binning * start, binning * (n - stop)) for (start, stop), n in zip(lit, brightest.shape)]
    lowest = np.median(np.sort(sample.min((1, 2)))[:5])
    air = sample[sample < lowest + AIR_SPREAD]
    level = float(np.median(air)) if air.size >= AIR_SHARE * sample.size else 0.0
    return replace(recording, shadow=tuple(shadow), air=level)


def without_blanks(recording: Recording, frames: np.ndarray) -> tuple[Recording, np.ndarray]:
    """Drop loaded frames that show nothing, such as dark ones that the export does not mark. Reuses ``frames``."""
    shown = _shown(frames, recording)
    if shown.all():
        return recording, frames
    for slot, frame in enumerate(np.flatnonzero(shown)):
        frames[slot] = frames[frame]
    usable = recording.usable.copy()
    usable[usable] = shown
    return replace(recording, poses=replace(recording.poses, usable=usable)), frames[: shown.sum()]


def _shown(frames: np.ndarray, recording: Recording) -> np.ndarray:
    contrast = np.maximum(frames[:, ::4].mean(1).std(1), frames[:, ::4].mean(2).std(1))
    if not np.median(contrast) > 1e-4:
        raise InputError(f"Most frames in {recording.frames.source} are blank. Export the scan again.")
    return contrast > BLANK_CONTRAST * np.median(contrast)


def _lit(brightest: np.ndarray, pitch_mm: float) -> tuple[int, int]:
    """The first and last-plus-one lit pixels, from the lowest line integral that each row or column ever holds."""
    reach = min(max(round(PENUMBRA_MM / pitch_mm), 2), len(brightest) // 4)
    return _shadow_width(brightest, reach), len(brightest) - _shadow_width(brightest[::-1], reach)


def _shadow_width(brightest: np.ndarray, reach: int) -> int:
    """No anatomy is that much darker at every angle, from the panel's edge up to a straight line."""
    step = np.minimum.accumulate(brightest)[:-reach] - brightest[reach:]
    if not (edges := np.flatnonzero(step[: len(brightest) // 2] >= SHADOW_STEP)).size:
        return 0
    penumbra = brightest[edges[-1] : edges[-1] + reach + 1]
    # One more pixel, since the shadow moves as the gantry sags.
    return int(edges[-1] + np.argmax(penumbra <= penumbra[-1] + AIR_SPREAD)) + 1
