"""One beam of an RTPLAN: where its control points take the gantry and the couch, and where it is switched on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from pydicom import Dataset

from srsbeams.angles import signed

ARC_STEP_DEG = 10.0
LEAST_ARC_DEG = 0.5
STILL_DEG = 0.01
JITTER_DEG = 5.0
"""Among many control points, a smaller step is never the long way round, whatever the direction says."""
MOST_TILT_DEG = 1.0
TILTS = ("TableTopPitchAngle", "TableTopRollAngle", "GantryPitchAngle")


@dataclass(frozen=True, eq=False)
class Beam:
    name: str
    path: np.ndarray
    """[control point, 2]: gantry and couch, counted on past 360 or below 0 as they turn."""
    on: np.ndarray
    """For each step from one control point to the next, whether it treats. None of a set-up beam's does."""
    isocentre_lps: np.ndarray
    dose_gy: float
    """Over all fractions; zero where the plan does not say."""
    problem: str

    @cached_property
    def kind(self) -> str:
        return "set-up" if not self.on.any() else "arc" if self._swept_deg().sum() > LEAST_ARC_DEG else "static"

    def fields(self) -> np.ndarray:
        """[n, 2]: each place where the beam comes on, or for an arc a static field in the middle of every 10°."""
        if self.kind != "arc":
            return self.path[np.flatnonzero(np.diff(self.on.astype(int), prepend=0) > 0)] % 360
        turned = np.append(0, np.cumsum(self._swept_deg()))
        count = max(1, round(turned[-1] / ARC_STEP_DEG))
        places = (np.arange(count) + 0.5) * turned[-1] / count
        return np.column_stack([np.interp(places, turned, angles) for angles in self.path.T]) % 360

    def _swept_deg(self) -> np.ndarray:
        return np.abs(np.diff(self.path, axis=0)).max(axis=1) * self.on


def read_beam(item: Dataset, dose_gy: float | None) -> Beam:
    """``dose_gy`` is None for a beam that is not delivered. Raises what ``open_dicom`` takes for damage."""
    treats = dose_gy is not None and (item.get("TreatmentDeliveryType") or "TREATMENT") in ("TREATMENT", "CONTINUATION")
    points = list(item.ControlPointSequence if treats else item.get("ControlPointSequence") or [Dataset()])
    points *= 2 if len(points) == 1 else 1
    dynamic = item.get("BeamType") == "DYNAMIC"
    # A table top that turns on its column adds to the couch's angle. Those angles rise anticlockwise, seen from above.
    couch = _turning(points, "PatientSupport", "CC", dynamic) + _turning(points, "TableTopEccentric", "CC", dynamic)
    path = np.column_stack([_turning(points, "Gantry", "CW", dynamic), couch])
    if not np.isfinite(path).all():
        raise ValueError("an angle is not a number")
    on = np.diff([_number(point, "CumulativeMetersetWeight", math.nan) for point in points]) != 0
    isocentre = np.array(points[0].get("IsocenterPosition") or [math.nan] * 3, float).reshape(3)
    name, problem = str(item.get("BeamName") or item.BeamNumber), _problem(item, points[0], isocentre)
    return Beam(name, path, (on if on.any() else ~on) & treats, isocentre, dose_gy or 0.0, problem)


def _number(item: Dataset, keyword: str, default: float) -> float:
    return default if (value := item.get(keyword)) in (None, "") else float(value)


def _turning(points: Sequence[Dataset], part: str, rising: str, dynamic: bool) -> np.ndarray:
    """One part's angle at each control point (PS3.3 C.8.8.14.8).

    A control point states only what has changed. Its direction says which way round the next angle is reached.
    """
    angles, direction = [_number(points[0], f"{part}Angle", 0.0)], None
    for before, point in pairwise(points):
        direction = before.get(f"{part}RotationDirection") or direction
        sign = 0 if direction not in ("CW", "CC") else 1 if direction == rising else -1
        turn = signed(_number(point, f"{part}Angle", angles[-1]) - angles[-1])
        if len(points) == 2 and abs(turn) < STILL_DEG:
            # The same angle twice, with a direction, is a full turn.
            turn = 360 * sign * (dynamic and f"{part}Angle" in point)
        elif sign and (len(points) == 2 or abs(turn) > JITTER_DEG):
            turn = sign * (sign * turn % 360)
        angles.append(angles[-1] + turn)
    return np.array(angles)


def _problem(item: Dataset, first: Dataset, isocentre_lps: np.ndarray) -> str:
    if (radiation := item.get("RadiationType") or "PHOTON") != "PHOTON":
        return f"uses {str(radiation).lower()}s, not photons"
    if first.get("GantryAngle") in (None, ""):
        return "states no gantry angle"
    if not np.isfinite(isocentre_lps).all():
        return "states no isocentre"
    if any(abs(signed(_number(first, keyword, 0.0))) > MOST_TILT_DEG for keyword in TILTS):
        return "has the table top or the gantry tilted, so that two angles do not give its direction"
    return ""
