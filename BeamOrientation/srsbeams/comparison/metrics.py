"""Dose-volume histograms and the figures that are read from them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import ndimage

from srsbeams.case import Case, Region
from srsbeams.settings import ORGANS
from srsbeams.solids import Volume, box_cc, spread_points

SEARCH_MM = 60
COARSE_MM = 5.0
SPILL_POINTS = 60_000
NECROSIS_GY = 12.0


class Dose(Protocol):
    def at(self, points_lps: np.ndarray) -> np.ndarray:
        """Gy at points [..., 3], and NaN where the dose is not known."""


@dataclass(frozen=True)
class Histogram:
    doses_gy: np.ndarray
    """Ascending; each stands for the same volume. Where the dose is not known it counts as zero."""
    lowest_gy: float
    highest_gy: float
    unknown_percent: float

    @classmethod
    def of(cls, region: Region, dose: Dose) -> "Histogram":
        sampled, count = dose.at(region.with_surface_lps), len(region.points_lps)
        known = np.nan_to_num(sampled)
        return cls(
            np.sort(known[:count]), float(known.min()), float(known.max()), 100 * np.isnan(sampled[:count]).mean()
        )

    def volume_percent(self, at_least_gy: np.ndarray | float) -> np.ndarray:
        return 100 * (1 - np.searchsorted(self.doses_gy, at_least_gy) / len(self.doses_gy))

    def dose_gy(self, covering_percent: float) -> float:
        return float(np.percentile(self.doses_gy, 100 - covering_percent))


def histograms(case: Case, dose: Dose) -> dict[str, Histogram]:
    """Of ``target`` and of all that is spared."""
    return {key: Histogram.of(region, dose) for key, region in case.regions.items()}


def plan_figures(case: Case, dose: Dose, dvhs: dict[str, Histogram]) -> dict[str, float]:
    """Doses are in percent of the prescription. A figure that is undefined, as for a missing organ, is NaN."""
    target, gy, cc = dvhs["target"], case.dose_gy, case.target.volume_cc
    spill, point_cc = _around_target(case, dose, gy / 2)
    whole, most, half = (np.count_nonzero(spill >= share * gy) * point_cc for share in (1, 0.95, 0.5))
    wide, wide_cc = (spill, point_cc) if gy / 2 <= NECROSIS_GY else _around_target(case, dose, NECROSIS_GY)
    maxima = {key: dvhs[key].highest_gy if key in dvhs else np.nan for key in ORGANS}
    maxima["avoided"] = max((dvhs[key].highest_gy for key in case.spared if key not in ORGANS), default=np.nan)
    return {
        "body_max_percent": 100 * max(float(spill.max()), target.highest_gy) / gy,
        "target_min_percent": 100 * target.lowest_gy / gy,
        "target_max_percent": 100 * target.highest_gy / gy,
        **{f"{key}_max_percent": 100 * highest / gy for key, highest in maxima.items()},
        "target_d99_percent": 100 * target.dose_gy(99) / gy,
        "v95_percent": float(target.volume_percent(0.95 * gy)),
        "ci95": most / cc,
        "paddick": (float(target.volume_percent(gy)) / 100) ** 2 * cc / whole if whole else np.nan,
        "gradient_index": half / whole if whole else np.nan,
        "v12_cc": np.count_nonzero(wide >= NECROSIS_GY) * wide_cc,
    }


def _around_target(case: Case, dose: Dose, level_gy: float) -> tuple[np.ndarray, float]:
    """Doses in the body throughout the isodose that surrounds the target, and the cc that each stands for.

    An isodose that lies apart, around another lesion, is left out.
    """
    grid = Volume.covering(case.target.solid.bounds_lps + np.array([[-SEARCH_MM], [SEARCH_MM]]), COARSE_MM)
    reached = _in_body(case, dose, grid.points()) >= 0.85 * level_gy
    cells = np.rint((case.target.points_lps[:2000] - grid.origin_lps) / COARSE_MM).astype(int)
    reached[target := tuple(cells.T[::-1])] = True
    pieces, _ = ndimage.label(reached, np.ones((3, 3, 3)))
    around = np.isin(pieces, np.unique(pieces[target]))
    middles = grid.points_where(around)
    box = np.array([middles.min(axis=0) - COARSE_MM, middles.max(axis=0) + COARSE_MM])
    count = int(SPILL_POINTS * np.clip(box_cc(box) / case.target.volume_cc / 30, 1, 8))
    points = spread_points(box, count)
    near = grid.holding(ndimage.maximum_filter(around, 3)).nearest(points)
    return _in_body(case, dose, points.compress(near, axis=0)), box_cc(box) / count


def _in_body(case: Case, dose: Dose, points_lps: np.ndarray) -> np.ndarray:
    inside, doses = case.head.density.nearest(points_lps) > 0, np.zeros(points_lps.shape[:-1], np.float32)
    doses[inside] = np.nan_to_num(dose.at(points_lps.reshape(-1, 3).compress(inside.ravel(), axis=0)))
    return doses
