"""The real panel, on Slicer's real scene and views, with the engine in its worker process."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest

from beams.shapes import STORED_MODEL, beams_in
from enginekit.output import output_folder
from panel.faults import FAULTS, full_disk, suffer
from srsbeams.pipeline.cohort import planned_patients
from srsbeams.pipeline.demo import write_patient
from srsbeams.settings import ORGANS
from srsbeams.solids import Volume

slicer = pytest.importorskip("slicer")
ENTRY = Path(__file__).resolve().parents[2] / "BeamOrientation" / "BeamOrientation.py"
MODEL_KIND = "beam model"
STORED_SCENE = ENTRY.parents[1] / "Testing" / "panel" / "beams-scene-v1.mrb"


@pytest.fixture
def widget(app):
    return app.open(ENTRY)


def finish(app):
    runner = app.widget.logic.runner
    app.wait(lambda: not runner.running)
    assert not runner.error, runner.error


def press(app, button, *paths):
    app.user.paths += paths
    app.click(button)
    finish(app)


def shown_beams(ui):
    table = ui.beamsTable
    return [[float(table.item(row, column).text()) for column in (0, 1)] for row in range(table.rowCount - 1)]


def test_the_self_test_passes_and_other_plans_join_its_results(app, widget, tmp_path):
    app.modules["BeamOrientation"].BeamOrientationTest().runTest()
    assert widget.logic.results.plan_names == ["optimiser", "template"]
    (tmp_path / "mine.csv").write_text("gantry_deg,couch_deg\n0,0\n120,0\n240,0\n")
    press(app, widget.panel.ui.compareButton, [tmp_path / "mine.csv"])
    assert widget.logic.results.get("table").GetCellText(0, 3) == "3" and not widget.logic.outdated
    app.user.paths.append([tmp_path / "absent.dcm"])
    app.click(widget.panel.ui.compareButton)
    app.wait(lambda: not widget.logic.runner.running)
    assert "absent.dcm" in widget.panel.bar.label.text and not widget.logic.outdated


def test_from_files_to_edited_beams_exports_and_a_saved_scene(app, widget, rtstruct, tmp_path):
    ui, logic = widget.panel.ui, widget.logic
    assert not ui.suggestButton.enabled
    rtstruct = Path(shutil.copy(rtstruct, tmp_path))
    press(app, ui.openButton, [rtstruct])
    boxes = widget.panel.structures.organ_boxes
    assert (ui.targetBox.currentText, boxes["nerve_left"].currentText) == ("PTV_1", "OpticNrv_L")
    app.choose(boxes["chiasm"], "None")
    assert ui.missingLabel.text == "Not found: chiasm."
    ui.modelPath.currentPath = str(STORED_MODEL)
    press(app, ui.suggestButton)
    assert logic.results.plan_names == ["refined", "ann3 (synthetic)", "template"]
    assert "synthetic" in ui.notesLabel.text and "chiasm" in ui.notesLabel.text
    assert shown_beams(ui) == logic.results.beams().tolist()
    red, green, blue = app.pixels(slicer.app.layoutManager().sliceWidget("BeamsAxial").sliceView()).reshape(-1, 3).T
    assert ((red > 240) & (abs(green - 127.0) < 9) & (blue < 60)).sum() > 20, "the prescription's isodose should show"

    app.choose(ui.planBox, "template")
    nodes = slicer.mrmlScene.GetNumberOfNodes()
    ui.beamsTable.item(0, 0).setText("9o")
    assert "9o is not an angle" in widget.panel.bar.label.text and shown_beams(ui)[0] == [210, 0]
    ui.beamsTable.item(0, 0).setText("222,5")
    finish(app)
    edited, *_, template = logic.results.record["comparison"]
    assert (edited["plan"], shown_beams(ui)[:2]) == ("edited", [[222.5, 0], [270, 0]])
    assert edited["brainstem_max_percent"] != template["brainstem_max_percent"]
    assert slicer.mrmlScene.GetNumberOfNodes() <= nodes + 2, "only the fourth plan's dose should be new"

    app.save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear(False)
    assert not ui.resultsSection.visible and ui.targetBox.count == 0
    app.load_scene(tmp_path / "scene.mrb")
    assert shown_beams(ui)[0] == [222.5, 0] and boxes["chiasm"].currentText == "None"
    app.choose(ui.planBox, "refined")
    press(app, ui.csvButton, tmp_path / "beams.csv")
    press(app, ui.rtplanButton, tmp_path / "plan.dcm")
    assert beams_in(tmp_path / "beams.csv")[0].tolist() == [222.5, 0]
    assert pydicom.dcmread(tmp_path / "plan.dcm").BeamSequence[0].ControlPointSequence[0].GantryAngle == 222.5
    press(app, ui.rtplanButton, rtstruct)
    assert "one of the inputs" in widget.panel.bar.label.text
    for change, undo in [
        (lambda: ui.doseBox.setValue(20), lambda: ui.doseBox.setValue(18)),
        (lambda: setattr(ui.modelPath, "currentPath", ""), lambda: logic.state.change(model=str(STORED_MODEL))),
        (lambda: (rtstruct.write_bytes(b"edited"), app.come_back()), lambda: (rtstruct.unlink(), app.come_back())),
    ]:
        change()
        press(app, ui.csvButton, tmp_path / "stale.csv")
        assert "Suggest again" in ui.notesLabel.text and not (tmp_path / "stale.csv").exists()
        undo()
        assert "Suggest again" not in ui.notesLabel.text


def test_a_scene_of_format_version_1_opens_and_its_organs_fill_their_histogram(app, widget, tmp_path):
    app.load_scene(STORED_SCENE)
    ui = widget.panel.ui
    press(app, ui.csvButton, tmp_path / "beams.csv")
    assert shown_beams(ui)[:2] == beams_in(tmp_path / "beams.csv")[:2].tolist() == [[35, 285], [70, 285]]
    app.choose(ui.planBox, "template")
    app.choose(ui.planBox, "optimiser")
    chart = slicer.mrmlScene.GetSingletonNode("BeamsOrganPlot", "vtkMRMLPlotViewNode").GetPlotChartNode()
    row = widget.logic.results.record["comparison"][0]
    hottest_gy = max(row[f"{organ}_max_percent"] for organ in ORGANS) / 100 * ui.doseBox.value
    assert chart.GetNumberOfPlotSeriesNodes() == len(ORGANS) + 1
    assert 0.5 < hottest_gy / chart.GetXAxisRange()[1] < 1
    assert len(slicer.util.getNodesByClass("vtkMRMLPlotChartNode")) == 2


@pytest.mark.parametrize("kind", ["Linear", "Grid"])
def test_a_segmentation_and_a_ct_under_a_transform(app, widget, structures, case, kind, tmp_path):
    from SlicerJobsLib.images import LPS_TO_RAS, Image, translation

    ui, scene = widget.panel.ui, slicer.mrmlScene
    grid = Volume.covering(structures[0].bounds_lps, 2.0)
    to_ras, points = LPS_TO_RAS @ translation(grid.origin_lps) @ np.diag([2, 2, 2, 1]), grid.points()
    hounsfield = np.where(structures[0].contains(points), 0, -1000).astype(np.int16)
    ct = Image(hounsfield, to_ras).fill(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT DOE^JANE"))
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Head DOE^JANE: 1/2")
    for name, solid in (("Hirnstamm", structures[1]), ("=<b>Läsion & co", structures[7])):
        mask = Image(solid.contains(points).astype(np.uint8), to_ras)
        segmentation.AddSegmentFromBinaryLabelmapRepresentation(mask.oriented(), name)
    transform = scene.AddNewNodeByClass(f"vtkMRML{kind}TransformNode")
    if kind == "Linear":
        transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(translation((40, -24, 10))))
    else:
        field = Image(np.full((2, 2, 2, 3), (40.0, -24, 10)), translation([-999] * 3) @ np.diag([2000, 2000, 2000, 1]))
        transform.SetAndObserveTransformToParent(field.grid_transform())
    for node in (ct, segmentation):
        node.SetAndObserveTransformNodeID(transform.GetID())
    app.choose(ui.segmentationSelector, "Head")
    finish(app)
    app.choose(ui.ctSelector, "CT")
    app.choose(ui.targetBox, "Läsion")
    press(app, ui.suggestButton)
    record = widget.logic.results.record
    assert record["isocentre_lps"] == pytest.approx(case.isocentre_lps + np.array([-40, 24, 10]), abs=0.7)
    assert record["organs"] == {"brainstem": "Hirnstamm"} and segmentation.GetParentTransformNode() is transform
    assert ui.headingLabel.text.startswith("=<b>Läsion & co, ")
    files = [widget.logic.results.file(name) for name in ("report.html", "plan.dcm", "beams.csv")]
    assert not any(b"DOE^" in data or b"DOE_" in data for data in [*files, str(record["notes"]).encode()])
    assert b"<b>L" not in files[0] and not widget.logic.outdated
    if kind == "Linear":
        app.save_scene(tmp_path / "scene.mrb")
        scene.Clear()
        app.load_scene(tmp_path / "scene.mrb")
        assert not widget.logic.outdated
        # Moving it for good changes neither its parent nor the number of its voxels.
        moved = widget.logic.state.reference("segmentation")
        moved.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(translation((4, 0, 0))))
    else:
        slicer.util.arrayFromVolume(ct)[0] = 3000
        slicer.util.arrayFromVolumeModified(ct)
    assert widget.logic.outdated


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_loses_neither_the_model_nor_the_plan_on_show(app, widget, tmp_path, fault):
    app.load_scene(STORED_SCENE)
    folder, results = tmp_path / "model", widget.logic.results.node
    with output_folder(folder, MODEL_KIND) as output:
        shutil.copytree(STORED_MODEL, output.staging, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    app.user.paths += [STORED_MODEL / "plans.csv", folder]
    suffer(app, fault, lambda: app.click(widget.panel.ui.trainTableButton), folder, MODEL_KIND)
    assert app.widget.panel.ui.openButton.enabled and not app.widget.logic.state.choices.model
    if fault != "close the scene":
        assert app.widget.logic.require_results().node is results and not app.widget.logic.outdated


def test_a_full_disk_while_beams_are_suggested_keeps_the_plan_on_show(app, widget, rtstruct):
    app.load_scene(STORED_SCENE)
    widget.logic.state.change(files=[str(rtstruct)])
    before = widget.logic.results, slicer.mrmlScene.GetNumberOfNodes()
    with full_disk(500_000):
        app.click(widget.panel.ui.suggestButton)
        app.wait(lambda: not widget.logic.runner.running)
    assert "free disk space" in widget.panel.bar.label.text
    assert (widget.logic.require_results(), slicer.mrmlScene.GetNumberOfNodes()) == before


def test_training_and_evaluating(app, widget, tmp_path):
    ui = widget.panel.ui
    press(app, ui.trainTableButton, STORED_MODEL / "plans.csv", tmp_path / "model")
    assert ui.modelPath.currentPath == str(tmp_path / "model")
    assert "22 lesions used" in ui.trainingLabel.text and "ann1 (synthetic)" in ui.trainingLabel.text
    write_patient(tmp_path / "later", planned_patients(3, 1)[0])
    press(app, ui.evaluateButton, tmp_path / "later", tmp_path / "evaluation")
    assert "nearest plan" in Path(app.user.opened[0]).read_text(encoding="utf-8")
