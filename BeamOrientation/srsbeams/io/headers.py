"""Find the DICOM objects in files and folders, whatever they are called."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pydicom.filereader import read_partial

from enginekit.dicom import DAMAGE, may_be_dicom
from enginekit.errors import InputError
from enginekit.folders import files_below
from enginekit.progress import SILENT, Progress

MAX_FILES = 3_000_000
LAST_GROUP = 0x0020
KEYWORDS = ("Modality", "SOPInstanceUID", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "PatientName")


@dataclass(frozen=True, slots=True)
class Header:
    path: Path
    modality: str
    uid: str
    patient_id: str
    study_uid: str
    frame_uid: str
    patient_name: str = field(default="", repr=False)


def find_headers(paths: Iterable[Path], modalities: tuple[str, ...], progress: Progress = SILENT) -> list[Header]:
    """One for each DICOM object of those modalities. Stray files and second copies are passed over."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        files += files_below(path, MAX_FILES) if path.is_dir() else [path]
    found: dict[tuple[str, ...], Header] = {}
    for index, file in enumerate(files):
        if index % 200 == 0:
            progress(index / len(files), f"Looking through {len(files):,} files")
        if (header := read_header(file)) and header.modality in modalities:
            # Some anonymisers give every patient's files the same UIDs.
            found.setdefault((header.patient_id, header.modality, header.uid or str(file)), header)
    return list(found.values())


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if not may_be_dicom(file):
            return None
        try:
            dataset = read_partial(file, lambda tag, *_: not 0 < tag >> 16 <= LAST_GROUP, defer_size=4096, force=True)
            values = [str(dataset.get(keyword) or "") for keyword in KEYWORDS]
        except DAMAGE:
            return None
    return Header(path, *values) if values[0] else None


def without_identity(text: str, headers: Iterable[Header]) -> str:
    """Clinics name files after patients, and results get shared, so each ID and each part of a name becomes "…"."""
    parts = {part for one in headers for part in (one.patient_id.strip(), *re.split(r"[\W_]+", one.patient_name))}
    longest_first = sorted((part for part in parts if len(part) > 1), key=len, reverse=True)
    # A short name is also a piece of ordinary words, so it counts only where it stands alone.
    patterns = [
        re.escape(part) if len(part) > 3 else rf"(?<![^\W_]){re.escape(part)}(?![^\W_])" for part in longest_first
    ]
    # macOS stores an accent in a file's name apart from its letter.
    return re.sub("|".join(patterns) or "(?!)", "…", unicodedata.normalize("NFC", text), flags=re.IGNORECASE)
