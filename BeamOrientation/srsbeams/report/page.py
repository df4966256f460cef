"""One self-contained, printable page."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from enginekit import NOTICE, VERSION
from srsbeams.settings import NOT_FOR_TREATMENT


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: Sequence[Sequence[str]] = ()
    """The header, then the rows. A section with no rows and no picture is left out."""
    picture: bytes = b""
    """PNG."""
    words: bool = False
    """The table holds sentences, not numbers."""


def write_page(path: Path, title: str, lead: str, notes: Sequence[str], sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    page = environment.get_template("page.html.jinja").render(
        title=title,
        lead=lead,
        notes=notes,
        sections=[section for section in sections if section.picture or len(section.table) > 1],
        notice=f"{NOTICE} {NOT_FOR_TREATMENT}",
        version=VERSION,
    )
    path.write_text(page, encoding="utf-8")
