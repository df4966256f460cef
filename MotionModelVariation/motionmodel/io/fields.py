"""Displacement fields that another tool made: dvf_1, dvf_2 and so on."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.memory import require_memory
from enginekit.progress import Progress
from motionmodel.grid import Grid
from motionmodel.io.images import image_stem, image_suffix, read_field
from motionmodel.io.names import natural_key
from motionmodel.limits import MAX_PHASES
from motionmodel.sampling import resample


def field_files(files: Sequence[Path]) -> list[Path]:
    found = [path for path in files if image_suffix(path) and re.match(r"dvf[\W_\d]", image_stem(path), re.IGNORECASE)]
    return sorted(found, key=lambda path: natural_key(image_stem(path)))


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
