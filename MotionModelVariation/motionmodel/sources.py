"""Where a fraction's data is, before any of it is read, and what it is called."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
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
    incidental: bool = False
    """A model that was not named, but found in a course's folder. It may be a result of that very course."""


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """A name that any system allows for a folder, and that differs from those ``taken`` in more than case."""
    base = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", wanted).strip(" .")[:80].strip(" .") or "fraction"
    base = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", base)
    used = {name.casefold() for name in taken}
    return next(name for n in count(1) if (name := base if n == 1 else f"{base} ({n})").casefold() not in used)
