"""ITK reads a NIfTI file's NaNs, and whatever a cut-off file lacks, as zero, and says nothing."""

import gzip
import math
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError

LITTLE_ENDIAN_START = (348).to_bytes(4, "little")
FLOAT_CODES = (16, 64)
BLOCK_BYTES = 1 << 24


def require_whole_nifti(path: Path, header: sitk.ImageFileReader) -> None:
    """Other formats pass. ``header`` has read the file's information."""
    if not (name := path.name.lower()).endswith((".nii", ".nii.gz")):
        return
    offset, bits, code = (int(float(header.GetMetaData(key))) for key in ("vox_offset", "bitpix", "datatype"))
    values = math.prod(int(header.GetMetaData(f"dim[{n + 1}]")) for n in range(int(header.GetMetaData("dim[0]"))))
    missing = values * bits // 8
    with (
        suppress(EOFError, zlib.error, gzip.BadGzipFile),
        (gzip.open if name.endswith("z") else open)(path, "rb") as file,
    ):
        order = "<" if file.read(4) == LITTLE_ENDIAN_START else ">"
        file.seek(offset)
        while missing and len(block := file.read(min(missing, BLOCK_BYTES))) == min(missing, BLOCK_BYTES):
            if code in FLOAT_CODES:
                require_finite(np.frombuffer(block, f"{order}f{bits // 8}"), path)
            missing -= len(block)
    if missing:
        raise InputError(f"{path} is cut off or damaged. Copy or save it again.")


def require_finite(values: np.ndarray, path: Path) -> None:
    if not np.isfinite([values.min(), values.max()]).all():
        raise InputError(f"{path} holds NaN or infinite values. Replace them, or export it again.")
