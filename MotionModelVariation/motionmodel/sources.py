"""Where a fraction's data is, before any of it is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class PhaseSource:
    label: str
    files: tuple[Path, ...]
    """One image file, or DICOM files."""
    volume: int | None = None
    """Which volume, where the files hold several."""


@dataclass(frozen=True)
class Source:
    name: str
    kind: Literal["images", "projections", "fields", "built"]
    path: Path
    date: str = ""
    """From DICOM, as 2024-03-18."""
    phases: tuple[PhaseSource, ...] = ()
    fields: tuple[Path, ...] = ()
    reference_phase: int | None = None
    """This and ``signal`` replace the course's settings for this fraction."""
    signal: Path | None = None
