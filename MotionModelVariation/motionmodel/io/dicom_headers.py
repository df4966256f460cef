"""One record per DICOM slice, whether it has a file of its own or is a frame of an enhanced one."""

import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom

from enginekit.errors import InputError
from enginekit.rtstruct import DAMAGE
from motionmodel.io.names import DERIVED, phase_label, words

NOT_PHASES = DERIVED | {"localizer", "scout", "topogram", "surview", "projection"}
DATES = ("AcquisitionDate", "AcquisitionDateTime", "SeriesDate", "ContentDate", "StudyDate")
TAGS = [
    *DATES,
    *("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "PatientID", "PatientName", "Modality", "ImageType"),
    *("SeriesNumber", "SeriesDescription", "ImageComments", "TemporalPositionIdentifier", "Rows", "Columns"),
    *("NominalPercentageOfRespiratoryPhase", "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", "RescaleSlope", "RescaleIntercept"),
]


@dataclass(frozen=True)
class Slice:
    path: Path
    frame: int
    uid: str
    patient: str = field(repr=False)
    date: str
    study: str
    series: str
    series_number: int
    label: tuple[float, str] | None
    time_index: int
    position_lps: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    shape: tuple[int, int]
    rescale: tuple[float, ...]
    """Slope and intercept."""
    syntax: str


def slices_in(path: Path) -> tuple[Slice, ...]:
    """Nothing for a file that is not DICOM, not an image, or a scout, average or MIP."""
    status = path.stat()
    return _read(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=100_000)
def _read(path: Path, *_version: int) -> tuple[Slice, ...]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        start = file.read(132)
        # Old exports have no preamble, and begin with group 2 or 8.
        if start[128:] != b"DICM" and start[:2] not in (b"\x02\0", b"\x08\0"):
            return ()
        file.seek(0)
        try:
            return _slices(path, pydicom.dcmread(file, force=True, stop_before_pixels=True, specific_tags=TAGS))
        except DAMAGE as error:
            if start[128:] != b"DICM":
                return ()
            raise InputError(f"{path} is a damaged DICOM file. Export it again, or remove it.") from error


def _slices(path: Path, dataset: pydicom.Dataset) -> tuple[Slice, ...]:
    texts = [str(dataset.get(tag) or "") for tag in ("SeriesDescription", "ImageComments")]
    # A description may begin with a patient's name, in DICOM's caret form, and Ave or Scout are names too.
    described = " ".join(word for word in texts[0].split() if "^" not in word)
    if dataset.get("Modality") not in ("CT", "MR") or words(f"{described} {dataset.get('ImageType')}") & NOT_PHASES:
        return ()
    label = next(filter(None, map(phase_label, texts)), None)
    identity = str(dataset.get("PatientID") or dataset.get("PatientName") or "").strip().casefold()
    shared = list(dataset.get("SharedFunctionalGroupsSequence") or [])
    found = []
    for frame, own in enumerate(dataset.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()]):
        groups = [item for macros in (own, *shared) for macro in _macros(macros) for item in macro] + [dataset]

        def value(keyword: str, groups: list = groups) -> Any:
            return next((group.get(keyword) for group in groups if group.get(keyword) is not None), None)

        if not value("ImagePositionPatient") or not value("ImageOrientationPatient"):
            return ()
        percent = value("NominalPercentageOfRespiratoryPhase")
        found.append(
            Slice(
                path=path,
                frame=frame,
                uid=str(dataset.get("SOPInstanceUID") or path),
                patient=identity,
                date=next((str(dataset.get(tag))[:8] for tag in DATES if dataset.get(tag)), ""),
                study=str(dataset.get("StudyInstanceUID") or ""),
                series=str(dataset.get("SeriesInstanceUID") or path.parent),
                series_number=int(dataset.get("SeriesNumber") or 0),
                label=label if percent is None else (float(percent), f"{float(percent):g}%"),
                time_index=int(value("TemporalPositionIndex") or value("TemporalPositionIdentifier") or 0),
                position_lps=_numbers(value("ImagePositionPatient"), 3),
                orientation=_numbers(value("ImageOrientationPatient"), 6),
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
