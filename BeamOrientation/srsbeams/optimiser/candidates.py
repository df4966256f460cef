"""Every beam that may be used, with an estimate of the dose that it alone gives the organs."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.special import chndtr

from enginekit.errors import InputError
from srsbeams.angles import FEWEST_CHOICES, allowed_beams, beam_axes, to_source, within_limits
from srsbeams.case import Case, Region
from srsbeams.dose.field import offsets_from
from srsbeams.dose.kernels import trace
from srsbeams.dose.machine import SAD_MM, load_machine
from srsbeams.optimiser import kernels
from srsbeams.optimiser.pieces import Piece, pieces_of
from srsbeams.settings import Settings
from srsbeams.solids import Volume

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
    """Water-equivalent, to the target's centre, or averaged over its pieces."""
    piece_doses: np.ndarray
    """[candidate, piece of the target], as shares of the target's mean dose."""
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
    axes, pieces = beam_axes(beams, case.head.position), pieces_of(case.target)
    directions, points = axes[:, 2].copy(), [_watched_points(region, pieces) for region in case.spared.values()]
    return Candidates(
        beams,
        directions,
        *_depths_and_piece_doses(case, pieces, directions, settings),
        _organ_doses(case.isocentre_lps, pieces, axes, np.concatenate([np.empty((0, 3)), *points]), settings),
        np.cumsum([len(some) for some in points], dtype=np.int64),
        np.array([ORGAN_WEIGHTS.get(key, OTHER_WEIGHT) for key in case.spared], float),
    )


def _organ_doses(
    isocentre_lps: np.ndarray, pieces: list[Piece], axes: np.ndarray, points_lps: np.ndarray, settings: Settings
) -> np.ndarray:
    """Each point gets the dose of the piece whose field gives it most."""
    offsets, doses = offsets_from(isocentre_lps, points_lps), np.zeros((len(axes), len(points_lps)), np.float32)
    mu = load_machine(settings.machine).attenuation_per_mm[0] + 2 / SAD_MM
    for piece in pieces:
        outline = _extreme_points(offsets_from(isocentre_lps, piece.points_lps), axes[::7])
        profile = _profile(piece.volume_cc, settings)
        np.maximum(doses, kernels.organ_doses(axes.astype(np.float32), outline, offsets, profile, mu), out=doses)
    return doses


def _depths_and_piece_doses(
    case: Case, pieces: list[Piece], directions: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """A piece's dose follows its depth, its distance from the source and the size of its field."""
    volumes = [piece.volume_cc for piece in pieces]
    depths = np.column_stack([_depths_mm(case.head.density, piece.centre_lps, directions) for piece in pieces])
    distances = SAD_MM - directions @ np.transpose([piece.centre_lps - case.isocentre_lps for piece in pieces])
    outputs = np.array([_coverage(cc, np.zeros(1), settings)[0] for cc in volumes])
    doses = (load_machine(settings.machine).depth_curves(depths) * outputs).sum(axis=2) / distances**2
    return np.average(depths, 1, volumes), doses / np.average(doses, 1, volumes, keepdims=True)


def _depths_mm(density: Volume, point_lps: np.ndarray, directions: np.ndarray) -> np.ndarray:
    starts = np.tile((point_lps - density.origin_lps) / density.spacing_mm, (len(directions), 1))
    depths = trace(density.array, starts, directions, int(LONGEST_PATH_MM / density.spacing_mm))[:, -1]
    return depths.astype(float) * density.spacing_mm


def _extreme_points(offsets: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The points, [3, n], that reach farthest along some of the beams' axes: nearly the corners of the convex hull."""
    reach = axes[:: 1 + len(axes) // 24].reshape(-1, 3).astype(np.float32) @ offsets
    return offsets.take(np.union1d(reach.argmax(axis=1), reach.argmin(axis=1)), axis=1)


def _watched_points(region: Region, pieces: list[Piece]) -> np.ndarray:
    """A few hundred points: in each cell of a coarse grid that the surface meets, the one nearest the target."""
    points = np.concatenate([region.points_lps[:30], region.with_surface_lps[len(region.points_lps) :]])
    points = points[np.argsort(np.min([np.linalg.norm(points - one.centre_lps, axis=1) for one in pieces], axis=0))]
    cells = np.floor(points / max(4.0, 2 * np.cbrt(region.volume_cc))).astype(np.int64)
    return points[np.unique(cells @ [1, 1 << 20, 1 << 40], return_index=True)[1]]


def _radius_mm(volume_cc: float) -> float:
    return np.cbrt(750 * volume_cc / np.pi)


def _coverage(volume_cc: float, off_axis_mm: np.ndarray, settings: Settings) -> np.ndarray:
    """[place, kernel]: how much of each Gaussian falls within the round field of a ball of that volume."""
    sigmas = load_machine(settings.machine).sigma_mm
    return chndtr(((_radius_mm(volume_cc) + settings.margin_mm) / sigmas) ** 2, 2, (off_axis_mm[:, None] / sigmas) ** 2)


def _profile(volume_cc: float, settings: Settings) -> np.ndarray:
    """The dose model's profile for a round field of that size, by distance from the target's outline."""
    outside = kernels.PROFILE_FROM_MM + np.arange(100 * kernels.PROFILE_PER_MM) / kernels.PROFILE_PER_MM
    covered = _coverage(volume_cc, np.maximum(_radius_mm(volume_cc) + outside, 0), settings)
    profile = covered @ load_machine(settings.machine).depth_curves(np.array(TYPICAL_DEPTH_MM))
    return (profile / profile[0] + LEAKAGE).astype(np.float32)
