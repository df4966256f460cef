import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

import motionmodel
from engine.making import GRID, patterns, write_fields, write_images
from enginekit.grid import Grid
from motionmodel.model import pca
from motionmodel.variation import fitting, trust
from motionmodel.variation.averages import cohort_averages
from motionmodel.variation.metrics import overlap
from motionmodel.variation.verdict import Measure, decide

BASIS = patterns(4)
SIXTHS = np.arange(6) / 6


def random_motion(seed, phases=6, points=400):
    motion = np.random.default_rng(seed).normal(size=(phases, points, 3)).astype(np.float32)
    motion[0] = 0
    return motion


def test_the_model_is_scikit_learns_pca_with_the_reference_as_a_sample(tmp_path):
    fields = random_motion(0, points=np.prod(GRID.size)).reshape(6, *GRID.shape, 3)
    model = motionmodel.build(
        write_images(tmp_path / "in", fields[1:], GRID, "dvf_{}.nrrd", 1), tmp_path / "out"
    ).model()
    oracle = PCA(5).fit(fields.reshape(6, -1).astype(float))
    assert model.eigenvalues == pytest.approx(oracle.explained_variance_, rel=1e-5)
    assert model.explained_variance == pytest.approx(oracle.explained_variance_ratio_, rel=1e-5)
    assert model.mean.ravel() == pytest.approx(oracle.mean_, abs=1e-5)
    for mode, component, variance in zip(model.modes, oracle.components_, oracle.explained_variance_):
        assert abs(mode.ravel() @ component) == pytest.approx(np.sqrt(variance), rel=1e-4)
    for coefficients, field in zip(model.coefficients, fields):
        assert np.allclose(model.field(coefficients), field, atol=1e-4)


def test_swapping_two_modes_gives_dot_0_and_emn_1(tmp_path):
    days = write_fields(tmp_path / "a", BASIS[:2], (5, 2)), write_fields(tmp_path / "b", BASIS[1::-1], (5, 2))
    course = motionmodel.compare(days, tmp_path / "out")
    first, second, third = course.table("metrics")
    for row in (first, second):
        assert (row["alignment"], row["region"], row["n"]) == ("none", "field", 3 * np.prod(GRID.size))
        assert (row["dot"], row["emn"], row["rms"]) == pytest.approx((0, 1, np.sqrt(2 / row["n"])), abs=1e-5)
    assert (third["mode"], third["dot"], third["emn"]) == (3, None, None)
    assert not (course.fraction("a").folder / "mode_3.nrrd").exists()
    assert course.verdict == "reuse"


def test_a_planning_scan_with_ten_phases_can_be_the_reference(tmp_path):
    turned = np.array([0.8 * BASIS[0] + 0.6 * BASIS[3], -BASIS[1]])
    days = write_fields(tmp_path / "day", turned, (5, 2)), write_fields(tmp_path / "plan", BASIS[:2], (6, 1), phases=10)
    course = motionmodel.compare(days, tmp_path / "out", reference_fraction="plan")
    first, second, _ = course.table("metrics", fraction="day")
    assert (first["dot"], first["emn"], second["dot"], second["abs_dot"]) == pytest.approx((0.8, 0.8, -1, 1), abs=1e-5)
    # The new pattern's amplitude is 5 × 0.6 × (1 − cos) in each of five phases.
    left_mm = 3 * 6 / 5 * np.linalg.norm(BASIS[3], axis=-1).mean()
    (errors,) = course.table("errors")
    assert (errors["mean_mm"], errors["updated_mean_mm"]) == pytest.approx((left_mm, 0), abs=1e-3)
    assert course.verdict == "update"


def test_days_on_different_grids_are_compared_where_they_overlap(tmp_path):
    other = Grid((20, 20, 12), (5.0, 4.0, 7.0), (50.0, -30.0, -20.0), (-1, 0, 0, 0, 1, 0, 0, 0, 1))
    for name, grid in (("a", GRID), ("b", other)):
        x, y, z = grid.points(np.ones(grid.shape)).T.reshape(3, *grid.shape)
        write_fields(
            tmp_path / name, np.array([np.stack([0 * x, y, z - 80], -1), np.stack([x, z, 0 * y], -1)]), 0.05, grid=grid
        )
    first = motionmodel.compare([tmp_path / "a", tmp_path / "b"], tmp_path / "out").table("metrics")[0]
    assert first["dot"] > 0.9999
    assert first["n"] == 3 * other.covers(GRID).sum() < 3 * np.prod(GRID.size)


def test_a_motionless_day_has_no_modes(tmp_path):
    days = write_fields(tmp_path / "a", BASIS[:2], (0, 0)), write_fields(tmp_path / "b", BASIS[:2], (5, 2))
    course = motionmodel.compare(days, tmp_path / "out")
    assert {row["dot"] for row in course.table("metrics")} == {None}
    assert course.verdict == "update"
    assert motionmodel.compare(days[::-1], tmp_path / "back").verdict == "reuse"


