"""What the result views draw, against the phantom's known motion."""

import csv
import json
import shutil

import numpy as np
import pytest
from scipy import ndimage

from motionmodel.phantom.course import DAYS
from motionmodel.phantom.thorax import Thorax

FLIP = np.array([-1, -1, 1])


def true_motion_ras(name, points_ras):
    """From exhale to inhale, at points of day 1 and along its axes."""
    thorax = Thorax(0, DAYS[name][0])
    turn, shift = thorax.day.setup[:3, :3], thorax.day.setup[:3, 3]
    motion = thorax.displacement(points_ras * FLIP @ turn.T + shift, *thorax.weights(np.array([0, 0.5])))
    return motion @ turn * FLIP


def tumour_in_image(user, near_ras):
    """The centre of the bright blob that the sagittal view shows near a point, from its pixels alone."""
    import slicer

    grey = user.pixels("RightSagittal").min(2)[::-1]
    to_ras = slicer.util.arrayFromVTKMatrix(user.view("RightSagittal").mrmlSliceNode().GetXYToRAS())
    x, y = np.rint(np.linalg.solve(to_ras, [*near_ras, 1])[:2]).astype(int)
    blobs, _ = ndimage.label(ndimage.binary_opening(grey > 0.8 * grey[y, x], iterations=4))
    y, x = ndimage.center_of_mass(blobs == blobs[y, x])
    return (to_ras @ [x, y, 0, 1])[:3]


def centre(points):
    return (points.min(0) + points.max(0)) / 2


@pytest.mark.parametrize("name", ["day1", "day3"])
def test_arrows_point_the_way_the_tissue_moves(viewer, name):
    viewer.choose("fraction", name)
    viewer.choose("layout", "One day")
    for view, axes in {"RightCoronal": [0, 2], "RightSagittal": [1, 2], "RightAxial": [0, 1]}.items():
        tails, drawn = viewer.arrows(view)
        near = np.linalg.norm(tails, axis=1) < 45
        drawn, true = drawn[near][:, axes], true_motion_ras(name, tails[near])[:, axes]
        assert near.sum() > 5
        assert np.vdot(drawn, true) / np.linalg.norm(drawn) / np.linalg.norm(true) > 0.85, view


def test_slicers_own_transform_moves_points_the_same_way(viewer):
    to_parent = viewer.logic.day.get("Mode1").GetTransformToParent()
    [true] = true_motion_ras("day3", np.zeros((1, 3)))
    drawn = np.array(to_parent.TransformPoint(0, 0, 0))
    assert drawn @ true / np.linalg.norm(drawn) / np.linalg.norm(true) > 0.95


def test_arrows_reach_the_screen_follow_the_slice_and_can_be_hidden(viewer):
    with_arrows = viewer.coloured("RightCoronal")
    before, _ = viewer.arrows("RightCoronal")
    node = viewer.view("RightCoronal").mrmlSliceNode()
    node.SetSliceOffset(node.GetSliceOffset() + 20)
    after, _ = viewer.arrows("RightCoronal")
    assert abs(after[:, 1].mean() - before[:, 1].mean()) == pytest.approx(20, abs=0.01)
    viewer.app.click(viewer.ui.arrowsCheck)
    assert with_arrows > 3000 and viewer.coloured("RightCoronal") == 0


def test_two_days_stand_side_by_side_on_one_scale(viewer):
    viewer.choose("fraction", "day2")
    shown = [
        viewer.view(f"{side}Coronal").sliceLogic().GetBackgroundLayer().GetVolumeNode() for side in ("Left", "Right")
    ]
    assert [volume.GetName() for volume in shown] == ["day1 image", "day2 image"]
    left, right = (viewer.arrows(f"{side}Coronal")[1][:, 2].min() for side in ("Left", "Right"))
    assert right / left == pytest.approx(DAYS["day2"][0].diaphragm_mm / DAYS["day1"][0].diaphragm_mm, abs=0.1)


def test_phases_and_sliders_move_image_and_tumour_together(viewer):
    viewer.choose("fraction", "day1")
    viewer.choose("layout", "One day")
    viewer.app.click(viewer.ui.arrowsCheck)
    [true] = true_motion_ras("day1", np.zeros((1, 3)))
    outline, image = centre(viewer.model("tumourRight")), tumour_in_image(viewer, (0, 0, 0))

    def moved_as_in_truth():
        np.testing.assert_allclose(centre(viewer.model("tumourRight")) - outline, true, atol=2)
        np.testing.assert_allclose((tumour_in_image(viewer, true) - image)[1:], true[1:], atol=2)

    viewer.ui.phaseSlider.value = 3
    moved_as_in_truth()
    inhale = [slider.value for _, slider in viewer.panel.motion.sliders]
    viewer.ui.phaseSlider.value = 0
    for (_, slider), weight in zip(viewer.panel.motion.sliders, inhale):
        slider.value = weight
    assert viewer.logic.day.phase == 0
    moved_as_in_truth()
    viewer.press("reset")
    np.testing.assert_allclose(tumour_in_image(viewer, (0, 0, 0)), image, atol=0.1)


def test_play_steps_through_the_phases_until_another_fraction_is_chosen(viewer):
    browser = viewer.logic.day.get("Browser")
    viewer.press("play")
    viewer.app.wait(lambda: viewer.ui.phaseSlider.value >= 1, seconds=30)
    viewer.choose("fraction", "day2")
    assert not browser.GetPlaybackActive() and viewer.ui.playButton.text == "Play"


