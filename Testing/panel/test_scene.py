"""Saving and restoring a scene."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from panel.user import User

STORED = Path(__file__).with_name("scene-v1.mrb")
BOXES = ("fraction", "beside", "mode", "layout", "plot", "table", "region", "method")


def shown(user):
    ui = user.ui
    texts = [getattr(ui, f"{box}Box").currentText for box in BOXES]
    return user.rows(), texts, ui.verdictLabel.text, ui.outdatedLabel.text, user.table(), list(user.plot())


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


def test_a_scene_opens_again_though_a_fractions_name_has_an_ampersand(user, computed, tmp_path):
    import slicer

    folder, name = shutil.copytree(computed, tmp_path / "results"), "=Mon & Día 100%"
    for kind in ("fractions", "maps"):
        (folder / kind / "day3").rename(folder / kind / name)
    (folder / "course.json").write_bytes((folder / "course.json").read_bytes().replace(b"day3", name.encode()))
    user.press("open", folder)
    user.press("envelope")
    user.press("preview")
    user.choose("plot", "Eigenvalue")
    user.app.save_scene(tmp_path / "scene.mrb")
    slicer.mrmlScene.Clear()
    user.app.load_scene(tmp_path / "scene.mrb")
    assert user.ui.verdictLabel.text.startswith(f"{name}: update. ") and name in user.plot()
    assert user.table()["Fraction"] == ["day2", name]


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
    user.logic.state.node.GetScene().Clear()
    assert not user.message and user.ui.addFolderButton.enabled


def test_it_works_where_slicer_runs_without_a_main_window(app, computed, monkeypatch):
    import slicer

    with monkeypatch.context() as patch:
        patch.setattr(type(slicer.app._object), "layoutManager", lambda self: None)
        user = User(app)
        user.press("open", computed)
        assert user.ui.verdictLabel.text.startswith("day3: update. ")
        app.close()