@pytest.mark.parametrize("seed", range(5))
def test_metrics_angles_and_residuals_match_their_definitions(seed):
    reference, day = random_motion(seed), random_motion(seed + 50) + random_motion(seed)
    products = pca.inner_products([*reference, *day])
    first, later = (PCA(5).fit(one.reshape(6, -1).astype(float)) for one in (reference, day))
    found, dots = overlap(products, [SIXTHS] * 2, 3), first.components_ @ later.components_.T
    assert abs(found.dot) == pytest.approx(abs(np.diag(dots)), abs=1e-6)
    assert found.emn == pytest.approx(np.linalg.norm(dots[:3], axis=0), abs=1e-6)
    angles = np.degrees(subspace_angles(first.components_[:3].T, later.components_[:3].T))
    assert found.subspaces()[1, 3] == pytest.approx(angles[::-1], abs=1e-3)
    model, flat = PCA(3, svd_solver="full").fit(reference.reshape(6, -1)), day.reshape(6, -1)
    left = fitting.residuals(fitting.reference_residuals(products, 6, 3), reference, day)
    assert np.allclose(left.reshape(6, -1), flat - model.inverse_transform(model.transform(flat)), atol=1e-3)


def test_modes_with_close_eigenvalues_are_compared_as_a_subspace(tmp_path):
    mixed = np.array([BASIS[0], (BASIS[1] + BASIS[2]) / 2**0.5, (BASIS[1] - BASIS[2]) / 2**0.5])
    days = write_fields(tmp_path / "a", BASIS[:3], (5, 1.1, 1)), write_fields(tmp_path / "b", mixed, (5, 1.1, 1))
    course = motionmodel.compare(days, tmp_path / "out")
    assert [row["close_to_next"] for row in course.table("spectrum", fraction="a")] == ["no", "yes", "no"]
    assert course.table("metrics", mode=2)[0]["abs_dot"] == pytest.approx(0.5**0.5)
    assert [row["degrees"] for row in course.table("subspaces", modes="2 to 3")] == pytest.approx([0, 0], abs=0.1)


def test_noise_floors_foretell_a_repeat_scan_and_catch_a_repeating_artefact():
    angle, shapes = 2 * np.pi * SIXTHS, BASIS.reshape(4, -1, 3)
    artefact = np.multiply.outer(0.8 * np.cos(2 * angle) - 0.8, shapes[2])
    true = np.multiply.outer(6 - 6 * np.cos(angle), shapes[0]) + np.multiply.outer(2 * np.sin(angle), shapes[1])
    a, b, c, d = (true + artefact + 0.3 * random_motion(seed, points=true.shape[1]) for seed in range(4))
    found = trust.assess((a + b) / 2, a, b, artefact, 3)
    repeat = overlap(pca.inner_products([*(a + b) / 2, *(c + d) / 2]), [SIXTHS] * 2, 3)
    assert found.dot[:3] == pytest.approx(repeat.dot[:3], abs=0.01)
    assert repeat.dot[2] > 0.85
    assert found.reliable.tolist() == [True, True, False, False, False]
    assert found.scatter_mm == pytest.approx(np.linalg.norm((a + b) / 2 - true, axis=-1)[1:].mean(), rel=0.15)


@pytest.mark.parametrize(
    ("tumour", "lung", "shift", "floor", "verdict", "words"),
    [
        (0.5, 0.5, (0, 0, 1), 0.3, "reuse", "within the 2 mm tolerance"),
        (3.0, 0.5, (0, 0, 1), 0.3, "update", "the tumour's error is 3.0 mm"),
        (0.5, 2.5, (0, -3, 0), None, "update", "3.0 mm anterior against bone"),
        (0.5, 0.5, (0, 0, 5), 0.3, "shift", "5.0 mm superior"),
        (0.5, 0.5, (-3, 0, -4), 0.3, "shift", "5.0 mm (4.0 inferior, 3.0 right)"),
        (2.2, 0.5, (0, 0, 0), 0.3, "cannot tell", "the tumour's error is 2.2 mm"),
        (0.5, 1.9, (0, 0, 5), 0.3, "cannot tell", "5.0 mm superior"),
        (0.5, 0.5, (1.9, 0, 0), 0.3, "cannot tell", "the baseline shift is 1.9 mm"),
        (4.0, 1.9, (0, 0, 0), 0.3, "update", "4.0 mm"),
    ],
)
def test_verdicts(tumour, lung, shift, floor, verdict, words):
    errors = [Measure("the tumour's error", tumour, floor), Measure("the lung's mean error", lung, floor)]
    word, reason = decide(errors, np.array(shift, float), floor, 2.0)
    assert word == verdict
    assert words in reason


def test_the_papers_patients_give_its_averages(shared):
    lines = (
        (shared / "papers" / "motion-model-variation.txt").read_text(encoding="utf-8").replace("−", "-").splitlines()
    )
    cells = np.array([line.split("\t") for line in lines if line[1:2] == "\t"], float).reshape(4, 5, 7)
    rows = [
        {"patient": patient, "alignment": "bone", "region": "field", "mode": mode + 1, "dot": dot + spread, "emn": emn}
        for mode in range(5)
        for patient, (dot, emn) in enumerate(zip(cells[0, mode, 1:6], cells[2, mode, 1:6]))
        # Patients with more fractions must not count for more.
        for spread in np.linspace(-0.1, 0.1, patient + 2)
    ]
    dot, emn = np.array([(row["dot"], row["emn"]) for row in cohort_averages(rows)[1]]).T
    found = dot[:2].mean(), dot[2:].mean(), emn[:2].mean(), emn[2:].mean()
    assert found == pytest.approx((0.528, 0.041, 0.678, 0.212), abs=0.001)
