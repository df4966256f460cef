"""The Amsterdam shroud, and the breathing signal in it."""

import numpy as np
from scipy import ndimage

from motionmodel.cbct.geometry import Geometry


def shroud(frames: np.ndarray) -> np.ndarray:
    """[frame, v]"""
    return np.gradient(frames.mean(1), axis=1)


def breathing_signal(frames: np.ndarray, geometry: Geometry, times_s: np.ndarray) -> np.ndarray:
    pitch = geometry.pitch_mm[1] / geometry.magnification
    rows = ndimage.gaussian_filter1d(frames.mean(1), 4 / pitch, axis=1)
    rows -= ndimage.gaussian_filter1d(rows, 30 / pitch, axis=1)
    sigma = 5 / np.median(np.diff(times_s))
    slow = ndimage.gaussian_filter1d(rows, sigma, axis=0)
    rest = rows - slow
    signal = (rest * np.gradient(slow, axis=1)).sum(1)
    for _ in range(3):
        template = ndimage.gaussian_filter1d(rest * signal[:, None], 2 * sigma, axis=0)
        template /= ndimage.gaussian_filter1d(signal**2, 2 * sigma)[:, None]
        signal = (rest * template).sum(1) / (template**2).sum(1)
    return signal
