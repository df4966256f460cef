"""Can the reference's model still be used today?"""

from dataclasses import dataclass

import numpy as np

DIRECTIONS = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))


@dataclass(frozen=True)
class Measure:
    name: str
    mm: float
    floor_mm: float | None = None

    def surely_over(self, tolerance_mm: float) -> bool:
        return self.mm - (self.floor_mm or 0) > tolerance_mm

    def maybe_over(self, tolerance_mm: float) -> bool:
        return self.mm + (self.floor_mm or 0) > tolerance_mm

    def __str__(self) -> str:
        return f"{self.name} is {self.mm:.1f} mm"


def decide(
    errors: list[Measure], shift_lps: np.ndarray | None, shift_floor_mm: float | None, tolerance_mm: float
) -> tuple[str, str]:
    """The verdict and its reason.

    ``errors`` are the tumour's, if one was marked, and the lung's. ``shift_lps`` is the tumour's against bone.
    """
    limit, shifts, moved = f"the {tolerance_mm:g} mm tolerance", [], ""
    if shift_lps is not None:
        shifts = [Measure("the baseline shift", float(np.linalg.norm(shift_lps)), shift_floor_mm)]
        if shifts[0].surely_over(tolerance_mm):
            moved = f" The tumour has moved {way(shift_lps)} against bone."
    if over := [error for error in errors if error.surely_over(tolerance_mm)]:
        return "update", f"The model no longer fits: {_listed(over)}, over {limit}.{moved}"
    for one in errors + shifts:
        if one.maybe_over(tolerance_mm) and not one.surely_over(tolerance_mm):
            return "cannot tell", f"Noise of {one.floor_mm:.1f} mm could change the answer: {one}, near {limit}.{moved}"
    if moved:
        return "shift", f"{moved.lstrip()} The model holds: {_listed(errors)}, within {limit}."
    unchecked = "" if shifts else " The tumour's baseline was not checked."
    if len(errors) == 1:
        unchecked = " No tumour was marked, so its motion and baseline were not checked."
    return "reuse", f"The model holds: {_listed(errors + shifts)}, within {limit}.{unchecked}"


def way(shift_lps: np.ndarray) -> str:
    """Such as "5.1 mm superior", or "5.0 mm (4.0 superior, 3.0 left)"."""
    length = np.linalg.norm(shift_lps)
    axes = [axis for axis in np.argsort(-abs(shift_lps)) if abs(shift_lps[axis]) >= 0.25 * length]
    names = [DIRECTIONS[axis][int(shift_lps[axis] > 0)] for axis in axes]
    if len(axes) == 1:
        return f"{length:.1f} mm {names[0]}"
    return f"{length:.1f} mm ({', '.join(f'{abs(shift_lps[axis]):.1f} {name}' for axis, name in zip(axes, names))})"


def _listed(measures: list[Measure]) -> str:
    *others, last = map(str, measures)
    return f"{', '.join(others)} and {last}" if others else last
