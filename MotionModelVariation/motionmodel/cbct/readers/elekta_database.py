"""The geometry of older Elekta exports, which RTK reads from XVI's dBase tables."""

import os
import struct
from pathlib import Path

from enginekit.errors import InputError
from motionmodel.cbct.fdk import rtk
from motionmodel.cbct.recording import Poses


def read_database(image_dbf: Path, frame_dbf: Path, first_frame: Path) -> Poses:
    """The scan is found by the UID in its files' names, ``00001.<uid>.his``, or its folder's, ``img_<uid>``."""
    for path, fields in (
        (image_dbf, ("DICOM_UID", "DBID")),
        (frame_dbf, ("IMA_DBID", "PROJ_ANG", "U_CENTRE", "V_CENTRE")),
    ):
        _check_table(path, fields)
    folder = first_frame.resolve().parent.name
    uid = folder[4:] if folder.lower().startswith("img_") else first_frame.stem.partition(".")[2]
    if not uid or os.fsencode(uid) not in image_dbf.read_bytes():
        raise InputError(
            f"{image_dbf} does not list the scan {uid or folder}. "
            "Keep XVI's names for the scan's folder and files, and copy the tables again."
        )
    with rtk.reading(image_dbf) as itk:
        reader = itk.RTK.ElektaSynergyGeometryReader.New()
        reader.SetDicomUID(uid)
        reader.SetImageDbfFileName(str(image_dbf))
        reader.SetFrameDbfFileName(str(frame_dbf))
        reader.UpdateOutputData()
        return rtk.poses_of(frame_dbf, reader.GetGeometry())


def _check_table(path: Path, fields: tuple[str, ...]) -> None:
    """RTK trusts a dBase header, and takes the first column for any that is missing."""
    with path.open("rb") as file:
        header = file.read(2**16).ljust(32, b"\0")
    header_bytes, record_bytes = struct.unpack_from("<2H", header, 8)
    columns = [header[at : at + 32].ljust(32, b"\0") for at in range(32, header_bytes - 32, 32)]
    names = {column[:11].partition(b"\0")[0].decode("latin-1") for column in columns}
    if not names.issuperset(fields) or sum(column[16] for column in columns) >= record_bytes:
        raise InputError(f"{path} is not a whole table with the columns {', '.join(fields)}. Copy it from XVI again.")
