"""Opening DICOM files, whole or damaged."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError

from enginekit.errors import InputError

MAX_FILE_BYTES = 1 << 30
UNDEFINED_LENGTH = 0xFFFFFFFF
DAMAGE = (
    *(InvalidDicomError, BytesLengthException, EOFError, OSError, struct.error, zlib.error, RecursionError),
    *(AttributeError, LookupError, NotImplementedError, OverflowError, TypeError, ValueError),
)
"""What pydicom raises, at once or when an element is first used, for a file that is not what it should be."""


@contextmanager
def open_dicom(path: Path, modality: str) -> Iterator[pydicom.Dataset]:
    """Read a DICOM object of the given modality. Damage that is met inside the block becomes an InputError."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 1 GiB. Export a smaller {modality}.")
    # pydicom's warnings quote the values that break a rule, and those may be names.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            dataset = pydicom.dcmread(file, force=True)
            if dataset.get("Modality") != modality:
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
