from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import motionmodel
from engine.making import write_images
from enginekit.grid import Grid, moved
from enginekit.images import read_volume
from motionmodel.io.tumour import read_tumour
from motionmodel.phantom.thorax import Day, Thorax
from motionmodel.registration.rigid import Anatomy, align_bone, align_tumour, likeness
from motionmodel.sampling import resample
from motionmodel.settings import CompareSettings
from motionmodel.tissue import find_mask

EXHALE = np.zeros((1, 2))


def misfit(found, true, at=(0.0, 0.0, 0.0)):
    """In mm at a point, and in degrees."""
    turn = Rotation.from_matrix(np.array(found)[:3, :3] @ true[:3, :3].T)
    return np.linalg.norm(moved(np.array(found) - true, np.array(at))), np.degrees(turn.magnitude())


def random_day(seed, **more):
    shift, turn = (vector / np.linalg.norm(vector) for vector in np.random.default_rng(seed).normal(size=(2, 3)))
    return Day(tuple(10 * shift), tuple(5 * turn), **more)


def anatomy(image, grid, view=None):
    return Anatomy(image, find_mask(image, grid, view), grid)


def test_a_day_that_is_only_shifted_and_turned_has_the_same_modes(sample, course, tmp_path):
    thorax = Thorax(day=random_day(1))
    phases = thorax.phases(thorax.grid(5.0), noise_hu=10, noise_seed=7)
    days = course.fraction("day1").folder, write_images(tmp_path / "later", phases.images, phases.grid)
    result = motionmodel.compare(days, tmp_path / "out", tumour=sample / "tumour.mrk.json")
    for alignment in ("bone", "tumour"):
        mm, degrees = misfit(result.transforms("later")[alignment], thorax.day.setup)
        assert mm < 0.5
        assert degrees < 0.3
        assert min(row["abs_dot"] for row in result.table("metrics", alignment=alignment, mode=1)) >= 0.99
    assert result.verdict == "reuse"


@pytest.mark.parametrize("seed", range(2))
def test_a_shaded_cone_beam_scan_in_other_units_aligns_to_a_planning_ct(seed):
    baseline = np.random.default_rng(seed).uniform(-6, 6, 3)
    planned, today = Thorax(seed), Thorax(seed, random_day(seed, baseline_lps=tuple(baseline)))
    wide, narrow = planned.grid(4.0), Grid.centred((64, 64, 50), 4.0)
    x, y, _ = narrow.points(np.ones(narrow.shape)).T.reshape(3, *narrow.shape)
    view = np.hypot(x, y) < 126
    # A deeper exhale moves the diaphragm, but not the bone.
    scanned = (today.images(narrow, np.array([[-0.3, 0]]))[0] + 1100) * (0.8 + (x**2 + y**2) / 7e4) * 3e-5 * view
    offset = np.eye(4)
    offset[:3, 3] = -150, 90, 600
    fixed = anatomy(planned.images(wide, EXHALE)[0], wide)
    moving = anatomy(
        scanned.astype(np.float32), replace(narrow, origin_lps=tuple(offset[:3, 3] + narrow.origin_lps)), view
    )
    bone = align_bone(fixed, moving)
    mm, degrees = misfit(bone, offset @ today.day.setup)
    assert mm < 0.5
    assert degrees < 0.3
    found = align_tumour(fixed, moving, read_tumour(CompareSettings(tumour_sphere=(0, 0, 0, 12))), bone)
    assert found[:3, 3] - offset[:3, 3] == pytest.approx(today.place(np.zeros((1, 3)), np.array([-0.3, 0]))[0], abs=0.5)


@pytest.mark.parametrize("padding", [-1000, 0])
def test_a_real_crop_without_bone_aligns_on_what_it_shows(shared, padding):
    image, grid = read_volume(shared / "data" / "4dlung-117-tumour" / "image4.nii.gz")
    true = random_day(4).setup
    true[:3, 3] += grid.centre_lps - true[:3, :3] @ grid.centre_lps
    later = np.where(grid.covers(grid, np.linalg.inv(true)), resample(image, grid, grid, np.linalg.inv(true)), padding)
    fixed, moving = anatomy(image, grid), anatomy(later, grid)
    found = align_bone(fixed, moving)
    mm, degrees = misfit(found, true, grid.centre_lps)
    assert not fixed.has_bone
    assert mm < 0.5
    assert degrees < 0.3
    assert likeness(fixed, moving, found) > 0.9


def test_grids_that_do_not_overlap_are_refused(tiny_phases, tmp_path, refused):
    write_images(tmp_path / "in" / "day1", tiny_phases.images, tiny_phases.grid)
    write_images(tmp_path / "in" / "day2", tiny_phases.images, replace(tiny_phases.grid, origin_lps=(0, 0, 2000)))
    assert "day2 and day1 do not overlap" in refused("run", tmp_path / "in", "--out", tmp_path / "out")
    assert not (tmp_path / "out" / "metrics.csv").exists()


@pytest.mark.parametrize(
    ("centre", "words"), [((900, 0, 0), "outside the image"), ((-90, -125, 0), "outside the body")]
)
def test_a_misplaced_tumour_is_refused(course, tmp_path, refused, centre, words):
    assert words in refused("compare", course.folder, "--out", tmp_path / "out", "--tumour-sphere", *centre, 5)


def test_a_plain_moving_ball_is_not_taken_for_two_patients(tmp_path):
    grid, rng = Grid.centred((40, 40, 40), 5.0), np.random.default_rng(0)
    points = grid.points(np.ones(grid.shape)).reshape(*grid.shape, 3)
    for day in ("day1", "day2"):
        balls = [np.clip(50 - np.linalg.norm(points + np.array([0, 0, down]), axis=-1), 0, 5) for down in (0, 4, 8, 3)]
        write_images(tmp_path / "in" / day, [200 * ball + rng.normal(-1000, 20, grid.shape) for ball in balls], grid)
    course = motionmodel.run(tmp_path / "in", tmp_path / "out")
    assert course.table("metrics", mode=1)[0]["dot"] > 0.9
