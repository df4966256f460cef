"""Varian exports: ``.hnd`` frames from an On-Board Imager, and ``.xim`` frames. Their geometry is as RTK takes it."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numba
import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.geometry import bin_pixels
from motionmodel.cbct.readers.xmlfile import number, patient_position, read_xml
from motionmodel.cbct.recording import Frames, Poses, check_frame_size

LINACS = re.compile("TrueBeam|VitalBeam|Halcyon|Ethos", re.IGNORECASE)
AIR_COUNTS = 139_000
"""RTK's guess. The true level is found later, from rays that miss the patient."""
HND_HEADER = struct.Struct("<60x16s44x2i224x2d64xd584x")
"""The patient's ID, the width and height, the pixels' size in mm, and the angle."""
XIM_PROPERTIES = (b"KVSourceRtn", b"KVDetectorLat", b"KVDetectorLng", b"PixelWidth", b"PixelHeight")
"""An angle, and lengths in cm."""
XIM_NUMBERS, XIM_COUNTED = {0: struct.Struct("<i"), 1: struct.Struct("<d")}, (2, 4, 5)
"""The types of property."""


@dataclass(frozen=True)
class Header:
    """One frame's file. Pairs are (u, v)."""

    path: Path
    shape: tuple[int, int]
    pitch_mm: tuple[float, float]
    angle_deg: float
    table_at: int
    pixels_at: int
    offset_mm: tuple[float, float] = (0.0, 0.0)
    patient_id: str | None = None


def read_headers(files: list[Path]) -> list[Header]:
    """Without the .xim files that have no pixels, which a scan starts and ends with."""
    headers = [header for path in files if (header := _header(path))]
    if not headers:
        raise InputError(f"Every frame in {files[0].parent} is empty. Export the scan again.")
    for header in headers:
        if header.shape != headers[0].shape:
            raise InputError(
                f"{header.path} differs in size from the first frame. Keep each scan in a folder of its own."
            )
    return headers


def read_geometry(xml: Path, headers: list[Header]) -> Poses:
    """Varian's SAD is from the source to the axis, and its SID from the source to the panel."""
    root = read_xml(xml)
    values = {element.tag: (element.text or "").strip() for element in root.iter()}

    def value(tag: str) -> float:
        return number(values, (tag,), str(xml))

    offsets_mm = np.array([header.offset_mm for header in headers])
    if headers[0].path.suffix.lower() == ".xim":
        if machine := LINACS.search(" ".join(root.itertext())):
            raise InputError(
                f"{xml} is from a {machine[0]}, and the geometry of .xim files is known for ProBeam only. "
                "Put an RTK geometry XML file for this scan beside it."
            )
        distances_mm = value("SAD"), value("SID")
    else:
        if (fan := re.sub(r"[\W_]", "", values.get("fantype", "").lower())) not in ("halffan", "fullfan"):
            raise InputError(f"{xml} has no FanType of HalfFan or FullFan. Export the scan again.")
        distances_mm = value("CalibratedSAD"), value("CalibratedSID")
        moved_mm = value("DetectorPosLat") if fan == "halffan" else 0
        offsets_mm += value("CalibratedDetectorOffsetX") + moved_mm, value("CalibratedDetectorOffsetY")
    angle_deg = np.array([header.angle_deg for header in headers])
    return Poses(xml, angle_deg, *distances_mm, offsets_mm[:, 0], offsets_mm[:, 1], position=patient_position(root))


def open_frames(headers: list[Header]) -> Frames:
    def read(frame: int, binning: int) -> np.ndarray:
        header = headers[frame]
        data, counts = np.fromfile(header.path, np.uint8), np.empty(header.shape[::-1], np.int32)
        if not _unpack(data[header.table_at :], data[header.pixels_at :], header.shape[0], counts.ravel()):
            raise _damaged(header.path)
        # A dead pixel counts as air, as in RTK.
        np.putmask(counts, counts <= 0, AIR_COUNTS)
        return np.log(np.float32(AIR_COUNTS) / bin_pixels(counts, binning))

    first = headers[0]
    return Frames(first.path.parent, len(headers), first.shape, first.pitch_mm, (0.0, 0.0), read)


