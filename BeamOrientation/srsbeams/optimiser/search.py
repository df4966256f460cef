"""Local search over beams and couch positions. The same input always gives the same beams."""

import numpy as np

from enginekit.errors import InputError
from srsbeams.angles import delivery_order, separation_deg, signed, to_source
from srsbeams.optimiser.candidates import Candidates
from srsbeams.optimiser.kernels import Objective, hot_spot, settle
from srsbeams.settings import Settings

TOLL_PER_MM = 0.002
"""For the path to the target: a shorter one irradiates less brain."""
TOLL_PER_DEG = 0.004
"""In refining, for the distance from the nearest proposed beam."""
EVENNESS = 2.0
"""A plan is scaled to cover its coldest lesion, so what that one lacks is added everywhere else."""
ROUNDS = 6
LEAST_GAIN = 1e-4


def optimise(candidates: Candidates, count: int, settings: Settings) -> np.ndarray:
    """[count, 2]: beams from scratch, starting from evenly spaced couch positions."""
    return _beams(candidates, _from_scratch(candidates, count, settings))


def refine(candidates: Candidates, proposal: np.ndarray, settings: Settings) -> np.ndarray:
    """As many beams near the proposed ones, with each organ's hot spot held to what ``optimise`` reaches."""
    count, plain = len(proposal), _objective(candidates, settings)
    total = candidates.doses[_from_scratch(candidates, count, settings)].sum(axis=0)
    organs = np.split(total, candidates.organ_ends)[:-1]
    apart = separation_deg(to_source(proposal), to_source(candidates.beams))
    objective = plain._replace(
        ceilings=np.array([hot_spot(dose, np.zeros_like(dose)) / count for dose in organs], float),
        tolls=plain.tolls + TOLL_PER_DEG * apart.min(axis=0),
    )
    couches = _nearest_couches(candidates, apart, settings.couch_positions)
    options = _on(candidates, couches)
    chosen = options[apart[:, options].argmin(axis=1)]
    return _beams(candidates, _search(candidates, objective, chosen, couches))


def _objective(candidates: Candidates, settings: Settings) -> Objective:
    return Objective(
        candidates.doses,
        candidates.organ_ends,
        settings.sparing * candidates.weights,
        np.full(len(candidates.weights), 1e6),
        candidates.directions,
        TOLL_PER_MM * candidates.depths_mm,
        candidates.piece_doses,
        EVENNESS,
    )


def _from_scratch(candidates: Candidates, count: int, settings: Settings) -> np.ndarray:
    free = np.unique(signed(candidates.beams[:, 1]))
    places = (np.arange(settings.couch_positions) + 0.5) / settings.couch_positions
    couches = set(free[(places * len(free)).astype(int)] % 360)
    return _search(candidates, _objective(candidates, settings), np.full(count, -1), couches)


def _search(candidates: Candidates, objective: Objective, chosen: np.ndarray, couches: set[float]) -> np.ndarray:
    """Settle the beams on the couch positions, then try each position elsewhere with its beams, while that helps."""
    everyone = np.arange(len(chosen))
    planes = {couch: _on(candidates, {couch}) for couch in np.unique(candidates.beams[:, 1])}
    cost = settle(objective, chosen, everyone, _on(candidates, couches), ROUNDS)
    for _ in range(ROUNDS):
        before = cost
        for couch in sorted(couches):
            slots = np.flatnonzero(candidates.beams[chosen, 1] == couch)
            slots = slots if len(slots) else everyone[:1]
            trials = []
            for other in sorted(planes.keys() - couches):
                trial = chosen.copy()
                trial[slots] = -1
                trials.append((settle(objective, trial, slots, planes[other], 2), other, trial))
            for _, other, trial in sorted(trials, key=lambda entry: entry[:2])[:2]:
                moved = couches - {couch} | {other}
                if (lower := settle(objective, trial, everyone, _on(candidates, moved), ROUNDS)) < cost - LEAST_GAIN:
                    cost, chosen, couches = lower, trial, moved
                    break
        if cost == before:
            break
    return chosen


def _nearest_couches(candidates: Candidates, apart: np.ndarray, count: int) -> set[float]:
    """Drop couch positions one by one, each time the one whose loss moves the proposed beams least."""
    couches = sorted(set(candidates.beams[apart.argmin(axis=1), 1]))
    reach = {couch: apart[:, _on(candidates, {couch})].min(axis=1) for couch in couches}
    while len(couches) > count:
        losses = [np.min([reach[kept] for kept in couches if kept != couch], axis=0).sum() for couch in couches]
        del couches[int(np.argmin(losses))]
    return set(couches)


def _on(candidates: Candidates, couches: set[float]) -> np.ndarray:
    return np.flatnonzero((candidates.beams[:, 1:] == list(couches)).any(axis=1))


def _beams(candidates: Candidates, chosen: np.ndarray) -> np.ndarray:
    if len(set(chosen)) < len(chosen):
        raise InputError(f"{len(chosen)} different beams do not fit within the limits. Widen them, or ask for fewer.")
    return delivery_order(candidates.beams[chosen])
