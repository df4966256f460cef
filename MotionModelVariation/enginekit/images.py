"""NRRD, NIfTI and MetaImage files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError, require_unicode
from enginekit.grid import Grid
from enginekit.nifti import require_finite, require_whole_nifti
from enginekit.nrrd import plain_offset, writing_nrrd
from enginekit.room import require_memory

FORMATS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
MAX_VOXELS = 1024**3
MAX_VOLUMES = 1000
MIN_VOXELS_PER_AXIS = 4

# ITK prints warnings about harmless header flaws, some with patient data in them.
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def image_suffix(path: Path) -> str | None:
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)


def image_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(image_suffix(path) or "")].removesuffix(".seq")


@contextmanager
def open_image(path: Path, image_io: str | None = None) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header and found it within limits."""
    # ITK would report a missing or forbidden file as a damaged one.
    path.open("rb").close()
    if (suffix := image_suffix(path) or "").startswith(".nii") and not path.name.endswith((suffix, suffix.upper())):
        raise InputError(f"{path} has an ending in mixed case, which NIfTI does not allow. Rename it to {suffix}.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(itk_name(path))
    # Left to itself, ITK knows most endings in lower case only.
    reader.SetImageIO(image_io or FORMATS.get(suffix, ""))
    try:
        reader.ReadImageInformation()
        require_size(path, math.prod(reader.GetSize()[:3]), _volumes(reader))
        yield reader
    except RuntimeError as error:
        raise InputError(f"{path} is damaged, cut off, or not an image. Export it again.") from error


def itk_name(path: Path) -> str:
    require_unicode(path)
    return str(path)


def require_size(where: Path | str, voxels: int, volumes: int = 1) -> None:
    if voxels > MAX_VOXELS or volumes > MAX_VOLUMES:
        raise InputError(f"{where} has over {MAX_VOXELS:,} voxels or {MAX_VOLUMES:,} volumes. Crop or split it.")


def header_tags(reader: sitk.ImageFileReader) -> dict[str, str]:
    keys = filter(str.isascii, reader.GetMetaDataKeys())
    return {key: reader.GetMetaData(key).encode(errors="replace").decode() for key in keys}


def volume_count(path: Path) -> int:
    with open_image(path) as reader:
        return _volumes(reader)


def read_volumes(
    path: Path, thinnest: int = MIN_VOXELS_PER_AXIS, dtype: type | None = np.float32
) -> tuple[np.ndarray, Grid]:
    """[volume, k, j, i]. The volumes may be a fourth axis or, as in a field or a Slicer sequence, components."""
    with open_image(path) as reader:
        grid = _grid(path, reader, thinnest)
        stored_type = sitk.GetArrayFromImage(sitk.Image(1, 1, reader.GetPixelID())).dtype
        if stored_type.kind == "c":
            raise InputError(f"{path} holds complex numbers. Save its magnitude instead.")
        count, wanted_type = math.prod(grid.size) * _volumes(reader), np.dtype(dtype or stored_type)
        require_memory(count * (stored_type.itemsize + wanted_type.itemsize), f"Reading {path}", "Crop it")
        if offset := plain_offset(path, count * stored_type.itemsize):
            array = np.fromfile(path, stored_type, offset=offset).astype(wanted_type, copy=False)
        else:
            require_whole_nifti(path, reader)
            image = reader.Execute()
            array = np.array(sitk.GetArrayViewFromImage(image), wanted_type)
    if stored_type.kind == "f":
        require_finite(array, path)
    if reader.GetNumberOfComponents() > 1:
        array = array.reshape(-1, reader.GetNumberOfComponents()).T
    return array.reshape(-1, *grid.shape), grid


def read_volume(path: Path, dtype: type | None = np.float32) -> tuple[np.ndarray, Grid]:
    volumes, grid = read_volumes(path, dtype=dtype)
    if len(volumes) != 1:
        raise InputError(f"{path} holds {len(volumes)} volumes where one is expected. Choose a 3D image.")
    return volumes[0], grid


def write_image(path: Path, array: np.ndarray, grid: Grid) -> None:
    """A [k, j, i] volume or a [k, j, i, 3] field, as NRRD."""
    with writing_nrrd(path, grid, array.dtype, *array.shape[3:]) as file:
        file.write(np.ascontiguousarray(array).data.cast("B"))


def _volumes(reader: sitk.ImageFileReader) -> int:
    return math.prod(reader.GetSize()[3:]) * reader.GetNumberOfComponents()


def _grid(path: Path, reader: sitk.ImageFileReader, thinnest: int) -> Grid:
    size, dimension = reader.GetSize()[:3], reader.GetDimension()
    if dimension < 3 or min(size) < thinnest:
        raise InputError(f"{path} is a slice, not a volume. Choose 3D images.")
    direction = np.reshape(reader.GetDirection(), (dimension, dimension))[:3, :3]
    grid = Grid(size, reader.GetSpacing()[:3], reader.GetOrigin()[:3], tuple(direction.ravel().tolist()))
    if not np.isfinite(grid.affine).all() or not np.allclose(direction.T @ direction, np.eye(3), atol=1e-2):
        raise InputError(f"{path} has axes that are not at right angles. Resample it onto a regular grid.")
    return grid
