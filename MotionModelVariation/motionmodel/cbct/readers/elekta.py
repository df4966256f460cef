"""Elekta XVI exports: one Heimann ``.his`` file per frame, and ``_Frames.xml``."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.geometry import bin_pixels
from motionmodel.cbct.readers.xmlfile import number, patient_position, read_xml, texts
from motionmodel.cbct.recording import Frames, Poses, check_frame_count, check_frame_size

SID_MM, SDD_MM, PANEL_MM = 1000.0, 1536.0, 409.6
MAGIC = b"\x00\x70\x44\x00"
HEADER_BYTES = 68
MARGIN = 4
"""Pixels at each edge of the panel that hold no image."""

# Anonymisers strip letters from tags as well as from names.
ANGLE_TAGS = ("GantryAngle", "Angle", "antryAngle", "Gantryngle")
U_TAGS, V_TAGS = ("UCentre", "Uentre"), ("VCentre", "Ventre")
XVI_OWN_TAG, TUBE_AHEAD_DEG = "image/absolutetablevertposiec1217_mm", 90
"""XVI itself records the treatment head's angle, and the X-ray tube is a quarter turn ahead of that. Files that
simulators and converters write have no couch position, and give the tube's angle, as RTK takes it."""


def read_frames_xml(path: Path) -> Poses:
    root = read_xml(path)
    frames = [texts(frame) for frame in root.iter("frame")]
    check_frame_count(path, len(frames))
    where = [f"{path}, frame {n + 1}," for n in range(len(frames))]

    def column(*tags: str) -> np.ndarray:
        return np.array([number(frame, tags, at) for frame, at in zip(frames, where)])

    def flag(tag: str, default: bool) -> np.ndarray:
        return np.array(
            [_flag(frame.get(tag.lower()), default, f"{at} {tag}") for frame, at in zip(frames, where)], bool
        )

    # With the treatment beam on, its scatter swamps the image.
    usable = flag("Exposed", True) & ~flag("Inactive", False) & ~flag("MVOn", False)
    times_s = _times_s(column("DeltaMs"), path) if any("deltams" in frame for frame in frames) else None
    return Poses(
        path,
        column(*ANGLE_TAGS) + (0 if root.find(XVI_OWN_TAG) is None else TUBE_AHEAD_DEG),
        SID_MM,
        SDD_MM,
        -column(*U_TAGS),
        -column(*V_TAGS),
        usable,
        times_s,
        position=patient_position(root),
        patient_id=(root.findtext("patient/id") or "").strip() or None,
    )


def _flag(text: str | None, default: bool, where: str) -> bool:
    if text is None:
        return default
    if text.lower() not in ("true", "false", "1", "0"):
        raise InputError(f"{where} is {text[:30]!r}, not True or False. Export the scan again.")
    return text.lower() in ("true", "1")


def _times_s(delta_ms: np.ndarray, path: Path) -> np.ndarray | None:
    """DeltaMs counts from the start of the scan. Where it is all alike, it was blanked."""
    if np.ptp(delta_ms) == 0:
        return None
    if (back := np.flatnonzero(np.diff(delta_ms) < 0)).size:
        raise InputError(f"{path}: the time (DeltaMs) runs backward at frame {back[0] + 2}. Export the scan again.")
    return delta_ms / 1000


@dataclass(frozen=True)
class _Layout:
    offset: int
    height: int
    width: int


def open_his(files: list[Path]) -> Frames:
    """Check every file's header and length, and leave its pixels on disk."""
    layouts = [_layout(path) for path in files]
    height, width = layouts[0].height, layouts[0].width
    for path, layout in zip(files, layouts):
        if (layout.height, layout.width) != (height, width):
            raise InputError(
                f"{path} is {layout.width} × {layout.height} pixels, but {files[0].name} is {width} × {height}. "
                "Keep each scan in a folder of its own."
            )

    def read(frame: int, binning: int) -> np.ndarray:
        raw = np.fromfile(files[frame], "<u2", height * width, offset=layouts[frame].offset).reshape(height, width)
        return attenuation(raw[MARGIN:-MARGIN, MARGIN:-MARGIN], binning)

    shape = (width - 2 * MARGIN, height - 2 * MARGIN)
    return Frames(files[0].parent, len(files), shape, (PANEL_MM / width, PANEL_MM / height), (0.0, 0.0), read)


def attenuation(raw: np.ndarray, binning: int) -> np.ndarray:
    """ln(65536 / (65536 − raw)), binned before the logarithm. Raw 0 and 65535 count as air."""
    # 65535 wraps round to the bright end.
    intensity = bin_pixels(np.uint16(65534) - raw, binning)
    intensity += 2
    np.divide(65536, intensity, out=intensity)
    return np.log(intensity, out=intensity)


def _layout(path: Path) -> _Layout:
    with path.open("rb", buffering=0) as file:
        header, length = file.read(HEADER_BYTES), file.seek(0, 2)
    if not MAGIC.startswith(header[:4]):
        raise InputError(f"{path} is not an Elekta .his image. Remove it, or export the scan again.")
    if length < HEADER_BYTES:
        raise InputError(f"{path} is cut off: it has only {length} bytes. Copy or export the scan again.")
    extra, ulx, uly, brx, bry, count = struct.unpack_from("<6H", header, 10)
    layout = _Layout(HEADER_BYTES + extra, brx - ulx + 1, bry - uly + 1)
    check_frame_size(path, layout.width, layout.height)
    if count != 1:
        raise InputError(f"{path} holds {count} frames, not one. Export the scan with a file for each frame.")
    if length < (needed := layout.offset + 2 * layout.height * layout.width):
        raise InputError(f"{path} is cut off: it has {length} of {needed} bytes. Copy or export the scan again.")
    if length >= needed + 2 * layout.height * layout.width:
        raise InputError(f"{path} has more than 16 bits to a pixel, which XVI does not write. Export the scan again.")
    return layout