@numba.njit(cache=True, nogil=True)
def _unpack(table: np.ndarray, data: np.ndarray, width: int, counts: np.ndarray) -> bool:
    """Whether the data lasts. The first row and one more pixel are plain. Each of the others is its difference from
    left + above − above left, in as many bytes as 2 to the power of its two bits in the table."""
    at = 0
    for n in range(len(counts)):
        coded = n - width - 1
        if coded >= 4 * len(table):
            return False
        length = 4 if coded < 0 else 1 << (table[coded >> 2] >> 2 * (coded & 3) & 3)
        if length > 4 or at + length > len(data):
            return False
        value = np.int64(np.int8(data[at + length - 1]))
        for byte in range(length - 2, -1, -1):
            value = value << 8 | data[at + byte]
        counts[n] = value if coded < 0 else value + counts[n - 1] + counts[n - width] - counts[coded]
        at += length
    return True


def _header(path: Path) -> Header | None:
    with path.open("rb") as file:
        try:
            return _hnd_header(path, file) if path.suffix.lower() == ".hnd" else _xim_header(path, file)
        except EOFError:
            raise _damaged(path) from None


def _hnd_header(path: Path, file: BinaryIO) -> Header:
    patient, width, height, pitch_u_mm, pitch_v_mm, angle_deg = HND_HEADER.unpack(_take(file, HND_HEADER.size))
    check_frame_size(path, width, height)
    places = HND_HEADER.size, HND_HEADER.size + (height - 1) * width // 4
    patient_id = patient.partition(b"\0")[0].decode("latin-1").strip() or None
    return Header(path, (width, height), (pitch_u_mm, pitch_v_mm), angle_deg, *places, patient_id=patient_id)


def _xim_header(path: Path, file: BinaryIO) -> Header | None:
    width, height, compressed = struct.unpack("<12x2i8xi", _take(file, 32))
    if (width, height) == (0, 0):
        return None
    check_frame_size(path, width, height)
    if compressed != 1:
        raise InputError(f"{path} is not compressed, as a scan's frames are. Move it elsewhere, or export again.")
    table_at, pixels_at = _skip_counted(file), _skip_counted(file)
    _take(file, 4)
    _skip_counted(file, 4)  # The histogram.
    properties = dict(_xim_property(file) for _ in range(_count(file)))
    if missing := [name for name in XIM_PROPERTIES if name not in properties]:
        raise InputError(f"{path} has no {missing[0].decode()}, so it is no kV projection. Move it elsewhere.")
    source_deg, u_cm, v_cm, width_cm, height_cm = (properties[name] for name in XIM_PROPERTIES)
    pitch_mm, offset_mm = (10 * width_cm, 10 * height_cm), (10 * u_cm, 10 * v_cm)
    return Header(path, (width, height), pitch_mm, 180 - source_deg, table_at, pixels_at, offset_mm)


def _xim_property(file: BinaryIO) -> tuple[bytes, float]:
    """Its name and value. Text and arrays are passed over, and give NaN."""
    if not 0 < (length := _count(file)) <= 256:
        raise EOFError
    name, kind = _take(file, length), _count(file)
    if kind in XIM_NUMBERS:
        return name, XIM_NUMBERS[kind].unpack(_take(file, XIM_NUMBERS[kind].size))[0]
    if kind not in XIM_COUNTED:
        raise EOFError
    _skip_counted(file)
    return name, np.nan


def _skip_counted(file: BinaryIO, item_bytes: int = 1) -> int:
    """Pass over a count and that many items. Returns where they start."""
    length, start = item_bytes * _count(file), file.tell()
    file.seek(length - 1, 1)
    _take(file, 1)
    return start


def _count(file: BinaryIO) -> int:
    return int.from_bytes(_take(file, 4), "little")


def _take(file: BinaryIO, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise EOFError
    return data


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is cut off or damaged. Copy or export the scan again.")
