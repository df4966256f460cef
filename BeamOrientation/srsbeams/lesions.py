"""A lesion as the paper's 39 numbers, with the beams that it was treated with."""

import re
from dataclasses import dataclass

import numpy as np

from srsbeams.case import Case
from srsbeams.settings import ORGANS

STRUCTURES = ("ptv", "ptv1", "ptv2", *ORGANS)
GENERAL = ("dose_gy", "ptv_count", *(f"{name}_cc" for name in STRUCTURES), "region")
CENTRES = tuple(f"{name}_{axis}_mm" for name in STRUCTURES for axis in "xyz")
"""LPS, from the middle of the head."""
INPUTS = GENERAL + CENTRES
REGION = INPUTS.index("region")
REGION_NAMES = tuple(
    f"{side} {height} {half}"
    for height in ("cranial", "caudal")
    for half in ("anterior", "posterior")
    for side in ("right", "left")
)


@dataclass(frozen=True, eq=False)
class Lesion:
    patient: int
    """A running number. It keeps one patient's lesions together, and says nothing of who that is."""
    name: str
    inputs: np.ndarray
    """By ``INPUTS``. NaN for a missing structure."""
    beams: np.ndarray
    synthetic: bool = False


@dataclass(frozen=True)
class Skipped:
    source: str
    reason: str


def in_words(name: str) -> str:
    """The name of a network's input, as a report gives it."""
    titles = {"ptv": "Target", "ptv1": "Second target", "ptv2": "Third target", **ORGANS}
    if measured := re.fullmatch(r"(\w+?)_(cc|[xyz]_mm|distance_cm)", name):
        measure = {"cc": "volume", "distance_cm": "distance"}.get(measured[2], "position")
        return f"{titles[measured[1]].lower()} {measure}"
    return {"dose_gy": "prescription", "ptv_count": "number of targets"}.get(name, name)


def region_of(centre_mm: np.ndarray) -> int:
    """R1 to R8, for a point that is given from the middle of the head."""
    left, posterior, superior = centre_mm
    return int(1 + (left > 0) + 2 * (posterior > 0) + 4 * (superior < 0))


def inputs_of(case: Case) -> np.ndarray:
    others = case.other_targets[:2]
    regions = [case.target, *others, *[None] * (2 - len(others)), *map(case.head.organs.get, ORGANS)]
    volumes = [region.volume_cc if region else 0.0 if i < 3 else np.nan for i, region in enumerate(regions)]
    centres = [region.centre_lps - case.head.centre_lps if region else np.full(3, np.nan) for region in regions]
    return np.round([case.dose_gy, 1 + len(others), *volumes, region_of(centres[0]), *np.ravel(centres)], 3)


def centres_of(inputs: np.ndarray) -> np.ndarray:
    """[..., 9, 3] from [..., 39]."""
    return inputs[..., len(GENERAL) :].reshape(*inputs.shape[:-1], len(STRUCTURES), 3)
