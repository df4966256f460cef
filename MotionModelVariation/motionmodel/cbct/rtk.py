"""What is left to RTK itself: Varian's files, Elekta's older database, and the reference FDK.

Importing it takes many seconds, so that happens only when one of these is called.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from motionmodel.cbct.geometry import Geometry, bin_pixels
from motionmodel.cbct.ramp import Ramp
from motionmodel.cbct.recording import Frames, Poses, check_frame_size
from motionmodel.cbct.xmlfile import read_xml
from motionmodel.grid import Grid

LINACS = re.compile("TrueBeam|VitalBeam|Halcyon|Ethos", re.IGNORECASE)
SIZE_AT_BYTE = {".hnd": 120, ".xim": 12}


def require_rtk(purpose: str) -> None:
    itk = find_spec("itk")
    if not (
        itk
        and any(Path(place, "Configuration", "RTKConfig.py").exists() for place in itk.submodule_search_locations or [])
    ):
        raise InputError(f"{purpose} needs RTK, which is not installed. Install it with: pip install itk-rtk")


def load() -> Any:
    """The itk package, with RTK in it."""
    import itk

    itk.RTK.ThreeDCircularProjectionGeometry.New()
    return itk


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    """The itk package, with its complaints turned into messages about ``path``."""
    require_rtk(f"Reading {path}")
    try:
        yield load()
    except RuntimeError as error:
        cause = re.sub(r"^.*(ERROR: |\): )", "", str(error).strip().splitlines()[-1])
        raise InputError(f"{path} is damaged or cut off. RTK says: {cause} Export the scan again.") from None


def read_elekta_database(image_dbf: Path, frame_dbf: Path, first_frame: Path) -> Poses:
    """The scan is found by the UID in its files' names, ``00001.<uid>.his``, or its folder's, ``img_<uid>``."""
    for path, fields in (
        (image_dbf, ("DICOM_UID", "DBID")),
        (frame_dbf, ("IMA_DBID", "PROJ_ANG", "U_CENTRE", "V_CENTRE")),
    ):
        _check_table(path, fields)
    folder = first_frame.resolve().parent.name
    with _reading(image_dbf) as itk:
        reader = itk.RTK.ElektaSynergyGeometryReader.New()
        reader.SetDicomUID(folder[4:] if folder.lower().startswith("img_") else first_frame.stem.partition(".")[2])
        reader.SetImageDbfFileName(str(image_dbf))
        reader.SetFrameDbfFileName(str(frame_dbf))
        reader.UpdateOutputData()
        return _poses(frame_dbf, reader.GetGeometry())


def _check_table(path: Path, fields: tuple[str, ...]) -> None:
    """RTK trusts a dBase header, and takes the first column for any that is missing."""
    with path.open("rb") as file:
        header = file.read(2**16).ljust(32, b"\0")
    header_bytes, record_bytes = struct.unpack_from("<2H", header, 8)
    columns = [header[at : at + 32].ljust(32, b"\0") for at in range(32, header_bytes - 32, 32)]
    names = {column[:11].partition(b"\0")[0].decode("latin-1") for column in columns}
    if not names.issuperset(fields) or sum(column[16] for column in columns) >= record_bytes:
        raise InputError(f"{path} is not a whole table with the columns {', '.join(fields)}. Copy it from XVI again.")


def read_varian_geometry(xml: Path, files: list[Path]) -> Poses:
    is_xim, root = files[0].suffix.lower() == ".xim", read_xml(xml)
    if is_xim and (machine := LINACS.search(" ".join(root.itertext()))):
        raise InputError(
            f"{xml} is from a {machine[0]}, and the geometry of .xim files is known for ProBeam only. "
            "Put an RTK geometry XML file for this scan beside it."
        )
    with _reading(xml) as itk:
        reader = (itk.RTK.VarianProBeamGeometryReader if is_xim else itk.RTK.VarianObiGeometryReader).New()
        reader.SetXMLFileName(str(xml))
        reader.SetProjectionsFileNames([str(path) for path in files])
        reader.UpdateOutputData()
        return _poses(xml, reader.GetGeometry())


def _poses(source: Path, geometry: Any) -> Poses:
    return Poses(
        source,
        np.degrees(geometry.GetGantryAngles()),
        np.array(geometry.GetSourceToIsocenterDistances()),
        np.array(geometry.GetSourceToDetectorDistances()),
        np.array(geometry.GetProjectionOffsetsX()),
        np.array(geometry.GetProjectionOffsetsY()),
    )


def exposed_varian_files(files: list[Path]) -> list[Path]:
    """Without the .xim files that hold no pixels, which a scan starts and ends with."""
    sizes = {path: size for path in files if (size := _varian_size(path)) != (0, 0)}
    for path, size in sizes.items():
        check_frame_size(path, *size)
        if size != next(iter(sizes.values())):
            raise InputError(f"{path} differs in size from the first frame. Keep each scan in a folder of its own.")
    if not sizes:
        raise InputError(f"Every frame in {files[0].parent} is empty. Export the scan again.")
    return list(sizes)


def _varian_size(path: Path) -> tuple[int, int]:
    with path.open("rb") as file:
        file.seek(SIZE_AT_BYTE[path.suffix.lower()])
        if len(field := file.read(8)) < 8:
            raise InputError(f"{path} is cut off. Copy or export the scan again.")
    return struct.unpack("<2i", field)


def open_varian(files: list[Path]) -> Frames:
    def image(path: Path) -> Any:
        with _reading(path) as itk:
            reader = itk.RTK.ProjectionsReader[itk.Image[itk.F, 3]].New(FileNames=[str(path)])
            reader.Update()
            return reader.GetOutput(), itk.array_from_image(reader.GetOutput())[0]

    first, pixels = image(files[0])
    pitch_u_mm, pitch_v_mm, _ = first.GetSpacing()

    def read(frame: int, binning: int) -> np.ndarray:
        return bin_pixels(image(files[frame])[1], binning)

    return Frames(files[0].parent, len(files), pixels.shape[::-1], (pitch_u_mm, pitch_v_mm), (0.0, 0.0), read)


def rtk_fdk(frames: np.ndarray, geometry: Geometry, grid: Grid, ramp: Ramp) -> np.ndarray:
    """``fdk.fdk`` by RTK's own filters and weights."""
    itk = load()
    image_type = itk.Image[itk.F, 3]
    poses = itk.RTK.ThreeDCircularProjectionGeometry.New()
    for angle_rad, sid_mm, sdd_mm, u0_mm, v0_mm in geometry.table.tolist():
        poses.AddProjection(sid_mm, sdd_mm, np.degrees(angle_rad), u0_mm, v0_mm)
    stack = itk.image_from_array(np.ascontiguousarray(frames.transpose(0, 2, 1), np.float32))
    stack.SetSpacing([*geometry.pitch_mm, 1.0])

    # Left to choose, RTK would take a gap between two breaths of one bin for the end of a short scan.
    if geometry.sweep.is_short:
        weighted = itk.RTK.ParkerShortScanImageFilter[image_type].New(Input=stack, Geometry=poses, InPlace=False)
        weighted.SetAngularGapThreshold(0.0)
    else:
        weighted = itk.RTK.DisplacedDetectorImageFilter[image_type].New(Input=stack, Geometry=poses)

    # The geometry is that of a patient who lies head first and supine, so IEC (X, Y, Z) is (L, S, -P).
    (ni, nj, nk), (di, dj, dk), (left, back, up) = grid.size, grid.spacing_mm, grid.origin_lps
    empty = itk.RTK.ConstantImageSource[image_type].New(
        Size=[ni, nk, nj], Spacing=[di, dk, dj], Origin=[left, up, -back - (nj - 1) * dj]
    )
    fdk = itk.RTK.FDKConeBeamReconstructionFilter[image_type].New(Geometry=poses)
    fdk.SetInput(0, empty.GetOutput())
    fdk.SetInput(1, weighted.GetOutput())
    fdk.GetRampFilter().SetTruncationCorrection(ramp.truncation)
    fdk.GetRampFilter().SetHannCutFrequency(ramp.hann_cut)
    fdk.Update()
    return np.ascontiguousarray(itk.array_from_image(fdk.GetOutput()).transpose(1, 0, 2)[:, ::-1])
