"""A course's result folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from enginekit.output import require_whole
from enginekit.records import read_record, software_versions, write_record
from enginekit.tables import write_table
from motionmodel.io.fraction import LIBRARIES, Fraction

FORMAT_VERSION = 1
RECORD = "course.json"
KEYS = ("settings", "reference_fraction", "headline", "verdict", "tumour", "fractions", "tables")
COLUMNS = {
    "metrics": "fraction alignment region mode rms dot abs_dot emn n rms_floor dot_floor emn_floor reliable",
    "verdicts": "fraction verdict tumour_error_mm baseline_shift_mm shift_l_mm shift_p_mm shift_s_mm lung_error_mm "
    "tumour_floor_mm lung_floor_mm reason",
    "errors": "fraction alignment region mean_mm p95_mm updated_mean_mm updated_p95_mm",
    "spectrum": "fraction mode eigenvalue_mm2 explained cumulative rms_mm reliable close_to_next",
    "subspaces": "fraction alignment region modes angle degrees",
    "trajectories": "fraction phase l_mm p_mm s_mm",
    "amplitudes": "fraction l_mm p_mm s_mm",
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Results:
    folder: Path
    record: dict[str, Any]

    def table(self, name: str, **wanted: Any) -> list[Row]:
        """The rows of a CSV file, such as ``verdicts``, whose columns have the ``wanted`` values."""
        return [row for row in self.record["tables"][name] if all(row[key] == wanted[key] for key in wanted)]


@dataclass(frozen=True)
class Course(Results):
    """The results of comparing a patient's fractions. ``record`` is the content of ``course.json``."""

    @classmethod
    def open(cls, folder: Path | str) -> "Course":
        folder = Path(folder)
        require_whole(folder)
        return cls(folder, read_record(folder / RECORD, FORMAT_VERSION, KEYS))

    @property
    def verdict(self) -> str | None:
        """The latest fraction's. None where there is only one."""
        return self.record["verdict"]

    @property
    def headline(self) -> str:
        return self.record["headline"]

    @property
    def names(self) -> list[str]:
        return [entry["name"] for entry in self.record["fractions"]]

    def fraction(self, name: str) -> Fraction:
        return Fraction.open(self.folder / "fractions" / self._entry(name)["name"])

    def transforms(self, name: str) -> dict[str, np.ndarray]:
        """Per alignment, a 4×4 matrix from the reference fraction's LPS to this one's."""
        return {alignment: np.array(matrix) for alignment, matrix in self._entry(name)["transforms"].items()}

    def _entry(self, name: str) -> dict[str, Any]:
        if name not in self.names:
            raise InputError(f"{self.folder} has no fraction {name}. Choose from {', '.join(self.names)}.")
        return self.record["fractions"][self.names.index(name)]


def write_course(folder: Path, record: dict[str, Any]) -> None:
    write_results(folder / RECORD, FORMAT_VERSION, COLUMNS, record)


def write_results(path: Path, format_version: int, headers: dict[str, str], record: dict[str, Any]) -> None:
    """The record, and each of its tables beside it. A column that a row leaves out is empty."""
    tables = {}
    for name, columns in headers.items():
        tables[name] = [dict.fromkeys(columns.split()) | row for row in record["tables"][name]]
        write_table(path.with_name(f"{name}.csv"), columns.split(), tables[name])
    write_record(path, format_version, {"software": software_versions(*LIBRARIES), **record, "tables": tables})


def is_course(folder: Path) -> bool:
    return (folder / RECORD).is_file() and (folder / "fractions").is_dir()
