"""Telling scanner exports from other folders, by their files alone. Nothing heavy is imported."""

import os
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from enginekit.errors import InputError

STACK_ENDINGS = (".mha", ".mhd", ".nrrd", ".nhdr", ".nii", ".nii.gz")
STACK_DATA_ENDINGS = (".raw", ".zraw", ".raw.gz")
RTK_ROOT = b"<RTKThreeDCircularGeometry"
HEAD_BYTES = 4096


@dataclass(frozen=True)
class Export:
    """The files of one scan."""

    kind: str
    """``his``, ``hnd``, ``xim``, or ``stack`` for ordinary image files beside an RTK geometry."""
    folder: Path
    """Where the frames are."""
    frames: list[Path]
    """In the order of acquisition. One file may hold a whole stack."""
    rtk_geometry: Path | None
    """It can also stand in for a vendor's geometry."""


def is_export(folder: Path) -> bool:
    """Whether ``folder`` holds projections, or what is left of an export of them."""
    if not folder.is_dir():
        return False
    files = files_in(folder)
    return bool(_vendor_frames(folder, files) or _rtk_geometries(files) or named(files, "_Frames.xml"))


def find_export(folder: Path) -> Export:
    files = files_in(folder) if folder.is_dir() else []
    geometries = _rtk_geometries(files)
    if len(geometries) > 1:
        names = " and ".join(path.name for path in geometries[:2])
        raise InputError(f"{folder} holds more than one RTK geometry: {names}. Keep only this scan's.")
    geometry = geometries[0] if geometries else None
    if found := _vendor_frames(folder, files):
        return Export(found[0].suffix[1:].lower(), found[0].parent, natsorted(found, key=_name), geometry)
    if geometry and (stack := ending_in(files, STACK_ENDINGS)):
        return Export("stack", folder, natsorted(stack, key=_name), geometry)
    raise InputError(
        f"{folder} holds no projections. Choose a folder of Elekta .his files, of Varian .hnd or .xim files, "
        "or with an RTK geometry XML file and its projection stack."
    )


def export_files(folder: Path) -> list[Path]:
    """Every file that can decide what is read from the export in ``folder``."""
    export = find_export(folder)
    beside = companions(folder, export, (".xml", ".dbf", *STACK_DATA_ENDINGS))
    return sorted({*export.frames, *beside, *filter(None, [export.rtk_geometry])})


def companions(folder: Path, export: Export, endings: tuple[str, ...]) -> list[Path]:
    """Files that describe the frames, the nearest first. Elekta's database lies up to three folders above them."""
    places = dict.fromkeys([export.folder, folder])
    found = [path for place in places for path in ending_in(files_in(place), endings)]
    if export.kind == "his" and ".dbf" in endings and not (export.rtk_geometry or named(found, "_Frames.xml")):
        for parent in export.folder.resolve().parents[:3]:
            found += [path for name in ("IMAGE.DBF", "FRAME.DBF") if (path := parent / name).is_file()]
    return found


def frame_count(folder: Path) -> int:
    export = find_export(folder)
    if export.kind == "stack" and export.rtk_geometry:
        return _ascii(export.rtk_geometry.read_bytes()).count(b"</Projection>")
    return len(export.frames)


def files_in(folder: Path) -> list[Path]:
    """Without hidden files, such as the ``._`` twins that macOS leaves."""
    with os.scandir(folder) as entries:
        return [folder / name for name in sorted(e.name for e in entries if e.name[0] != "." and e.is_file())]


def ending_in(files: list[Path], endings: tuple[str, ...]) -> list[Path]:
    return [path for path in files if _name(path).endswith(endings)]


def named(files: list[Path], name: str) -> Path | None:
    return next((path for path in files if _name(path) == name.lower()), None)


def _ascii(xml: bytes) -> bytes:
    """Enough to find tags by, since in UTF-16 every other byte of a tag is 0."""
    return xml.replace(b"\0", b"")


def _name(path: Path) -> str:
    return path.name.lower()


def _vendor_frames(folder: Path, files: list[Path]) -> list[Path]:
    for ending in (".his", ".hnd", ".xim"):
        if frames := ending_in(files, (ending,)):
            return frames
    # Varian keeps the frames below the folder of the scan's XML file.
    below = [*folder.glob("Scan[0-9]*/"), *folder.glob("Acquisitions/*/")] if ending_in(files, (".xml",)) else []
    scans = [frames for place in below if (frames := ending_in(files_in(place), (".hnd", ".xim")))]
    if len(scans) > 1:
        raise InputError(f"{folder} holds {len(scans)} Varian acquisitions. Put each in a folder of its own.")
    return scans[0] if scans else []


def _rtk_geometries(files: list[Path]) -> list[Path]:
    """RTK's tools do not fix the file's name, and its own examples give it no ending."""
    found = []
    for path in files:
        if path.suffix.lower() == ".xml" or (not path.suffix and "geom" in path.name.lower()):
            with path.open("rb") as file:
                found += [path] * (RTK_ROOT in _ascii(file.read(HEAD_BYTES)))
    return found
