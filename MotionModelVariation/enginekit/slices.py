"""One record per DICOM slice, whether it has a file of its own or is a frame of an enhanced one."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom.filereader import read_partial

from enginekit.dicom import DAMAGE, may_be_dicom
from enginekit.errors import InputError

DATES = ("AcquisitionDate", "AcquisitionDateTime", "SeriesDate", "ContentDate", "StudyDate")
TIMES = ("StudyTime", "SeriesTime")
STRUCTURES, PIXEL_GROUP = 0x30060020, 0x7FE00000
TAGS: list = [
    pydicom.tag.Tag(keyword)
    for keyword in (
        *DATES,
        *TIMES,
        *("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID", "Modality", "ImageType"),
        *("PatientID", "PatientName", "PatientPosition", "SeriesNumber", "SeriesDescription", "ImageComments"),
        *("TemporalPositionIdentifier", "NominalPercentageOfRespiratoryPhase", "Rows", "Columns", "SamplesPerPixel"),
        *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleSlope", "RescaleIntercept"),
        *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
    )
]


@dataclass(frozen=True)
class Slice:
    path: Path
    frame: int
    uid: str
    modality: str
    image_type: str
    patient_id: str = field(repr=False)
    patient_name: str = field(repr=False)
    description: str = field(repr=False)
    comments: str = field(repr=False)
    date: str
    time: tuple[str, ...]
    """Of the study, then of the series."""
    study: str
    series: str
    series_number: int
    frame_uid: str
    patient_position: str
    breathing_percent: float | None
    time_index: int
    position_lps: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    """Between rows, then between columns."""
    shape: tuple[int, int]
    rescale: tuple[float, ...]
    """Slope and intercept."""
    syntax: str

    @property
    def when(self) -> tuple[str, ...]:
        return self.date, *self.time

    @property
    def person(self) -> str:
        """The patient's name, unless an anonymiser has put the ID in its place."""
        return "" if self.patient_name == self.patient_id and "^" not in self.patient_name else self.patient_name

    @property
    def plane(self) -> Hashable:
        """What the slices of one volume have in common."""
        return self.shape, tuple(round(number, 2) for number in self.orientation + self.pixel_mm)


def slices_in(path: Path) -> tuple[Slice, ...]:
    """Nothing for a file that is not DICOM, not a grey CT or MR slice, or a scout."""
    status = path.stat()
    return _read(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=200_000)
def _read(path: Path, *_version: int) -> tuple[Slice, ...]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        start = file.read(132)
        # Old exports have no preamble, and begin with group 2 or 8.
        if start[128:] != b"DICM" and start[:2] not in (b"\x02\0", b"\x08\0"):
            return ()
        file.seek(0)
        if not may_be_dicom(file):
            return ()
        try:
            return _slices(path, read_partial(file, _is_bulk, force=True, specific_tags=TAGS))
        except DAMAGE as error:
            if start[128:] != b"DICM":
                return ()
            raise InputError(f"{path} is a damaged DICOM file. Export it again, or remove it.") from error


def _is_bulk(tag: pydicom.tag.BaseTag, *_: Any) -> bool:
    """Pixels, a structure set's contours, and the zeros that an unfinished copy ends in."""
    return int(tag) >= PIXEL_GROUP or int(tag) in (0, STRUCTURES)


def _slices(path: Path, dataset: pydicom.Dataset) -> tuple[Slice, ...]:
    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    if text("Modality") not in ("CT", "MR") or "LOCALIZER" in text("ImageType") or dataset.get("SamplesPerPixel") == 3:
        return ()
    shared = list(dataset.get("SharedFunctionalGroupsSequence") or [])
    found = []
    for frame, own in enumerate(dataset.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()]):
        groups = [item for macros in (own, *shared) for macro in _macros(macros) for item in macro] + [dataset]

        def value(keyword: str, groups: list = groups) -> Any:
            return next((held for group in groups if (held := group.get(keyword)) is not None), None)

        if not (position := value("ImagePositionPatient")) or not (orientation := value("ImageOrientationPatient")):
            return ()
        percent = value("NominalPercentageOfRespiratoryPhase")
        found.append(
            Slice(
                path=path,
                frame=frame,
                uid=text("SOPInstanceUID") or str(path),
                modality=text("Modality"),
                image_type=text("ImageType"),
                patient_id=text("PatientID"),
                patient_name=text("PatientName"),
                description=text("SeriesDescription"),
                comments=text("ImageComments"),
                date=next(filter(None, map(text, DATES)), "").replace(".", "")[:8],
                time=tuple(map(text, TIMES)),
                study=text("StudyInstanceUID"),
                series=text("SeriesInstanceUID") or str(path.parent),
                series_number=int(dataset.get("SeriesNumber") or 0),
                frame_uid=text("FrameOfReferenceUID"),
                patient_position=text("PatientPosition"),
                breathing_percent=None if percent is None else float(percent),
                time_index=int(value("TemporalPositionIndex") or value("TemporalPositionIdentifier") or 0),
                position_lps=_numbers(position, 3),
                orientation=_numbers(orientation, 6),
                pixel_mm=_numbers(value("PixelSpacing"), 2),
                shape=(int(dataset.Rows), int(dataset.Columns)),
                rescale=_numbers([value("RescaleSlope") or 1, value("RescaleIntercept") or 0], 2),
                syntax=str(dataset.file_meta.get("TransferSyntaxUID", "")),
            )
        )
    return tuple(found)


def _macros(group: pydicom.Dataset) -> list[pydicom.Sequence]:
    """The standard sequences of a functional group. Private ones are often malformed, so they stay unread."""
    return [group[tag].value for tag in list(group.keys()) if not tag.is_private and group[tag].VR == "SQ"]


def _numbers(values: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(map(float, values))
    if len(numbers) != count or not all(abs(number) < 1e6 for number in numbers):
        raise ValueError("not a geometry")
    return numbers
