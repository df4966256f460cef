import json
import shutil

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from beams.shapes import STORED_MODEL, collides
from enginekit.errors import InputError
from srsbeams.angles import TEMPLATE, allowed_beams, angle_error_deg, delivery_order
from srsbeams.io.model_files import read_model, write_model
from srsbeams.lesions import INPUTS, REGION, Lesion, in_words
from srsbeams.networks import coding, training
from srsbeams.networks.genetic import search_inputs
from srsbeams.networks.network import Model
from srsbeams.settings import USUAL_LIMITS, Training

ALLOWED = allowed_beams(USUAL_LIMITS)
SMALL = np.array([[40, 0], [100, 0], [60, 300], [250, 50]], float)
LARGE = np.array([[200, 0], [300, 0], [150, 280], [320, 70], [110, 330], [220, 30]], float)
TELLING = INPUTS.index("eye_left_cc")


def clinic(count, regions=(1,), seed=0):
    """Its planners choose between two plans by one input alone, and list the beams in any order."""
    rng = np.random.default_rng(seed)
    rows = rng.uniform(1, 20, (count, len(INPUTS)))
    rows[:, REGION], rows[:, TELLING] = np.resize(regions, count), rng.choice([2, 19], count)
    return [
        Lesion(i // 2, "PTV", row, rng.permutation(LARGE if row[TELLING] > 9 else SMALL)) for i, row in enumerate(rows)
    ]


@pytest.fixture(scope="module")
def network():
    return training.train_networks(
        training.Lessons.of(clinic(120)), {"a": coding.PUBLISHED_INPUTS["ann2"]}, Training()
    )["a"]


def test_the_coding_is_the_papers():
    assert [len(names) for names in coding.PUBLISHED_INPUTS.values()] == [39, 12, 23]
    neurons = coding.encode_inputs(np.array([[18], [6], [24], [99], [np.nan]]), np.array([[6], [24]]))[:, 0]
    assert ["".join(f"{bit:.0f}" for bit in row) for row in neurons] == [
        *("0000001000", "1000000000", "0000000001", "0000000001", "0000000000")
    ]
    assert coding.angle_digits(np.array([0, 30, 32.4, 358])).tolist() == [0, 6, 6, 0]


def test_every_input_has_a_name_in_words():
    names = dict(zip(coding.ALL_INPUTS, map(in_words, coding.ALL_INPUTS)))
    assert not any("_" in words for words in names.values()) and names["eye_left_y_mm"] == "left eye position"


def test_ann3_measures_distances_in_cm():
    inputs = np.zeros((1, 39))
    inputs[0, [INPUTS.index("chiasm_x_mm"), INPUTS.index("ptv_z_mm")]] = 30, 40
    assert coding.with_distances(inputs)[0, coding.ALL_INPUTS.index("chiasm_distance_cm")] == 5


def test_beams_survive_coding_in_any_order():
    digits = coding.encode_beams([LARGE, LARGE[::-1], TEMPLATE])
    assert (digits[0] == digits[1]).all() and (digits[0] == coding.ABSENT).sum() == 2 * (14 - len(LARGE))
    for plan, beams in zip(digits[1:], (LARGE, TEMPLATE)):
        assert (coding.decode_beams(np.eye(73)[plan], ALLOWED) == delivery_order(beams)).all()


def test_whatever_the_nets_say_no_beam_collides_or_repeats():
    rng = np.random.default_rng(3)
    for outputs in [*rng.dirichlet(np.full(73, 0.03), (10, 14, 2)), np.eye(73)[np.full((14, 2), 18)]]:
        beams = coding.decode_beams(outputs, ALLOWED)
        assert not collides(beams) and len(np.unique(beams, axis=0)) == len(beams) >= 2


def test_a_network_learns_a_clinics_rule(network):
    errors = [angle_error_deg(network.propose(one.inputs, ALLOWED), one.beams) for one in clinic(20, seed=1)]
    assert np.mean(np.array(errors) < 0.01) >= 0.9
    assert network.weights.hidden.shape == (2, 14, 2, 120, 16)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [[3, 72], [0, 9, 40, 72]])
def test_stored_weights_answer_as_scikit_learn_does(classes, monkeypatch):
    rng, fitted = np.random.default_rng(0), []
    monkeypatch.setattr(training, "MLPClassifier", lambda *a, **k: fitted.append(MLPClassifier(*a, **k)) or fitted[0])
    neurons = rng.integers(0, 2, (40, 20)).astype(np.float32)
    net = training._fit(neurons, rng.choice(classes, 40), Training())
    odds = np.exp(np.tanh(neurons @ net.hidden + net.hidden_bias) @ net.output + net.output_bias)
    assert np.allclose(
        (odds / odds.sum(axis=1, keepdims=True))[:, classes], fitted[0].predict_proba(neurons), atol=1e-5
    )


def test_the_genetic_search_finds_the_input_that_matters():
    lesions = clinic(60)
    found = search_inputs(lesions, training.Lessons.of(lesions), seed=0)
    assert len(set(found)) == 12 and {"region", "eye_left_cc"} <= set(found)


def test_sparse_regions_share_nets_and_patients_are_not_split():
    lesions = clinic(70, (1, 1, 1, 4, 4, 4, 6))
    lessons = training.Lessons.of(lesions)
    assert lessons.groups.tolist() == [0, 2, 2, 1, 2, 2, 2, 2] and list(map(len, lessons.members)) == [30, 30, 70]
    taught, held_out = training.split_by_patient(lesions, 0)
    assert len(held_out) == 12 and not {one.patient for one in taught} & {one.patient for one in held_out}


def test_a_saved_model_proposes_the_same(network, tmp_path):
    lesions = clinic(5)
    write_model(tmp_path, Model({"ann2": network}, "ann2", lesions), {})
    model = read_model(tmp_path / "model.json")
    assert (model.networks["ann2"].outputs(lesions[0].inputs) == network.outputs(lesions[0].inputs)).all()
    assert model.label("ann2") == "ann2"


def test_the_stored_model_of_format_1_still_gives_its_beams():
    model = read_model(STORED_MODEL)
    assert model.label(model.best) == "ann3 (synthetic)"
    beams = model.networks["ann3"].propose(model.lesions[0].inputs, ALLOWED)
    assert beams.T.tolist() == [
        [40, 65, 115, 170, 75, 130, 215, 260, 280, 325, 245],
        [290, 295, 295, 295, 340, 0, 5, 25, 60, 60, 70],
    ]


def edit_record(**changes):
    return lambda data: json.dumps(json.loads(data) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.npz", lambda data: data[:-99], "weights.npz is missing or damaged"),
        ("weights.npz", lambda data: data[:500] + b"x" + data[501:], "weights.npz is missing or damaged"),
        ("model.json", lambda data: data[:200], "model.json is damaged"),
        ("model.json", edit_record(format_version=2), "format version 2"),
        ("model.json", edit_record(best="ann9"), "model.json is missing or damaged"),
        ("model.json", edit_record(networks=[]), "model.json is missing or damaged"),
        ("model.json", lambda data: data.replace(b'"dose_gy",', b""), "model.json is missing or damaged"),
        ("plans.csv", lambda data: data[: len(data) // 2], "plans.csv is missing or damaged"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, name, damage, message):
    folder = shutil.copytree(STORED_MODEL, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        read_model(folder)
