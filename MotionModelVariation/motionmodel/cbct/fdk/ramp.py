"""The ramp filter and the truncation correction, as one matrix.

Both are linear and alike for every row of every frame. At a panel's width, one matrix product is several times faster
than padding each row and taking two FFTs.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Ramp:
    hann_cut: float = 1.0
    """Where the Hann window reaches 0, as a share of the frames' Nyquist frequency. 0 is no window."""
    truncation: float = 0.5
    """How far each row is continued past each end, as a share of its length. 0 for frames that end in air."""


@lru_cache(maxsize=8)
def ramp_matrix(ramp: Ramp, pixels: int, before: int, after: int) -> np.ndarray:
    """float32 [before + pixels + after, pixels]: a row of unit pitch, with zeros added at its ends, to its filtrate."""
    width = before + pixels + after
    reach = min(int(ramp.truncation * width), width // 2)
    continued = _continuation(width, reach)[:, before : before + pixels]
    distance = np.arange(width)[:, None] - np.arange(-reach, width + reach)
    # The period of RTK's FFT. It decides how the far ends of the continuation count.
    period = 1 << (2 * width - 1).bit_length()
    return (_kernel(period, ramp.hann_cut)[distance] @ continued).astype(np.float32)


def _kernel(length: int, hann_cut: float) -> np.ndarray:
    """One period of the band-limited ramp. Sampled in space, not frequency, it keeps the mean right."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    kernel[0] = 0.25
    if not hann_cut:
        return kernel
    spectrum = np.fft.rfft(kernel)
    share = np.minimum(np.arange(len(spectrum)) / max(round(hann_cut * len(spectrum)), 1), 1)
    return np.fft.irfft(spectrum * (1 + np.cos(np.pi * share)) / 2, length)


def _continuation(width: int, reach: int) -> np.ndarray:
    """[reach + width + reach, width]: Ohnesorge (Med Phys 2000), the row mirrored through each end point and faded.

    As in RTK, the low end's point is the second pixel.
    """
    row = np.eye(width)
    beyond = np.arange(1, reach + 1)
    fade = np.cos(np.pi / 2 * (beyond - 1) / max(reach - 1, 1))[:, None].clip(0) ** 0.75
    low, high = fade * (2 * row[1] - row[beyond]), fade * (2 * row[-1] - row[-1 - beyond])
    return np.concatenate([low[::-1], row, high])
