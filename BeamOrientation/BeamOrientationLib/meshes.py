"""Surfaces and beams as VTK polydata, in RAS mm."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from SlicerJobsLib.nodes import Image

BEAM_MM = 150.0
BEAM_RADIUS_MM = 1.3


def isosurface(image: Image, level: float, smooth: bool = False) -> Any:
    data = vtk.vtkImageData()
    data.SetDimensions(image.array.shape[::-1])
    data.GetPointData().SetScalars(numpy_to_vtk(image.array.ravel()))
    contour = vtk.vtkFlyingEdges3D(compute_normals=False, compute_scalars=False)
    contour.SetValue(0, level)
    mesh = _through(contour, data)
    if not mesh.GetNumberOfPoints():
        return mesh
    if smooth:
        smoother = vtk.vtkWindowedSincPolyDataFilter(
            number_of_iterations=20, pass_band=0.02, normalize_coordinates=True
        )
        mesh = _through(smoother, mesh)
    placing = vtk.vtkTransform()
    placing.SetMatrix(slicer.util.vtkMatrixFromArray(image.ijk_to_ras))
    placed = _through(vtk.vtkTransformPolyDataFilter(transform=placing), mesh)
    return _through(vtk.vtkPolyDataNormals(splitting=False), placed)


def rods(isocentre_ras: np.ndarray, ends_ras: np.ndarray) -> Any:
    """A rod from the isocentre to each end."""
    lines, points, cells = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
    for end in ends_ras:
        cells.InsertNextCell(2, [points.InsertNextPoint(isocentre_ras), points.InsertNextPoint(end)])
    lines.SetPoints(points)
    lines.SetLines(cells)
    return _through(vtk.vtkTubeFilter(radius=BEAM_RADIUS_MM, number_of_sides=12, capping=True), lines)


def _through(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
