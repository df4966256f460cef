"""Whole runs through the panel."""

import shutil
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest

from panel.user import User


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("fractions/*/*.nrrd")}


def test_from_an_empty_scene_to_arrows_a_verdict_and_the_shroud(app, monkeypatch):
    import slicer

    user = User(app)
    logic = type(user.logic)
    monkeypatch.setattr(logic, "load_sample", partialmethod(logic.load_sample, "--small"))
    user.press("sample")
    assert slicer.app.layoutManager().sliceWidget("Green").mrmlSliceCompositeNode().GetBackgroundVolumeID()
    user.logic.remove_fraction(1)  # Only to save time.
    user.press("run")
    assert user.ui.verdictLabel.text.startswith("day3: update. ")
    assert user.coloured("RightCoronal") > 3000
    assert app.clicks == 2 and not app.user.messages, "choosing the module takes the other three"

    user.choose("layout", "Breathing signal")
    signal = np.genfromtxt(Path(user.logic.state.folder, "fractions", "day3", "signal.csv"), delimiter=",", names=True)
    assert np.corrcoef(user.model("signal")[:, 2], signal["amplitude"])[0, 1] < -0.999
    assert user.coloured("Shroud") > 3000 and np.median(user.pixels("Shroud").min(2)) > 0
    assert user.plot()["day3"][1] == np.bincount(signal["bin"].astype(int)).tolist()
    assert "Mode 3 (not reliable)" in user.choices("mode")


def test_a_new_tolerance_registers_nothing_and_later_changes_are_flagged(user, sample, computed, tmp_path):
    from MotionModelVariationLib.tumour import sample_roi

    ui, folder = user.ui, shutil.copytree(computed, tmp_path / "results")
    user.press("addFolder", shutil.copytree(sample / "course", tmp_path / "course"))
    user.logic.state.tumour = sample_roi(sample)
    ui.folderEdit.currentPath, ui.toleranceBox.value, before = str(folder), 20, stamps(folder)
    user.press("run")
    assert ui.verdictLabel.text.startswith("day3: reuse. ") and stamps(folder) == before
    assert user.rows()[0][2] == "0 (found)"

    for change, undo in [
        (lambda: ui.toleranceBox.setValue(2), lambda: ui.toleranceBox.setValue(20)),
        (lambda: user.logic.state.tumour.SetCenter(3, 0, 0), lambda: user.logic.state.tumour.SetCenter(0, 0, 0)),
    ]:
        change()
        assert "Run again" in ui.outdatedLabel.text
        user.press("update", fails=True)
        undo()
        assert not ui.outdatedLabel.text

    shutil.copy(tmp_path / "course/day2/phase_1.nrrd", tmp_path / "course/day3/phase_1.nrrd")
    user.app.come_back()
    assert "data has changed" in ui.outdatedLabel.text
    user.press("update", fails=True)
    shutil.rmtree(tmp_path / "course")
    user.app.come_back()
    assert not ui.outdatedLabel.text, "results must stay usable where their inputs are out of reach"


def test_updating_opened_results_shows_the_gain_and_leaves_their_folder_alone(viewer, computed):
    import slicer

    files = {path: path.stat().st_mtime_ns for path in computed.rglob("*")}
    [old] = viewer.logic.results.rows("verdicts", fraction="day3")
    old_image = viewer.logic.day.get("Image")
    viewer.press("envelope")
    [envelope] = viewer.logic.day.exports
    viewer.press("update")
    [new] = viewer.logic.results.rows("verdicts", fraction="day3")
    assert old["tumour_error_mm"] > 4 > 1 > new["tumour_error_mm"]
    assert new["baseline_shift_mm"] == pytest.approx(old["baseline_shift_mm"], abs=0.2)
    assert f"tumour {old['tumour_error_mm']:.1f} → {new['tumour_error_mm']:.1f} mm" in viewer.message
    assert viewer.rows()[0][:2] == ["day1 + day3", "Motion model, reference"] and viewer.logic.day.name == "day3"
    assert not slicer.mrmlScene.IsNodePresent(old_image) and slicer.mrmlScene.IsNodePresent(envelope)
    assert not envelope.GetDisplayNode().IsDisplayableInView(viewer.view("RightCoronal").mrmlSliceNode().GetID())
    assert {path: path.stat().st_mtime_ns for path in computed.rglob("*")} == files


@pytest.mark.parametrize("name", ["popi-4dct", "4dlung-117-tumour"])
def test_a_real_4dct_moves_down_on_inhaling(user, shared, name):
    user.press("addFolder", shared / "data" / name)
    assert user.rows()[0][1] == "10 phases, reference"
    user.press("run")
    mean = user.arrows("RightCoronal")[1].mean(0) + user.arrows("RightSagittal")[1].mean(0)
    assert mean[2] < -0.7 * np.linalg.norm(mean)
    assert "only fraction" in user.ui.verdictLabel.text and not user.ui.updateButton.enabled


def test_another_tools_fields_are_shown_without_images(user, computed, tmp_path):
    for name in ("day1", "day2"):
        ignored = shutil.ignore_patterns("[!d]*")
        shutil.copytree(computed / "fractions" / name, tmp_path / name, ignore=ignored)
    user.press("addFolder", tmp_path)
    assert user.rows()[1][1] == "Displacement fields"
    user.press("run")
    assert user.arrows("RightCoronal")[1].mean(0)[2] < 0 and not user.ui.playButton.enabled
    for title in user.choices("plot"):
        user.choose("plot", title)
        user.app.show()
