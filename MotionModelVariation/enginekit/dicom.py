"""Opening DICOM files, whole or damaged."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial

from enginekit.errors import InputError

MAX_FILE_BYTES = 1 << 30
UNDEFINED_LENGTH = 0xFFFFFFFF
MODALITY_OR_DEFLATED = (b"\x08\0\x60\0", b"\0\x08\0\x60", b"1.2.840.10008.1.2.1.99")
"""The Modality tag in either byte order, and the transfer syntax that hides it."""
DAMAGE = (
    *(InvalidDicomError, BytesLengthException, EOFError, OSError, struct.error, zlib.error, RecursionError),
    *(AttributeError, LookupError, NotImplementedError, OverflowError, TypeError, ValueError),
)
"""What pydicom raises, at once or when an element is first used, for a file that is not what it should be."""


def may_be_dicom(file: BinaryIO) -> bool:
    """pydicom would take a file of zeros for endless empty elements, and spend a second on every two megabytes."""
    start = file.read(1 << 14)
    file.seek(0)
    return any(mark in start for mark in MODALITY_OR_DEFLATED)


@contextmanager
def open_dicom(path: Path, modality: str) -> Iterator[pydicom.Dataset]:
    """Read a DICOM object of the given modality. Damage that is met inside the block becomes an InputError."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 1 GiB. Export a smaller {modality}.")
    # pydicom's warnings quote the values that break a rule, and those may be names.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            dataset = read_partial(file, lambda tag, *_: not tag, force=True) if may_be_dicom(file) else None
            if not dataset or dataset.get("Modality") != modality:
                raise InputError(f"{path} is not a DICOM {modality}. Choose the {modality} file of the export.")
            if any(map(_cut_short, dataset.elements())):
                raise EOFError
            yield dataset
        except DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a complete {modality}. Export it again.") from error


def _cut_short(element: object) -> bool:
    if not isinstance(element, RawDataElement) or element.length == UNDEFINED_LENGTH:
        return False
    return len(element.value or b"") < element.length
