"""Between the engines' files, which are in LPS, and the scene, which is in RAS."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from enginekit.errors import InputError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""It is its own inverse."""


@dataclass(frozen=True)
class Image:
    array: np.ndarray
    """[k, j, i], or [k, j, i, 3] with vectors in RAS."""
    ijk_to_ras: np.ndarray

    @classmethod
    def read(cls, path: Path, most: int | None = None) -> "Image":
        """Thinned to at most ``most`` voxels along each axis, if that is given."""
        try:
            image = sitk.ReadImage(str(path), imageIO="NrrdImageIO")
        except RuntimeError:
            raise InputError(_("{path} is missing or damaged. Compute it again.").format(path=path)) from None
        array, n, ijk_to_lps = sitk.GetArrayViewFromImage(image), image.GetDimension(), np.eye(4)
        ijk_to_lps[:n, :n] = np.reshape(image.GetDirection(), (n, n)) * image.GetSpacing()
        ijk_to_lps[:n, 3] = image.GetOrigin()
        whole = cls(array, LPS_TO_RAS @ ijk_to_lps)
        own = whole.thinned(most) if most else cls(array.copy(), whole.ijk_to_ras)
        if array.ndim == 4:
            own.array[..., :2] *= -1
        return own

    @classmethod
    def of_volume(cls, volume: Any, transform: Any = None) -> "Image":
        """A volume node's voxels, as they lie under the transform node ``transform``."""
        placed = slicer.vtkOrientedImageData()
        placed.ShallowCopy(volume.GetImageData())
        matrix = vtk.vtkMatrix4x4()
        volume.GetIJKToRASMatrix(matrix)
        placed.SetGeometryFromImageToWorldMatrix(matrix)
        if transform:
            to_world = vtk.vtkGeneralTransform()
            transform.GetTransformToWorld(to_world)
            lowest = placed.GetScalarRange()[0]
            slicer.vtkOrientedImageDataResample.TransformOrientedImage(
                placed, to_world, False, False, True, [lowest] * 4
            )
        return cls._of_oriented(placed)

    @classmethod
    def of_segment(cls, segmentation: Any, segment_id: str) -> "Image":
        """A segment as a uint8 mask, as it lies in the world."""
        labels = slicer.vtkOrientedImageData()
        segmentation.CreateBinaryLabelmapRepresentation()
        slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentBinaryLabelmapRepresentation(
            segmentation, segment_id, labels
        )
        if labels.IsEmpty() or labels.GetScalarRange()[1] <= 0:
            name = segmentation.GetSegmentation().GetSegment(segment_id).GetName()
            raise InputError(_("The segment {name} is empty. Draw it, or choose another.").format(name=name))
        image = cls._of_oriented(labels)
        return cls((image.array > 0).astype(np.uint8), image.ijk_to_ras)

    @classmethod
    def _of_oriented(cls, image: Any) -> "Image":
        matrix = vtk.vtkMatrix4x4()
        image.GetImageToWorldMatrix(matrix)
        array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        return cls(array, slicer.util.arrayFromVTKMatrix(matrix) @ translation(image.GetExtent()[::2]))

    @property
    def points(self) -> np.ndarray:
        """[n, 3] RAS centres of the voxels that are not zero."""
        return moved(self.ijk_to_ras, np.argwhere(self.array)[:, ::-1])

    def write(self, path: Path) -> None:
        ijk_to_lps = LPS_TO_RAS @ self.ijk_to_ras
        spacing = np.linalg.norm(ijk_to_lps[:3, :3], axis=0)
        image = sitk.GetImageFromArray(self.array)
        image.SetSpacing(spacing.tolist())
        image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(ijk_to_lps[:3, 3].tolist())
        draft = path.with_name(f"draft-{path.name}")
        try:
            sitk.WriteImage(image, str(draft))
        except RuntimeError:
            raise InputError(_("Could not write {path}. Check the free disk space.").format(path=path)) from None
        draft.replace(path)

    def thinned(self, most: int) -> "Image":
        """Every n-th voxel, so that no axis has more than ``most``."""
        k, j, i = (-(-size // most) for size in self.array.shape[:3])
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


def translation(offset: Sequence[float]) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[..., 3] points through a [4, 4] matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def remove_nodes(nodes: Iterable[Any]) -> None:
    """Remove nodes with their display and storage nodes. Colours go last, since a legend needs them to the end."""
    for node in sorted(filter(None, nodes), key=lambda one: one.IsA("vtkMRMLColorNode")):
        if node.GetScene():
            roles = ("display", "storage")
            owned = [node.GetNthNodeReference(r, n) for r in roles for n in range(node.GetNumberOfNodeReferences(r))]
            slicer.mrmlScene.RemoveNode(node)
            remove_nodes(owned)
