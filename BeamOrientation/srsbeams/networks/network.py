"""One of the paper's networks: a small net for each region, beam and angle. Proposing needs only numpy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srsbeams.lesions import REGION, Lesion
from srsbeams.networks.coding import ALL_INPUTS, decode_beams, encode_inputs, with_distances


class Weights(NamedTuple):
    """The first axes of each are [group of regions, beam, angle]."""

    hidden: np.ndarray
    """[..., 10 × inputs, neurons]."""
    hidden_bias: np.ndarray
    output: np.ndarray
    """[..., neurons, 73]."""
    output_bias: np.ndarray


@dataclass(frozen=True, eq=False)
class Network:
    inputs: tuple[str, ...]
    ranges: np.ndarray
    """[2, inputs], over the training set."""
    groups: np.ndarray
    """For each region, which group of nets serves it. Regions with few plans share one."""
    weights: Weights

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """[14, 2, 73]: each output neuron's probability, for one lesion's 39 inputs."""
        neurons = encode_inputs(select(inputs[None], self.inputs), self.ranges).ravel()
        net = Weights(*(array[self.groups[int(inputs[REGION]) - 1]].astype(np.float32) for array in self.weights))
        hidden = np.tanh(neurons @ net.hidden + net.hidden_bias)
        scores = np.einsum("bah,baho->bao", hidden, net.output) + net.output_bias
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def propose(self, inputs: np.ndarray, allowed: np.ndarray, count: int | None = None) -> np.ndarray:
        return decode_beams(self.outputs(inputs), allowed, count)

    def beyond_training(self, inputs: np.ndarray) -> list[str]:
        """The inputs that lie more than a fifth of their training range outside it."""
        values, slack = select(inputs[None], self.inputs)[0], (self.ranges[1] - self.ranges[0]) / 5
        outside = (values < self.ranges[0] - slack) | (values > self.ranges[1] + slack)
        return [name for name, is_outside in zip(self.inputs, outside) if is_outside]


@dataclass(frozen=True, eq=False)
class Model:
    networks: dict[str, Network]
    best: str
    """The network with the least angle error on the patients that were held out of training."""
    lesions: list[Lesion]
    """All that it has seen."""

    @property
    def synthetic(self) -> bool:
        return any(lesion.synthetic for lesion in self.lesions)

    def label(self, network: str) -> str:
        return f"{network} (synthetic)" if self.synthetic else network


def select(inputs: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """The named columns, from the 39 inputs of n lesions."""
    return with_distances(inputs)[:, [ALL_INPUTS.index(name) for name in names]]
