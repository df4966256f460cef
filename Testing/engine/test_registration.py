import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from enginekit.grid import Grid
from motionmodel.motion import BODY, LUNG, Phases
from motionmodel.phantom.thorax import Thorax
from motionmodel.registration.demons import Level, register
from motionmodel.registration.exhale import find_exhale
from motionmodel.registration.quality import folding, jacobian
from motionmodel.sampling import resample, warp
from motionmodel.tissue import find_mask, lung_clear_of_edge

THORAX = Thorax(seed=3)
STATES = THORAX.weights(np.array([0, 0.5]))
TURN = Rotation.from_rotvec([15, -20, 30], degrees=True).as_matrix() @ np.diag([1, -1, 1])


def oblique(size, spacing_mm):
    origin = THORAX.anatomy.centre_lps - TURN @ (np.multiply(spacing_mm, np.subtract(size, 1)) / 2)
    return Grid(size, spacing_mm, tuple(origin), tuple(TURN.ravel()))


def smooth_noise(shape, seed, sigma=2.0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma, axes=(0, 1, 2))
    return (values / values.std()).astype(np.float32)


def lung_error_mm(field, grid):
    lung = THORAX.lung(grid, STATES[0])
    return np.linalg.norm(field[lung][::23] - THORAX.displacement(grid.points(lung)[::23], *STATES), axis=1).mean()


@pytest.mark.parametrize("grid", [THORAX.grid(4.0), oblique((96, 80, 54), (3.0, 3.5, 5.0))], ids=["axial", "oblique"])
def test_lung_error_is_under_half_a_voxel_in_any_unit(grid):
    rng = np.random.default_rng(0)
    fixed, moving = (hu + rng.normal(0, 15, grid.shape).astype(np.float32) for hu in THORAX.images(grid, STATES))
    field = register(fixed, moving, grid)
    assert lung_error_mm(field, grid) < 0.3 * grid.voxel_mm < 0.3 * lung_error_mm(0 * field, grid)
    attenuation = register((fixed + 1000) * 2e-5, (moving + 1000) * 2e-5, grid)
    assert np.abs(attenuation - field).mean() < 0.01


def test_one_iteration_is_the_double_force():
    grid = Grid.centred((30, 28, 26), 1.0)
    fixed, moving = (smooth_noise(grid.shape, seed) for seed in (1, 2))
    d = (fixed - moving)[..., None]
    slopes = (np.stack(np.gradient(image)[::-1], -1) for image in (fixed, moving))
    force = sum(d * slope / ((slope**2).sum(-1, keepdims=True) + d**2) for slope in slopes)
    expected = ndimage.gaussian_filter(force, 1.5, radius=4, axes=(0, 1, 2))
    inner = np.s_[5:-5, 5:-5, 5:-5]
    assert register(fixed, moving, grid, [Level(1.0, 1)])[inner] == pytest.approx(expected[inner], abs=2e-3)


def test_error_is_no_worse_than_simpleitks_demons():
    grid = THORAX.grid(6.0)
    fixed, moving = THORAX.images(grid, STATES)
    peer = sitk.FastSymmetricForcesDemonsRegistrationFilter()
    peer.SetNumberOfIterations(40)
    peer.SetStandardDeviations(1.5)
    theirs = sitk.GetArrayFromImage(peer.Execute(grid.image(fixed), grid.image(moving)))
    assert lung_error_mm(register(fixed, moving, grid, [Level(6.0, 40)]), grid) <= lung_error_mm(theirs, grid)


@pytest.mark.parametrize("seed", range(3))
def test_warping_and_resampling_match_simpleitk(seed):
    grid, onto = oblique((20, 18, 16), (3.0, 3.5, 5.0)), Grid.around(THORAX.anatomy.centre_lps[None], 2.0, 12.0)
    image, field = smooth_noise(grid.shape, seed), 0.8 * smooth_noise((*grid.shape, 3), seed + 9, 3.0)
    transform = sitk.DisplacementFieldTransform(grid.image(field.astype(float)))
    inner = np.s_[2:-2, 2:-2, 2:-2]
    warped = sitk.GetArrayFromImage(sitk.Resample(grid.image(image), transform))
    assert warp(image, grid, field)[inner] == pytest.approx(warped[inner], abs=1e-4)
    resampled = sitk.GetArrayFromImage(sitk.Resample(grid.image(field), onto.image(np.zeros(onto.shape))))
    assert resample(field, grid, onto) == pytest.approx(resampled, abs=1e-4)


@pytest.mark.parametrize("stretch", [0.2, -1.5])
def test_jacobian_of_a_linear_field(stretch):
    grid, gradient = oblique((7, 6, 5), (1.0, 2.0, 3.0)), np.array([[0.1, 0.2, 0], [0, -0.1, 0.1], [0.1, 0, stretch]])
    everywhere = np.full(grid.shape, LUNG)
    field = ((grid.points(everywhere) - grid.centre_lps) @ gradient.T).reshape(*grid.shape, 3)
    assert jacobian(field, grid) == pytest.approx(np.linalg.det(np.eye(3) + gradient), abs=1e-4)
    assert folding(field, grid, everywhere)["lung_folded_percent"] == (100 if stretch < -1 else 0)


@pytest.mark.parametrize("grid", [THORAX.grid(8.0), Grid.centred((24, 24, 30), 3.0)], ids=["chest", "crop"])
def test_peak_exhale_is_found(grid):
    images = THORAX.images(grid, THORAX.weights(np.array([0.5, 0.7, 0.0, 0.3])))
    assert find_exhale(Phases(grid, images, list("abcd"))) == 2


@pytest.mark.parametrize("padding", [-1000, -3024])
@pytest.mark.parametrize("unit", [1.0, 2e-5])
def test_lung_and_body_are_found_in_any_unit(padding, unit):
    grid = THORAX.grid(5.0)
    hu = THORAX.phases(grid, 1, noise_hu=15).images[0]
    _, j, i = np.indices(grid.shape)
    hu[np.hypot(i / grid.size[0] - 0.5, j / grid.size[1] - 0.5) > 0.5] = padding
    mask, lung = find_mask((hu + 1000) * np.float32(unit), grid), THORAX.lung(grid, STATES[0])
    assert 2 * (lung & (mask == LUNG)).sum() / (lung.sum() + (mask == LUNG).sum()) > 0.92
    assert (mask[hu > -200] >= BODY).mean() > 0.98
    assert not mask[:, 0].any()


def test_the_lung_keeps_clear_of_the_field_of_views_edge_but_not_of_the_skin():
    row = np.array([0, BODY, BODY, *[LUNG] * 10, 0, 0], np.uint8)
    clear = lung_clear_of_edge(np.tile(row, (4, 4, 1)), Grid.centred((len(row), 4, 4), 2.0))
    assert np.flatnonzero(clear[2, 2]).tolist() == [3, 4, 5, 6, 7]
