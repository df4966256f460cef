"""Find the DICOM objects in files and folders, whatever they are called."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom.filereader import read_partial

from enginekit.errors import InputError
from enginekit.progress import SILENT, Progress
from enginekit.rtstruct import DAMAGE

MAX_FILES = 3_000_000
MAX_NESTING = 32
LAST_GROUP = 0x0020


@dataclass(frozen=True, slots=True)
class Header:
    path: Path
    modality: str
    uid: str
    patient_id: str
    study_uid: str
    series_uid: str
    frame_uid: str
    patient_name: str = field(default="", repr=False)


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and all that lie below the folders, in order. Hidden ones are left out."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        for file in _walk(path, 0, set()) if path.is_dir() else [path]:
            files.append(file)
            if len(files) > MAX_FILES:
                raise InputError(f"{path} holds more than {MAX_FILES:,} files. Choose a part of it.")
    return list(dict.fromkeys(files))


def find_headers(paths: Iterable[Path], progress: Progress = SILENT) -> list[Header]:
    """One for each DICOM object. Stray files and second copies are passed over."""
    files = files_in(paths)
    found: dict[str, Header] = {}
    for index, file in enumerate(files):
        if index % 200 == 0:
            progress(index / len(files), f"Looking through {len(files):,} files")
        if header := read_header(file):
            found.setdefault(header.uid or str(file), header)
    return list(found.values())


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            dataset = read_partial(file, lambda tag, *_: not 0 < tag.group <= LAST_GROUP, defer_size=4096, force=True)
            return _header(path, dataset) if dataset.get("Modality") else None
        except DAMAGE:
            return None


def _header(path: Path, dataset: pydicom.Dataset) -> Header:
    keywords = ("Modality", "SOPInstanceUID", "PatientID", "StudyInstanceUID", "SeriesInstanceUID")
    return Header(
        path, *(str(dataset.get(keyword) or "") for keyword in (*keywords, "FrameOfReferenceUID", "PatientName"))
    )


def _walk(folder: Path, depth: int, seen: set[Path]) -> Iterator[Path]:
    if depth > MAX_NESTING:
        raise InputError(f"{folder} lies more than {MAX_NESTING} folders deep. Move the files higher up.")
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir() and not entry.name.startswith("."):
            yield from _walk(Path(entry.path), depth + 1, seen)
        elif entry.is_file() and not entry.name.startswith("."):
            yield Path(entry.path)
