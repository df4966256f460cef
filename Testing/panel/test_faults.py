"""What can go wrong around a run of the motion panel. Nothing may be lost, and no process may stay."""

import shutil

import pytest

from panel.faults import FAULTS, contents, full_disk, read_only, suffer


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_during_a_run(viewer, sample, computed, tmp_path, fault):
    from MotionModelVariationLib.fractions import Fraction, Phase

    folder, results = shutil.copytree(computed, tmp_path / "results"), viewer.logic.results.node
    phases = tuple(Phase(path.stem, [str(path)]) for path in sorted((sample / "course" / "day1").glob("phase_*")))
    viewer.logic.state.fractions = (Fraction("day1", "images", phases=phases),)
    viewer.ui.folderEdit.currentPath, viewer.ui.spacingBox.value = str(folder), 8
    verdict = viewer.ui.verdictLabel.text
    suffer(viewer.app, fault, lambda: viewer.start("run"), folder, "course")
    assert viewer.ui.addFolderButton.enabled
    if fault != "close the scene":
        assert viewer.logic.results.node is results and viewer.ui.verdictLabel.text == verdict


def test_a_full_disk_while_the_scenes_volumes_are_handed_over(user, computed):
    import slicer

    from SlicerJobsLib.images import read_into

    volumes = [slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode") for _ in range(3)]
    user.logic.add_nodes([read_into(volume, computed / "fractions/day1/phase_0.nrrd") for volume in volumes])
    with full_disk(100_000):
        user.press("run", fails=True)
    assert "free disk space" in user.message


@pytest.mark.parametrize("fault", ["full disk", "read-only"])
def test_a_failed_export_keeps_the_earlier_file(viewer, tmp_path, fault):
    (tmp_path / "report.html").write_text("earlier")
    with full_disk(20_000) if fault == "full disk" else read_only(viewer.app, tmp_path):
        viewer.press("report", tmp_path / "report.html", fails=True)
    assert "Could not write" in viewer.message and not viewer.app.user.opened
    assert contents(tmp_path) == {tmp_path / "report.html": b"earlier"} and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda data: b"NRRD", lambda data: data[:-5000]], ids=["header", "cut off"])
@pytest.mark.parametrize("name", ["mode_2.nrrd", "phase_3.nrrd"])
def test_damaged_results_leave_the_scene_as_it_was(viewer, computed, tmp_path, name, damage):
    import slicer

    path = shutil.copytree(computed, tmp_path / "results") / "fractions" / "day1" / name
    path.write_bytes(damage(path.read_bytes()))
    before = viewer.logic.results, viewer.table(), slicer.mrmlScene.GetNumberOfNodes()
    viewer.press("open", tmp_path / "results", fails=True)
    assert f"{name} is missing or damaged" in viewer.message
    assert (viewer.logic.results, viewer.table(), slicer.mrmlScene.GetNumberOfNodes()) == before


def test_deleting_a_node_that_the_views_need_is_explained(viewer):
    import slicer

    view = viewer.view("RightCoronal").mrmlSliceNode()
    slicer.mrmlScene.RemoveNode(viewer.logic.day.get("Mode1"))
    view.SetSliceOffset(view.GetSliceOffset() + 5)
    assert "deleted from the scene" in viewer.message and viewer.ui.runButton.enabled


@pytest.mark.parametrize("how", ["cancel", "close the scene"])
def test_stopping_while_results_load_leaves_nothing_of_them(user, computed, how):
    import slicer

    scene, hierarchy = slicer.mrmlScene, slicer.mrmlScene.GetSubjectHierarchyNode()
    before = scene.GetNumberOfNodes(), hierarchy.GetNumberOfItems()
    user.start("open", computed)
    while not scene.GetFirstNodeByName("day1 mode 1"):
        slicer.app.processEvents()
    assert user.logic.runner.running
    user.app.click(user.panel.bar.cancel_button) if how == "cancel" else scene.Clear()
    assert (scene.GetNumberOfNodes(), scene.GetSubjectHierarchyNode().GetNumberOfItems()) == before
    assert user.logic.results is None
