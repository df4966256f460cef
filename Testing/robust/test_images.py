"""The robust method on phase images."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from enginekit.grid import Grid
from enginekit.progress import SILENT
from motionmodel.io.phases import read_phases
from motionmodel.motion import Phases
from motionmodel.phantom.thorax import Thorax
from motionmodel.pipeline import robust_images
from motionmodel.pipeline.discover import find_scan
from motionmodel.pipeline.robust import from_images
from motionmodel.registration.demons import register
from motionmodel.registration.quality import jacobian, pull_back

GRID = Grid.centred((36, 32, 40), 2.0)
INNER = np.s_[8:-8, 6:-6, 6:-6]


def texture(shape, seed=0):
    return 1000 * ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5).astype("f4")


def shifted(grid, steps_ijk):
    """A texture that moves through the image, so that new tissue comes in at the edge."""
    wide = texture(np.add(grid.shape, 16))
    images = [ndimage.shift(wide, step[::-1])[8:-8, 8:-8, 8:-8] for step in [(0, 0, 0), *steps_ijk]]
    return Phases(grid, images, [""] * len(images))


def paper(phases):
    return [register(phases.images[0], image, phases.grid) for image in phases.images[1:]]


def test_a_noisy_phantom_comes_out_closer_than_by_the_papers_demons():
    thorax = Thorax(seed=3)
    grid, states = thorax.grid(5.0), thorax.weights(np.arange(6) / 6)
    phases, lung = thorax.phases(grid, noise_hu=40), thorax.lung(grid, states[0])
    true = np.array([thorax.displacement(grid.points(lung), states[0], state) for state in states[1:]])
    ours, theirs = (
        np.linalg.norm(np.array(fields)[:, lung] - true, axis=-1).mean()
        for fields in (from_images(phases).fields, paper(phases))
    )
    assert ours < min(0.8, 0.75 * theirs)


@pytest.mark.parametrize("steps", [[(1, -1.5, 3)], [(0.5, 0, 1), (1, -1, 3), (0, -1, 1.5)]])
def test_vectors_are_in_lps_on_an_oblique_anisotropic_grid(steps):
    turn = Rotation.from_rotvec([0.3, -0.9, 0.5]).as_matrix() * [1, -1, 1]
    grid = Grid(GRID.size, (1.5, 2.0, 2.5), (40, -10, 7), tuple(turn.ravel()))
    for field, step in zip(from_images(shifted(grid, steps)).fields, steps, strict=True):
        assert field.dtype == np.float32
        assert np.linalg.norm(field - grid.axes @ step, axis=-1).mean() < 0.2


def test_the_images_unit_does_not_matter():
    phases = shifted(GRID, [(0, 1, 2)])
    other = replace(phases, images=[image * np.float32(2e-5) + np.float32(0.02) for image in phases.images])
    assert from_images(other).fields[0] == pytest.approx(from_images(phases).fields[0], abs=0.02)


def test_sliding_stays_sharp():
    image, moved = texture(GRID.shape), texture(GRID.shape)
    moved[..., 18:] = np.roll(image, 3, 0)[..., 18:]
    upward = from_images(Phases(GRID, [image, moved], ["", ""])).fields[0][8:-8, ..., 2].mean((0, 1))
    assert upward[:15] == pytest.approx(0, abs=0.3)
    assert upward[21:] == pytest.approx(6, abs=0.3)


def test_what_lies_outside_the_view_does_not_hold_the_motion_back():
    phases, view = shifted(GRID, [(0, 0, 2)]), np.zeros(GRID.shape, bool)
    view[INNER] = True
    phases = replace(phases, images=[np.where(view, image, -1000) for image in phases.images], view=view)
    assert np.linalg.norm(from_images(phases).fields[0][view] - [0, 0, 4], axis=-1).mean() < 0.3


def test_large_images_are_registered_coarser(monkeypatch):
    monkeypatch.setattr(robust_images, "MAX_SAMPLES", 30_000)
    (field,) = from_images(shifted(GRID, [(1, 0, 2)])).fields
    assert field.shape == (*GRID.shape, 3)
    assert np.linalg.norm(field - [2, 0, 4], axis=-1)[INNER].mean() < 0.3


@pytest.mark.parametrize("image", [texture((3, 9, 12)), np.zeros((8, 8, 8), "f4")], ids=["thin", "blank"])
def test_equal_phases_have_no_motion(image):
    fields = from_images(Phases(Grid.centred(image.shape[::-1], 1.0), [image] * 3, [""] * 3)).fields
    assert np.abs(fields).max() < 1e-3


@pytest.mark.parametrize("name", ["popi-4dct", "4dlung-117-tumour"])
def test_a_real_4dct_is_matched_as_well_as_by_the_papers_demons_without_folding(shared, name):
    phases = read_phases(find_scan(shared / "data" / name).phases, None, SILENT)
    phases = replace(phases, images=phases.images[5:] + phases.images[:5])
    fields, everywhere = from_images(phases).fields, np.ones(phases.grid.shape, bool)
    ours, theirs = (
        np.mean([row["residual_after"] for row in pull_back(phases, one, everywhere)[1]])
        for one in (fields, paper(phases))
    )
    assert ours < theirs
    assert min(jacobian(field, phases.grid).min() for field in fields) > 0
