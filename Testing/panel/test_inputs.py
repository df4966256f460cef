"""The table of fractions and the tumour: what the user does, against what the engine is handed."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PySide6.QtGui import QTextDocumentFragment
from scipy.spatial.transform import Rotation

from motionmodel.io.tumour import read_tumour
from motionmodel.settings import CompareSettings

MARKUPS_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
FLIP = np.array([-1, -1, 1])
TO_WORLD = np.eye(4)
TO_WORLD[:3] = np.column_stack([Rotation.from_rotvec([20, -10, 30], degrees=True).as_matrix(), [5, -7, 11]])


def world_lps(point_ras):
    return (TO_WORLD @ [*point_ras, 1])[:3] * FLIP


def put_under_transform(node):
    import slicer

    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(TO_WORLD))
    node.SetAndObserveTransformNodeID(transform.GetID())


def put_under_warp(node):
    """Along S it stretches by half and shifts by 4 mm; the point (r, a, s) comes to (r + s² / 50, a, 1.5 s + 4)."""
    import slicer

    from SlicerJobsLib.images import Image, translation

    s = np.broadcast_to(np.arange(-60.0, 61, 2)[:, None, None], (61, 61, 61))
    field = Image(np.stack([s**2 / 50, 0 * s, s / 2 + 4], -1), translation((-60, -60, -60)) @ np.diag([2, 2, 2, 1]))
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    transform.SetAndObserveTransformToParent(field.grid_transform())
    node.SetAndObserveTransformNodeID(transform.GetID())


def put_under_shear(node):
    """The point (r, a, s) comes to (r + 0.4 s, a, 1.5 s + 4)."""
    import slicer

    put_under_transform(node)
    matrix = np.array([[1, 0, 0.4, 0], [0, 1, 0, 0], [0, 0, 1.5, 4], [0, 0, 0, 1]])
    node.GetParentTransformNode().SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))


def add_volume(name, value=1):
    """Voxels of 2 mm, with one bright at RAS (6, 4, 2)."""
    import slicer

    array = np.zeros((6, 7, 8), np.int16)
    array[1, 2, 3] = value
    return slicer.util.addVolumeFromArray(array, np.diag([2.0, 2, 2, 1]), name)


def handed_over(user, folder):
    from MotionModelVariationLib.scene_inputs import write_course

    state = user.logic.state
    return json.loads(user.logic.wait(write_course(state, state.fractions, folder)).read_bytes())["fractions"]


def tumour_handed_over(user, folder):
    from MotionModelVariationLib import tumour

    return read_tumour(CompareSettings(tumour=tumour.write(user.logic.state, folder)))


def test_corrections_to_the_table_reach_the_engine(user, sample, tmp_path):
    import qt

    ui = user.ui
    user.press("addFolder", sample / "course")
    assert user.rows() == [
        ["day1", "6 phases, reference", "Automatic"],
        ["day2", "6 phases", "Automatic"],
        ["day3", "6 phases", "Automatic"],
    ]
    user.press("remove")
    ui.fractionTable.selectRow(1)
    user.press("fractionUp")
    ui.fractionTable.item(0, 0).setText("=Día/3")
    ui.phaseList.item(0).setCheckState(qt.Qt.Unchecked)
    ui.phaseList.currentRow = 5
    user.press("phaseUp")
    user.choose("exhale", "2")
    assert user.rows() == [["=Día_3", "5 phases, reference", "2"], ["day2", "6 phases", "Automatic"]]
    first, second = handed_over(user, tmp_path)
    assert [phase["files"] for phase in first["phases"]] == [
        [str(sample / "course" / "day3" / f"phase_{n}.nrrd")] for n in (1, 2, 3, 5, 4)
    ]
    assert (first["name"], first["reference_phase"], second["reference_phase"]) == ("=Día_3", 1, None)

    ui.fractionTable.selectRow(1)
    user.press("reference")
    ui.fractionTable.item(1, 0).setText("Tuesday")
    assert "--reference-fraction=Tuesday" in user.logic.state.settings.arguments()


def test_files_become_one_fraction_and_are_not_added_twice(user, sample):
    files = sorted((sample / "course" / "day2").glob("phase_*"), reverse=True)
    user.press("addFiles", files)
    assert [phase.label for phase in user.logic.state.fractions[0].phases] == list("012345")
    user.press("addFolder", sample / "course" / "day2", fails=True)
    assert "already" in user.message and len(user.rows()) == 1


def test_a_folder_without_scans_is_named(user, tmp_path):
    user.press("addFolder", tmp_path, fails=True)
    assert str(tmp_path) in user.message and not user.ui.runButton.enabled


def test_volumes_are_handed_over_in_natural_order_where_they_lie(user, tmp_path):
    user.press("fromScene", fails=True)
    for number in (10, 9, 2):
        put_under_transform(add_volume(f"phase{number}", number))
    user.start("fromScene")
    user.press("addNodes")
    [fraction] = handed_over(user, tmp_path)
    images = [sitk.ReadImage(phase["files"][0]) for phase in fraction["phases"]]
    assert [image[image.TransformPhysicalPointToIndex(world_lps((6, 4, 2)))] for image in images] == [2, 9, 10]


@pytest.mark.parametrize("deform", [put_under_warp, put_under_shear])
def test_a_volume_a_segment_and_an_roi_agree_under_a_deforming_transform(user, tmp_path, deform):
    """Both transforms take RAS (10, 14, 20) to (18, 14, 34)."""
    import slicer

    from enginekit.images import read_volume
    from MotionModelVariationLib.tumour import new_roi, segment_of
    from SlicerJobsLib.images import Image

    cube = np.zeros((32, 28, 24), np.uint8)
    cube[17:24, 11:18, 7:14] = 1
    volume = slicer.util.addVolumeFromArray(cube * np.int16(1000) - 1000)
    segmentation, roi = segment_of(Image(cube, np.eye(4)), "GTV", (1, 0, 0)), new_roi()
    roi.SetCenter(10, 14, 20)
    roi.SetSize(7, 7, 7)
    for node in (volume, segmentation, roi):
        deform(node)
    user.logic.add_nodes([volume])
    array, grid = read_volume(Path(handed_over(user, tmp_path)[0]["phases"][0]["files"][0]))
    np.testing.assert_allclose(grid.points(array > -500).mean(0), (-18, -14, 34), atol=0.4)
    assert np.median(array) == -1000 and (slicer.util.arrayFromVolume(volume) == cube * np.int16(1000) - 1000).all()
    for name in ("GTV", "Tumour"):
        user.choose("tumour", name)
        tumour = tumour_handed_over(user, tmp_path)
        np.testing.assert_allclose(tumour.centre_lps, (-18, -14, 34), atol=0.4, err_msg=name)
        assert tumour.volume_cc == pytest.approx(1.5 * 0.7**3, rel=0.25), name


@pytest.mark.parametrize(("system", "centre"), [("RAS", [10, 20, 30]), ("LPS", [-10, -20, 30])])
def test_a_markups_file_in_either_system_gives_the_same_tumour(user, tmp_path, system, centre):
    import slicer

    roi = {"type": "ROI", "coordinateSystem": system, "roiType": "Box", "center": centre, "size": [20.0, 10.0, 10.0]}
    roi |= {"orientation": np.eye(3).ravel().tolist(), "controlPoints": [{"position": centre}]}
    (tmp_path / "Box.mrk.json").write_text(json.dumps({"@schema": MARKUPS_SCHEMA, "markups": [roi]}))
    slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "Box.mrk.json"), "Box")
    user.choose("tumour", "Box")
    np.testing.assert_allclose(tumour_handed_over(user, tmp_path).centre_lps, (-10, -20, 30), atol=0.3)


def test_the_names_of_nodes_stay_in_the_panel_and_stay_text(user, tmp_path):
    import slicer

    name = "=<b>DOE^JANE</b> 50%;"
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    volumes = [add_volume(name, n + 1) for n in range(3)]
    for n, volume in enumerate(volumes):
        sequence.SetDataNodeAtValue(volume, str(n))
    user.logic.add_nodes([sequence, *volumes])
    assert "DOE" not in json.dumps(handed_over(user, tmp_path))
    assert not [path for path in tmp_path.iterdir() if b"DOE" in path.read_bytes()]
    user.app.save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear()
    user.app.load_scene(tmp_path / "scene.mrb")
    user.ui.fractionTable.selectRow(1)
    assert user.ui.phaseList.item(0).text() == name
    assert QTextDocumentFragment.fromHtml(user.ui.fractionTable.item(0, 1).toolTip()).toPlainText() == name


def test_emptying_a_path_is_noticed(user):
    from MotionModelVariationLib.fractions import Fraction

    user.logic.state.fractions = (Fraction("day1", "projections", "/scan"),)
    for path in ("/somewhere", ""):
        user.ui.folderEdit.currentPath = user.ui.signalEdit.currentPath = path
        assert user.logic.state.folder == user.logic.state.fractions[0].signal == path


def test_what_is_edited_in_files_or_voxels_changes_a_fractions_stamp(user, tmp_path):
    import slicer

    from MotionModelVariationLib.fractions import Fraction
    from MotionModelVariationLib.scene_inputs import stamp
    from SlicerJobsLib.stamps import same

    (tmp_path / "scan" / "frames").mkdir(parents=True)
    volume, frame, state = add_volume("phase"), tmp_path / "scan" / "frames" / "1.his", user.logic.state
    state.fractions = (Fraction("day1", "projections", str(tmp_path / "scan")),)
    user.logic.add_nodes([volume])

    def changed_by(edit):
        before = [stamp(state, fraction) for fraction in state.fractions]
        edit()
        return [not same(old, stamp(state, fraction)) for old, fraction in zip(before, state.fractions)]

    def paint():
        slicer.util.arrayFromVolume(volume)[0, 0, 0] = 7
        slicer.util.arrayFromVolumeModified(volume)

    def save_and_load():
        user.app.save_scene(tmp_path / "scene.mrb")
        slicer.mrmlScene.Clear()
        user.app.load_scene(tmp_path / "scene.mrb")
        assert stamp(state, state.fractions[1])

    assert changed_by(frame.touch) == changed_by(lambda: frame.write_text("new")) == [True, False]
    assert changed_by(paint) == changed_by(lambda: put_under_transform(volume)) == [False, True]
    assert changed_by(save_and_load) == changed_by((tmp_path / "scan" / ".DS_Store").touch) == [False, False]


def test_a_sequence_is_a_fraction_and_its_deletion_is_named(user, tmp_path):
    import slicer

    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "Monday")
    for n in range(3):
        sequence.SetDataNodeAtValue(add_volume("frame", n + 1), str(10 * n))
    user.start("fromScene")
    user.press("addNodes")
    [fraction] = handed_over(user, tmp_path)
    assert fraction["name"] == "Fraction 1"
    assert [sitk.ReadImage(phase["files"][0])[3, 2, 1] for phase in fraction["phases"]] == [1, 2, 3]
    slicer.mrmlScene.RemoveNode(sequence)
    user.press("run", fails=True)
    assert "Fraction 1: phase 0 is no longer in the scene" in user.message


def test_an_roi_is_placed_and_dragged_with_the_mouse(user, sample, tmp_path):
    import slicer

    user.press("addFolder", sample / "course")
    user.press("place")
    user.press("run", fails=True)
    assert "has no volume" in user.message
    slicer.app.layoutManager().sliceWidget("Green").mrmlSliceNode().JumpSliceByOffsetting(0, 0, 0)
    for corner in ((-20, 0, -15), (20, 0, 15)):
        user.app.drag("Green", corner, corner)
    # Exactly on the outline, Slicer picks the outline and not the handle.
    user.app.drag("Green", (22, 0, 0), (42, 0, 0))
    tumour = tumour_handed_over(user, tmp_path)
    np.testing.assert_allclose(tumour.centre_lps, (-10, 0, 0), atol=1.5)
    assert tumour.volume_cc == pytest.approx(6 * 3 * 3, rel=0.12)

    user.ui.fractionTable.selectRow(1)
    user.press("reference")
    user.press("run", fails=True)
    assert "marked on day1, but the reference is now day2" in user.message


def test_an_roi_under_a_transform_is_handed_over_where_it_lies(user, tmp_path):
    import slicer

    roi = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", "Box")
    roi.SetCenter(10, 20, 30)
    roi.SetSize(60, 10, 10)
    put_under_transform(roi)
    user.choose("tumour", "Box")
    tumour = tumour_handed_over(user, tmp_path)
    np.testing.assert_allclose(tumour.centre_lps, world_lps((10, 20, 30)), atol=0.3)
    assert np.linalg.norm(tumour.points_lps - world_lps((38, 20, 30)), axis=1).min() < 1.5


def test_the_chosen_segment_is_handed_over_where_it_lies(user, tmp_path):
    import slicer

    from enginekit.errors import InputError

    volume = add_volume("CT")
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Structures")
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    ids = [segmentation.GetSegmentation().AddEmptySegment("", name) for name in ("Cord", "GTV")]
    mask = np.zeros((6, 7, 8), np.uint8)
    mask[1:4, 2:5, 3:6] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segmentation, ids[1], volume)
    put_under_transform(segmentation)
    user.choose("tumour", "Structures")
    with pytest.raises(InputError, match="Choose the segment"):
        tumour_handed_over(user, tmp_path)
    user.choose("segment", "Cord")
    with pytest.raises(InputError, match="Cord is empty"):
        tumour_handed_over(user, tmp_path)
    user.choose("segment", "GTV")
    np.testing.assert_allclose(tumour_handed_over(user, tmp_path).centre_lps, world_lps((8, 6, 4)), atol=0.3)


def test_every_setting_is_an_option_of_the_engine(user):
    from motionmodel.cli import _parser

    choices = {"method": "Paper", "alignment": "Nothing", "sorting": "Amplitude", "reconstructor": "RTK"}
    for box, text in (choices | {"position": "FFP"}).items():
        user.choose(box, text)
    for box, value in {"tolerance": 3.5, "spacing": 2.5, "modes": 4, "phases": 8}.items():
        getattr(user.ui, f"{box}Box").value = value
    given = _parser().parse_args(["run", "course", "--out=out", *user.logic.state.settings.arguments()])
    wanted = {"method": "paper", "alignments": ["none"], "sorting": "amplitude", "reconstructor": "rtk"}
    wanted |= {"patient_position": "FFP", "tolerance_mm": 3.5, "spacing_mm": 2.5, "modes": 4, "phases": 8}
    assert {name: getattr(given, name) for name in wanted} == wanted
