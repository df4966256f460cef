"""ITK makes up whatever a cut-off NIfTI file lacks, and says nothing."""

import gzip
import math
import zlib
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

from enginekit.errors import InputError


def require_whole_nifti(path: Path, header: sitk.ImageFileReader) -> None:
    """Other formats pass. ``header`` has read the file's information."""
    if not (name := path.name.lower()).endswith((".nii", ".nii.gz")):
        return
    values = math.prod(int(header.GetMetaData(f"dim[{n + 1}]")) for n in range(int(header.GetMetaData("dim[0]"))))
    needed_bytes = int(float(header.GetMetaData("vox_offset"))) + values * int(header.GetMetaData("bitpix")) // 8
    with (
        suppress(EOFError, zlib.error, gzip.BadGzipFile),
        (gzip.open if name.endswith("z") else open)(path, "rb") as file,
    ):
        file.seek(needed_bytes - 1)
        if file.read(1):
            return
    raise InputError(f"{path} is cut off or damaged. Copy or save it again.")
