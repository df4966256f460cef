"""Colours, legends, and models that belong to particular views."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from MotionModelVariationLib.results import Results
from SlicerJobsLib.nodes import MODEL

RAMPS = {
    "Reliable": ((0.25, 0.60, 1.0), (0.15, 0.90, 0.75), (0.70, 0.95, 0.20), (1.0, 0.75, 0.10), (1.0, 0.25, 0.15)),
    "Doubtful": ((0.45, 0.38, 0.70), (0.85, 0.75, 1.0)),
    "Error": ((1.0, 0.95, 0.55), (1.0, 0.55, 0.05), (0.85, 0.0, 0.10)),
}


def model_in(
    results: Results,
    role: str,
    name: str,
    views: list[Any],
    colour: Sequence[float] = (1, 1, 1),
    opacity: float = 1,
    flat: bool = False,
) -> Any:
    """A model that only ``views`` show. A flat one is drawn whole in its slice view, and not cut by it."""
    model = results.get(role)
    if model is None:
        model = results.add(role, MODEL, slicer.mrmlScene.GenerateUniqueName(name))
        model.SetSelectable(False)
        model.CreateDefaultDisplayNodes()
        display = model.GetDisplayNode()
        display.SetColor(*colour)
        display.SetOpacity(opacity)
        display.SetAmbient(0.25)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
        if flat:
            display.SetSliceDisplayModeToProjection()
    model.GetDisplayNode().SetViewNodeIDs([view.GetID() for view in views])
    return model


def legend_top_mm(longest_mm: float) -> float:
    """The next length that four equal steps divide into round numbers."""
    longest_mm = max(longest_mm, 0.04)
    decade = 10.0 ** np.floor(np.log10(longest_mm))
    return float(next(step * decade for step in (1.2, 1.6, 2, 2.4, 3.2, 4, 6, 8, 10) if step * decade >= longest_mm))


def ramp(results: Results, name: str) -> Any:
    if node := results.get(f"colours{name}"):
        return node
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLProceduralColorNode", f"Motion colours ({name.lower()})")
    # Slicer saves a colour node only if it is not hidden.
    node.SetHideFromEditors(False)
    for at, colour in zip(np.linspace(0, 1, len(RAMPS[name])), RAMPS[name]):
        node.GetColorTransferFunction().AddRGBPoint(at, *colour)
    return results.keep(f"colours{name}", node)


def legend(display: Any, title: str, top_mm: float, right: bool) -> None:
    """Its title lies along the top of the view on the right, and lower down on the left."""
    node = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(display)
    with slicer.util.NodeModify(node):
        node.SetTitleText(title)
        node.SetPosition(*((0.98, 0.86) if right else (0.02, 0.05)))
        # Slicer picks the font that makes the labels fill this box.
        node.SetSize(0.075 if right else 0.095, 0.5)
        node.SetNumberOfLabels(5)
        node.SetLabelFormat("%4.1f" if top_mm > 1 else "%.2f")
        node.GetTitleTextProperty().SetFontSize(26)
        node.GetLabelTextProperty().SetFontFamilyToArial()
