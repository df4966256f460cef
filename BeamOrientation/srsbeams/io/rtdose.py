"""A planning system's dose, from an RTDOSE file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from enginekit.errors import InputError
from enginekit.rtstruct import open_dicom

MAX_VOXELS = 300_000_000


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

    def at(self, points_lps: np.ndarray) -> np.ndarray:
        """Gy at points [..., 3], and NaN outside the grid."""
        index = self.to_index @ (points_lps.reshape(-1, 3) - self.origin_lps).T
        index[0] = np.interp(index[0], self.offsets_mm, np.arange(len(self.offsets_mm)), left=-1, right=-1)
        return ndimage.map_coordinates(self.gy, index, order=1, cval=np.nan).reshape(points_lps.shape[:-1])


def read_dose(path: Path) -> GridDose:
    with open_dicom(path, "RTDOSE") as dataset:
        if "PixelData" not in dataset or int(dataset.get("NumberOfFrames") or 1) < 2:
            raise InputError(f"{path} holds no 3D dose grid. Export the plan's dose as a volume.")
        if dataset.DoseUnits != "GY":
            raise InputError(f"{path} holds relative dose. Export it in Gy.")
        if (part := dataset.get("DoseSummationType")) not in (None, "", "PLAN", "MULTI_PLAN", "PLAN_OVERVIEW"):
            raise InputError(f"{path} holds the dose of one {part.lower()}. Export the dose of the whole plan.")
        if int(dataset.NumberOfFrames) * dataset.Rows * dataset.Columns > MAX_VOXELS:
            raise InputError(f"{path} has more than {MAX_VOXELS:,} voxels. Export a smaller or coarser grid.")
        origin = np.array(dataset.ImagePositionPatient, float).reshape(3)
        along_row, along_column = np.array(dataset.ImageOrientationPatient, float).reshape(2, 3)
        row_mm, column_mm = map(float, dataset.PixelSpacing)
        offsets, normal = np.array(dataset.GridFrameOffsetVector, float), np.cross(along_row, along_column)
        if abs(offsets[0] - origin[2]) < 0.01 < abs(offsets[0]):
            # The vector's other form: the frames' own z coordinates.
            offsets = (offsets - origin[2]) * normal[2]
        try:
            gy = dataset.pixel_array.astype(np.float32) * float(dataset.DoseGridScaling)
        except RuntimeError:
            raise InputError(f"{path} is compressed in a way that cannot be read. Export it uncompressed.") from None
        order = np.argsort(offsets)
        if len(offsets) != len(gy) or not min(row_mm, column_mm, *np.diff(offsets[order])) > 0:
            raise ValueError("the grid contradicts itself")
        to_index = np.array([normal, along_column / row_mm, along_row / column_mm])
        return GridDose(gy[order], origin, to_index, offsets[order], str(dataset.get("FrameOfReferenceUID") or ""))
