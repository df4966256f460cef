"""The rows of the table of fractions, and how the user corrects them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Phase:
    label: str
    files: Sequence[str] = ()
    volume: int | None = None
    """Which volume of a 4D file or of a sequence."""
    role: str = ""
    """For data in the scene: the role under which the parameter node refers to it."""
    used: bool = True
    exhale: bool = False
    """The user has made it the reference phase."""


@dataclass(frozen=True)
class Fraction:
    name: str
    kind: str
    """images, projections, fields or built."""
    path: str = ""
    phases: tuple[Phase, ...] = ()
    frames: int | None = None
    signal: str = ""

    @classmethod
    def inspected(cls, found: dict[str, Any]) -> "Fraction":
        """From one entry of ``motionmodel inspect``."""
        listed = found["phases"] if found["kind"] == "images" else []
        phases = tuple(Phase(phase["label"], phase["files"], phase["volume"]) for phase in listed)
        return cls(found["name"], found["kind"], found["path"], phases, found["frames"])

    @property
    def used_phases(self) -> list[Phase]:
        return [phase for phase in self.phases if phase.used]

    @property
    def reference_phase(self) -> int | None:
        """Counted among the used phases. None leaves it to the engine."""
        return next((n for n, phase in enumerate(self.used_phases) if phase.exhale), None)

    def same_data(self, other: "Fraction") -> bool:
        def files(fraction: Fraction) -> set[str]:
            return {file for phase in fraction.phases for file in phase.files}

        return bool(self.path) and self.path == other.path and files(self) == files(other)


def replaced(items: Sequence[T], index: int, item: T) -> tuple[T, ...]:
    return (*items[:index], item, *items[index + 1 :])


def shifted(items: Sequence[T], index: int, step: int) -> tuple[T, ...]:
    """The items with one of them moved up or down."""
    others = [*items[:index], *items[index + 1 :]]
    others.insert(max(index + step, 0), items[index])
    return tuple(others)
