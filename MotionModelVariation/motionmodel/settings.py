"""What a user can choose. The command line, the Python API and the panel share these names and defaults."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from enginekit.errors import InputError
from motionmodel.limits import MAX_PHASES

METHODS = ("robust", "paper")
RECONSTRUCTORS = ("builtin", "rtk")
SORTINGS = ("phase", "amplitude")
POSITIONS = ("HFS", "HFP", "HFDL", "HFDR", "FFS", "FFP", "FFDL", "FFDR")
ALIGNMENTS = ("bone", "tumour", "none")


@dataclass(frozen=True)
class BuildSettings:
    """Everything that decides one fraction's motion model. A change here means registering again."""

    method: str = "robust"
    reference_phase: int | None = None
    """Counted from 0 in the order that the phases are read. None finds peak exhale."""
    spacing_mm: float | None = None
    """None is 2 mm from projections, and the images' own grid otherwise."""

    # The rest apply to projections only.
    phases: int = 6
    sorting: str = "phase"
    reconstructor: str = "builtin"
    signal: Path | None = None
    """A breathing signal to use in place of the one in the projections."""
    patient_position: str | None = None
    """None takes it from the export."""

    def __post_init__(self) -> None:
        _one_of("method", self.method, METHODS)
        _one_of("sorting", self.sorting, SORTINGS)
        _one_of("reconstructor", self.reconstructor, RECONSTRUCTORS)
        if self.patient_position is not None:
            _one_of("patient position", self.patient_position, POSITIONS)
        if self.spacing_mm is not None:
            _positive("spacing", self.spacing_mm)
        if not 2 <= self.phases <= MAX_PHASES:
            raise InputError(f"A motion model needs 2 to {MAX_PHASES} phases, not {self.phases}.")


@dataclass(frozen=True)
class CompareSettings:
    """Everything that decides how built fractions are compared. None of it needs a new registration."""

    reference_fraction: str | None = None
    """None is the first."""
    modes: int = 3
    tolerance_mm: float = 2.0
    alignments: tuple[str, ...] = ()
    """Empty is bone, and tumour where one is given."""
    tumour: Path | None = None
    tumour_name: str | None = None
    """Which structure or segment of the tumour file, where it holds several."""
    tumour_sphere: tuple[float, ...] | None = None
    """L, P, S and radius, in mm."""

    def __post_init__(self) -> None:
        if not 1 <= self.modes < MAX_PHASES:
            raise InputError(f"The number of modes must be from 1 to {MAX_PHASES - 1}, not {self.modes}.")
        _positive("tolerance", self.tolerance_mm)
        for alignment in self.alignments:
            _one_of("alignment", alignment, ALIGNMENTS)
        if self.tumour and self.tumour_sphere:
            raise InputError("The tumour is given both as a file and as a sphere. Give one of them.")
        if self.tumour_sphere:
            if len(self.tumour_sphere) != 4 or not all(map(math.isfinite, self.tumour_sphere)):
                raise InputError("The tumour sphere needs four numbers: L, P, S and radius, in mm.")
            _positive("tumour's radius", self.tumour_sphere[3])
        if "tumour" in self.alignments and not (self.tumour or self.tumour_sphere):
            raise InputError("Alignment on the tumour needs a tumour. Give a tumour file or a sphere.")


def settings_from(options: Mapping[str, Any]) -> tuple[BuildSettings, CompareSettings]:
    """From plain values, such as JSON or keyword arguments give. None leaves a setting at its default."""
    given = {name: _converted(name, value) for name, value in options.items() if value is not None}
    build = {one.name: given.pop(one.name) for one in fields(BuildSettings) if one.name in given}
    return BuildSettings(**build), CompareSettings(**given)


def _converted(name: str, value: Any) -> Any:
    try:
        return CONVERSIONS[name](value) if name in CONVERSIONS else value
    except (TypeError, ValueError):
        raise InputError(f"The option {name} cannot be {value!r}.") from None


CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "reference_phase": lambda phase: None if phase == "auto" else operator.index(phase),
    "phases": operator.index,
    "modes": operator.index,
    "patient_position": str.upper,
    "signal": Path,
    "tumour": Path,
    "spacing_mm": float,
    "tolerance_mm": float,
    "tumour_sphere": lambda numbers: tuple(map(float, numbers)),
    "alignments": lambda names: (names,) if isinstance(names, str) else tuple(names),
}


def _one_of(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"The {what} must be one of {', '.join(choices)}, not {value!r}.")


def _positive(what: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"The {what} must be greater than 0, not {value}.")
