"""Every beam that may be used, with an estimate of the dose that it alone gives the organs."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import chndtr

from enginekit.errors import InputError
from srsbeams.angles import FEWEST_CHOICES, allowed_beams, beam_axes, to_source, within_limits
from srsbeams.case import Case, Region
from srsbeams.dose.kernels import trace
from srsbeams.dose.machine import SAD_MM, load_machine
from srsbeams.optimiser import kernels
from srsbeams.settings import Settings

ORGAN_WEIGHTS = {"brainstem": 1.0, "chiasm": 0.6, "eye_right": 0.3, "eye_left": 0.3}
OTHER_WEIGHT = 0.5
SHOULDERS_MM = 100
DOME_MM = 20
DOME_SHARE = 0.28
"""A whole head narrows to less than this share of its area within its top 20 mm. One that lacks 7 mm does not."""
LEAKAGE = 0.002
TYPICAL_DEPTH_MM = 70.0
LONGEST_PATH_MM = 280


@dataclass(frozen=True, eq=False)
class Candidates:
    beams: np.ndarray
    directions: np.ndarray
    depths_mm: np.ndarray
    """Water-equivalent, to the isocentre."""
    doses: np.ndarray
    """[candidate, point], as shares of the dose at the isocentre. The points run organ after organ."""
    organ_ends: np.ndarray
    weights: np.ndarray

    def organ_costs(self) -> np.ndarray:
        """For each beam on its own, the weighted sum of the organs' maxima, in percent of the isocentre's dose."""
        if not len(self.weights):
            return np.zeros(len(self.beams))
        return 100 * np.maximum.reduceat(self.doses, np.append(0, self.organ_ends[:-1]), axis=1) @ self.weights


def through_cut_end(case: Case, beams: np.ndarray) -> np.ndarray:
    """Which beams enter where the scan stops and the patient does not. Below it, the shoulders count too."""
    density, directions = case.head.density, to_source(beams, case.head.position)
    areas = case.head.inside.sum(axis=(1, 2))
    bottom, top = np.flatnonzero(areas)[[0, -1]]
    top_is_cut = areas[top] > DOME_SHARE * areas[max(bottom, top - round(DOME_MM / density.spacing_mm))]
    radius = np.linalg.norm(case.target.points_lps[:2000] - case.isocentre_lps, axis=1).max()
    start = (case.isocentre_lps - density.origin_lps) / density.spacing_mm
    blocked = np.zeros(len(beams), bool)
    for k, sign, reach in [(bottom, -1, SHOULDERS_MM), *([(top, 1, radius)] if top_is_cut else [])]:
        heading = np.flatnonzero(sign * directions[:, 2] > 1e-6)
        crossing = start[:2] + directions[heading, :2] * ((k + sign / 2 - start[2]) / directions[heading, 2:])
        nearest = np.clip(np.rint(crossing), 0, np.array(density.array.shape[:0:-1]) - 1).astype(int)
        away = distance_transform_edt(~case.head.inside[k])[nearest[:, 1], nearest[:, 0]]
        blocked[heading] |= np.hypot(away, np.linalg.norm(crossing - nearest, axis=1)) * density.spacing_mm <= reach
    return blocked


def usable(case: Case, beams: np.ndarray, settings: Settings) -> np.ndarray:
    return within_limits(beams, settings.limits) & ~through_cut_end(case, beams)


def find_candidates(case: Case, settings: Settings) -> Candidates:
    beams = allowed_beams(settings.limits)
    beams = beams[~through_cut_end(case, beams)]
    if len(beams) < FEWEST_CHOICES:
        raise InputError(
            f"Only {len(beams)} beams lie within the collision limits and miss the cut end of the scan. "
            "Widen the limits, or check the patient's position."
        )
    axes, isocentre = beam_axes(beams, case.head.position), case.isocentre_lps
    points = [_watched_points(region, isocentre) for region in case.spared.values()]
    machine = load_machine(settings.machine)
    doses = kernels.organ_doses(
        axes.astype(np.float32),
        _columns(_extreme_points(case.target.with_surface_lps - isocentre, axes[::7])),
        _columns(np.concatenate([np.empty((0, 3)), *points]) - isocentre),
        _profile(case.target, settings),
        machine.attenuation_per_mm[0] + 2 / SAD_MM,
    )
    density, directions = case.head.density, axes[:, 2].copy()
    starts = np.tile((isocentre - density.origin_lps) / density.spacing_mm, (len(beams), 1))
    depths = trace(density.array, starts, directions, int(LONGEST_PATH_MM / density.spacing_mm))[:, -1]
    return Candidates(
        beams,
        directions,
        depths.astype(float) * density.spacing_mm,
        doses,
        np.cumsum([len(some) for some in points], dtype=np.int64),
        np.array([ORGAN_WEIGHTS.get(key, OTHER_WEIGHT) for key in case.spared], float),
    )


def _columns(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points.T, np.float32)


def _extreme_points(offsets: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The points that reach farthest along some of the beams' axes: nearly the corners of the convex hull."""
    some = axes[:: 1 + len(axes) // 24].reshape(-1, 3).astype(np.float32)
    reach = some @ _columns(offsets)
    return offsets[np.union1d(reach.argmax(axis=1), reach.argmin(axis=1))]


def _watched_points(region: Region, isocentre_lps: np.ndarray) -> np.ndarray:
    """A few hundred points: in each cell of a coarse grid that the surface meets, the one nearest the target."""
    points = np.concatenate([region.points_lps[:30], region.with_surface_lps[len(region.points_lps) :]])
    points = points[np.argsort(np.linalg.norm(points - isocentre_lps, axis=1))]
    cells = np.floor(points / max(4.0, 2 * np.cbrt(region.volume_cc))).astype(np.int64)
    return points[np.unique(cells @ [1, 1 << 20, 1 << 40], return_index=True)[1]]


def _profile(target: Region, settings: Settings) -> np.ndarray:
    """The dose model's profile for a round field of the target's size, by distance from the target's outline."""
    machine, radius = load_machine(settings.machine), np.cbrt(750 * target.volume_cc / np.pi)
    outside = kernels.PROFILE_FROM_MM + np.arange(100 * kernels.PROFILE_PER_MM) / kernels.PROFILE_PER_MM
    off_axis = np.maximum(radius + outside, 0)[:, None] / machine.sigma_mm
    covered = chndtr(((radius + settings.margin_mm) / machine.sigma_mm) ** 2, 2, off_axis**2)
    profile = covered @ machine.depth_curves(np.array(TYPICAL_DEPTH_MM))
    return (profile / profile[0] + LEAKAGE).astype(np.float32)
