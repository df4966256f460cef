"""Versioned JSON records, such as ``model.json``."""

import json
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from enginekit import VERSION
from enginekit.errors import InputError


def write_record(path: Path, format_version: int, record: dict[str, Any]) -> None:
    """Write strict JSON. Arrays become lists, paths text, and NaN null."""
    loose = json.dumps({"format_version": format_version, **record}, default=_plain)
    strict = json.loads(loose, parse_constant=lambda _: None)
    path.write_text(json.dumps(strict, indent=1, ensure_ascii=False) + "\n", encoding="utf-8", errors="replace")


def read_record(path: Path, format_version: int, keys: Sequence[str] = ()) -> dict[str, Any]:
    """Read a record of at most ``format_version`` that has the given keys."""
    try:
        record = json.loads(path.read_bytes())
        newer = record["format_version"] > format_version
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Choose a folder that holds finished results.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged. Restore it from a backup, or compute it again.") from None
    if newer:
        raise InputError(f"{path} has format version {record['format_version']}. Update this software to open it.")
    if missing := [key for key in keys if key not in record]:
        raise InputError(f"{path} lacks '{missing[0]}'. Restore it from a backup, or compute it again.")
    return record


def software_versions(*distributions: str) -> dict[str, str]:
    """This software's version, and those of the named libraries that have package metadata."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in distributions}
    return {"MotionModelVariation": VERSION} | {name: d.version for name, d in found.items() if d}


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist()
