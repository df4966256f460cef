"""A planning system's dose, from an RTDOSE file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from scipy import ndimage

from enginekit.dicom import open_dicom
from enginekit.errors import InputError
from enginekit.room import require_memory

MAX_VOXELS = 300_000_000
BYTES_PER_VOXEL = 12
ROUNDING_MM = 0.5
WHOLE_PLAN = ("PLAN", "MULTI_PLAN", "PLAN_OVERVIEW")


@dataclass(frozen=True, eq=False)
class GridDose:
    gy: np.ndarray
    """[frame, row, column]."""
    origin_lps: np.ndarray
    to_index: np.ndarray
    """[3, 3]: from an offset in mm to mm along the normal, to rows and to columns."""
    offsets_mm: np.ndarray
    """Of the frames along the normal, ascending."""
    frame_uid: str
    content: str
    """What kind of dose it is, in words."""

    def at(self, points_lps: np.ndarray) -> np.ndarray:
        """Gy at points [..., 3], and NaN outside the grid."""
        index = self.to_index @ (points_lps.reshape(-1, 3) - self.origin_lps).T
        index[0] = np.interp(index[0], self.offsets_mm, np.arange(len(self.offsets_mm)), left=-1, right=-1)
        return ndimage.map_coordinates(self.gy, index, order=1, cval=np.nan).reshape(points_lps.shape[:-1])


def read_dose(path: Path) -> GridDose:
    with open_dicom(path, "RTDOSE") as dataset:
        if "PixelData" not in dataset or int(dataset.get("NumberOfFrames") or 1) < 2:
            raise InputError(f"{path} holds no 3D dose grid. Export the plan's dose as a volume.")
        content = _content(path, dataset)
        origin = np.array(dataset.ImagePositionPatient, float).reshape(3)
        along_row, along_column = np.array(dataset.ImageOrientationPatient, float).reshape(2, 3)
        row_mm, column_mm = map(float, dataset.PixelSpacing)
        axes = np.array([np.cross(along_row, along_column), along_column, along_row])
        offsets = _offsets_mm(path, np.array(dataset.GridFrameOffsetVector, float), origin, axes[0])
        gy, order = _values(path, dataset), np.argsort(offsets)
        steps = np.array([row_mm, column_mm, *np.diff(offsets[order])])
        square = np.allclose(axes @ axes.T, np.eye(3), atol=0.01)
        if len(offsets) != len(gy) or not (square and (steps > 0).all() and np.isfinite([*origin, *steps]).all()):
            raise ValueError("the grid contradicts itself")
        frame_uid = str(dataset.get("FrameOfReferenceUID") or "")
        return GridDose(gy[order], origin, axes / [[1], [row_mm], [column_mm]], offsets[order], frame_uid, content)


def _content(path: Path, dataset: Dataset) -> str:
    if dataset.DoseUnits != "GY":
        raise InputError(f"{path} holds relative dose. Export it in Gy.")
    if dataset.get("DoseType") == "ERROR":
        raise InputError(f"{path} holds a difference between two doses. Export the plan's own dose.")
    dose = "biologically effective dose" if dataset.get("DoseType") == "EFFECTIVE" else "dose"
    if (summed := dataset.get("DoseSummationType") or "PLAN") == "FRACTION":
        return f"{dose} of all the fractions in one fraction group"
    if summed not in WHOLE_PLAN:
        part = "session" if "SESSION" in summed else str(summed).lower().replace("_", " ")
        raise InputError(f"{path} holds the dose of one {part}. Export the dose of the whole plan.")
    return dose


def _offsets_mm(path: Path, stated: np.ndarray, origin_lps: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The vector starts at zero and runs along the normal, or gives axial frames' own z (PS3.3 C.8.8.3.2)."""
    if abs(stated[0]) < 0.01:
        return stated
    if abs(stated[0] - origin_lps[2]) < ROUNDING_MM and abs(normal[2]) > 0.999:
        return (stated - stated[0]) * np.sign(normal[2])
    raise InputError(
        f"{path}: its frames' offsets start at {stated[0]:g} mm, which is neither zero nor the first frame's z, so "
        "their places are unclear. Export it again."
    )


def _values(path: Path, dataset: Dataset) -> np.ndarray:
    if (voxels := int(dataset.NumberOfFrames) * dataset.Rows * dataset.Columns) > MAX_VOXELS:
        raise InputError(f"{path} has more than {MAX_VOXELS:,} voxels. Export a smaller or coarser grid.")
    require_memory(BYTES_PER_VOXEL * voxels, f"Reading {path}", "Export a smaller or coarser grid")
    if not 0 < (scaling := float(dataset.DoseGridScaling)) < 1e6:
        raise ValueError("the scaling is not a dose")
    # Older systems write no file header, without which pydicom will not decode pixels.
    if not dataset.file_meta.get("TransferSyntaxUID"):
        little = dataset.original_encoding[1]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
    try:
        return np.multiply(dataset.pixel_array, scaling, dtype=np.float32)
    except RuntimeError:
        raise InputError(f"{path} is compressed in a way that cannot be read. Export it uncompressed.") from None
