"""Numbers and beams as neurons, and back."""

import numpy as np

from srsbeams.angles import STEP_DEG, TEMPLATE, delivery_order, pair_up, separation_deg, signed, to_source
from srsbeams.lesions import GENERAL, INPUTS, STRUCTURES, centres_of
from srsbeams.settings import MAX_BEAMS

DISTANCES = tuple(f"{name}_distance_cm" for name in STRUCTURES[1:])
ALL_INPUTS = INPUTS + DISTANCES
PUBLISHED_INPUTS = {
    "ann1": INPUTS,
    "ann2": (
        *("ptv_x_mm", "eye_right_y_mm", "nerve_right_y_mm", "nerve_left_y_mm", "ptv1_cc", "ptv2_cc"),
        *("eye_right_cc", "eye_left_cc", "nerve_right_cc", "nerve_left_cc", "brainstem_cc", "region"),
    ),
    "ann3": (*GENERAL, "ptv_x_mm", "ptv_y_mm", "ptv_z_mm", *DISTANCES),
}
DIGITS = 10
ANGLES = 360 // STEP_DEG
ABSENT = ANGLES
OUTPUTS = ANGLES + 1
BLUR_DEG = 12.0
CLOSEST_DEG = 15.0


def with_distances(inputs: np.ndarray) -> np.ndarray:
    """[n, 47] from [n, 39]: ANN3's distances from the target's centre are added."""
    centres = centres_of(inputs)
    return np.hstack([inputs, np.linalg.norm(centres[:, 1:] - centres[:, :1], axis=2) / 10])


def input_ranges(values: np.ndarray) -> np.ndarray:
    """[2, m]: each column's least and greatest value; NaN where it has none."""
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def encode_inputs(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """[n, m, 10]: one neuron of ten is on, by the value's place in its range. None is on for a missing value."""
    span = np.where(ranges[1] > ranges[0], ranges[1] - ranges[0], 1)
    digits = np.clip(np.floor((values - ranges[0]) / span * DIGITS), 0, DIGITS - 1)
    return (digits[..., None] == np.arange(DIGITS)).astype(np.float32)


def angle_digits(degrees: np.ndarray) -> np.ndarray:
    return np.rint(degrees / STEP_DEG).astype(int) % ANGLES


def encode_beams(plans: list[np.ndarray]) -> np.ndarray:
    """[n, 14, 2]: the output neuron that is on, for each plan, beam number and angle.

    A net learns one beam number, so that number must mean the same in every plan, whatever order the planner used.
    Beams are therefore matched to 14 typical directions, which are found as k-means finds its centres.
    """
    plans = [delivery_order(beams) for beams in plans]
    directions = [to_source(beams) for beams in plans]
    typical = to_source(np.vstack([TEMPLATE, [(90, 0), (270, 90)]]))
    for _ in range(8):
        pairs = [pair_up(some, typical) for some in directions]
        typical = 0.01 * typical
        for some, (rows, slots) in zip(directions, pairs):
            typical[slots] += some[rows]
        typical /= np.linalg.norm(typical, axis=1, keepdims=True)
    digits = np.full((len(plans), MAX_BEAMS, 2), ABSENT)
    for plan, beams, (rows, slots) in zip(digits, plans, pairs):
        plan[slots] = angle_digits(beams[rows])
    return digits


def decode_beams(outputs: np.ndarray, allowed: np.ndarray, count: int | None = None) -> np.ndarray:
    """The beams that the outputs, [14, 2, 73], stand for.

    Gantry and couch come from separate nets, so each beam is the most likely pair among the ``allowed`` ones that
    stays clear of the beams before it. Neighbouring neurons pool their votes. Nothing here knows of organs or dose.
    """
    present = 1 - outputs[..., ABSENT].mean(axis=1)
    count = count or max(2, round(float(present.sum())))
    steps = np.arange(ANGLES) * STEP_DEG
    votes = outputs[..., :ANGLES] @ np.exp(-0.5 * (signed(steps - steps[:, None]) / BLUR_DEG) ** 2) + 1e-12
    gantry, couch = angle_digits(allowed).T
    directions, room = to_source(allowed), np.full(len(allowed), 180.0)
    chosen = []
    for slot in np.argsort(-present, kind="stable")[:count]:
        clear = room >= min(CLOSEST_DEG, room.max())
        chosen.append(np.argmax(votes[slot, 0, gantry] * votes[slot, 1, couch] * clear))
        room = np.minimum(room, separation_deg(directions, directions[chosen[-1:]])[:, 0])
    return delivery_order(allowed[chosen])
