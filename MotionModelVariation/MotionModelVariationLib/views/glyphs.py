"""Arrows as VTK polydata. Points are [n, 3] in RAS mm."""

from typing import Any

import numpy as np
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from SlicerJobsLib.meshes import cells, through, with_points

LENGTH = "Displacement (mm)"
"""The name of an arrow's scalars."""
ARROW_CORNERS = np.array([(0, -0.3), (0, 0.3), (1, 0.3), (1, -0.3), (1, -1), (1, 1), (2, 0)])
"""A flat arrow. Along it, 0 is the tail, 1 the neck and 2 the tip; across it, 1 is the head's half width."""
ARROW_TRIANGLES = np.array([(0, 1, 2), (0, 2, 3), (4, 5, 6)])


def flat_arrows(tails: np.ndarray, vectors: np.ndarray, normal: np.ndarray, scale: float, head_mm: float) -> Any:
    """Arrows in a plane. Their length is the part of each vector in the plane; their scalar is its whole length."""
    drawn = scale * (vectors - np.outer(vectors @ normal, normal))
    length = np.maximum(np.linalg.norm(drawn, axis=1, keepdims=True), 1e-9)
    along, head = drawn / length, np.minimum(head_mm, 0.6 * length)
    stations = np.stack([0 * length, length - head, length], axis=1)[:, ARROW_CORNERS[:, 0].astype(int)]
    sideways = (0.45 * head * np.cross(normal, along))[:, None] * ARROW_CORNERS[:, 1:]
    mesh = with_points(vtk.vtkPolyData(), (tails[:, None] + stations * along[:, None] + sideways).reshape(-1, 3))
    firsts = len(ARROW_CORNERS) * np.arange(len(tails))
    mesh.SetPolys(cells((firsts[:, None, None] + ARROW_TRIANGLES).reshape(-1, 3)))
    mesh.GetPointData().SetScalars(_array(LENGTH, np.linalg.norm(vectors, axis=1).repeat(len(ARROW_CORNERS))))
    return mesh


def solid_arrows(tails: np.ndarray, vectors: np.ndarray, scale: float) -> Any:
    seeds = with_points(vtk.vtkPolyData(), tails)
    seeds.GetPointData().SetVectors(_array("Vector", vectors))
    seeds.GetPointData().SetScalars(_array(LENGTH, np.linalg.norm(vectors, axis=1)))
    arrow = vtk.vtkArrowSource(shaft_radius=0.045, tip_radius=0.13)
    glyphs = vtk.vtkGlyph3D(scale_factor=scale, source_connection=arrow.GetOutputPort())
    glyphs.SetScaleModeToScaleByVector()
    glyphs.SetColorModeToColorByScalar()
    return through(glyphs, seeds)


def _array(name: str, values: np.ndarray) -> Any:
    array = numpy_to_vtk(np.asarray(values, np.float32), deep=True)
    array.SetName(name)
    return array
