"""The look of every figure, and how one gets into a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
WIDTH_INCHES = 9.0
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "motionmodel",
    # A dollar sign in a fraction's name is text.
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    # The browser draws the text, so it does not matter that matplotlib's font lacks a letter.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colour(n: int) -> str:
    return COLOURS[n % len(COLOURS)]


def embedded(figure: Figure) -> str:
    """A data address for an img element, inside which no text can become markup."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=100, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
