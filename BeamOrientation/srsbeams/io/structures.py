"""One patient's structures, from any number of structure sets, segmentations and masks."""

from collections.abc import Sequence
from pathlib import Path

from enginekit.dicom import MAX_FILE_BYTES
from enginekit.errors import InputError
from enginekit.room import require_memory
from enginekit.rtstruct import read_structure_set
from srsbeams.io.headers import find_headers
from srsbeams.solids import Solid

MEMORY_PER_FILE_BYTE = 6
IMAGE_ENDINGS = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd")


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_ENDINGS)


def read_structures(paths: Sequence[Path]) -> list[Solid]:
    """In the order of the files. A folder stands for the structure sets in it."""
    solids: list[Solid] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if path.is_dir():
            sets = [header.path for header in find_headers([path], ("RTSTRUCT",))]
            if not sets:
                raise InputError(f"{path} holds no DICOM structure set. Choose an RTSTRUCT or a .seg.nrrd file.")
            solids += read_structures(sets)
        elif is_image(path):
            from srsbeams.io.images import read_masks

            solids += read_masks(path)
        else:
            if (size := path.stat().st_size) <= MAX_FILE_BYTES:
                require_memory(MEMORY_PER_FILE_BYTE * size, f"Reading {path}", "Export fewer structures")
            solids += read_structure_set(path).structures
    if all(solid.problem for solid in solids):
        problem = f" ('{solids[0].name}' {solids[0].problem})" if solids else ""
        raise InputError(f"{', '.join(map(str, paths))}: no structure encloses a volume{problem}. Draw the target.")
    for solid in solids:
        require_same_frame(solids, "" if solid.problem else solid.frame_uid, solid.source)
    return solids


def frame_of(solids: Sequence[Solid]) -> Solid | None:
    """The first structure that states its frame of reference."""
    return next((solid for solid in solids if solid.frame_uid and not solid.problem), None)


def require_same_frame(solids: Sequence[Solid], frame_uid: str, source: object) -> None:
    first = frame_of(solids)
    if first and frame_uid and frame_uid != first.frame_uid:
        raise InputError(
            f"{source} and {first.source} are in different frames of reference, so their positions cannot be "
            "compared. Export both from the same planning CT."
        )
