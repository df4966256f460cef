"""A course as a JSON file, which names each fraction's folder or the files of its phases."""

import json
from pathlib import Path
from typing import Any

from enginekit.errors import InputError
from motionmodel.limits import MAX_TEXT_BYTES
from motionmodel.sources import PhaseSource, Source


def read_listing(path: Path) -> list[Source]:
    """A fraction that has no phases is still to be looked for at its path. Paths are relative to the file."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is too large for a list of fractions. Choose the course's folder.")
    try:
        sources = [_source(entry, path) for entry in json.loads(path.read_bytes())["fractions"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f'{path} is not a list of fractions. It needs {{"fractions": [{{"name": …, "path": …}}]}}, '
            'or "phases" with their "files" in place of a "path".'
        ) from error
    if not sources:
        raise InputError(f"{path} lists no fractions. Add one.")
    return sources


def _source(entry: dict[str, Any], listing: Path) -> Source:
    phases = tuple(
        PhaseSource(
            str(phase.get("label", n)),
            tuple(listing.parent / file for file in [phase["files"][0], *phase["files"][1:]]),
            _index(phase.get("volume")),
        )
        for n, phase in enumerate(entry.get("phases") or [])
    )
    return Source(
        str(entry["name"]),
        "images",
        phases[0].files[0].parent if phases else listing.parent / entry["path"],
        phases=phases,
        reference_phase=_index(entry.get("reference_phase")),
        signal=listing.parent / entry["signal"] if entry.get("signal") else None,
    )


def _index(value: Any) -> int | None:
    if value is not None and (not isinstance(value, int) or value < 0):
        raise ValueError("not an index")
    return value
