"""The Amsterdam shroud, with the breathing signal over it."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from enginekit.grid import moved
from MotionModelVariationLib.results import Day
from MotionModelVariationLib.views.framing import Framing
from MotionModelVariationLib.views.styles import model_in
from SlicerJobsLib import meshes
from SlicerJobsLib.images import Image
from SlicerJobsLib.views import composite_node

SIGNAL_COLOUR = (1.0, 0.75, 0.1)


def show(day: Day, view: Any, framing: Framing) -> None:
    shroud, signal = day.get("Shroud"), day.get("Signal")
    model = model_in(day.results, "signal", _("Signal"), [view], SIGNAL_COLOUR, flat=True)
    model.GetDisplayNode().SetVisibility(bool(shroud and signal))
    composite_node(view).SetBackgroundVolumeID(shroud.GetID() if shroud else None)
    if not (shroud and signal):
        view.SetLayoutLabel(_("{name} has no projections").format(name=day.name))
        return
    view.SetLayoutLabel(_("{name}: shroud and signal (inhale is down)").format(name=day.name))
    image = Image.of_volume(shroud)
    _depth, rows, columns = image.array.shape
    frames, amplitudes = (slicer.util.arrayFromTableColumn(signal, name) for name in ("frame", "amplitude"))
    heights = rows * (0.62 - 0.24 * (amplitudes - amplitudes.min()) / (np.ptp(amplitudes) or 1))
    curve = moved(image.ijk_to_ras, np.column_stack([frames, heights, 0 * frames]))
    model.SetAndObservePolyData(meshes.lines(curve[None]))
    centre = moved(image.ijk_to_ras, np.array([columns / 2, rows / 2, 0]))
    framing.strip(view, centre, *abs(image.ijk_to_ras[[0, 2], :2] @ (columns, rows)))
