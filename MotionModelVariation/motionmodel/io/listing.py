"""A course as a JSON file, which names each fraction's folder or the files of its phases."""

import json
from pathlib import Path
from typing import Any

from enginekit.errors import InputError
from motionmodel.limits import MAX_TEXT_BYTES
from motionmodel.sources import PhaseSource, Source

TEXT, INDEX, LIST = "text", "a whole number from 0", "a list"
FRACTION_KEYS = {"name": TEXT, "path": TEXT, "phases": LIST, "reference_phase": INDEX, "signal": TEXT}
PHASE_KEYS = {"label": TEXT, "files": LIST, "volume": INDEX}


def read_listing(path: Path) -> list[Source]:
    """A fraction that has no phases is still to be looked for at its path. Paths are relative to the file."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is too large for a list of fractions. Choose the course's folder.")
    try:
        course = _checked(json.loads(path.read_bytes()), {"fractions": LIST}, "fractions")
        return [_source(entry, path.parent) for entry in course["fractions"]]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a course file: {error}. Correct it, or choose the course's folder.") from error


def _source(entry: Any, folder: Path) -> Source:
    entry = _checked(entry, FRACTION_KEYS, "name")
    phases = tuple(_phase(phase, n, folder) for n, phase in enumerate(entry.get("phases", [])))
    if not phases and "path" not in entry:
        raise ValueError(f"{entry['name']} has neither a path nor phases")
    return Source(
        entry["name"],
        "images",
        phases[0].files[0].parent if phases else folder / entry["path"],
        phases=phases,
        reference_phase=entry.get("reference_phase"),
        signal=folder / entry["signal"] if "signal" in entry else None,
    )


def _phase(entry: Any, number: int, folder: Path) -> PhaseSource:
    entry = _checked(entry, PHASE_KEYS, "files")
    if not all(_is(file, TEXT) for file in entry["files"]):
        raise ValueError('each of "files" must be a path')
    files = tuple(folder / file for file in entry["files"])
    return PhaseSource(entry.get("label", str(number)), files, entry.get("volume"))


def _checked(entry: Any, kinds: dict[str, str], required: str) -> dict[str, Any]:
    """Without its empty values. A misspelt key would otherwise be passed over in silence."""
    given = (
        {key: value for key, value in entry.items() if value not in (None, "", [])} if isinstance(entry, dict) else {}
    )
    if required not in given:
        raise ValueError(f'an entry lacks "{required}"')
    for key, value in given.items():
        if key not in kinds:
            raise ValueError(f'"{key[:40]}" is not one of {", ".join(kinds)}')
        if not _is(value, kinds[key]):
            raise ValueError(f'"{key}" must be {kinds[key]}')
    return given


def _is(value: Any, kind: str) -> bool:
    if kind == INDEX:
        return type(value) is int and value >= 0
    return isinstance(value, list) if kind == LIST else isinstance(value, str) and "\0" not in value
