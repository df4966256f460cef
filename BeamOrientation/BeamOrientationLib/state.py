"""What the user has chosen, kept in the scene's parameter node so that a saved scene restores it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from SlicerJobsLib.logic import SceneState
from srsbeams.settings import DEFAULTS


@dataclass(frozen=True)
class Choices:
    """Empty text and 0 leave the choice to the engine."""

    files: list[str] = field(default_factory=list)
    structures: list[str] = field(default_factory=list)
    """The names that the files, or the segmentation, hold."""
    matched: dict[str, str] = field(default_factory=dict)
    """The organs that were found by name; ``organs`` holds the user's corrections."""
    organs: dict[str, str] = field(default_factory=dict)
    avoid: str = ""
    target: str = ""
    dose_gy: float = 18.0
    position: str = "HFS"
    model: str = ""
    network: str = ""
    beams: int = 0
    couch_positions: int = DEFAULTS.couch_positions
    sparing: float = DEFAULTS.sparing
    margin: float = DEFAULTS.margin_mm
    machine: str = DEFAULTS.machine
    limits: list[list[float]] = field(default_factory=lambda: [list(sector) for sector in DEFAULTS.limits])
    other_plans: list[str] = field(default_factory=list)

    def setting_options(self) -> list[str]:
        names = ("couch_positions", "sparing", "margin", "machine", *(["beams"] if self.beams else []))
        return [f"--{name.replace('_', '-')}={getattr(self, name)}" for name in names]

    def lesion_options(self) -> list[str]:
        optional = ("avoid", "position", "model", *(["network"] if self.model else []))
        return [
            f"--target={self.target}",
            f"--dose={self.dose_gy}",
            *(f"--{name}={getattr(self, name)}" for name in optional if getattr(self, name)),
            *(f"--organ={role}={name}" for role, name in self.organs.items()),
            *(f"--plan={path}" for path in self.other_plans),
        ]


class State(SceneState):
    """It refers to the nodes ``segmentation``, ``ct`` and ``results``."""

    format_version = 1

    @property
    def choices(self) -> Choices:
        return Choices(**self._read("choices", {}))

    def change(self, **changes: Any) -> None:
        self._write("choices", asdict(replace(self.choices, **changes)))
