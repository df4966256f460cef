"""A suggestion as ordinary scene nodes. They hold all of it, so a saved scene needs no other file."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from BeamOrientationLib import histograms, layout
from enginekit.grid import moved
from SlicerJobsLib import meshes
from SlicerJobsLib.images import LPS_TO_RAS, Image, read_into
from SlicerJobsLib.nodes import MODEL, VOLUME, NodeSet, remove_nodes, rgb, set_window
from SlicerJobsLib.tables import chart_parts, table_node
from srsbeams.angles import to_source
from srsbeams.figures import ISODOSE_COLOURS, colour_of, side_by_side

KEPT_FILES = ("beams.csv", "plan.dcm", "report.html", "cost_map.png")
BEAM_MM = 150.0
BEAM_RADIUS_MM = 1.3


class Results(NodeSet):
    """``node`` is a text node with the engine's record and small files. It refers to all the others."""

    parts_role = "owned"

    def __init__(self, node: Any) -> None:
        super().__init__(node, "beams", _("Beam suggestion"))
        self.record = json.loads(node.GetText())

    @classmethod
    def load(cls, folder: Path, inputs: dict[str, Any]) -> "Results":
        """``inputs`` joins the record. It stands for what was asked, to tell later whether it has changed."""
        record = json.loads((folder / "result.json").read_bytes())
        record["files"] = {name: base64.b64encode((folder / name).read_bytes()).decode() for name in KEPT_FILES}
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTextNode", _("Beam suggestion"))
        node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
        node.SetText(json.dumps(record | inputs), vtk.VTK_ENCODING_UTF_8)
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
        return moved(LPS_TO_RAS, np.array(self.record["isocentre_lps"], float))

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

    def show(self, index: int) -> None:
        """Draw one plan's beams, isodoses and histograms."""
        beams, dose = self.beams(index), Image.of_volume(self.get(f"dose{index}"))
        directions = moved(LPS_TO_RAS, to_source(beams, self.record["position"]))
        ends = self.isocentre_ras + BEAM_MM * directions
        rays = meshes.lines(np.stack(np.broadcast_arrays(self.isocentre_ras, ends), axis=1))
        rods = meshes.through(vtk.vtkTubeFilter(radius=BEAM_RADIUS_MM, number_of_sides=12, capping=True), rays)
        self.get("beams").SetAndObservePolyData(rods)
        labels = self.get("labels")
        with slicer.util.NodeModify(labels):
            labels.RemoveAllControlPoints()
            for number, end in enumerate(ends, 1):
                labels.AddControlPoint(vtk.vtkVector3d(*end), str(number))
        for level in ISODOSE_COLOURS:
            surface = meshes.isosurface(dose, self.record["dose_gy"] * level / 100)
            self.get(f"isodose{level}").SetAndObservePolyData(surface)
        self._remove_charts()
        shown, other = self.plan_names[index], self.plan_names[0 if index else -1]
        for role, make in {"chart": histograms.of_target, "organChart": histograms.of_organs}.items():
            chart = make(self.record, shown, other)
            self.keep(role, chart, chart_parts(chart))
        self.node.SetAttribute("shown", str(index))

    def remove(self) -> None:
        self._remove_charts()
        super().remove()

    def _fill(self, folder: Path) -> None:
        density = Image.read(folder / "density.nrrd")
        set_window(density.fill(self.add("density", VOLUME, _("Relative density"))), 0, 2.4)
        skin = self._model("skin", _("Head"), "#d8cfc4", meshes.surface(density))
        skin.SetOpacity(0.12)
        skin.SetVisibility2D(False)
        for key, title in self.record["structures"].items():
            self._model(key, title, colour_of(key), meshes.surface(Image.read(folder / "structures" / f"{key}.nrrd")))
        for index, name in enumerate(self.plan_names):
            volume = self.add(f"dose{index}", VOLUME, _("Dose in Gy: {plan}").format(plan=name))
            set_window(read_into(volume, folder / f"dose_{index + 1}.nrrd"), 0, 1.3 * self.record["dose_gy"])
        for level, colour in ISODOSE_COLOURS.items():
            display = self._model(f"isodose{level}", _("Isodose {level} %").format(level=level), colour)
            display.SetVisibility3D(False)
            display.SetSliceIntersectionThickness(1)
        self._model("beams", _("Beams"), "#f5e08a").SetVisibility2D(False)
        self._add_labels()
        header, *lines = side_by_side(self.record["comparison"])
        self.keep("table", table_node(_("Plan comparison"), dict(zip(header, zip(*lines)))))
        self.show(0)

    def _add_labels(self) -> None:
        labels = self.add("labels", "vtkMRMLMarkupsFiducialNode", _("Beam numbers"))
        labels.CreateDefaultDisplayNodes()
        labels.SetLocked(True)
        display = labels.GetDisplayNode()
        display.SetViewNodeIDs(layout.VIEW_IDS[:1])
        display.SetSelectedColor(1, 1, 1)
        display.SetOccludedVisibility(True)
        display.SetOccludedOpacity(0.8)
        display.SetGlyphScale(0.8)
        display.SetTextScale(3.6)

    def _remove_charts(self) -> None:
        for chart in filter(None, map(self.get, layout.PLOTS)):
            remove_nodes(chart_parts(chart))

    def _model(self, role: str, name: str, colour: str, mesh: Any = None) -> Any:
        """Returns its display node."""
        model = self.add(role, MODEL, name)
        model.CreateDefaultDisplayNodes()
        model.SetAndObservePolyData(mesh or vtk.vtkPolyData())
        model.SetSelectable(False)
        display = model.GetDisplayNode()
        display.SetViewNodeIDs(layout.VIEW_IDS)
        display.SetColor(*rgb(colour))
        display.SetAmbient(0.2)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(3)
        return display