def test_a_large_course_reads_phases_only_when_played(user, computed, tmp_path, monkeypatch):
    monkeypatch.setattr("MotionModelVariationLib.loading.PHASE_BYTES", 0)
    user.press("open", shutil.copytree(computed, tmp_path / "results"))
    assert not user.logic.day.get("Browser")
    user.press("play")
    assert user.logic.day.get("Phases").GetNumberOfDataNodes() == 6 and user.ui.playButton.checked
    volumes = user.logic.results.node.GetScene().GetNodesByClass("vtkMRMLScalarVolumeNode")
    assert not [one for one in volumes if "phases" in one.GetName()], "the day's image should be the only proxy"
    user.choose("fraction", "day2")
    shutil.rmtree(tmp_path / "results")
    user.press("play", fails=True)
    assert "no longer in" in user.message and not user.ui.playButton.checked


def test_the_unexplained_map_lights_the_day_that_changed(viewer):
    viewer.app.click(viewer.ui.arrowsCheck)
    viewer.app.click(viewer.ui.unexplainedCheck)
    changed = viewer.coloured("RightCoronal")
    viewer.choose("fraction", "day2")
    assert changed > viewer.coloured("RightCoronal") + 3000
    pixels = viewer.pixels("RightCoronal")
    assert np.count_nonzero(np.ptp(pixels[:, :50], axis=2) > 40) > 500, "its legend should stand at the left edge"
    viewer.app.click(viewer.ui.unexplainedCheck)
    assert not (np.ptp(viewer.pixels("RightCoronal")[:, :50], axis=2) > 40).any()


def test_tables_and_plots_hold_the_figures_of_the_csv_files(viewer, computed):
    with (computed / "metrics.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    viewer.choose("table", "Mode similarity")
    np.testing.assert_allclose(np.array(viewer.table()["EMN"], float), [float(row["emn"]) for row in rows], atol=6e-4)
    viewer.choose("plot", "EMN")
    viewer.choose("region", "Tumour")
    viewer.choose("shownAlignment", "Tumour")
    wanted = [row for row in rows if (row["region"], row["alignment"], row["mode"]) == ("tumour", "tumour", "2")]
    np.testing.assert_allclose(viewer.plot()["Mode 2"], [[2, 3], [float(row["emn"]) for row in wanted]], atol=1e-6)
    viewer.choose("layout", "Plot and table")
    for box in ("plot", "table"):
        for title in viewer.choices(box):
            viewer.choose(box, title)
            viewer.app.show()
            assert getattr(viewer, box)(), title


def test_an_unreliable_mode_is_marked_wherever_it_appears(user, computed, tmp_path):
    import slicer

    path = shutil.copytree(computed, tmp_path / "results") / "course.json"
    course = json.loads(path.read_bytes())
    for row in course["tables"]["spectrum"] + course["tables"]["metrics"]:
        row["reliable"] = "no" if (row["fraction"], row["mode"]) == ("day3", 2) else "yes"
    path.write_text(json.dumps(course))
    user.press("open", path.parent)
    assert user.choices("mode") == ["Mode 1", "Mode 2 (not reliable)", "Mode 3"]
    user.choose("mode", "Mode 2")
    assert "artefact" in user.ui.modeLabel.text
    models = (user.logic.results.get(f"arrowsMotion{view}") for view in ("LeftCoronal", "RightCoronal", "Right3D"))
    titles = [slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model).GetTitleText() for model in models]
    assert titles == ["Mode 2 (mm/SD)", "Mode 2 (mm/SD): NOT RELIABLE", "Mode 2 (mm/SD): NOT RELIABLE"]
    for plot, at in {"Dot product": 3, "Eigenvalue": 2}.items():
        user.choose("plot", plot)
        assert set(user.plot()["Not reliable"][0]) == {at}
    user.choose("table", "Eigenvalues")
    assert user.table()["Reliable"].count("no") == 1


def test_the_envelope_is_the_tumour_swept_along_its_path(viewer, truth):
    import slicer

    viewer.choose("fraction", "day1")
    viewer.press("envelope")
    [segmentation] = viewer.logic.day.exports
    tumour = viewer.model("tumourRight")
    [segment_id] = segmentation.GetSegmentation().GetSegmentIDs()
    swept = slicer.util.arrayFromModelPoints(model_of(segmentation, segment_id))
    assert swept[:, 2].max() == pytest.approx(tumour[:, 2].max(), abs=4)
    assert swept[:, 2].min() == pytest.approx(tumour[:, 2].min() - truth["day1"]["amplitude_lps"][2], abs=4)


def model_of(segmentation, segment_id):
    import slicer

    model = slicer.vtkMRMLModelNode()
    model.SetAndObservePolyData(segmentation.GetClosedSurfaceInternalRepresentation(segment_id))
    return model


def test_the_report_is_exported_and_opened(viewer, computed, tmp_path):
    viewer.press("report", tmp_path / "día 3.html")
    assert (tmp_path / "día 3.html").read_bytes() == (computed / "report.html").read_bytes()
    assert viewer.app.user.opened == [str(tmp_path / "día 3.html")]
    viewer.press("report", tmp_path / "absent" / "report.html", fails=True)
    assert "Could not write" in viewer.message
