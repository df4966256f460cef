"""What a user can set, and the names that the command line and the panel share. Cheap to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from enginekit.errors import InputError

NOT_FOR_TREATMENT = "Doses come from a simplified model for ranking beams. Not for treatment."
SYNTHETIC_MODEL = "The model is synthetic: it learnt from made-up patients and the optimiser, not from a clinic."
RESULT_VERSION = 1
"""The format of ``result.json``."""
MAX_BEAMS = 14
USUAL_BEAMS = 12
DOSE_RANGE_GY = (0.5, 200.0)
MAX_HIDDEN_NEURONS = 128
MACHINES = ("artiste", "synergy")
POSITIONS = ("HFS", "HFP", "FFS", "FFP", "HFDL", "HFDR", "FFDL", "FFDR")
NETWORKS = ("ann1", "ann2", "ann2-search", "ann3")
ORGANS = {
    "brainstem": "Brain stem",
    "eye_right": "Right eye",
    "eye_left": "Left eye",
    "nerve_right": "Right optic nerve",
    "nerve_left": "Left optic nerve",
    "chiasm": "Chiasm",
}
ROLES = {**ORGANS, "body": "Body outline"}


class Sector(NamedTuple):
    """Angles that do not collide, in IEC 61217 degrees. A range runs upward, through 0 if need be."""

    couch_from: float
    couch_to: float
    gantry_from: float
    gantry_to: float


USUAL_LIMITS = (Sector(351, 9, 0, 360), Sector(10, 90, 180, 360), Sector(270, 350, 0, 180))


@dataclass(frozen=True)
class Settings:
    """How beams are chosen and their dose is modelled."""

    beam_count: int | None = None
    """None: as many as the network proposes, or 12 without one."""
    couch_positions: int = 4
    margin_mm: float = 1.5
    """From the target's outline to the field's edge."""
    sparing: float = 1.0
    """How much the organs count against an even spread of beams."""
    limits: tuple[Sector, ...] = USUAL_LIMITS
    machine: str = MACHINES[0]

    def __post_init__(self) -> None:
        require_range("The number of beams", MAX_BEAMS if self.beam_count is None else self.beam_count, 2, MAX_BEAMS)
        require_range("The number of couch positions", self.couch_positions, 1, MAX_BEAMS)
        require_range("The margin in mm", self.margin_mm, 0.5, 10)
        require_range("The weight of organ sparing", self.sparing, 0, 100)
        for angle in (angle for sector in self.limits for angle in sector):
            require_range("A collision limit in degrees", angle, 0, 360)
        if self.machine not in MACHINES:
            raise InputError(f"There is no beam data for '{self.machine}'. Choose {' or '.join(MACHINES)}.")


@dataclass(frozen=True)
class Training:
    """How the networks are trained. The paper gives neither their size nor their decay: these won on validation."""

    networks: tuple[str, ...] = NETWORKS
    hidden_neurons: int = 16
    weight_decay: float = 2.0
    seed: int = 0

    def __post_init__(self) -> None:
        require_range("The number of hidden neurons", self.hidden_neurons, 1, MAX_HIDDEN_NEURONS)
        require_range("The weight decay", self.weight_decay, 0, 1000)
        require_range("The seed", self.seed, 0, 2**32 - 1)
        if not self.networks or set(self.networks) - set(NETWORKS):
            raise InputError(f"Choose the networks to train from: {', '.join(NETWORKS)}.")


@dataclass(frozen=True)
class Patient:
    """Where one patient's anatomy is, and any corrections to how its structures are matched."""

    structures: tuple[Path, ...]
    """RTSTRUCT or Slicer ``.seg.nrrd`` files."""
    ct: Path | None = None
    organs: Mapping[str, str] = field(default_factory=dict)
    """A key of ROLES → the structure's name, or "" for none. Roles that are left out are matched by name."""
    avoid: tuple[str, ...] = ()
    """Further structures to spare."""
    other_targets: tuple[str, ...] | None = None
    """Targets treated in the same session. None: every other PTV."""
    position: str | None = None
    """None: as the CT says, or head-first supine."""

    def __post_init__(self) -> None:
        several = [self.structures] if isinstance(self.structures, str | Path) else self.structures
        object.__setattr__(self, "structures", tuple(map(Path, several)))
        object.__setattr__(self, "ct", self.ct and Path(self.ct))


def require_range(what: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"{what} is {value:g}. Give a value from {lowest:g} to {highest:g}.")


DEFAULTS = Settings()
DEFAULT_TRAINING = Training()
