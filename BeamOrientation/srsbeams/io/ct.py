"""The planning CT, from a DICOM folder or an image file."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.folders import files_below
from enginekit.grid import Grid
from enginekit.images import image_suffix, read_volume
from enginekit.slices import Slice, slices_in
from enginekit.stacking import read_stack
from srsbeams.io.headers import Header, read_header
from srsbeams.solids import Volume

AIR_HU = -1000.0
MAX_FILES = 200_000
LEAST_SLICES = 10


@dataclass(frozen=True)
class Scan:
    hounsfield: np.ndarray
    grid: Grid
    header: Header | None = None
    position: str = ""

    @property
    def bounds_lps(self) -> np.ndarray:
        corners = self.grid.to_lps(np.indices((2, 2, 2)).reshape(3, -1).T * self.grid.size - 0.5)
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def on(self, grid: Volume) -> Volume:
        """Hounsfield units, averaged down to the grid."""
        factors = [max(1, int(grid.spacing_mm / spacing)) for spacing in self.grid.spacing_mm]
        resampled = sitk.Resample(
            sitk.BinShrink(self.grid.image(self.hounsfield), factors),
            grid.array.shape[::-1],
            outputOrigin=grid.origin_lps.tolist(),
            outputSpacing=[grid.spacing_mm] * 3,
            outputDirection=np.eye(3).ravel().tolist(),
            defaultPixelValue=AIR_HU,
            outputPixelType=sitk.sitkFloat32,
        )
        return grid.holding(sitk.GetArrayFromImage(resampled))


def read_ct(path: Path, frame_uid: str = "") -> Scan:
    """From a folder, the longest CT series; one in the given frame of reference comes first."""
    scan = Scan(*read_volume(path, dtype=None)) if image_suffix(path) else _read_series(path, frame_uid)
    if not scan.hounsfield.min() < AIR_HU / 2 < scan.hounsfield.max():
        raise InputError(f"{path} does not hold both air and tissue in Hounsfield units. Choose the planning CT.")
    return scan


def _read_series(path: Path, frame_uid: str) -> Scan:
    series: dict[tuple, list[Slice]] = defaultdict(list)
    for file in files_below(path, MAX_FILES) if path.is_dir() else [path]:
        for one in slices_in(file):
            if one.modality == "CT":
                series[one.series, one.plane].append(one)
    if not series:
        raise InputError(f"{path} holds no DICOM CT. Choose the folder of the planning CT, or an NRRD or NIfTI file.")
    stack = max(series.values(), key=lambda some: (some[0].frame_uid == frame_uid, _places(some), some[0].shape))
    if _places(stack) < LEAST_SLICES:
        raise InputError(f"{path} gives only {_places(stack)} slices. Choose the folder of the whole CT.")
    return Scan(*read_stack(stack, f"The CT in {path}"), read_header(stack[0].path), stack[0].patient_position)


def _places(stack: list[Slice]) -> int:
    return len({one.position_lps for one in stack})
