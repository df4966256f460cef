"""A cohort's result folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enginekit.output import require_whole
from enginekit.records import read_record
from motionmodel.io import course
from motionmodel.io.course import Course, Results, write_results

FORMAT_VERSION = 1
RECORD = "cohort.json"
MEANS = "alignment region mode rms dot abs_dot emn count reliable"
COLUMNS = {
    "patients": "patient status fractions verdict message",
    "averages": MEANS,
    "patient_averages": f"patient {MEANS}",
    "verdicts": f"patient {course.COLUMNS['verdicts']}",
}


@dataclass(frozen=True)
class Cohort(Results):
    """The results of a study. ``record`` is the content of ``cohort.json``."""

    @classmethod
    def open(cls, folder: Path | str) -> "Cohort":
        require_whole(Path(folder))
        return cls(Path(folder), read_record(Path(folder) / RECORD, FORMAT_VERSION, ["tables"]))

    @property
    def failed(self) -> dict[str, str]:
        """What went wrong, by patient."""
        return {row["patient"]: row["message"] for row in self.table("patients", status="failed")}

    def patient(self, name: str) -> Course:
        return Course.open(self.folder / "patients" / name)


def write_cohort(folder: Path, record: dict[str, Any]) -> None:
    write_results(folder / RECORD, FORMAT_VERSION, COLUMNS, record)
