"""Train the nets with scikit-learn."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from enginekit.progress import SILENT, Progress
from srsbeams.lesions import REGION, Lesion
from srsbeams.networks.coding import OUTPUTS, encode_beams, encode_inputs, input_ranges
from srsbeams.networks.network import Network, Weights, select
from srsbeams.settings import Training
from srsbeams.workers import share_out

LEARNING_RATE = 0.01
MOST_EPOCHS = 1000
LEAST_GAIN = 0.001
"""Training stops once five epochs in a row have each lowered the loss by less than this."""
FEWEST_IN_REGION = 20
HELD_OUT_SHARE = 100 / 617
NEVER = -30.0


@dataclass(frozen=True)
class Lessons:
    """What all the networks learn from."""

    inputs: np.ndarray
    groups: np.ndarray
    members: list[np.ndarray]
    """For each group, its lesions' rows. The group that regions share learns from every lesion."""
    digits: list[np.ndarray]

    @classmethod
    def of(cls, lesions: list[Lesion]) -> "Lessons":
        inputs = np.array([lesion.inputs for lesion in lesions])
        regions = [np.flatnonzero(inputs[:, REGION] == region) for region in range(1, 9)]
        own = np.array([len(rows) >= FEWEST_IN_REGION for rows in regions])
        members = [rows for rows, enough in zip(regions, own) if enough]
        members += [] if own.all() else [np.arange(len(lesions))]
        digits = [encode_beams([lesions[row].beams for row in rows]) for rows in members]
        return cls(inputs, np.where(own, np.cumsum(own) - 1, own.sum()), members, digits)


def split_by_patient(lesions: list[Lesion], seed: int) -> tuple[list[Lesion], list[Lesion]]:
    """Lesions to train on, and about a sixth to test on. No patient is in both."""
    patients = np.random.default_rng(seed).permutation(sorted({lesion.patient for lesion in lesions}))
    held_out = set(patients[: max(1, round(HELD_OUT_SHARE * len(patients)))])
    return (
        [lesion for lesion in lesions if lesion.patient not in held_out],
        [lesion for lesion in lesions if lesion.patient in held_out],
    )


def train_networks(
    lessons: Lessons, inputs: Mapping[str, tuple[str, ...]], training: Training, progress: Progress = SILENT
) -> dict[str, Network]:
    """``inputs`` names each network's inputs."""
    ranges, tasks = {}, []
    for name, names in inputs.items():
        values = select(lessons.inputs, names)
        ranges[name] = input_ranges(values)
        tasks += [(values[rows], ranges[name], digits) for rows, digits in zip(lessons.members, lessons.digits)]
    trained = iter(share_out(lambda task: _fit_group(*task, training), tasks, progress, "Training a region's nets"))
    return {
        name: Network(names, ranges[name], lessons.groups, _stacked([next(trained) for _ in lessons.members]))
        for name, names in inputs.items()
    }


def _stacked(some: Sequence[Weights]) -> Weights:
    return Weights(*(np.array(arrays, np.float16) for arrays in zip(*some)))


def _fit_group(values: np.ndarray, ranges: np.ndarray, digits: np.ndarray, training: Training) -> Weights:
    """The nets of one group of regions, for every beam and both angles."""
    neurons = encode_inputs(values, ranges).reshape(len(values), -1)
    # The matrices are so small that threads and repeated checks of the same input only cost time.
    with threadpool_limits(1), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        return _stacked(
            [_stacked([_fit(neurons, one, training) for one in beam]) for beam in digits.transpose(1, 2, 0)]
        )


def _fit(neurons: np.ndarray, answers: np.ndarray, training: Training) -> Weights:
    """One net. Input neurons that were never on get no weight; output neurons that were never on stay off."""
    size, seen, used = training.hidden_neurons, np.unique(answers), neurons.any(axis=0)
    net = Weights(
        np.zeros((neurons.shape[1], size)), np.zeros(size), np.zeros((size, OUTPUTS)), np.full(OUTPUTS, NEVER)
    )
    net.output_bias[seen] = 0
    if len(seen) == 1:
        return net
    fitted = MLPClassifier(
        (size,),
        "tanh",
        alpha=training.weight_decay,
        batch_size=len(answers),
        learning_rate_init=LEARNING_RATE,
        max_iter=MOST_EPOCHS,
        shuffle=False,
        random_state=training.seed,
        tol=LEAST_GAIN,
        n_iter_no_change=5,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        # scikit-learn would swallow a Ctrl-C here, and hand back a half-trained net.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            fitted.fit(neurons[:, used], answers)
        except UserWarning:
            raise KeyboardInterrupt from None
    # With two classes scikit-learn has one output: the log odds of the second.
    taught = seen[-fitted.n_outputs_ :]
    net.hidden[used], net.output[:, taught] = fitted.coefs_
    net.hidden_bias[:], net.output_bias[taught] = fitted.intercepts_
    return net
