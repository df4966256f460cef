"""The cycle's building blocks, each against scipy or a closed form."""

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from motionmodel.registration.cycle import Cycle
from motionmodel.registration.lattice import Box, invert, least_volume, resample, warp
from motionmodel.registration.membrane import PAIRS, relax

BOX = Box((20, 26, 31), (2.0, 1.5, 1.0), (-7.0, 3.0, 11.0))
LATTICE = BOX.with_spacing(4.0)


def positions(box):
    return np.array(np.meshgrid(*box.axes, indexing="ij"))


def read(array, box, at):
    index = [box.index(axis, at[axis]) for axis in range(3)]
    return ndimage.map_coordinates(array, index, order=1, mode="nearest")


def smooth_field(seed, size_mm):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, *LATTICE.shape)), (0, 2, 2, 2))
    return (field * size_mm / np.abs(field).max()).astype("f4")


@pytest.mark.parametrize("spacing_mm", [0.8, (2, 3, 4)])
def test_resampling_keeps_a_ramp_in_place(spacing_mm):
    onto, inner = BOX.with_spacing(spacing_mm), np.s_[:, 2:-2, 2:-2, 2:-2]
    assert resample(positions(BOX), BOX, onto)[inner] == pytest.approx(positions(onto)[inner], abs=0.05)


def test_shrinking_averages_fine_detail_away():
    stripes = np.broadcast_to(np.arange(31) % 2, BOX.shape)
    assert resample(stripes, BOX, LATTICE)[..., 1:-1] == pytest.approx(0.5, abs=0.03)


def test_an_array_on_the_wrong_box_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        resample(np.zeros((3, 4, 5)), BOX, LATTICE)


@pytest.mark.parametrize("seed", range(3))
def test_warping_agrees_with_scipy_even_past_the_edge(seed):
    image, field = np.random.default_rng(seed).random(BOX.shape), smooth_field(seed, 8)
    onto = BOX.with_spacing(1 + seed / 2)
    at = positions(onto) + [read(component, LATTICE, positions(onto)) for component in field]
    assert warp(image, BOX, field, LATTICE, onto) == pytest.approx(read(image, BOX, at), abs=0.01)


def test_a_field_and_its_inverse_cancel():
    field = smooth_field(1, 5)
    inverse = invert(field, LATTICE, -field, 12)
    assert np.abs(inverse + field).max() > 0.3
    assert np.abs(inverse + warp(field, LATTICE, inverse, LATTICE)).max() < 0.005


def test_the_volume_of_a_linear_map_is_its_determinant():
    matrix = np.random.default_rng(0).normal(0, 0.4, (3, 3))
    field = np.tensordot(matrix, positions(LATTICE), 1)
    assert least_volume(field, LATTICE) == pytest.approx(np.linalg.det(np.eye(3) + matrix), abs=1e-4)


def test_finishing_takes_a_fold_out_and_leaves_the_rest():
    cycle = Cycle.at_rest(2, BOX)
    cycle.forward[1] = 1
    cycle.forward[1, 2, 10, 13, 15] = 4
    assert least_volume(cycle.forward[1], BOX).min() < 0
    cycle.finish()
    assert least_volume(cycle.forward[1], BOX).min() > 0.1
    assert (cycle.forward[1, :, :5] == 1).all()


def test_the_membrane_agrees_with_a_direct_solver():
    rng, shape = np.random.default_rng(0), (4, 5, 6)
    size, nodes = np.prod(shape), np.arange(np.prod(shape)).reshape(shape)
    roots = rng.normal(size=(3, 4, size))
    full = np.einsum("akn,bkn->abn", roots, roots)
    links, (field, force) = rng.random((3, *shape)), rng.normal(size=(2, 3, *shape))
    tension = 0
    for axis in range(3):
        np.moveaxis(links[axis], axis, 0)[-1] = 0
        across = sparse.eye(size, format="csr")[np.roll(nodes, -1, axis).ravel()] - sparse.eye(size)
        tension += sparse.kron(sparse.eye(3), across.T @ sparse.diags(links[axis].ravel()) @ across)
    matrix = sparse.bmat([[sparse.diags(entry) for entry in row] for row in full]) + tension
    expected = spsolve(matrix.tocsc(), force.ravel() - tension @ field.ravel())
    tensor = np.array([full[pair] for pair in PAIRS]).reshape(6, *shape)
    step = relax(*(array.astype("f4") for array in (tensor, links, field, force)), 60)
    assert step.ravel() == pytest.approx(expected, abs=1e-3)
