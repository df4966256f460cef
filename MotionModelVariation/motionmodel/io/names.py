"""What file names and series descriptions say: which phase they label, and whether they name a person."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

DERIVED = {"average", "avg", "ave", "aip", "aveip", "avgip", "mean", "mip", "maxip", "minip"}
"""Words that mark a summary of the phases."""
NOT_SURNAMES = {"anon", "anonymised", "anonymized", "anonymous", "case", "day", "fraction", "patient", "scan", "test"}
WORD = r"[^\W\d_]+"
NUMBER = r"(?<![\d.,])(\d{1,3}(?:[.,]\d+)?)"
LIMB = r"(?<![a-z])(in|ex)(?:sp[a-z]*|hal[a-z]*)?(?![a-z])"
BLEND = r"(?<![a-z])(?:asir[\s_-]?v?|dose)[\s_]*\d+\s*%"
"""The strength of an iterative reconstruction, or a dose level: percentages that are not phases."""


class Label(NamedTuple):
    place: float
    """In the cycle. Amplitude labels climb through inhalation, 0 to 100, and go on through exhalation, 100 to 200."""
    text: str
    """With nothing else of the description in it."""


def words(text: str) -> set[str]:
    return set(re.findall(WORD, re.sub(r"(?<=min|max)[\s_-]ip\b", "ip", text.casefold())))


def pattern(name: str) -> str:
    """What numbered names have in common."""
    return re.sub(r"[\s_-]*\d+([.,]\d+)?[\s_-]*", "#", name.casefold())


def distinct_parts(names: Sequence[str]) -> list[str]:
    """The names without the words that all share, where a patient's name would be."""
    parts = [re.findall(rf"\d+(?:\.\d+)?%?|{WORD}", name) for name in names]
    shared = set.intersection(*({part.casefold() for part in some if not part[0].isdigit()} for some in parts))
    if len({len(some) for some in parts}) == 1:
        parts = [list(some) for some in zip(*(column for column in zip(*parts) if len(set(column)) > 1))] or parts
    kept = [" ".join(part for part in some if part.casefold() not in shared) for some in parts]
    return [part or str(n) for n, part in enumerate(kept)]


def without_person(text: str, person: str) -> str:
    """A folder's name without the parts of a DICOM person's name. A single word, or one with digits, is a code."""
    parts = {_plain(part) for part in re.findall(rf"\b{WORD}\b", person.replace("_", " "))}
    parts = {part for part in parts if len(part) > 1} - NOT_SURNAMES if len(parts) > 1 else set()
    joined = {a + b for a in parts for b in parts}

    def keep(word: re.Match) -> str:
        plain = _plain(word[0])
        named = plain in parts | joined or any(len(part) > 3 and part in plain for part in parts)
        return "" if named and plain not in NOT_SURNAMES else word[0]

    whole = unicodedata.normalize("NFC", text)
    kept = re.sub(WORD, keep, whole)
    return text if kept == whole else re.sub(r"([\s_^,-])[\s_^,-]+", r"\1", kept).strip(" _^,-.")


def phase_label(text: str) -> Label | None:
    text = re.sub(BLEND, " ", text.casefold())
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
    elif 0 < len(found := re.findall(rf"{NUMBER}\s*%", text)) < 3:
        return Label(_number(found[-1]), f"{_number(found[-1]):g}%")
    else:
        return None
    return Label(percent if side == "in" else 200 - percent, f"{percent:g}% {side.title()}")


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _plain(word: str) -> str:
    """Müller, Mueller and MULLER alike."""
    letters = (letter for letter in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(letter))
    return re.sub(r"(?<=[aou])e(?=.)", "", "".join(letters))
