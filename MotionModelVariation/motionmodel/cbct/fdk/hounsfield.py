"""Approximate Hounsfield units, without a calibration."""

import numpy as np


def water_per_mm(attenuation: np.ndarray, view: np.ndarray) -> float:
    """The attenuation that stands for 0 HU: the median of the dense half of a [k, j, i] volume's field of view.

    Scatter, the spectrum and the panel's gain move it by tens of per cent, so no constant would do.
    """
    values = attenuation[::2, ::2, ::2][view[::2, ::2, ::2]]
    level = float(np.percentile(values, 95))
    for _ in range(4):
        level = float(np.median(values[values >= min(level / 2, level)]))
    return level


def to_hu(attenuation: np.ndarray, water: float, view: np.ndarray) -> np.ndarray:
    """float32 HU, with air outside ``view``."""
    return np.where(view, attenuation * np.float32(1000 / water) - 1000, np.float32(-1000))
