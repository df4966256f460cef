"""The planning CT, from a DICOM folder or an image file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.rtstruct import DAMAGE
from srsbeams.io.headers import Header, find_headers
from srsbeams.io.images import ijk_to_lps, read_image, require_size
from srsbeams.io.structures import is_image
from srsbeams.solids import Volume

AIR_HU = -1000.0


@dataclass(frozen=True)
class Scan:
    image: sitk.Image
    header: Header | None = None
    position: str = ""

    @property
    def bounds_lps(self) -> np.ndarray:
        corners = np.indices((2, 2, 2)).reshape(3, -1).T * self.image.GetSize() - 0.5
        matrix = ijk_to_lps(self.image)
        corners = corners @ matrix[:3, :3].T + matrix[:3, 3]
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def on(self, grid: Volume) -> Volume:
        """Hounsfield units, averaged down to the grid."""
        factors = [max(1, int(grid.spacing_mm / spacing)) for spacing in self.image.GetSpacing()]
        resampled = sitk.Resample(
            sitk.BinShrink(self.image, factors),
            grid.array.shape[::-1],
            outputOrigin=grid.origin_lps.tolist(),
            outputSpacing=[grid.spacing_mm] * 3,
            outputDirection=np.eye(3).ravel().tolist(),
            defaultPixelValue=AIR_HU,
            outputPixelType=sitk.sitkFloat32,
        )
        return grid.holding(np.nan_to_num(sitk.GetArrayFromImage(resampled), nan=AIR_HU))


def read_ct(path: Path, frame_uid: str = "") -> Scan:
    """From a folder, the longest CT series; one in the given frame of reference comes first."""
    scan = Scan(read_image(path)) if is_image(path) else _read_series(path, frame_uid)
    values = sitk.GetArrayViewFromImage(scan.image)
    if values.ndim > 3 or not np.nanmin(values) < AIR_HU / 2 < np.nanmax(values):
        raise InputError(f"{path} does not hold both air and tissue in Hounsfield units. Choose the planning CT.")
    return scan


def _read_series(path: Path, frame_uid: str) -> Scan:
    series: dict[str, list[Header]] = {}
    for header in find_headers([path]):
        if header.modality == "CT":
            series.setdefault(header.series_uid, []).append(header)
    if not series:
        raise InputError(f"{path} holds no DICOM CT. Choose the folder of the planning CT, or an NRRD or NIfTI file.")
    headers = max(
        series.values(), key=lambda some: (some[0].frame_uid == frame_uid, len(some), some[0].path.stat().st_size)
    )
    try:
        slices = [pydicom.dcmread(header.path, stop_before_pixels=True, force=True) for header in headers]
        require_size(path, [len(slices), slices[0].Rows, slices[0].Columns])
        image = read_image(headers[0].path) if len(slices) == 1 else _stack(path, slices)
    except (*DAMAGE, RuntimeError):
        raise InputError(f"{path}: a slice of the CT is damaged. Export the series again.") from None
    if min(image.GetSize()) < 10:
        raise InputError(f"{path} gives only {min(image.GetSize())} slices. Choose the folder of the whole CT.")
    return Scan(image, headers[0], str(slices[0].get("PatientPosition") or ""))


def _stack(path: Path, slices: list[pydicom.FileDataset]) -> sitk.Image:
    slices = [one for one in slices if "LOCALIZER" not in one.get("ImageType", "")]
    normal = np.cross(*np.reshape(np.array(slices[0].ImageOrientationPatient, float), (2, 3)))
    places = np.array([one.ImagePositionPatient for one in slices], float)
    heights, order = np.unique(np.round(places @ normal, 2), return_index=True)
    gaps = np.diff(heights)
    if np.ptp(gaps) > 0.1 * np.median(gaps):
        raise InputError(
            f"{path}: the CT's slices are {gaps.min():g} to {gaps.max():g} mm apart, the widest gap after "
            f"{heights[gaps.argmax()]:g} mm. Export it again with no slice missing, at one spacing."
        )
    if np.linalg.norm(np.cross(places[order[-1]] - places[order[0]], normal)) > 1:
        raise InputError(f"{path}: the CT was scanned with a tilted gantry. Resample it, and save it as NRRD.")
    return sitk.ReadImage([str(slices[index].filename) for index in order], imageIO="GDCMImageIO")
