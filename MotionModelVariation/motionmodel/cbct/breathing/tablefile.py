"""A table of numbers, as a tracker exports it or a spreadsheet saves it."""

import csv
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enginekit.errors import InputError

MAX_BYTES, MAX_COLUMNS = 32 * 2**20, 200
MIN_ROWS, MAX_ROWS, MAX_CELLS = 20, 500_000, 5_000_000
EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--"}
TIME_OF_DAY = re.compile(r"(?:\S+[ T])?(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)Z?")
COMMENT = re.compile(r"#(?![A-Z/0]+[!?])")
"""Not a spreadsheet's #REF! or #DIV/0!."""
UNIT = re.compile(r"[\[(]?([mcuµμ]?[smv]|m?secs?|(milli)?seconds|min|deg|rad|a\.?u\.?|[-%°#])?[\])]?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    names: list[str]
    """In lower case, with any unit. Empty without a header."""
    columns: np.ndarray
    """[row, column], NaN where a cell is empty."""
    unreadable: dict[str, InputError]
    """Other columns, by name, whose cells only look like numbers, and what to say if one is needed."""


def read_table(path: Path) -> Table:
    """The columns that hold numbers. Titles, blank rows, comments and footers are passed over."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB. Keep only the part that covers the scan.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    _require_few(path, text.count("\n"), MAX_ROWS, "rows")
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"-\x1a')}
    separator = _separator([line[:1000] for line in lines.values()])
    _require_few(path, text.count(separator) if separator else text.count(" ") - text.count("  "), MAX_CELLS, "cells")
    # A comment may be the header, as numpy writes it.
    comments = {n for n, line in lines.items() if COMMENT.match(line)}
    rows = {n: _split(path, n, line.lstrip("#") if n in comments else line, separator) for n, line in lines.items()}
    numbers = {n: [_number(cell) for cell in row] for n, row in rows.items()}
    data = [n for n in _data_lines(numbers) if n not in comments]
    if len(data) < MIN_ROWS:
        raise InputError(f"{path} holds no table of numbers. Save the signal as a UTF-8 CSV file, a row per sample.")
    width = max(len(rows[n]) for n in data)
    table = np.array([numbers[n] + [math.nan] * (width - len(rows[n])) for n in data], float)
    numeric = np.isfinite(table).mean(0) > 0.5

    above = [n for n in rows if n < data[0] and len(rows[n]) >= len(rows[data[0]])]
    headers = [n for n in above if not any(map(_is_number, numbers[n]))]
    header = _header([rows[n] for n in headers], width)
    first = next((n for n in above if headers and n > headers[-1]), data[0])
    for n in range(first, data[-1]):
        cells = zip(rows.get(n, []), numbers.get(n, []), numeric)
        wrong = [cell for cell, value, wanted in cells if wanted and value is None]
        if wrong and n not in comments and not any(rows[n] == rows[h] for h in headers[-2:]):
            raise _not_a_number(path, n, wrong[0])
    middle = data[len(data) // 2]
    unreadable = {
        name: _not_a_number(path, middle, cell)
        for name, cell, wanted in zip(header, rows[middle], numeric)
        if not wanted and re.match(r"[-−+(]?\d", cell)
    }
    return Table([name for name, wanted in zip(header, numeric) if wanted], table[:, numeric], unreadable)


def _require_few(path: Path, count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{path} has over {most:,} {what}. Keep only the part that covers the scan.")


def _header(rows: list[list[str]], width: int) -> list[str]:
    """The last of the fullest rows of text, joined with the one above it where it holds only units."""
    rows = [[*row, *[""] * width][:width] for row in rows] or [[""] * width]
    units = rows.pop() if len(rows) > 1 and all(map(UNIT.fullmatch, rows[-1])) else [""] * width
    names = max(reversed(rows), key=lambda row: sum(map(bool, row)))
    return [f"{name} {unit}".strip().lower() for name, unit in zip(names, units)]


def _not_a_number(path: Path, line: int, cell: str) -> InputError:
    return InputError(
        f"{path}, line {line}: {cell[:30]!r} is not a number. "
        "Write plain numbers, with no units or thousands marks, or remove that line."
    )


def _data_lines(numbers: dict[int, list[float | None]]) -> list[int]:
    """The lines that have no text where most lines have a number, and a number in at least one such place."""
    patterns = Counter(tuple(map(_is_number, row)) for row in numbers.values())
    usual = max(patterns, key=lambda pattern: patterns[pattern] * any(pattern), default=())
    cells = {n: [value for value, wanted in zip(row, usual) if wanted] for n, row in numbers.items()}
    return [n for n, row in cells.items() if row and None not in row]


def _separator(lines: list[str]) -> str | None:
    """None is any run of spaces. A comma comes last, since it may be a decimal mark."""
    sample = lines[len(lines) // 4 :][:400]
    for separator in ";\t|":
        if sum(separator in line for line in sample) > len(sample) / 2:
            return separator
    if sum(bool(re.search(r"[\d.] +[-+.\d]", line)) and '"' not in line for line in sample) > len(sample) / 2:
        return "," if any(re.search(r", |\.\d*,", line) for line in sample) else None
    # 0,25 alone on a line is one number, unless the part before the comma counts up as a clock does.
    wholes = [re.fullmatch(r"\s*(-?\d+)(,\d+([eE][-+]?\d+)?)?\s*", line) for line in sample]
    counts_up = np.all(np.diff([float(whole[1]) for whole in wholes if whole]) > 0)
    return None if sum(map(bool, wholes)) > 0.9 * len(sample) and not counts_up else ","


def _split(path: Path, number: int, line: str, separator: str | None) -> list[str]:
    try:
        cells = next(
            csv.reader([line if separator else line.strip()], delimiter=separator or " ", skipinitialspace=True)
        )
    except csv.Error:
        raise InputError(f"{path}, line {number}, is not a row of a table. Save the signal as a CSV file.") from None
    if len(cells) > MAX_COLUMNS:
        raise InputError(
            f"{path}, line {number}, has over {MAX_COLUMNS} columns. Save the signal with a row per sample."
        )
    return [cell.strip() for cell in cells]


def _number(cell: str) -> float | None:
    """NaN for an empty cell, and None for text. A time of day becomes seconds."""
    if cell.lower() in EMPTY:
        return math.nan
    if ":" in cell and (clock := TIME_OF_DAY.fullmatch(cell[-40:])):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if abs(value) < 1e20 else None


def _is_number(value: float | None) -> bool:
    return value is not None and not math.isnan(value)
