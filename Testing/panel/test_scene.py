"""Saving and restoring a scene, and what can go wrong around a run."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from panel.user import User

STORED = Path(__file__).with_name("scene-v1.mrb")
BOXES = ("fraction", "beside", "mode", "layout", "plot", "table", "region", "method")


def shown(user):
    ui = user.ui
    texts = [getattr(ui, f"{box}Box").currentText for box in BOXES]
    return user.rows(), texts, ui.verdictLabel.text, ui.outdatedLabel.text, user.table(), list(user.plot())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "/." not in str(path)}


def start_new_registration(user, folder):
    """Returns the worker, once it is at work on results that would replace those in ``folder``."""
    user.ui.folderEdit.currentPath = str(folder)
    user.ui.spacingBox.value = 4
    user.start("run")
    user.app.wait(lambda: "day1" in user.message)
    found = psutil.Process().children(recursive=True)
    return [child for child in found if f"--out={folder}" in child.cmdline()][-1]


@pytest.mark.parametrize("panel_is_open", [True, False])
def test_a_saved_scene_restores_panel_and_results_without_their_folder(user, computed, tmp_path, panel_is_open):
    import slicer

    app, folder = user.app, shutil.copytree(computed, tmp_path / "results")
    user.press("open", folder)
    for box, text in {"fraction": "day2", "mode": "Mode 2", "plot": "EMN", "table": "Model error"}.items():
        user.choose(box, text)
    before, arrows, pixels = shown(user), user.arrows("RightCoronal"), user.pixels("RightCoronal")
    app.save_scene(tmp_path / "scene.mrb")
    shutil.rmtree(folder)
    slicer.mrmlScene.Clear()
    assert not user.ui.resultsSection.visible and not user.logic.state.fractions
    if not panel_is_open:
        app.close()
    # These take the ids that the saved nodes had.
    for kind in ("ScalarVolume", "GridTransform", "Segmentation", "Model"):
        slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node")
    app.load_scene(tmp_path / "scene.mrb")
    user = user if panel_is_open else User(app)

    assert shown(user) == before
    np.testing.assert_allclose(user.arrows("RightCoronal"), arrows, atol=0.01)
    assert np.mean(abs(user.pixels("RightCoronal") - pixels) > 8) < 0.002
    user.ui.phaseSlider.value = 3
    assert np.mean(abs(user.pixels("RightCoronal") - pixels) > 8) > 0.02
    user.press("report", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == (computed / "report.html").read_bytes()


def test_a_scene_of_format_version_1_still_opens(user):
    user.app.load_scene(STORED)
    assert user.logic.state.node.GetParameter("format_version") == "1"
    assert [row[0] for row in user.rows()] == ["day1", "day3"]
    assert user.ui.verdictLabel.text.startswith("day3: update. ") and not user.ui.outdatedLabel.text
    assert user.table()["Verdict"] == ["update"]
    user.choose("fraction", "day1")
    user.app.click(user.ui.arrowsCheck)
    assert user.arrows("RightCoronal")[1].mean(0)[2] < -2


def test_a_scene_from_a_later_version_is_refused(user):
    user.logic.state.node.SetParameter("format_version", "2")
    assert "Update the extension" in user.message and not user.ui.addFolderButton.enabled


@pytest.mark.parametrize("fault", ["cancel", "kill", "close the scene", "reload"])
def test_a_fault_during_a_run_loses_nothing_and_leaves_no_process(viewer, sample, computed, tmp_path, fault):
    import slicer

    from MotionModelVariationLib.fractions import Fraction, Phase

    folder, results = shutil.copytree(computed, tmp_path / "results"), viewer.logic.results.node
    phases = tuple(Phase(path.stem, [str(path)]) for path in sorted((sample / "course" / "day1").glob("phase_*")))
    viewer.logic.state.fractions = (Fraction("day1", "images", phases=phases),)
    before, verdict = contents(folder), viewer.ui.verdictLabel.text
    worker = start_new_registration(viewer, folder)
    {
        "cancel": lambda: viewer.app.click(viewer.panel.bar.cancel_button),
        "kill": lambda: os.kill(worker.pid, signal.SIGKILL),
        "close the scene": slicer.mrmlScene.Clear,
        "reload": viewer.app.reload,
    }[fault]()
    viewer.app.wait(lambda: not viewer.logic.runner.running)

    assert not worker.is_running() and contents(folder) == before
    assert not list(Path(slicer.app.temporaryPath).glob("tmp*")) and viewer.ui.addFolderButton.enabled
    if fault != "close the scene":
        assert viewer.logic.results.node is results and viewer.ui.verdictLabel.text == verdict


def test_damaged_results_leave_the_scene_as_it_was(viewer, computed, tmp_path):
    import slicer

    folder = shutil.copytree(computed, tmp_path / "results")
    (folder / "fractions" / "day3" / "mode_2.nrrd").write_bytes(b"NRRD")
    before = shown(viewer), slicer.mrmlScene.GetNumberOfNodes()
    viewer.press("open", folder, fails=True)
    assert "mode_2.nrrd is missing or damaged" in viewer.message
    assert (shown(viewer), slicer.mrmlScene.GetNumberOfNodes()) == before


def test_deleting_a_node_that_the_views_need_is_explained(viewer):
    import slicer

    view = viewer.view("RightCoronal").mrmlSliceNode()
    slicer.mrmlScene.RemoveNode(viewer.logic.day.get("Mode1"))
    view.SetSliceOffset(view.GetSliceOffset() + 5)
    assert "deleted from the scene" in viewer.message and viewer.ui.runButton.enabled


def test_cancelling_while_results_load_leaves_nothing_of_them(user, computed):
    import slicer

    before = slicer.mrmlScene.GetNumberOfNodes()
    user.start("open", computed)
    user.app.wait(lambda: slicer.mrmlScene.GetFirstNodeByName("day1 mode 1"))
    user.app.click(user.panel.bar.cancel_button)
    assert slicer.mrmlScene.GetNumberOfNodes() == before and user.logic.results is None


def test_it_works_where_slicer_runs_without_a_main_window(app, computed, monkeypatch):
    import slicer

    with monkeypatch.context() as patch:
        patch.setattr(type(slicer.app._object), "layoutManager", lambda self: None)
        user = User(app)
        user.press("open", computed)
        assert user.ui.verdictLabel.text.startswith("day3: update. ")
        app.close()
