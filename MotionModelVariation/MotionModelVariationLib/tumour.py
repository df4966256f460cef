"""The tumour: a markups ROI or a segment, in the coordinates of the reference fraction."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError
from enginekit.grid import moved
from MotionModelVariationLib.state import State
from SlicerJobsLib.images import LPS_TO_RAS, Image
from SlicerJobsLib.nodes import savable, to_world
from SlicerJobsLib.segments import mask_of, names

ROI = "vtkMRMLMarkupsROINode"
COLOUR = (1.0, 0.35, 0.75)
STANDARD_VIEWS = ("vtkMRMLSliceNodeRed", "vtkMRMLSliceNodeYellow", "vtkMRMLSliceNodeGreen", "vtkMRMLViewNode1")


def new_roi() -> Any:
    """An ROI that is yet to be placed."""
    roi = slicer.mrmlScene.AddNewNodeByClass(ROI, slicer.mrmlScene.GenerateUniqueName(_("Tumour")))
    roi.CreateDefaultDisplayNodes()
    display = roi.GetDisplayNode()
    display.SetSelectedColor(*COLOUR)
    display.SetFillOpacity(0.05)
    display.SetPropertiesLabelVisibility(False)
    display.SetHandlesInteractive(True)
    # The result views draw the tumour where it is on each day.
    for view_id in STANDARD_VIEWS:
        display.AddViewNodeID(view_id)
    return roi


def sample_roi(folder: Path) -> Any:
    [markup] = json.loads((folder / "tumour.mrk.json").read_bytes())["markups"]
    roi = new_roi()
    roi.SetCenter(*moved(LPS_TO_RAS, np.array(markup["center"], float)))
    roi.SetSize(*markup["size"])
    return roi


def show_on(volume: Any, state: State) -> None:
    """Show ``volume`` in the red, yellow and green views, cut through the tumour."""
    if (manager := slicer.app.layoutManager()) is None:
        return
    manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    centre = outline(state)
    for name in ("Red", "Yellow", "Green"):
        logic = manager.sliceWidget(name).sliceLogic()
        logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
        logic.FitSliceToAll()
        if centre:
            logic.GetSliceNode().JumpSliceByOffsetting(*centre[:3])


def start_placing(roi: Any) -> None:
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetReferenceActivePlaceNodeClassName(ROI)
    application.GetSelectionNode().SetActivePlaceNodeID(roi.GetID())
    interaction = application.GetInteractionNode()
    interaction.SetPlaceModePersistence(False)
    interaction.SetCurrentInteractionMode(interaction.Place)


def doubt(state: State) -> str:
    """Each fraction has its own coordinates, so a tumour marked on one is in the wrong place on another."""
    reference = state.reference_fraction
    if not state.tumour or not reference or state.marked_on in ("", reference.name):
        return ""
    message = _("The tumour was marked on {old}, but the reference is now {new}. Show its image, and check the mark.")
    return message.format(old=state.marked_on, new=reference.name)


def segment_of(mask: Image, name: str, colour: Sequence[float]) -> Any:
    """A new segmentation of one segment."""
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(savable(name)))
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity3D(0.35)
    node.GetDisplayNode().SetOpacity2DFill(0.15)
    node.GetDisplayNode().SetViewNodeIDs(STANDARD_VIEWS)
    node.AddSegmentFromBinaryLabelmapRepresentation(mask.oriented(), name, colour)
    node.CreateClosedSurfaceRepresentation()
    return node


def segments(node: Any) -> dict[str, str]:
    """Names by id. An ROI has none."""
    return names(node) if node and not node.IsA(ROI) else {}


def write(state: State, folder: Path) -> Path:
    """The tumour as it lies in the world, as a file for the engine."""
    node = state.tumour
    if message := doubt(state):
        raise InputError(message)
    if not node.IsA(ROI):
        if state.segment_id not in segments(node):
            raise InputError(_("Choose the segment of {name} that is the tumour.").format(name=node.GetName()))
        if (mask := mask_of(node, state.segment_id)) is None:
            message = _("The segment {name} is empty. Draw it, or choose another.")
            raise InputError(message.format(name=segments(node)[state.segment_id]))
        mask.write(folder / "tumour.nrrd")
        return folder / "tumour.nrrd"
    box = _box_to_world(node)
    size = np.linalg.norm(box[:3, :3], axis=0)
    if size.min() <= 0:
        message = _(
            "The ROI {name} has no volume. Drag its handles around the tumour in two views, or choose no tumour."
        )
        raise InputError(message.format(name=node.GetName()))
    box_lps = LPS_TO_RAS @ box
    markup = {
        "type": "ROI",
        "coordinateSystem": "LPS",
        "center": box_lps[:3, 3].tolist(),
        "orientation": (box_lps[:3, :3] / size).ravel().tolist(),
        "size": size.tolist(),
    }
    path = folder / "tumour.mrk.json"
    path.write_text(json.dumps({"markups": [markup]}), encoding="utf-8")
    return path


def outline(state: State) -> list[float]:
    """A few numbers that change when the tumour does. The first three are its centre in RAS."""
    node = state.tumour
    if node and node.IsA(ROI):
        return _box_to_world(node)[:3, ::-1].T.ravel().tolist()
    if state.segment_id not in segments(node) or (mask := mask_of(node, state.segment_id)) is None:
        return []
    inside = mask.points
    return [*inside.mean(0).tolist(), len(inside)]


def _box_to_world(roi: Any) -> np.ndarray:
    """[4, 4], from the unit cube about the origin. A warping parent transform counts as it acts on the faces."""
    parent = to_world(roi.GetParentTransformNode())
    to_node = slicer.util.arrayFromVTKMatrix(roi.GetObjectToNodeMatrix())
    centre, box = to_node[:3, 3], np.eye(4)
    box[:3, 3] = parent.TransformPoint(centre)
    for axis, half in enumerate((to_node[:3, :3] * roi.GetSize() / 2).T):
        box[:3, axis] = np.subtract(parent.TransformPoint(centre + half), parent.TransformPoint(centre - half))
    return box
