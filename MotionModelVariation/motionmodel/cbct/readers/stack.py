"""RTK's own formats, read without RTK: a geometry XML file, and projections in ordinary image files."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.images import FORMATS, image_suffix, itk_name
from enginekit.nifti import require_whole_nifti
from enginekit.room import require_memory
from motionmodel.cbct.geometry import bin_pixels
from motionmodel.cbct.readers.xmlfile import number, read_xml, texts
from motionmodel.cbct.recording import Frames, Poses, check_frame_count, check_frame_size

NEGLIGIBLE = {
    "InPlaneAngle": 0.05,
    "OutOfPlaneAngle": 0.05,
    "SourceOffsetX": 0.1,
    "SourceOffsetY": 0.1,
    "RadiusCylindricalDetector": 0.0,
}
"""What RTK can describe and our projectors cannot, and the degrees or mm up to which it moves a voxel about 0.1 mm."""
JAWS = ("CollimationUInf", "CollimationUSup", "CollimationVInf", "CollimationVSup")
OPEN_JAW = "e+308"
"""RTK writes the largest number that there is."""


def read_geometry_xml(path: Path) -> Poses:
    root = read_xml(path)
    if root.get("version") not in ("2", "3"):
        raise InputError(f"{path} is not an RTK geometry of version 2 or 3. Write it again with a current RTK.")
    # As in RTK, a value holds until the file gives another, at the top level or within a projection.
    values: dict[str, str] = {}
    rows: list[list[float]] = []
    for element in root:
        if element.tag != "projection":
            values[element.tag] = (element.text or "").strip()
            continue
        values |= texts(element)
        where = f"{path}, projection {len(rows) + 1},"
        _check_circular(values, where)
        needed = (("GantryAngle", "Angle"), ("SourceToIsocenterDistance",), ("SourceToDetectorDistance",))
        offsets = [number(values, (tag,), where, 0.0) for tag in ("ProjectionOffsetX", "ProjectionOffsetY")]
        jaws = [np.inf if OPEN_JAW in values.get(t.lower(), OPEN_JAW) else number(values, (t,), where) for t in JAWS]
        rows.append([*(number(values, tags, where) for tags in needed), *offsets, *jaws])
    angle_deg, sid_mm, sdd_mm, offset_u_mm, offset_v_mm, *jaws_mm = np.reshape(rows, (-1, 9)).T
    return Poses(path, angle_deg, sid_mm, sdd_mm, offset_u_mm, offset_v_mm, jaws_mm=np.array(jaws_mm))


def _check_circular(values: dict[str, str], where: str) -> None:
    for tag, limit in NEGLIGIBLE.items():
        value = number(values, (tag,), where, 0.0)
        if abs((value + 180) % 360 - 180 if tag.endswith("Angle") else value) > limit:
            raise InputError(
                f"{where} has a {tag} of {value:g}, but only a flat, untilted panel on a circular orbit is supported. "
                "Reconstruct the phases with RTK itself, and give those images."
            )


def open_stack(files: list[Path], listed: int) -> Frames:
    """One 3D file, or a file per frame. Beside a stack of the ``listed`` length, other images are passed over."""
    headers = {path: _header(path) for path in files}
    stacks = [path for path, header in headers.items() if _depth(header) > 1]
    files = [path for path in stacks if _depth(headers[path]) == listed] or stacks or files
    if stacks and len(files) > 1:
        raise InputError(f"Either {files[0]} or {files[1].name} could be the projections. Keep only one in the folder.")
    first = headers[files[0]]
    (width, height), count = first.GetSize()[:2], _depth(first) * len(files)
    check_frame_size(files[0], width, height)
    check_frame_count(files[0], count)
    for path in files:
        if headers[path].GetSize() != first.GetSize():
            raise InputError(f"{path} differs in size from {files[0].name}. Keep each scan in a folder of its own.")
        require_whole_nifti(path, headers[path])
    pitch_mm, signs = np.array(first.GetSpacing()[:2]), _axis_signs(first, files[0])
    centre_mm = first.GetOrigin()[:2] + signs * pitch_mm * [(width - 1) / 2, (height - 1) / 2]
    pixels = _frame_reader(files[0], first) if stacks else lambda frame: _pixels(_header(files[frame]))

    def read(frame: int, binning: int) -> np.ndarray:
        image = pixels(frame).reshape(height, width)[:: signs[1], :: signs[0]]
        return _line_integrals(image, binning, f"{files[0 if stacks else frame]}, frame {frame + 1},")

    source = files[0] if stacks else files[0].parent
    return Frames(source, count, (width, height), tuple(pitch_mm.tolist()), tuple(centre_mm.tolist()), read)


def _line_integrals(image: np.ndarray, binning: int, where: str) -> np.ndarray:
    """As in RTK, 16-bit unsigned pixels are intensities, and any others are line integrals already."""
    binned = bin_pixels(image, binning)
    if image.dtype == np.uint16:
        return np.log(np.float32(65535) / np.maximum(binned, 1))
    if not np.abs(binned).max() < 100:
        raise InputError(
            f"{where} holds NaN, infinite or very large values, so not line integrals. "
            "Save ln(air / intensity), or the intensities as unsigned 16-bit integers."
        )
    return binned


def _frame_reader(path: Path, header: sitk.ImageFileReader) -> Callable[[int], np.ndarray]:
    if _can_stream(path):

        def streamed(frame: int) -> np.ndarray:
            reader = _header(path)
            reader.SetExtractIndex((0, 0, int(frame)))
            reader.SetExtractSize((*header.GetSize()[:2], 1))
            return _pixels(reader)

        return streamed
    require_memory(4 * np.prod(header.GetSize()), f"Loading {path} whole (an uncompressed .mha file is read in parts)")
    whole, lock = cache(lambda: _image(header)), Lock()

    def loaded(frame: int) -> np.ndarray:
        with lock:
            return sitk.GetArrayViewFromImage(whole())[frame]

    return loaded


def _can_stream(path: Path) -> bool:
    """ITK reads single slices of uncompressed MetaImage and NIfTI files. Of others it reads all, every time."""
    with path.open("rb") as file:
        compressed = b"compresseddata=true" in file.read(4096).lower().replace(b" ", b"")
    return path.suffix.lower() in (".mha", ".mhd", ".nii") and not compressed


def _header(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(itk_name(path))
    reader.SetImageIO(FORMATS[image_suffix(path) or ""])
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        raise InputError(f"{path} is not an image that can be read. Remove it, or save it again.") from None
    if reader.GetDimension() > 3 or reader.GetNumberOfComponents() > 1:
        raise InputError(f"{path} is not a stack of grey projections. Move it out of the scan's folder.")
    return reader


def _depth(header: sitk.ImageFileReader) -> int:
    return (*header.GetSize(), 1)[2]


def _axis_signs(header: sitk.ImageFileReader, path: Path) -> np.ndarray:
    axes = np.reshape(header.GetDirection(), (header.GetDimension(), -1))[:2, :2]
    if not np.allclose(np.abs(axes), np.eye(2), atol=1e-3):
        raise InputError(f"The rows of {path} do not run along the panel's u axis. Resample it without a rotation.")
    return np.sign(axes.diagonal()).astype(int)


def _pixels(reader: sitk.ImageFileReader) -> np.ndarray:
    return sitk.GetArrayFromImage(_image(reader))


def _image(reader: sitk.ImageFileReader) -> sitk.Image:
    try:
        return reader.Execute()
    except RuntimeError:
        raise InputError(f"{reader.GetFileName()} is cut off or damaged. Copy or save it again.") from None
