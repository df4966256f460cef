"""A breathing signal that the user brings: a table, as a tracker exports it or a spreadsheet saves it."""

import csv
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from enginekit.errors import InputError

MAX_BYTES = 32 * 2**20
MIN_ROWS = 20
MAX_BROKEN_SHARE = 0.02
EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--"}

TIME = re.compile(r"time|zeit|temps|tiempo|^(t|ms|s|secs?|seconds)\b|^t_")
AMPLITUDE = re.compile(r"ampl|signal|resp|breath")
PHASE = re.compile(r"phase")
BOOKKEEPING = re.compile(r"frame|index|sample|seq|angle|gantry|phase|flag|valid|date|^(bin|id|n|nr|no|row|#)\b")
UNITS_S = {r"ms|millis\w*": 1e-3, r"[uµμ]s|micros\w*": 1e-6, r"s|secs?|seconds": 1.0, r"min|minutes": 60.0}


@dataclass(frozen=True)
class Trace:
    path: Path
    values: np.ndarray
    """One per row. NaN where a row has none."""
    times_s: np.ndarray | None
    """From the first row. NaN where a row's is broken."""


def read_trace(path: Path) -> Trace:
    names, table = _read_table(path)
    clock = _time_column(path, names, table)
    others = [n for n in range(len(names)) if n != clock]
    values = _values(path, [names[n] for n in others], table[:, others])
    if not np.nanstd(values) > 0:
        raise InputError(f"The signal in {path} never changes. Name its column 'amplitude'.")
    return Trace(path, values, None if clock is None else _seconds(path, names[clock], table[:, clock]))


def _read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """Lower-case names, empty without a header, and [row, column] numbers. Titles and footers are passed over."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB. Keep only the part that covers the scan.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = {n: line for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"\x1a')}
    separator = _separator(list(lines.values()))
    rows = {n: _split(path, n, line, separator) for n, line in lines.items()}
    numbers = {n: [_number(cell) for cell in row] for n, row in rows.items()}
    data = _data_lines(numbers)
    if len(data) < MIN_ROWS:
        raise InputError(f"{path} holds no table of numbers. Save the signal as a UTF-8 CSV file, a row per sample.")
    width = max(len(rows[n]) for n in data)
    headers = [row for n, row in rows.items() if n < data[0] and len(row) >= len(rows[data[0]])]
    header = max(reversed(headers), key=lambda row: sum(map(bool, row[:width])), default=[])
    names = [name.lower() for name in [*header, *[""] * width][:width]]
    table = np.array([numbers[n] + [math.nan] * (width - len(rows[n])) for n in data], float)
    numeric = np.isfinite(table).mean(0) > 0.5
    for n in range(data[0], data[-1]):
        cells = zip(rows.get(n, []), numbers.get(n, []), numeric)
        wrong = [cell for cell, value, wanted in cells if wanted and value is None]
        if wrong and rows[n] != header and not lines[n].startswith("#"):
            raise InputError(f"{path}, line {n}: {wrong[0][:30]!r} is not a number. Correct or remove that line.")
    return [name for name, wanted in zip(names, numeric) if wanted], table[:, numeric]


def _data_lines(numbers: dict[int, list[float | None]]) -> list[int]:
    """The lines that have no text where most lines have a number, and a number in at least one such place."""
    patterns = Counter(tuple(value is not None and not math.isnan(value) for value in row) for row in numbers.values())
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
    return [cell.strip() for cell in cells]


def _number(cell: str) -> float | None:
    """NaN for an empty cell, and None for text. A time of day becomes seconds."""
    if cell.lower() in EMPTY:
        return math.nan
    if clock := re.fullmatch(r"(?:\S+[ T])?(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)Z?", cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if abs(value) < 1e20 else None


def _climbs(column: np.ndarray) -> bool:
    steps = np.diff(column[np.isfinite(column)])
    return bool(np.mean(steps > 0) > 0.5 and np.sum(steps < 0) <= 0.002 * len(steps) + 1)


def _time_column(path: Path, names: list[str], table: np.ndarray) -> int | None:
    if found := [n for n, name in enumerate(names) if TIME.search(name)]:
        return found[0]
    climbing = [n for n, name in enumerate(names) if not name and _climbs(table[:, n])]
    clocks = [n for n in climbing if np.nanmedian(np.diff(table[:, n])) != 1]
    if len(clocks) > 1:
        raise InputError(f"Several columns of {path} could be the time. Add a header row that names one 'time'.")
    return clocks[0] if clocks else None


def _values(path: Path, names: list[str], table: np.ndarray) -> np.ndarray:
    """The amplitude column; or else the marker's position along its main direction; or else a wave from the phase."""
    if found := [n for n, name in enumerate(names) if AMPLITUDE.search(name) and not BOOKKEEPING.search(name)]:
        return _from_phase(table[:, found[0]])
    axes = [n for n, name in enumerate(names) if not BOOKKEEPING.search(name) and not _climbs(table[:, n])]
    axes = axes or [n for n, name in enumerate(names) if PHASE.search(name)][:1]
    if len(axes) == 1:
        return _from_phase(table[:, axes[0]])
    # A tracker that has lost its marker writes zeros.
    seen = np.isfinite(table[:, axes]).all(1) & table[:, axes].any(1)
    if not 2 <= len(axes) <= 3 or seen.sum() < MIN_ROWS:
        raise InputError(f"{path} has no column that is plainly the signal. Name that column 'amplitude'.")
    points = np.where(seen[:, None], table[:, axes] - table[seen][:, axes].mean(0), np.nan)
    along = points @ np.linalg.eigh(np.cov(np.diff(points[seen], axis=0).T))[1][:, -1]
    # The direction has no sign of its own, but people dwell longer at exhale.
    return along if np.nanmedian(along) < np.nanmean(along) else -along


def _from_phase(column: np.ndarray) -> np.ndarray:
    """A sawtooth, as in RTK's phase files, becomes a wave that is lowest at phase 0. Anything else stays as it is."""
    steps, span = np.diff(column[np.isfinite(column)]), np.nanmax(column) - np.nanmin(column)
    falls = steps[steps < 0]
    if len(falls) < 2 or np.median(falls) > -0.7 * span:
        return column
    return -np.cos(2 * np.pi * (column - np.nanmin(column)) / (np.median(steps) - np.median(falls)))


def _seconds(path: Path, name: str, ticks: np.ndarray) -> np.ndarray:
    """Trackers write the odd stray time stamp, and a closing row of zeros. Those become NaN."""
    known = np.flatnonzero(np.isfinite(ticks))
    step = float(np.ptp(np.percentile(ticks[known], [10, 90])) / (0.8 * len(known)))
    known = known[np.abs(ticks[known] - ndimage.median_filter(ticks[known], 9, mode="nearest")) <= 20 * step]
    known = known[ticks[known] >= np.maximum.accumulate(ticks[known])]
    if len(known) < (1 - MAX_BROKEN_SHARE) * len(ticks) - 1 or not step > 0:
        raise InputError(f"The times in {path} do not rise from row to row. Sort the rows, and write plain numbers.")
    # Without a unit, rows that would be a second or more apart must be in ms: breathing is sampled faster than that.
    units = [unit for pattern, unit in UNITS_S.items() if re.search(rf"(^|[\W_])({pattern})($|\W)", name)]
    seconds = np.full(len(ticks), np.nan)
    seconds[known] = (ticks[known] - ticks[known[0]]) * (units[0] if units else 1e-3 if step > 0.9 else 1.0)
    return seconds
