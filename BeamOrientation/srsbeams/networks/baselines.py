"""What a network has to beat."""

import numpy as np

from srsbeams.angles import delivery_order, to_source
from srsbeams.lesions import INPUTS, Lesion, centres_of


def nearest_plan(inputs: np.ndarray, past: list[Lesion]) -> np.ndarray:
    """The beams of the past lesion that is closest in position and diameter."""

    def place(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([centres_of(rows)[:, 0], np.cbrt(6000 * rows[:, INPUTS.index("ptv_cc")] / np.pi)])

    distances = np.linalg.norm(place(np.array([lesion.inputs for lesion in past])) - place(inputs[None]), axis=1)
    return past[int(distances.argmin())].beams


def random_beams(allowed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Allowed beams, drawn so that every direction is about as likely as any other."""
    solid_angles = np.sqrt(1 - to_source(allowed)[:, 1].clip(-1, 1) ** 2) + 0.01
    return delivery_order(rng.choice(allowed, count, replace=False, p=solid_angles / solid_angles.sum()))
