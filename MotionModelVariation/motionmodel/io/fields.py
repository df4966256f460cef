"""Displacement fields, ours or another tool's: dvf_1, dvf_2 and so on."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.folders import natural_key
from enginekit.grid import Grid
from enginekit.images import header_tags, image_stem, image_suffix, open_image, read_volumes
from enginekit.progress import Progress
from enginekit.room import require_memory
from motionmodel.limits import MAX_PHASES
from motionmodel.sampling import resample

NRRD_SIGNS = {
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
}


def field_files(files: Sequence[Path]) -> list[Path]:
    found = [path for path in files if image_suffix(path) and re.match(r"dvf[\W_\d]", image_stem(path), re.IGNORECASE)]
    return sorted(found, key=lambda path: natural_key(image_stem(path)))


def read_field(path: Path) -> tuple[np.ndarray, Grid]:
    """A float32 [k, j, i, 3] displacement field in LPS mm, whichever way the file stores its components."""
    with open_image(path) as reader:
        if reader.GetNumberOfComponents() != 3 or reader.GetDimension() != 3:
            raise InputError(
                f"{path} is not a 3D image of vectors, so their directions are not known. "
                "Save the field as ITK or Slicer do, with three components in mm."
            )
        signs = _component_signs(path, reader)
    components, grid = read_volumes(path, thinnest=1)
    field = np.moveaxis(components, 0, -1)
    return np.ascontiguousarray(field * np.array(signs, np.float32) if signs else field), grid


def read_fields(files: Sequence[Path], progress: Progress) -> tuple[list[np.ndarray], Grid, np.ndarray]:
    """The fields on the first one's grid, that grid, and the [k, j, i] voxels that all of them cover."""
    if len(files) >= MAX_PHASES:
        raise InputError(f"{files[0].parent} holds {len(files)} fields. A motion model takes under {MAX_PHASES}.")
    if repeated := [b for a, b in pairwise(files) if image_stem(a).lower() == image_stem(b).lower()]:
        raise InputError(f"{repeated[0]} is there in two formats. Keep one file for each field.")
    fields: list[np.ndarray] = []
    for path in progress.each(files, "Reading the fields"):
        field, own = read_field(path)
        if not fields:
            grid, view = own, np.ones(own.shape, bool)
            require_memory(field.nbytes * (len(files) + 3), f"Modelling {path.parent}")
        if not own.matches(grid):
            view &= own.covers(grid)
            if view.mean() < 0.25:
                raise InputError(f"The grids of {path} and {files[0]} do not overlap enough. Use one day's fields.")
            field = resample(field, own, grid)
        fields.append(field)
    # Some tools also save the reference's own field, which the model always includes.
    if len(fields) > 1 and re.fullmatch(r"\D*0+\D*", image_stem(files[0])) and not fields[0].any():
        del fields[0]
    return fields, grid, view


def _component_signs(path: Path, reader: sitk.ImageFileReader) -> tuple[int, ...] | None:
    """ITK turns a file's geometry into LPS, but its vectors only for NIfTI's displacement intent."""
    tags = header_tags(reader)
    if tags.get("intent_name") == "NREG_TRANS":
        if float(tags["intent_p1"]) != 1:
            raise InputError(f"{path} holds positions or spline nodes. Convert it with reg_transform -disp.")
        return -1, -1, 1
    if reader.GetImageIO() == "NrrdImageIO":
        with path.open("rb") as file:
            space = re.search(rb"^space: *([\w-]+)", file.read(4096), re.MULTILINE)
        return NRRD_SIGNS.get(space[1].decode().lower()) if space else None
    return None
