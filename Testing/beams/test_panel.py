"""The real panel, on Slicer's real scene and views, with the engine in its worker process."""

from pathlib import Path

import numpy as np
import psutil
import pydicom
import pytest

from beams.shapes import STORED_MODEL, beams_in
from srsbeams.pipeline.cohort import planned_patients
from srsbeams.pipeline.demo import write_patient
from srsbeams.solids import Volume

slicer = pytest.importorskip("slicer")
ENTRY = Path(__file__).resolve().parents[2] / "BeamOrientation" / "BeamOrientation.py"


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
    assert "9o is not an angle" in widget.panel.bar.label.text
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
    ui.doseBox.value = 20
    press(app, ui.csvButton, tmp_path / "stale.csv")
    assert "Suggest again" in ui.notesLabel.text and not (tmp_path / "stale.csv").exists()


def test_a_segmentation_and_a_ct_under_a_transform(app, widget, structures, case):
    from SlicerJobsLib.nodes import LPS_TO_RAS, Image, translation

    ui, scene = widget.panel.ui, slicer.mrmlScene
    grid = Volume.covering(structures[0].bounds_lps, 2.0)
    to_ras, points = LPS_TO_RAS @ translation(grid.origin_lps) @ np.diag([2, 2, 2, 1]), grid.points()
    hounsfield = np.where(structures[0].contains(points), 0, -1000).astype(np.int16)
    ct = Image(hounsfield, to_ras).fill(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT"))
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Head: 1/2")
    for name, solid in (("Hirnstamm", structures[1]), ("Läsion", structures[7])):
        labels = slicer.vtkOrientedImageData()
        mask = Image(solid.contains(points).astype(np.uint8), to_ras).fill(slicer.vtkMRMLLabelMapVolumeNode())
        labels.ShallowCopy(mask.GetImageData())
        labels.SetGeometryFromImageToWorldMatrix(slicer.util.vtkMatrixFromArray(to_ras))
        segmentation.AddSegmentFromBinaryLabelmapRepresentation(labels, name)
    transform = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(translation((40, -25, 10))))
    for node in (ct, segmentation):
        node.SetAndObserveTransformNodeID(transform.GetID())
    app.choose(ui.segmentationSelector, "Head")
    finish(app)
    app.choose(ui.ctSelector, "CT")
    app.choose(ui.targetBox, "Läsion")
    press(app, ui.suggestButton)
    record = widget.logic.results.record
    assert record["isocentre_lps"] == pytest.approx(case.isocentre_lps + np.array([-40, 25, 10]), abs=0.7)
    assert record["organs"] == {"brainstem": "Hirnstamm"} and segmentation.GetParentTransformNode() is transform
    assert not widget.logic.outdated
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(translation((45, -25, 10))))
    assert widget.logic.outdated


def test_training_and_its_faults(app, widget, tmp_path):
    ui, runner = widget.panel.ui, widget.logic.runner
    before = set(psutil.Process().children(recursive=True))
    for stop in (runner.cancel, lambda: slicer.mrmlScene.Clear(False), app.reload):
        app.user.paths += [STORED_MODEL / "plans.csv", tmp_path / "model"]
        app.click(ui.trainTableButton)
        app.wait(lambda: set(psutil.Process().children(recursive=True)) - before)
        stop()
        app.wait(lambda: not set(psutil.Process().children(recursive=True)) - before, seconds=20)
        assert not runner.running and not (tmp_path / "model" / "model.json").exists()
    ui = app.widget.panel.ui
    press(app, ui.trainTableButton, STORED_MODEL / "plans.csv", tmp_path / "model")
    assert ui.modelPath.currentPath == str(tmp_path / "model")
    assert "22 lesions used" in ui.trainingLabel.text and "ann1 (synthetic)" in ui.trainingLabel.text
    write_patient(tmp_path / "later", next(planned_patients(3, 1)))
    press(app, ui.evaluateButton, tmp_path / "later", tmp_path / "evaluation")
    assert "nearest plan" in Path(app.user.opened[0]).read_text(encoding="utf-8")
