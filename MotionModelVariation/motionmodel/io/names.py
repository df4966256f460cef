"""What file names and series descriptions say: what kind of image it is, and whether they name a person."""

import re
import unicodedata
from collections.abc import Sequence

DERIVED = {"average", "avg", "ave", "aip", "aveip", "avgip", "mean", "mip", "maxip", "minip"}
"""Words that mark a summary of the phases."""
NOT_SURNAMES = {"anon", "anonymised", "anonymized", "anonymous", "case", "day", "fraction", "patient", "scan", "test"}
WORD = r"[^\W\d_]+"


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
    """A folder's name without the parts of a DICOM person's name. A few letters by digits, as in P113, are a code."""
    runs = re.finditer(rf"(\d?)({WORD})(\d?)", person)
    parts = {_plain(run[2]) for run in runs if len(run[2]) > 3 or not (run[1] or run[3])} - NOT_SURNAMES
    pieces = parts | {part[0] for part in parts}
    joined = {a + b for a in parts for b in pieces} | {b + a for a in parts for b in pieces}
    parts, joined = {part for part in parts if len(part) > 1}, {pair for pair in joined if len(pair) > 2}

    def keep(word: re.Match) -> str:
        plain = _plain(word[0])
        named = plain in parts | joined or any(len(part) > 3 and part in plain for part in parts)
        return "" if named and plain not in NOT_SURNAMES else word[0]

    whole = unicodedata.normalize("NFC", text)
    kept = re.sub(WORD, keep, whole)
    return text if kept == whole else re.sub(r"([\s_^,-])[\s_^,-]+", r"\1", kept).strip(" _^,-.")


def _plain(word: str) -> str:
    """Müller, Mueller and MULLER alike."""
    letters = (letter for letter in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(letter))
    return re.sub(r"(?<=[aou])e", "", "".join(letters))
