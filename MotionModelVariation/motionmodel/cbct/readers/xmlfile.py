"""Geometry XML files, read with messages that a user can act on."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

from enginekit.errors import InputError

MAX_BYTES, MAX_TAGS = 16 * 2**20, 1_000_000
POSITION_TAGS = ("patientposition", "patientorientation")
POSITION_WORDS = re.compile(r"(h|f)(?:ead|eet)first(?:(s)upine|(p)rone|(d)ecubitus(?:(l)eft|(r)ight))")


def read_xml(path: Path) -> ElementTree.Element:
    """The root element, with every tag in lower case and without its namespace: RTK ignores both."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB, which no scan's geometry is. Export it again.")
    if (data := path.read_bytes()).count(b"<") > MAX_TAGS:
        raise InputError(f"{path} has over {MAX_TAGS:,} tags, which no scan's geometry has. Export it again.")
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is damaged or cut off ({error}). Export the scan again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def texts(element: ElementTree.Element) -> dict[str, str]:
    """The text of each child, by its tag."""
    return {child.tag: (child.text or "").strip() for child in element}


def patient_position(root: ElementTree.Element) -> str | None:
    """As DICOM abbreviates it, if the file gives it in that way or in words."""
    given = ((element.text or "").strip() for element in root.iter() if element.tag in POSITION_TAGS)
    text = next(filter(None, given), "")
    if words := POSITION_WORDS.fullmatch(re.sub(r"[\W_]", "", text.lower())):
        text = words[1] + "f" + "".join(filter(None, words.groups()[1:]))
    return text.upper() or None


def number(values: dict[str, str], tags: tuple[str, ...], where: str, default: float | None = None) -> float:
    """The value of the first of ``tags`` that is present. ``where`` names the file and the frame."""
    text = next((values[tag.lower()] for tag in tags if tag.lower() in values), None)
    if text is None:
        if default is None:
            raise InputError(f"{where} has no {tags[0]}. Export the scan again.")
        return default
    return to_number(text, tags[0], where)


def to_number(text: str, name: str, where: str) -> float:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e15:
        raise InputError(f"{where} has {text[:30]!r} for {name}, which is not a number. Export the scan again.")
    return value
