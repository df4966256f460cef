"""Varian exports: ``.hnd`` frames from an On-Board Imager, and ``.xim`` frames. RTK reads them.

RTK's decoders trust the lengths in a file, so each file is checked here first, before the wait for RTK to load.
"""

import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.fdk import rtk
from motionmodel.cbct.geometry import bin_pixels
from motionmodel.cbct.readers.xmlfile import number, read_xml
from motionmodel.cbct.recording import Frames, Poses, check_frame_size

LINACS = re.compile("TrueBeam|VitalBeam|Halcyon|Ethos", re.IGNORECASE)
HND_SIZE_AT, HND_HEADER_BYTES = 120, 1024
DISTANCE_TAGS = {".hnd": ("CalibratedSAD", "CalibratedSID"), ".xim": ("SAD", "SID")}
XIM_PROPERTIES = {b"KVSourceRtn", b"KVDetectorLat", b"KVDetectorLng", b"PixelWidth", b"PixelHeight"}
"""RTK leaves these uninitialised where a file lacks them."""
XIM_FIXED_BYTES, XIM_COUNTED = {0: 4, 1: 8}, (2, 4, 5)
"""The types of property."""

# Each byte of the look-up table gives the lengths of four pixels' differences, as powers of two.
_CODED_BYTES = (1 << (np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3)).sum(1)


def exposed_files(files: list[Path]) -> list[Path]:
    """Check every file, and leave out the .xim files with no pixels that a scan starts and ends with."""
    sizes = {path: size for path in files if (size := _checked_size(path))}
    if not sizes:
        raise InputError(f"Every frame in {files[0].parent} is empty. Export the scan again.")
    for path, size in sizes.items():
        if size != next(iter(sizes.values())):
            raise InputError(f"{path} differs in size from the first frame. Keep each scan in a folder of its own.")
    return list(sizes)


def read_geometry(xml: Path, files: list[Path]) -> Poses:
    is_xim, root = files[0].suffix == ".xim", read_xml(xml)
    if is_xim and (machine := LINACS.search(" ".join(root.itertext()))):
        raise InputError(
            f"{xml} is from a {machine[0]}, and the geometry of .xim files is known for ProBeam only. "
            "Put an RTK geometry XML file for this scan beside it."
        )
    values = {element.tag: (element.text or "").strip() for element in root.iter()}
    tags: tuple[str, ...] = DISTANCE_TAGS[files[0].suffix]
    if not is_xim:
        half_fan = values.get("fantype", "").lower() == "halffan"
        tags += ("CalibratedDetectorOffsetX", "CalibratedDetectorOffsetY", *["DetectorPosLat"] * half_fan)
        if "fantype" not in values:
            raise InputError(f"{xml} has no FanType. Export the scan again.")
    # Some versions of RTK crash on a missing tag.
    for tag in tags:
        number(values, (tag,), str(xml))
    with rtk.reading(xml) as itk:
        reader = (itk.RTK.VarianProBeamGeometryReader if is_xim else itk.RTK.VarianObiGeometryReader).New()
        reader.SetXMLFileName(str(xml))
        reader.SetProjectionsFileNames([str(path) for path in files])
        reader.UpdateOutputData()
        return rtk.poses_of(xml, reader.GetGeometry())


def open_frames(files: list[Path]) -> Frames:
    def image(path: Path) -> tuple[Any, np.ndarray]:
        with rtk.reading(path) as itk:
            reader = itk.RTK.ProjectionsReader[itk.Image[itk.F, 3]].New(FileNames=[str(path)])
            reader.Update()
            return reader.GetOutput(), itk.array_from_image(reader.GetOutput())[0]

    first, pixels = image(files[0])
    pitch_u_mm, pitch_v_mm, _ = first.GetSpacing()

    def read(frame: int, binning: int) -> np.ndarray:
        return bin_pixels(image(files[frame])[1], binning)

    return Frames(files[0].parent, len(files), pixels.shape[::-1], (pitch_u_mm, pitch_v_mm), (0.0, 0.0), read)


def _checked_size(path: Path) -> tuple[int, int] | None:
    """Width and height, or None for a frame with no pixels."""
    if not path.suffix.islower():
        raise InputError(f"RTK cannot read {path}. Rename the frames so that they end in {path.suffix.lower()}.")
    with path.open("rb") as file:
        try:
            return _hnd_size(path, file) if path.suffix == ".hnd" else _xim_size(path, file)
        except EOFError:
            raise InputError(f"{path} is cut off or damaged. Copy or export the scan again.") from None


def _hnd_size(path: Path, file: BinaryIO) -> tuple[int, int]:
    width, height = struct.unpack_from("<2i", _take(file, HND_HEADER_BYTES), HND_SIZE_AT)
    check_frame_size(path, width, height)
    _skip(file, _compressed_bytes(_take(file, (height - 1) * width // 4), width))
    return width, height


def _xim_size(path: Path, file: BinaryIO) -> tuple[int, int] | None:
    _skip(file, 12)
    width, height, _, _, compressed = (_integer(file) for _ in range(5))
    if (width, height) == (0, 0):
        return None
    check_frame_size(path, width, height)
    if compressed != 1:
        raise InputError(f"RTK reads only compressed .xim files, and {path} is not. Export the scan compressed.")
    if (table_bytes := _integer(file)) != (height - 1) * width // 4:
        raise EOFError
    needed_bytes = _compressed_bytes(_take(file, table_bytes), width)
    if (pixel_bytes := _integer(file)) < needed_bytes:
        raise EOFError
    _skip(file, pixel_bytes + 4)
    _skip(file, 4 * _integer(file))
    if missing := XIM_PROPERTIES - {_xim_property(file) for _ in range(_integer(file))}:
        raise InputError(f"{path} has no {min(missing).decode()}, so it is no kV projection. Move it elsewhere.")
    return width, height


def _xim_property(file: BinaryIO) -> bytes:
    """Pass over one property, and return its name."""
    if not 0 < (length := _integer(file)) <= 256:
        raise EOFError
    name, kind = _take(file, length), _integer(file)
    _skip(file, _integer(file) if kind in XIM_COUNTED else XIM_FIXED_BYTES.get(kind, -1))
    return name


def _compressed_bytes(table: bytes, width: int) -> int:
    """The first row and one more pixel are plain. The table's last entry stands for no pixel."""
    coded = np.bincount(np.frombuffer(table, np.uint8), minlength=256) @ _CODED_BYTES
    return 4 * (width + 1) + int(coded) - (1 << (table[-1] >> 6))


def _integer(file: BinaryIO) -> int:
    return int.from_bytes(_take(file, 4), "little", signed=True)


def _take(file: BinaryIO, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise EOFError
    return data


def _skip(file: BinaryIO, count: int) -> None:
    if count < 0:
        raise EOFError
    file.seek(count - 1, 1)
    _take(file, 1)
