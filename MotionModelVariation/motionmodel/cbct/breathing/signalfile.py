"""A breathing signal that the user brings: which columns of the table are the time and the breathing."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from enginekit.errors import InputError
from motionmodel.cbct.breathing.tablefile import MIN_ROWS, read_table

MAX_BROKEN_SHARE = 0.02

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
    found = read_table(path)
    names, table = found.names, found.columns
    clock = _time_column(path, names, table)
    for name, error in found.unreadable.items():
        needed = clock is None if TIME.search(name) else name and not BOOKKEEPING.search(name)
        if needed:
            raise error
    others = [n for n in range(len(names)) if n != clock]
    values = _values(path, [names[n] for n in others], table[:, others])
    if not np.nanstd(values) > 0:
        raise InputError(f"The signal in {path} never changes. Name its column 'amplitude'.")
    return Trace(path, values, None if clock is None else _seconds(path, names[clock], table[:, clock]))


def _climbs(column: np.ndarray) -> bool:
    steps = np.diff(column[np.isfinite(column)])
    return bool(np.mean(steps > 0) > 0.5 and np.sum(steps < 0) <= 0.002 * len(steps) + 1)


def _time_column(path: Path, names: list[str], table: np.ndarray) -> int | None:
    if found := [n for n, name in enumerate(names) if TIME.search(name)]:
        return found[0]
    climbing = [n for n, name in enumerate(names) if not BOOKKEEPING.search(name) and _climbs(table[:, n])]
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
