"""NRRD, NIfTI and MetaImage files: volumes, 4D files and displacement fields."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.memory import require_memory
from enginekit.nifti import require_finite, require_whole_nifti
from motionmodel.grid import Grid
from motionmodel.limits import MAX_PHASES, MAX_VOXELS, MIN_VOXELS_PER_AXIS

FORMATS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
NRRD_SIGNS = {"right-anterior-superior": (-1, -1, 1), "ras": (-1, -1, 1), "left-anterior-superior": (1, -1, 1)}

# ITK prints warnings about harmless header flaws, some with patient data in them.
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def image_suffix(path: Path) -> str | None:
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)


def image_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(image_suffix(path) or "")].removesuffix(".seq")


@contextmanager
def open_image(path: Path, image_io: str | None = None) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header and found it within limits."""
    path.open("rb").close()
    if (suffix := image_suffix(path) or "").startswith(".nii") and not path.name.endswith((suffix, suffix.upper())):
        raise InputError(f"{path} has an ending in mixed case, which NIfTI does not allow. Rename it to {suffix}.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(image_io or FORMATS.get(suffix, ""))
    try:
        reader.ReadImageInformation()
        if math.prod(reader.GetSize()[:3]) > MAX_VOXELS or _volumes(reader) > MAX_PHASES:
            raise InputError(f"{path} has over {MAX_VOXELS:,} voxels or {MAX_PHASES} volumes. Crop or split it.")
        require_memory(
            12.0 * math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), f"Reading {path}", "Crop it"
        )
        yield reader
    except RuntimeError as error:
        raise InputError(f"{path} is damaged, cut off, or not an image. Export it again.") from error


def volume_count(path: Path) -> int:
    with open_image(path) as reader:
        return _volumes(reader)


def read_volumes(path: Path, thinnest: int = MIN_VOXELS_PER_AXIS) -> tuple[np.ndarray, Grid]:
    """float32 [volume, k, j, i]. The volumes may be a fourth axis or, as in a Slicer sequence, components."""
    with open_image(path) as reader:
        return _decode(path, reader, thinnest)


def read_volume(path: Path) -> tuple[np.ndarray, Grid]:
    volumes, grid = read_volumes(path)
    if len(volumes) != 1:
        raise InputError(f"{path} holds {len(volumes)} volumes where one is expected. Choose a 3D image.")
    return volumes[0], grid


def read_field(path: Path) -> tuple[np.ndarray, Grid]:
    """A float32 [k, j, i, 3] displacement field in LPS mm, whichever way the file stores its components."""
    with open_image(path) as reader:
        if reader.GetNumberOfComponents() != 3:
            raise InputError(
                f"{path} is not a 3D image of vectors, so their directions are not known. "
                "Save the field as ITK or Slicer do, with three components in mm."
            )
        signs = _component_signs(path, reader)
        components, grid = _decode(path, reader, 1)
    field = np.moveaxis(components, 0, -1)
    return np.ascontiguousarray(field * np.array(signs, np.float32) if signs else field), grid


def write_image(path: Path, array: np.ndarray, grid: Grid) -> None:
    """Masks are compressed. Noisy floats barely shrink, and compressing them takes longer than registering."""
    try:
        sitk.WriteImage(grid.image(array), str(path), array.dtype == np.uint8, 1)
        whole = array.dtype == np.uint8 or path.stat().st_size > array.nbytes
    except RuntimeError:
        whole = False
    if not whole:
        raise InputError(f"{path} could not be written. Check the free disk space and the folder's permissions.")


def _volumes(reader: sitk.ImageFileReader) -> int:
    return math.prod(reader.GetSize()[3:]) * reader.GetNumberOfComponents()


def _decode(path: Path, reader: sitk.ImageFileReader, thinnest: int) -> tuple[np.ndarray, Grid]:
    size, dimension = reader.GetSize()[:3], reader.GetDimension()
    if dimension < 3 or min(size) < thinnest:
        raise InputError(f"{path} is a slice, not a volume. Choose 3D images.")
    direction = np.reshape(reader.GetDirection(), (dimension, dimension))[:3, :3]
    grid = Grid(size, reader.GetSpacing()[:3], reader.GetOrigin()[:3], tuple(direction.ravel().tolist()))
    if not np.isfinite(grid.affine).all() or not np.allclose(direction.T @ direction, np.eye(3), atol=1e-2):
        raise InputError(f"{path} has axes that are not at right angles. Resample it onto a regular grid.")
    require_whole_nifti(path, reader)
    image = reader.Execute()
    array = sitk.GetArrayViewFromImage(image)
    if array.dtype.kind == "c":
        raise InputError(f"{path} holds complex numbers. Save its magnitude instead.")
    array = array.astype(np.float32)
    require_finite(array, path)
    if reader.GetNumberOfComponents() > 1:
        array = np.moveaxis(array, -1, 0)
    return array.reshape(-1, *grid.shape), grid


def _component_signs(path: Path, reader: sitk.ImageFileReader) -> tuple[int, ...] | None:
    """ITK turns a file's geometry into LPS, but its vectors only for NIfTI's displacement intent."""
    tags = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    if tags.get("intent_name") == "NREG_TRANS":
        if float(tags["intent_p1"]) != 1:
            raise InputError(f"{path} holds positions or spline nodes. Convert it with reg_transform -disp.")
        return -1, -1, 1
    if reader.GetImageIO() == "NrrdImageIO":
        with path.open("rb") as file:
            space = re.search(rb"^space: *([\w-]+)", file.read(4096), re.MULTILINE)
        return NRRD_SIGNS.get(space[1].decode().lower()) if space else None
    return None
