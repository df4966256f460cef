import re
from dataclasses import replace

import numpy as np
import pytest

import motionmodel
from engine.making import write_images
from motionmodel.motion import LUNG
from motionmodel.phantom.thorax import Thorax


@pytest.fixture(scope="module")
def built(shared, tmp_path_factory):
    scans = {"popi-4dct": 8.0, "4dlung-117-tumour": 2.0}
    return {
        name: motionmodel.build(shared / "data" / name, tmp_path_factory.mktemp("built") / name, spacing_mm=spacing_mm)
        for name, spacing_mm in scans.items()
    }


@pytest.mark.parametrize(("name", "exhale"), [("popi-4dct", {"50%", "60%"}), ("4dlung-117-tumour", {"4", "5"})])
def test_the_first_mode_points_down_toward_inhale(built, name, exhale):
    fraction = built[name]
    assert fraction.record["phases"][0] in exhale
    left, back, up = fraction.mode(1)[fraction.mask() == LUNG].mean(0)
    assert up < -1.5 * np.hypot(left, back)
    assert max(row["lung_folded_percent"] for row in fraction.record["quality"]) == 0


def test_two_patients_are_refused(built, course, tmp_path, refused):
    popi = built["popi-4dct"].folder
    for other in (built["4dlung-117-tumour"].folder, course.fraction("day1").folder):
        assert "different patients" in refused("compare", popi, other, "--out", tmp_path / "out")


def test_one_phase_is_refused(shared, tmp_path, refused):
    assert "only one phase" in refused("build", shared / "data" / "4dlung-113", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_another_patient_among_the_phases_is_refused(built, tmp_path, refused):
    popi, thorax = built["popi-4dct"], Thorax()
    grid = replace(popi.grid, origin_lps=tuple(popi.grid.origin_lps - popi.grid.centre_lps + thorax.anatomy.centre_lps))
    folder = write_images(tmp_path / "in", [popi.phase(0), popi.phase(5), *thorax.images(grid, np.zeros((1, 2)))], grid)
    assert re.search("Phases 1 and 2 .* different patients", refused("build", folder, "--out", tmp_path / "out"))
