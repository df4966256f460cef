"""A suggestion as ordinary scene nodes. They hold all of it, so a saved scene needs no other file."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from BeamOrientationLib import layout, meshes
from SlicerJobsLib.nodes import LPS_TO_RAS, Image, moved, remove_nodes
from SlicerJobsLib.tables import Series, chart_node, chart_parts, table_node
from srsbeams.angles import to_source
from srsbeams.figures import ISODOSE_COLOURS, colour_of, side_by_side

KEPT_FILES = ("beams.csv", "plan.dcm", "report.html", "cost_map.png")
MODEL = "vtkMRMLModelNode"
VOLUME = "vtkMRMLScalarVolumeNode"


class Results:
    """``node`` is a text node with the engine's record and small files. It refers to all the others."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self.record = json.loads(node.GetText())

    @classmethod
    def load(cls, folder: Path, inputs: str) -> "Results":
        """``inputs`` stands for what was asked, to tell later whether it has changed."""
        record = json.loads((folder / "result.json").read_bytes())
        record["files"] = {name: base64.b64encode((folder / name).read_bytes()).decode() for name in KEPT_FILES}
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTextNode", _("Beam suggestion"))
        node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
        node.SetText(json.dumps(record | {"inputs": inputs}), vtk.VTK_ENCODING_UTF_8)
        results = cls(node)
        try:
            results._fill(folder)
        except Exception:
            results.remove()
            raise
        return results

    @property
    def plan_names(self) -> list[str]:
        return [plan["name"] for plan in self.record["plans"]]

    @property
    def shown(self) -> int:
        return int(self.node.GetAttribute("shown") or 0)

    @property
    def isocentre_ras(self) -> np.ndarray:
        return moved(LPS_TO_RAS, np.array(self.record["isocentre_lps"]))

    @property
    def whole(self) -> bool:
        """False once the user has deleted a node that showing a plan needs."""
        roles = ["density", "beams", "labels", "table", *(f"isodose{level}" for level in ISODOSE_COLOURS)]
        return all(map(self.get, [*roles, *(f"dose{index}" for index in range(len(self.plan_names)))]))

    def beams(self, index: int = 0) -> np.ndarray:
        """[n, 2]: gantry and couch. A planning system's dose has none."""
        return np.array(self.record["plans"][index]["beams"] or [], float).reshape(-1, 2)

    def file(self, name: str) -> bytes:
        return base64.b64decode(self.record["files"][name])

    def get(self, role: str) -> Any:
        return self.node.GetNodeReference(role)

    def show(self, index: int) -> None:
        """Draw one plan's beams, isodoses and histograms."""
        beams, dose = self.beams(index), Image.of_volume(self.get(f"dose{index}"))
        directions = moved(LPS_TO_RAS, to_source(beams, self.record["position"]))
        ends = self.isocentre_ras + meshes.BEAM_MM * directions
        self.get("beams").SetAndObservePolyData(meshes.rods(self.isocentre_ras, ends))
        labels = self.get("labels")
        with slicer.util.NodeModify(labels):
            labels.RemoveAllControlPoints()
            for number, end in enumerate(ends, 1):
                labels.AddControlPoint(vtk.vtkVector3d(*end), str(number))
        for level in ISODOSE_COLOURS:
            surface = meshes.isosurface(dose, self.record["dose_gy"] * level / 100)
            self.get(f"isodose{level}").SetAndObservePolyData(surface)
        self._remove_chart()
        self._keep("chart", self._chart(index))
        self.node.SetAttribute("shown", str(index))

    def remove(self) -> None:
        self._remove_chart()
        owned = [self.node.GetNthNodeReference("owned", n) for n in range(self.node.GetNumberOfNodeReferences("owned"))]
        remove_nodes([*owned, self.node])

    def _fill(self, folder: Path) -> None:
        density = Image.read(folder / "density.nrrd")
        _window(density.fill(self._add("density", VOLUME, _("Relative density"))), 0, 2.4)
        body = Image((density.array > 0).astype(np.float32), density.ijk_to_ras)
        skin = self._model("skin", _("Head"), "#d8cfc4", meshes.isosurface(body, 0.5, smooth=True))
        skin.SetOpacity(0.12)
        skin.SetVisibility2D(False)
        for key, title in self.record["structures"].items():
            mask = Image.read(folder / "structures" / f"{key}.nrrd")
            self._model(key, title, colour_of(key), meshes.isosurface(mask, 0.5, smooth=True))
        for index, name in enumerate(self.plan_names):
            volume = self._add(f"dose{index}", VOLUME, _("Dose in Gy: {plan}").format(plan=name))
            _window(Image.read(folder / f"dose_{index + 1}.nrrd").fill(volume), 0, 1.3 * self.record["dose_gy"])
        for level, colour in ISODOSE_COLOURS.items():
            display = self._model(f"isodose{level}", _("Isodose {level} %").format(level=level), colour)
            display.SetVisibility3D(False)
            display.SetSliceIntersectionThickness(1)
        self._model("beams", _("Beams"), "#f5e08a").SetVisibility2D(False)
        self._add_labels()
        header, *lines = side_by_side(self.record["comparison"])
        self._keep("table", table_node(_("Plan comparison"), dict(zip(header, zip(*lines)))))
        self.show(0)

    def _add_labels(self) -> None:
        labels = self._add("labels", "vtkMRMLMarkupsFiducialNode", _("Beam numbers"))
        labels.SetLocked(True)
        display = labels.GetDisplayNode()
        display.SetViewNodeIDs(layout.VIEW_IDS[:1])
        display.SetSelectedColor(1, 1, 1)
        display.SetOccludedVisibility(True)
        display.SetOccludedOpacity(0.8)
        display.SetGlyphScale(0.8)
        display.SetTextScale(3.6)

    def _chart(self, index: int) -> Any:
        """The shown plan in full lines, and dashed the first plan, or the last if that is the one shown."""
        dvh, names = self.record["dvh"], self.plan_names
        shown, other = names[index], names[0 if index else -1]
        series = [
            Series(title, dvh["dose_gy"], dvh["volume_percent"][shown][key], "line", _rgb(colour_of(key)))
            for key, title in self.record["structures"].items()
        ]
        series += [
            Series(
                f"{title}, {other}", dvh["dose_gy"], dvh["volume_percent"][other][key], "dashed", _rgb(colour_of(key))
            )
            for key, title in list(self.record["structures"].items())[:2]
        ]
        chart = chart_node(_("DVH: {plan}").format(plan=shown), _("Dose (Gy)"), _("Volume (%)"), series)
        chart.SetXAxisRangeAuto(False)
        # The legend lies in the top right corner, so leave room there.
        chart.SetXAxisRange(0, 1.6 * dvh["dose_gy"][-1])
        return chart

    def _remove_chart(self) -> None:
        if chart := self.get("chart"):
            remove_nodes(chart_parts(chart))

    def _model(self, role: str, name: str, colour: str, mesh: Any = None) -> Any:
        """Returns its display node."""
        model = self._add(role, MODEL, name)
        model.SetAndObservePolyData(mesh or vtk.vtkPolyData())
        model.SetSelectable(False)
        display = model.GetDisplayNode()
        display.SetViewNodeIDs(layout.VIEW_IDS)
        display.SetColor(*_rgb(colour))
        display.SetAmbient(0.2)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(3)
        return display

    def _add(self, role: str, kind: str, name: str) -> Any:
        node = slicer.mrmlScene.AddNewNodeByClass(kind, name)
        node.CreateDefaultDisplayNodes()
        return self._keep(role, node)

    def _keep(self, role: str, node: Any) -> Any:
        self.node.SetNodeReferenceID(role, node.GetID())
        self.node.AddNodeReferenceID("owned", node.GetID())
        return node


def _rgb(colour: str) -> list[float]:
    return [part / 255 for part in bytes.fromhex(colour[1:])]


def _window(volume: Any, lowest: float, highest: float) -> None:
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevelMinMax(lowest, highest)
