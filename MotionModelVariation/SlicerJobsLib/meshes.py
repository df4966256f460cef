"""VTK polydata from arrays. Points are [n, 3] in RAS mm."""

from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from enginekit.grid import moved
from SlicerJobsLib.images import Image, translation


def points_of(mesh: Any) -> np.ndarray:
    return vtk_to_numpy(mesh.GetPoints().GetData()) if mesh.GetNumberOfPoints() else np.zeros((0, 3))


def with_points(mesh: Any, points: np.ndarray) -> Any:
    """A copy of ``mesh`` whose points lie elsewhere."""
    copy, holder = vtk.vtkPolyData(), vtk.vtkPoints()
    copy.ShallowCopy(mesh)
    holder.SetData(numpy_to_vtk(np.asarray(points, np.float32), deep=True))
    copy.SetPoints(holder)
    return copy


def isosurface(image: Image, level: float, smooth: bool = False) -> Any:
    data = vtk.vtkImageData()
    data.SetDimensions(image.array.shape[::-1])
    data.GetPointData().SetScalars(numpy_to_vtk(image.array.ravel()))
    contour = vtk.vtkFlyingEdges3D(compute_normals=False, compute_scalars=False)
    contour.SetValue(0, level)
    mesh = through(contour, data)
    if not mesh.GetNumberOfPoints():
        return mesh
    if smooth:
        sinc = vtk.vtkWindowedSincPolyDataFilter(number_of_iterations=20, pass_band=0.02, normalize_coordinates=True)
        mesh = through(sinc, mesh)
    placed = with_points(mesh, moved(image.ijk_to_ras, points_of(mesh)))
    return through(vtk.vtkPolyDataNormals(splitting=False), placed)


def surface(mask: Image) -> Any:
    """The smoothed boundary of all that is above zero, closed where it meets the image's edge."""
    padded = np.pad(mask.array > 0, 1).view(np.uint8)
    return isosurface(Image(padded, mask.ijk_to_ras @ translation((-1, -1, -1))), 0.5, smooth=True)


def lines(points: np.ndarray) -> Any:
    """[line, point, 3]."""
    mesh = with_points(vtk.vtkPolyData(), points.reshape(-1, 3))
    mesh.SetLines(cells(np.arange(mesh.GetNumberOfPoints()).reshape(points.shape[:2])))
    return mesh


def cells(corners: np.ndarray) -> Any:
    """[cell, corner] point numbers."""
    array, offsets = vtk.vtkCellArray(), corners.shape[1] * np.arange(len(corners) + 1)
    array.SetData(*(numpy_to_vtk(part, True, vtk.VTK_ID_TYPE) for part in (offsets, corners.ravel())))
    return array


def through(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
