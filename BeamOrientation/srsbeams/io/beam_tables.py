"""Tables of one plan's beams, of collision limits, and of many lesions with their beams."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.tables import write_table
from srsbeams.io.table import Row, read_rows
from srsbeams.lesions import GENERAL, INPUTS, REGION, Lesion, Skipped, centres_of, region_of
from srsbeams.settings import DOSE_RANGE_GY, MAX_BEAMS, Sector

BEAM_COLUMNS = ("beam", "gantry_deg", "couch_deg", "scale", "source")
SCALE = "IEC 61217"
MOST_FIELDS = 200
ANGLE_COLUMNS = tuple(f"{angle}_{beam}" for beam in range(1, MAX_BEAMS + 1) for angle in ("gantry", "couch"))
NEEDED = ("dose_gy", "ptv_cc", "ptv_x_mm", "ptv_y_mm", "ptv_z_mm")


def write_beams(path: Path, beams: np.ndarray, source: str) -> None:
    rows = (dict(zip(BEAM_COLUMNS, (number, *pair, SCALE, source))) for number, pair in enumerate(beams.tolist(), 1))
    write_table(path, BEAM_COLUMNS, rows)


def read_beams(path: Path) -> np.ndarray:
    rows = read_rows(path, BEAM_COLUMNS[1:3])
    if not 1 <= len(rows) <= MOST_FIELDS:
        raise InputError(f"{path} lists {len(rows)} beams. Give from 1 to {MOST_FIELDS}.")
    for row in rows:
        if row.text("scale") and "1217" not in row.text("scale"):
            raise row.error(f"the angles are on the scale '{row.text('scale')[:40]}', not {SCALE}")
    return np.array([[_angle(row, column) for column in BEAM_COLUMNS[1:3]] for row in rows]) % 360


def read_limits(path: Path) -> tuple[Sector, ...]:
    rows = read_rows(path, Sector._fields)
    if not 1 <= len(rows) <= MOST_FIELDS:
        raise InputError(f"{path} lists {len(rows)} sectors. Give from 1 to {MOST_FIELDS}.")
    return tuple(Sector(*_range(row, "couch"), *_range(row, "gantry")) for row in rows)


def write_lesions(path: Path, lesions: Sequence[Lesion]) -> None:
    rows = (
        {"patient": lesion.patient, "lesion": lesion.name, "synthetic": "yes" if lesion.synthetic else "no"}
        | dict(zip(INPUTS, lesion.inputs.tolist()))
        | dict.fromkeys(ANGLE_COLUMNS)
        | dict(zip(ANGLE_COLUMNS, lesion.beams.ravel().tolist()))
        for lesion in lesions
    )
    write_table(path, ("patient", "lesion", "synthetic", *INPUTS, *ANGLE_COLUMNS), rows)


def read_lesions(path: Path) -> tuple[list[Lesion], list[Skipped]]:
    """One lesion from each row that can be used. Patients become running numbers."""
    lesions, skipped = [], []
    patients: dict[str, int] = {}
    for row in read_rows(path, ("patient", *NEEDED, *ANGLE_COLUMNS[:2])):
        try:
            if not row.text("patient"):
                raise row.error("patient is empty")
            inputs, beams = _inputs(row), _beams(row)
        except InputError as error:
            skipped.append(Skipped(f"line {row.line}", str(error).removeprefix(f"{path}, line {row.line}: ")))
            continue
        patient = patients.setdefault(row.text("patient").casefold(), len(patients) + 1)
        synthetic = row.text("synthetic").lower() in ("yes", "y", "true", "1")
        lesions.append(Lesion(patient, row.text("lesion") or f"line {row.line}", inputs, beams, synthetic))
    return lesions, skipped


def write_skipped(folder: Path, skipped: Sequence[Skipped]) -> None:
    write_table(folder / "skipped.csv", ("source", "reason"), map(asdict, skipped))


def _inputs(row: Row) -> np.ndarray:
    values = {column: row.number(column) for column in INPUTS}
    for column, value in values.items():
        lowest, highest = DOSE_RANGE_GY if column == "dose_gy" else (0 if column in GENERAL else -500, 500)
        if np.isnan(value) and column in NEEDED:
            raise row.error(f"{column} is empty")
        if value < lowest or value > highest:
            raise row.error(f"{column} is {value:g}, outside {lowest:g} to {highest:g}")
    inputs = np.array(list(values.values()))
    if np.isnan(inputs[REGION]):
        inputs[REGION] = region_of(centres_of(inputs)[0])
    if inputs[REGION] not in range(1, 9):
        raise row.error(f"region is {inputs[REGION]:g}, not a whole number from 1 to 8")
    return inputs


def _beams(row: Row) -> np.ndarray:
    pairs = zip(ANGLE_COLUMNS[::2], ANGLE_COLUMNS[1::2])
    given = [pair for pair in pairs if not all(np.isnan(row.number(column)) for column in pair)]
    if len(given) < 2 or row.text(f"gantry_{MAX_BEAMS + 1}"):
        raise row.error(f"a plan needs from 2 to {MAX_BEAMS} beams")
    return np.array([[_angle(row, column) for column in pair] for pair in given]) % 360


def _range(row: Row, part: str) -> tuple[float, float]:
    """From -180 to 180 is a whole turn, though its ends are one angle."""
    start, stop = f"{part}_from", f"{part}_to"
    ends = _angle(row, start), _angle(row, stop)
    return (0, 360) if row.number(stop) - row.number(start) >= 360 else ends


def _angle(row: Row, column: str) -> float:
    """From 0 to 360; a negative angle is counted back from 360."""
    value = row.number(column)
    if not -180 <= value <= 360:
        raise row.error(f"{column} is '{row.text(column)}', not an angle from 0 to 360")
    return value + 360 * (value < 0)
