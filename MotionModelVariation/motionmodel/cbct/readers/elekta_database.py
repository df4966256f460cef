"""The geometry of older Elekta exports, from XVI's dBase tables."""

import struct
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.readers.elekta import SDD_MM, SID_MM
from motionmodel.cbct.readers.xmlfile import to_number
from motionmodel.cbct.recording import Poses, check_frame_count

GEOMETRY_COLUMNS = ("PROJ_ANG", "U_CENTRE", "V_CENTRE")
BLOCK_BYTES = 1 << 24


def read_database(image_dbf: Path, frame_dbf: Path, first_frame: Path) -> Poses:
    """The scan is found by the UID in its folder's name, ``img_<uid>``, or its files', ``00001.<uid>.his``."""
    folder = first_frame.resolve().parent.name
    uid = folder[4:] if folder.lower().startswith("img_") else first_frame.stem.partition(".")[2]
    if not uid or not (scans := _select(image_dbf, ("DBID",), "DICOM_UID", uid)):
        raise InputError(
            f"{image_dbf} does not list the scan {uid or folder}. "
            "Keep XVI's names for the scan's folder and files, and copy the tables again."
        )
    rows = _select(frame_dbf, GEOMETRY_COLUMNS, "IMA_DBID", scans[0][0])
    numbers = [
        [to_number(text, name, f"{frame_dbf}, frame {n},") for name, text in zip(GEOMETRY_COLUMNS, row)]
        for n, row in enumerate(rows, 1)
    ]
    angle_deg, u_centre_mm, v_centre_mm = np.reshape(numbers, (-1, 3)).T
    return Poses(frame_dbf, angle_deg, SID_MM, SDD_MM, -u_centre_mm, -v_centre_mm)


def _select(path: Path, columns: tuple[str, ...], key: str, value: str) -> list[list[str]]:
    """Those columns of the records whose ``key`` is ``value``. The table holds every scan that the machine has made."""
    rows: list[list[str]] = []
    with path.open("rb") as file:
        header = file.read(2**16).ljust(32, b"\0")
        header_bytes, record_bytes = struct.unpack_from("<2H", header, 8)
        # A record starts with its deletion mark.
        spans, end = {}, 1
        for at in range(32, header_bytes - 32, 32):
            column = header[at : at + 32].ljust(32, b"\0")
            spans[column[:11].partition(b"\0")[0].decode("latin-1")] = slice(end, end := end + column[16])
        if not spans.keys() >= {key, *columns} or end > record_bytes:
            wanted = ", ".join([key, *columns])
            raise InputError(f"{path} is not a whole table with the columns {wanted}. Copy it from XVI again.")
        file.seek(header_bytes)
        while block := file.read(BLOCK_BYTES // record_bytes * record_bytes).decode("latin-1"):
            starts = range(0, len(block) - record_bytes + 1, record_bytes) if value in block else ()
            for record in (block[start : start + record_bytes] for start in starts):
                if record[0] != "*" and record[spans[key]].strip() == value:
                    rows.append([record[spans[name]].strip() for name in columns])
            check_frame_count(path, len(rows))
    return rows
