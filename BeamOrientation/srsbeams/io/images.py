"""Image files: segmentations and masks in, volumes out."""

from pathlib import Path

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import write_image
from enginekit.segments import read_segments
from srsbeams.solids import Mask, Volume


def read_masks(path: Path) -> list[Mask]:
    """The segments of a Slicer segmentation, or a plain mask under the name of its file."""
    segments = read_segments(path)
    if len(segments) > 1 and not segments[0].named:
        raise InputError(f"{path} holds several values but no names. Save it from Slicer as a .seg.nrrd file.")
    stem = path.name.split(".")[0]
    return [Mask(one.name if one.named else stem, one.inside, one.grid.affine, str(path)) for one in segments]


def write_volume(path: Path, volume: Volume) -> None:
    grid = Grid(volume.array.shape[::-1], (volume.spacing_mm,) * 3, tuple(volume.origin_lps.tolist()))
    write_image(path, volume.array, grid)
