"""Gantry and couch angles on the IEC 61217 scale. A set of beams is an array [n, 2] of (gantry, couch) in degrees."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from enginekit.errors import InputError
from srsbeams.settings import Sector

Degrees = TypeVar("Degrees", float, np.ndarray)

STEP_DEG = 5
FEWEST_CHOICES = 20
LYING = {
    "HFS": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "HFP": ((-1, 0, 0), (0, -1, 0), (0, 0, 1)),
    "FFS": ((-1, 0, 0), (0, 1, 0), (0, 0, -1)),
    "FFP": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "HFDL": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "HFDR": ((0, 1, 0), (-1, 0, 0), (0, 0, 1)),
    "FFDL": ((0, 1, 0), (1, 0, 0), (0, 0, -1)),
    "FFDR": ((0, -1, 0), (-1, 0, 0), (0, 0, -1)),
}
"""For each position of the patient, in LPS: the couch's right as seen from its foot, down, and toward the gantry."""
TEMPLATE = np.array(
    [(gantry, couch) for couch in (0, 45) for gantry in (210, 270, 330)]
    + [(gantry, couch) for couch in (315, 270) for gantry in (30, 90, 150)],
    float,
)
GRID = np.array([(gantry, couch) for couch in range(0, 360, STEP_DEG) for gantry in range(0, 360, STEP_DEG)], float)
"""Every pair of angles that can be suggested, couch by couch."""


def beam_axes(beams: np.ndarray, position: str = "HFS") -> np.ndarray:
    """[n, 3, 3]: for each beam, its X and Y axes at collimator 0 and the direction to the source, as LPS rows."""
    gantry, couch = np.radians(beams).T
    sin_g, cos_g, sin_c, cos_c = np.sin(gantry), np.cos(gantry), np.sin(couch), np.cos(couch)
    rows = [
        [cos_g * cos_c, sin_g, -cos_g * sin_c],
        [sin_c, np.zeros_like(sin_c), cos_c],
        [sin_g * cos_c, -cos_g, -sin_g * sin_c],
    ]
    return (np.moveaxis(np.array(rows), -1, 0).reshape(-1, 3) @ LYING[position]).reshape(-1, 3, 3)


def to_source(beams: np.ndarray, position: str = "HFS") -> np.ndarray:
    """[n, 3]: unit vectors in LPS from the isocentre to the source."""
    return beam_axes(beams, position)[:, 2]


def within_limits(beams: np.ndarray, limits: Sequence[Sector]) -> np.ndarray:
    """Which beams lie in one of the collision-free sectors."""
    gantry, couch = beams.T
    free = np.zeros(len(beams), bool)
    for sector in limits:
        free |= _between(couch, *sector[:2]) & _between(gantry, *sector[2:])
    return free


def allowed_beams(limits: Sequence[Sector]) -> np.ndarray:
    """The pairs of ``GRID`` that lie within the limits."""
    beams = GRID[within_limits(GRID, limits)]
    if len(beams) < FEWEST_CHOICES:
        raise InputError(f"Only {len(beams)} beams lie within the collision limits. Widen them.")
    return beams


def signed(degrees: Degrees) -> Degrees:
    """The same angles, from -180 up to 180."""
    return (degrees + 180) % 360 - 180


def delivery_order(beams: np.ndarray) -> np.ndarray:
    """The beams couch position by couch position, and within each as the gantry turns."""
    return beams[np.lexsort(signed(beams).T)]


def separation_deg(directions: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[n, m]: great-circle distances between two sets of unit vectors."""
    return np.degrees(np.arccos(np.clip(directions @ others.T, -1, 1)))


def pair_up(directions: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into each set for the one-to-one matching with the least total great-circle distance."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(separation_deg(directions, others))


def angle_error_deg(beams: np.ndarray, reference: np.ndarray) -> float:
    """The mean great-circle distance after optimal matching.

    A beam that is left without a partner counts with its distance to the nearest beam of the other plan, so that
    proposing more beams, or fewer, is no way to score better.
    """
    ours, theirs = to_source(beams), to_source(reference)
    if len(ours) < len(theirs):
        ours, theirs = theirs, ours
    apart = separation_deg(ours, theirs)
    errors = apart.min(axis=1)
    rows, columns = pair_up(ours, theirs)
    errors[rows] = apart[rows, columns]
    return float(errors.mean())


def matched_rms_percent(beams: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The paper's kind of figure: RMS gantry and couch differences of matched beams, in percent of a full turn."""
    rows, columns = pair_up(to_source(beams), to_source(reference))
    return np.sqrt(np.mean(signed(beams[rows] - reference[columns]) ** 2, axis=0)) / 3.6


def _between(angles: np.ndarray, start: float, stop: float) -> np.ndarray:
    return (angles - start) % 360 <= (stop - start if stop >= start else stop - start + 360)
