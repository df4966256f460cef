"""What file names and series descriptions say: their order, and which phase they label."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from natsort import natsort_keygen, ns

from enginekit.errors import InputError
from motionmodel.limits import MAX_FILES, MAX_FOLDER_DEPTH

DERIVED = {"average", "avg", "ave", "aip", "aveip", "avgip", "mean", "mip", "maxip", "minip"}
"""Words that mark a summary of the phases."""
NUMBER = r"(?<![\d.,])(\d{1,3}(?:[.,]\d+)?)"
LIMB = r"(?<![a-z])(in|ex)(?:sp[a-z]*|hal[a-z]*)?(?![a-z])"

_natural = natsort_keygen(alg=ns.FLOAT | ns.NOEXP)


def natural_key(name: str) -> Any:
    """Puts ``phase9`` before ``Phase_10``."""
    return _natural(re.sub(r"(?<!\d)[\s_.-]+|[\s_.-]+(?!\d)", "", name.casefold())), name


def words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))


def pattern(name: str) -> str:
    """What numbered names have in common."""
    return re.sub(r"[\s_-]*\d+([.,]\d+)?[\s_-]*", "#", name.casefold())


def distinct_parts(names: Sequence[str]) -> list[str]:
    """The names without the words that all share, where a patient's name would be."""
    parts = [re.findall(r"\d+(?:\.\d+)?%?|[^\W\d_]+", name) for name in names]
    shared = set.intersection(*({part.casefold() for part in some if not part[0].isdigit()} for some in parts))
    if len({len(some) for some in parts}) == 1:
        parts = [list(some) for some in zip(*(column for column in zip(*parts) if len(set(column)) > 1))] or parts
    kept = [" ".join(part for part in some if part.casefold() not in shared) for some in parts]
    return [part or str(n) for n, part in enumerate(kept)]


def phase_label(text: str) -> tuple[float, str] | None:
    """A phase's place in the cycle and a label with nothing else of ``text`` in it, or None if it names no phase.

    Amplitude labels climb through inhalation, from 0 to 100, and go on through exhalation, from 100 to 200.
    """
    text = text.casefold()
    if timed := re.search(rf"\bt\s*=\s*{NUMBER}\s*%", text):
        text = timed[0]
    if span := re.search(rf"{NUMBER}\s*%?\s*(?:-|to|->)\s*{NUMBER}\s*%", text):
        if 50 <= _number(span[2]) - _number(span[1]) <= 100 and _number(span[1]) == 0:
            return None
        if "%" in span[0][:-1]:
            text = span[1] + "%"
    if limb := re.search(rf"{NUMBER}[\s_]*%?[\s_]*{LIMB}", text):
        percent, side = _number(limb[1]), limb[2]
    elif limb := re.search(rf"{LIMB}[\s_]*{NUMBER}", text):
        percent, side = _number(limb[2]), limb[1]
    elif found := re.findall(rf"{NUMBER}\s*%", text):
        return _number(found[-1]), f"{_number(found[-1]):g}%"
    else:
        return None
    return (percent if side == "in" else 200 - percent), f"{percent:g}% {side.title()}"


def entries(folder: Path) -> list[Path]:
    """A folder's visible entries, in natural order."""
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda path: natural_key(path.name))


def files_below(folder: Path) -> Iterator[Path]:
    """Every visible file, in natural order. Linked folders are followed once, and result folders are left out."""
    from enginekit.output import is_output

    pending, seen, count = [(folder, 0)], set(), 0
    while pending:
        current, depth = pending.pop()
        if (real := os.path.realpath(current)) in seen or (depth and is_output(current)):
            continue
        seen.add(real)
        if depth > MAX_FOLDER_DEPTH:
            raise InputError(f"{folder} has folders over {MAX_FOLDER_DEPTH} deep. Choose the scan's own folder.")
        found = entries(current)
        if (count := count + len(found)) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Choose one patient's folder.")
        yield from (path for path in found if path.is_file())
        pending += [(path, depth + 1) for path in reversed(found) if path.is_dir()]


def _number(text: str) -> float:
    return float(text.replace(",", "."))
