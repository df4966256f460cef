"""The 2D gamma test of Low et al. on the axial slice through the isocentre, by isodose level."""

import numpy as np
from scipy import ndimage

from srsbeams.case import Case
from srsbeams.comparison.metrics import Dose
from srsbeams.figures import GAMMA_LEVELS

DOSE_PERCENT = 2.0
DISTANCE_MM = 2.0
BORDER_MM = 25
PIXEL_MM = 0.5
RINGS = 16
SPOKES = 32


def axial_slice(case: Case, dose: Dose) -> np.ndarray:
    """[y, x]: percent of the prescription around the target, on 0.5 mm pixels."""
    low, high = case.target.solid.bounds_lps
    x, y = np.meshgrid(*(np.arange(low[axis] - BORDER_MM, high[axis] + BORDER_MM, PIXEL_MM) for axis in (0, 1)))
    return 100 / case.dose_gy * dose.at(np.stack([x, y, np.full_like(x, case.isocentre_lps[2])], axis=-1))


def pass_rates(reference: np.ndarray, evaluated: np.ndarray, pixel_mm: float = PIXEL_MM) -> dict[int, float]:
    """For each level, the percentage of the reference's pixels at or above it with γ < 1; NaN if there are none.

    Both slices are in percent of the prescription, so the dose criterion is global. A pixel fails where the evaluated
    dose is unknown. The evaluated dose is continuous, so within a radius r it takes every value between the lowest and
    the highest found there: no match is missed between two samples, however steep the gradient.
    """
    pixels = np.argwhere(reference >= min(GAMMA_LEVELS))
    wanted = reference[tuple(pixels.T)]
    turns = np.linspace(0, 2 * np.pi, SPOKES, endpoint=False)
    spokes = np.array([np.cos(turns), np.sin(turns)])[:, :, None] * DISTANCE_MM / pixel_mm
    lowest, highest = np.full(len(pixels), np.inf), np.full(len(pixels), -np.inf)
    waiting = np.arange(len(pixels))
    for angle in np.linspace(0, np.pi / 2 - 0.02, RINGS):
        ring = pixels[waiting].T[:, None] + np.sin(angle) * spokes[:, : SPOKES if angle else 1]
        found = ndimage.map_coordinates(evaluated, ring, order=1, mode="nearest")
        lowest[waiting] = np.fmin(lowest[waiting], np.fmin.reduce(found))
        highest[waiting] = np.fmax(highest[waiting], np.fmax.reduce(found))
        gap = np.maximum(lowest - wanted, wanted - highest)[waiting]
        waiting = waiting[gap >= DOSE_PERCENT * np.cos(angle)]
    passed = ~np.isnan(evaluated[tuple(pixels.T)])
    passed[waiting] = False
    inside = {level: passed[wanted >= level] for level in GAMMA_LEVELS}
    return {level: 100 * float(some.mean()) if len(some) else np.nan for level, some in inside.items()}
