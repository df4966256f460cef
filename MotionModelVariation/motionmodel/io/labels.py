"""Which breathing phase a series description or a file name stands for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

NUMBER = r"(?<![\d.,])(\d{1,3}(?:[.,]\d+)?)"
WHOLE = r"(?<![\d.,])(\d{1,3}(?![.,]?\d|\s*mm)|\d{1,3}[.,]\d+(?=\s*%))"
"""Without a percent sign, a decimal is a slice thickness."""
LIMB = r"(?<![a-z])(in|ex)(?:sp[a-z]*|hal[a-z]*)?(?![a-z])"
BLEND = r"(?<![a-z])asir[\s_-]?v?[\s_]*\d+\s*%"
"""The strength of an iterative reconstruction."""
RANGE = rf"{NUMBER}\s*(%?)\s*(?:-|to|->)\s*{NUMBER}\s*%"
WIDE_GAP = 1.6


class Label(NamedTuple):
    percent: float
    limb: str = ""
    """In or Ex, for a level of amplitude."""

    @property
    def text(self) -> str:
        """With nothing else of the description in it."""
        return f"{self.percent:g}% {self.limb}".strip()


def phase_label(text: str) -> Label | None:
    text = re.sub(BLEND, " ", text.casefold())
    if timed := re.search(rf"\bt\s*=\s*{NUMBER}\s*%", text):
        text = timed[0]
    if span := re.search(RANGE, text):
        if _number(span[1]) == 0 and 50 <= _number(span[3]) <= 100:
            # The range of all phases. This one's may follow.
            text = text[span.end() :]
        elif span[2]:
            text = span[1] + "%"
    if limb := re.search(rf"{WHOLE}[\s_]*%?[\s_]*{LIMB}", text):
        return Label(_number(limb[1]), limb[2].title())
    if limb := re.search(rf"{LIMB}[\s_]*{WHOLE}", text):
        return Label(_number(limb[2]), limb[1].title())
    found = re.findall(rf"{NUMBER}\s*%", text)
    # A longer list names the phases that went into an average.
    return Label(_number(found[-1])) if 0 < len(found) < 3 else None


def breathing_order(labels: Sequence[Label]) -> list[int]:
    """Levels of amplitude climb through inhalation and fall through exhalation. In "50% exhale" among plain
    percentages, the word is only a remark."""
    levels = all(label.limb for label in labels)
    places = [200 - label.percent if levels and label.limb == "Ex" else label.percent for label in labels]
    return sorted(range(len(labels)), key=places.__getitem__)


def has_gap(texts: Sequence[str]) -> bool:
    """Whether phases that are labelled by percentages or numbers skip some."""
    if len(texts) < 3 or not all(re.fullmatch(r"\d+(\.\d+)?%?", text) for text in texts):
        return False
    places = sorted(float(text.rstrip("%")) for text in texts)
    gaps = np.diff(places + [places[0] + 100] * (texts[0].endswith("%") and places[-1] < places[0] + 100))
    return bool(gaps.max() > WIDE_GAP * gaps.min() > 0)


def cycle_of(texts: Sequence[str]) -> np.ndarray:
    """Each phase's place in the cycle from the first, 0 to 1: evenly spread, unless their percentages say otherwise."""
    if has_gap(texts) and all(text.endswith("%") for text in texts):
        percents = np.array([float(text[:-1]) for text in texts])
        return (percents - percents[0]) % 100 / 100
    return np.arange(len(texts)) / len(texts)


def _number(text: str) -> float:
    return float(text.replace(",", "."))
