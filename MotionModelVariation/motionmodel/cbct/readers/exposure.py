"""What a sample of the frames shows of the beam: which frames and pixels it reached, and how bright air is."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from enginekit.errors import InputError
from motionmodel.cbct.recording import MIN_PIXELS, Recording

SAMPLE_FRAMES, SAMPLE_PIXELS = 48, 192
BLANK_CONTRAST = 0.1
"""A frame is blank below this share of the usual contrast."""
SHADOW_STEP, PENUMBRA_MM = 1.0, 16.0
"""At the edge of the collimator's shadow, the line integrals fall by at least this much within this distance."""
AIR_SPREAD, AIR_SHARE = 0.1, 0.003
"""Air holds at least this share of the pixels, within this much of the lowest value."""
THINNEST_PATH = 2.0
"""Some ray through any chest has a lower line integral than this."""
MAX_TRANSMISSION = 1.5


def calibrated(recording: Recording) -> Recording:
    """The recording without the collimator's shadow, and with air at 0 if any ray misses the patient."""
    frames, usable = recording.frames, np.flatnonzero(recording.usable)
    binning = max(min(frames.shape) // SAMPLE_PIXELS, 1)
    numbers = usable[np.linspace(0, len(usable) - 1, min(SAMPLE_FRAMES, len(usable))).astype(int)]
    sample = np.stack([frames.read(number, binning).T for number in numbers])
    jawed = replace(recording, shadow=_behind_jaws(recording))
    sample = sample[_shown(sample, recording)][:, *jawed.lit(binning)]
    _require_lit(sample.shape[1:], binning, recording)
    across = sample.mean((0, 2))
    if sample.max() < MAX_TRANSMISSION and across[[0, -1]].mean() > across[len(across) // 2]:
        raise InputError(
            f"The frames in {frames.source} look like the share of the beam that got through. "
            "Save line integrals, which are minus its logarithm."
        )
    brightest, shadow = sample.min(0), []
    for axis, offset_mm in enumerate((recording.poses.offset_u_mm, recording.poses.offset_v_mm)):
        profile, lit, count = brightest.min(1 - axis), jawed.lit(binning)[axis], frames.shape[axis]
        pitch_mm = binning * frames.pitch_mm[axis]
        central_ray = count / binning / 2 - (np.mean(offset_mm) + frames.centre_mm[axis]) / pitch_mm - lit.start
        ends = (profile, central_ray), (profile[::-1], len(profile) - central_ray)
        low, high = (_shadow_width(*end, pitch_mm) for end in ends)
        shadow.append((binning * (lit.start + low), binning * (count // binning - lit.stop + high)))
    _require_lit(np.subtract(frames.shape, np.sum(shadow, 1)), 1, recording)
    return replace(recording, shadow=tuple(shadow), air=_air(sample))


def _behind_jaws(recording: Recording) -> tuple[tuple[int, int], ...]:
    """The shadow that the geometry states. RTK sets its pixels to 0, so it would pass for air."""
    if (jaws_mm := recording.poses.jaws_mm) is None:
        return recording.shadow
    geometry = recording.room_geometry()
    u_mm, v_mm = geometry.u_mm, geometry.v_mm
    reaches_mm = jaws_mm[:, recording.usable, None] * (geometry.sdd_mm / geometry.sid_mm)[:, None]
    hidden = [int((at >= reach).sum(1).max()) for at, reach in zip((-u_mm, u_mm, -v_mm, v_mm), reaches_mm)]
    return (hidden[0], hidden[1]), (hidden[2], hidden[3])


def _require_lit(shape: ArrayLike, binning: int, recording: Recording) -> None:
    if binning * np.min(shape) < MIN_PIXELS / 2:
        source = recording.frames.source
        raise InputError(f"The beam reaches only a sliver of the frames in {source}. Use a cone-beam scan.")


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


def _air(sample: np.ndarray) -> float:
    """Rays through air pile up at the lowest value. Without such a pile, believable values are left as they are."""
    lowest = np.median(np.sort(sample.min((1, 2)))[:5])
    near = sample[sample < lowest + 2 * AIR_SPREAD]
    air = near[near < lowest + AIR_SPREAD]
    piled_up = air.size >= AIR_SHARE * sample.size and air.size > near.size / 2
    return float(np.median(air)) if piled_up or not 0 < lowest < THINNEST_PATH else 0.0


def _shadow_width(brightest: np.ndarray, central_ray: float, pitch_mm: float) -> int:
    """How many rows or columns are in shadow, from the lowest line integral that each ever holds.

    The body can look alike on an offset panel. But it covers the central ray, which a collimator never does.
    """
    reach = min(max(round(PENUMBRA_MM / pitch_mm), 2), len(brightest) // 4)
    step = np.minimum.accumulate(brightest)[:-reach] - brightest[reach:]
    if not (edges := np.flatnonzero(step[: max(int(central_ray) - reach, 0)] >= SHADOW_STEP)).size:
        return 0
    penumbra = brightest[edges[-1] : edges[-1] + reach + 1]
    # One more pixel, since the shadow moves as the gantry sags.
    return int(edges[-1] + np.argmax(penumbra <= penumbra[-1] + AIR_SPREAD)) + 1
