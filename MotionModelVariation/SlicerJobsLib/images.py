"""Between the engines' files, which are in LPS, and the scene, which is in RAS."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import get_vtk_array_type, numpy_to_vtk, vtk_to_numpy

from enginekit.grid import Grid, moved
from enginekit.nrrd import TYPES, writing_nrrd
from SlicerJobsLib.nodes import to_world
from SlicerJobsLib.nrrd import Nrrd

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""It is its own inverse."""
SHEAR = 1e-3


@dataclass(frozen=True)
class Image:
    array: np.ndarray
    """[k, j, i], or [k, j, i, 3] with vectors in RAS."""
    ijk_to_ras: np.ndarray

    @classmethod
    def read(cls, path: Path, most: int | None = None) -> "Image":
        """Thinned to at most ``most`` voxels along each axis, if that is given."""
        file = Nrrd(path)
        k, j, i = steps = _steps(file.shape, most) if most else (1, 1, 1)
        array = file.read(steps)
        if array.ndim == 4:
            array[..., :2] *= -1
        return cls(array, LPS_TO_RAS @ file.ijk_to_lps @ np.diag([i, j, k, 1]))

    @classmethod
    def of_volume(cls, volume: Any, transform: Any = None) -> "Image":
        """A volume node's voxels, as they lie under the transform node ``transform``."""
        placed = slicer.vtkOrientedImageData()
        placed.ShallowCopy(volume.GetImageData())
        matrix = vtk.vtkMatrix4x4()
        volume.GetIJKToRASMatrix(matrix)
        placed.SetGeometryFromImageToWorldMatrix(matrix)
        return cls.of_oriented(placed, transform)

    @classmethod
    def of_oriented(cls, image: Any, transform: Any = None, interpolate: bool = True) -> "Image":
        """It shares the voxels of a vtkOrientedImageData. A transform node first moves or warps that, in place."""
        if transform:
            outside, resample = [image.GetScalarRange()[0]] * 4, slicer.vtkOrientedImageDataResample
            resample.TransformOrientedImage(image, to_world(transform), False, False, interpolate, outside)
        matrix = vtk.vtkMatrix4x4()
        image.GetImageToWorldMatrix(matrix)
        array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        return cls(array, slicer.util.arrayFromVTKMatrix(matrix) @ translation(image.GetExtent()[::2]))

    @property
    def points(self) -> np.ndarray:
        """[n, 3] RAS centres of the voxels that are not zero."""
        return moved(self.ijk_to_ras, np.argwhere(self.array)[:, ::-1])

    def write(self, path: Path, **tags: str) -> None:
        """An image that a transform has sheared is resampled, since the engines need axes at right angles."""
        ijk_to_lps = LPS_TO_RAS @ self.ijk_to_ras
        spacing = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
        axes = ijk_to_lps[:3, :3] / spacing
        geometry = (tuple(part.tolist()) for part in (spacing, ijk_to_lps[:3, 3], axes.ravel()))
        grid = Grid(self.array.shape[::-1], *geometry)
        array = self.array if self.array.dtype.name in TYPES else self.array.astype(np.float32)
        if not np.allclose(axes.T @ axes, np.eye(3), atol=SHEAR):
            sheared, grid = grid.image(array), Grid.around(grid.corners_lps, grid.voxel_mm)
            kind = sitk.sitkNearestNeighbor if array.itemsize == 1 else sitk.sitkLinear
            place = grid.origin_lps, grid.spacing_mm, grid.direction, float(array.min())
            array = sitk.GetArrayFromImage(sitk.Resample(sheared, grid.size, sitk.Transform(), kind, *place))
        with writing_nrrd(path, grid, array.dtype, tags=tags) as file:
            file.write(np.ascontiguousarray(array).data)

    def thinned(self, most: int) -> "Image":
        """Every n-th voxel, so that no axis has more than ``most``."""
        k, j, i = _steps(self.array.shape, most)
        return Image(self.array[::k, ::j, ::i].copy(), self.ijk_to_ras @ np.diag([i, j, k, 1]))

    def cropped(self) -> "Image":
        """The box around all that is not zero, and one voxel more."""
        spans = [np.flatnonzero(self.array.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        if not len(spans[0]):
            return self
        low, high = [max(span[0] - 1, 0) for span in spans], [span[-1] + 2 for span in spans]
        return Image(self.array[tuple(map(slice, low, high))].copy(), self.ijk_to_ras @ translation(low[::-1]))

    def fill(self, volume: Any) -> Any:
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(self.ijk_to_ras))
        slicer.util.updateVolumeFromArray(volume, self.array)
        return volume

    def oriented(self) -> Any:
        """A vtkOrientedImageData, as segments are made from."""
        image = slicer.vtkOrientedImageData()
        image.ShallowCopy(self.fill(slicer.vtkMRMLScalarVolumeNode()).GetImageData())
        image.SetGeometryFromImageToWorldMatrix(slicer.util.vtkMatrixFromArray(self.ijk_to_ras))
        return image

    def grid_transform(self) -> Any:
        """The transform that moves each point by this field."""
        spacing = np.linalg.norm(self.ijk_to_ras[:3, :3], axis=0)
        grid, direction = vtk.vtkImageData(), np.eye(4)
        grid.SetDimensions(self.array.shape[2::-1])
        grid.SetSpacing(spacing)
        grid.SetOrigin(self.ijk_to_ras[:3, 3])
        grid.GetPointData().SetScalars(numpy_to_vtk(self.array.reshape(-1, 3), deep=True))
        direction[:3, :3] = self.ijk_to_ras[:3, :3] / spacing
        transform = slicer.vtkOrientedGridTransform()
        transform.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(direction))
        transform.SetDisplacementGridData(grid)
        return transform


def read_into(volume: Any, path: Path) -> Any:
    """Fill a volume node from a file of scalars. The voxels are not copied on the way, which counts for a 4D CT."""
    file, image = Nrrd(path), vtk.vtkImageData()
    image.SetDimensions(file.shape[::-1])
    image.AllocateScalars(get_vtk_array_type(file.dtype), 1)
    file.read(out=vtk_to_numpy(image.GetPointData().GetScalars()).reshape(file.shape))
    with slicer.util.NodeModify(volume):
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(LPS_TO_RAS @ file.ijk_to_lps))
        volume.SetAndObserveImageData(image)
    return volume


def translation(offset: Sequence[float]) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def _steps(shape: Sequence[int], most: int) -> tuple[int, ...]:
    return tuple(-(-size // most) for size in shape[:3])
