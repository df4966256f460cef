"""A day's image, lungs and tumour: aligned to the reference, and moved to the phase on show or by the sliders."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from enginekit.grid import moved
from MotionModelVariationLib import tumour
from MotionModelVariationLib.results import Day, sample_field
from MotionModelVariationLib.views.styles import model_in
from SlicerJobsLib import meshes
from SlicerJobsLib.images import Image

ORGAN_COLOUR = (0.75, 0.85, 0.95)
WARP_VOXELS = 32
INVERSE_STEPS = 4


def place_image(day: Day, to_day: np.ndarray, weights: list[float] | None) -> None:
    results, parent = day.results, day.get("Alignment")
    parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.linalg.inv(to_day)))
    if weights:
        warp = results.get("warp") or results.add("warp", "vtkMRMLGridTransformNode", _("Slider motion"))
        warp.SetAndObserveTransformFromParent(_inverse(day.motion(weights)).grid_transform())
        warp.SetAndObserveTransformNodeID(parent.GetID())
        parent = warp
    (day.get("Image") or day.get("Mask")).SetAndObserveTransformNodeID(parent.GetID())


def surfaces(
    side: str, day: Day, to_day: np.ndarray, weights: list[float] | None, views: list[Any], space: Any
) -> Callable[[], None]:
    """Returns what redraws them when the phase changes."""
    results, parts, drawn = day.results, [], None
    if space:
        model = model_in(results, f"organ{side}", _("Lungs"), [space], ORGAN_COLOUR, 0.16)
        parts.append((model, day.organ_surface, np.eye(4)))
    if source := results.get("tumour"):
        model = model_in(results, f"tumour{side}", _("Tumour"), views, tumour.COLOUR, 0.6)
        parts.append((model, source.GetPolyData(), day.tumour_from_reference))

    def draw() -> None:
        nonlocal drawn
        if day.phase != drawn:
            drawn, field = day.phase, day.motion(weights or day.coefficients[day.phase])
            for model, mesh, into_day in parts:
                points = moved(into_day, meshes.points_of(mesh))
                points = moved(np.linalg.inv(to_day), points + sample_field(field, points))
                model.SetAndObservePolyData(meshes.with_points(mesh, points))

    return draw


def show_exports(shown: Day, views: list[Any]) -> None:
    """A day's envelopes appear over that day alone."""
    for day in shown.results.days:
        for node in day.exports:
            own = [view.GetID() for view in views if day is shown]
            node.GetDisplayNode().SetViewNodeIDs([*tumour.STANDARD_VIEWS, *own])


def _inverse(field: Image) -> Image:
    """Reslicing needs v(x) = −u(x + v(x)). Solving it on a coarse grid is far quicker than at every pixel."""
    coarse = field.thinned(WARP_VOXELS)
    points = Image(np.ones(coarse.array.shape[:3]), coarse.ijk_to_ras).points
    back = -coarse.array.reshape(-1, 3)
    for _step in range(INVERSE_STEPS):
        back = -sample_field(field, points + back)
    return Image(back.reshape(coarse.array.shape), coarse.ijk_to_ras)
