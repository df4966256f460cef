"""Read a table as a spreadsheet saved it: any common separator, decimal commas, title rows, any header case."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from enginekit.errors import InputError
from enginekit.room import require_memory

MAX_BYTES = 64 << 20
MEMORY_PER_BYTE = 25
MAX_ROWS = 100_000
MAX_TITLE_ROWS = 50
EMPTY = {"", "na", "n/a", "nan", "null", "none", "-", "#n/a"}


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        """NaN for an empty cell. No value in these tables reaches the thousands, so a comma is a decimal mark."""
        text = self.text(column).lower().removeprefix("'").removesuffix("°").replace("−", "-").strip()
        if text in EMPTY:
            return math.nan
        if not re.fullmatch(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})?", text):
            raise self.error(f"{column} is '{self.text(column)[:40]}', which is not a number")
        return float(text.replace(",", "."))

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {problem}. Correct it.")


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names the required columns. Columns are in lower case, with underscores."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES >> 20} MiB. Remove the rows and columns that are not needed."
        )
    require_memory(MEMORY_PER_BYTE * size, f"Reading {path}", "Use a part of it")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    nearest: list[str] = []
    for separator in ",;\t|":
        lines = _lines(path, text, separator)
        for _, cells in islice(lines, MAX_TITLE_ROWS):
            header = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
            if set(required) <= set(header):
                return _rows(path, header, lines)
            nearest = max(nearest, header, key=lambda names: len(set(required) & set(names)))
    missing = ", ".join(column for column in required if column not in nearest)
    raise InputError(f"{path} has no header row with the columns {missing}. Add them, and save it as CSV.")


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and not cells[0].startswith("# "):
                yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Save it again as CSV.") from None


def _rows(path: Path, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> list[Row]:
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}. Remove one.")
    rows = []
    for line, cells in lines:
        rows.append(Row(path, line, dict(zip(header, cells))))
        if any(cells[len(header) :]):
            raise rows[-1].error("there are more cells than columns, as when decimal commas are not quoted")
        if len(rows) > MAX_ROWS:
            raise InputError(f"{path} has more than {MAX_ROWS:,} rows. Use a part of it.")
    return rows
