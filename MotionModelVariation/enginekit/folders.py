"""What a folder holds, in the order that a person would list it."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from natsort import natsort_keygen, ns

from enginekit.errors import InputError
from enginekit.output import is_output

MAX_DEPTH = 32
HIDDEN = (".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir", "#recycle")
"""How the names begin that operating systems and file servers add to a folder or a drive."""

_natural = natsort_keygen(alg=ns.FLOAT | ns.NOEXP)


def natural_key(name: str) -> Any:
    """Puts ``phase9`` before ``Phase_10``."""
    return _natural(re.sub(r"(?<!\d)[\s_.-]+|[\s_.-]+(?!\d)", "", name.casefold())), name


def entries(folder: Path) -> list[Path]:
    """A folder's visible files and folders, in natural order."""
    visible = (path for path in folder.iterdir() if not path.name.startswith(HIDDEN))
    return sorted(visible, key=lambda path: natural_key(path.name))


def files_below(folder: Path, most: int) -> Iterator[Path]:
    """Every visible file, in natural order. Linked folders are followed once, and result folders are left out."""
    pending, seen, count = [(folder, 0)], set(), 0
    while pending:
        current, depth = pending.pop()
        if (real := os.path.realpath(current)) in seen or (depth and is_output(current)):
            continue
        seen.add(real)
        require_shallow(folder, depth)
        found = entries(current)
        if (count := count + len(found)) > most:
            raise InputError(f"{folder} holds over {most:,} files. Choose a folder inside it.")
        yield from filter(Path.is_file, found)
        pending += [(path, depth + 1) for path in reversed(found) if path.is_dir()]


def require_shallow(folder: Path, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{folder} is nested over {MAX_DEPTH} folders deep. Choose the folder that holds the files.")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
