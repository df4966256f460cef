"""A genetic search for ANN2's twelve inputs."""

from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from enginekit.progress import SILENT, Progress
from srsbeams.angles import GRID, to_source
from srsbeams.lesions import INPUTS, REGION, Lesion
from srsbeams.networks.coding import encode_inputs, input_ranges
from srsbeams.networks.training import Lessons

CHOSEN = 12
POPULATION = 30
GENERATIONS = 25
SURVIVORS = 8
MUTATION_RATE = 0.6
RIDGE = 10.0
MOST_ROWS = 150


def search_inputs(lesions: list[Lesion], lessons: Lessons, seed: int, progress: Progress = SILENT) -> tuple[str, ...]:
    """The region, and the eleven other inputs of ANN1 that best predict where the beams go."""
    rng, error = np.random.default_rng(seed), _error_of(lesions, lessons)
    genes = np.delete(np.arange(len(INPUTS)), REGION)

    def child(pool: np.ndarray) -> frozenset[int]:
        chosen = rng.choice(pool, CHOSEN - 1, replace=False)
        if rng.random() < MUTATION_RATE:
            chosen[0] = rng.choice(np.setdiff1d(genes, chosen))
        return frozenset(chosen.tolist())

    population = [child(genes) for _ in range(POPULATION)]
    with threadpool_limits(1):
        for _ in progress.each(range(GENERATIONS), "Searching for ANN2's inputs"):
            population = sorted(dict.fromkeys(population), key=error)[:SURVIVORS]
            couples = rng.integers(len(population), size=(POPULATION - len(population), 2))
            population += [child(np.array(sorted(population[a] | population[b]))) for a, b in couples]
        return tuple(INPUTS[index] for index in sorted(min(population, key=error) | {REGION}))


def _error_of(lesions: list[Lesion], lessons: Lessons) -> Callable[[frozenset[int]], float]:
    """The error of a net with no hidden layer on patients that it has not seen, by five folds within each region.

    Such a net is ridge regression, which takes a millisecond where the 224 real nets take seconds. It predicts a
    smooth map of where the beams are.
    """
    neurons = encode_inputs(lessons.inputs, input_ranges(lessons.inputs))
    probes = to_source(GRID[::37])
    maps = np.array([np.exp(12 * (to_source(lesion.beams) @ probes.T - 1)).sum(axis=0) for lesion in lesions])
    folds = np.unique([lesion.patient for lesion in lesions], return_inverse=True)[1] % 5
    groups = []
    for members in lessons.members:
        rows = members[:MOST_ROWS]
        centred = (neurons[rows] - neurons[rows].mean(axis=0)).transpose(1, 0, 2)
        tests = [np.flatnonzero(folds[rows] == fold) for fold in np.unique(folds[rows])]
        groups.append((centred @ centred.transpose(0, 2, 1), maps[rows] - maps[rows].mean(axis=0), tests))

    @cache
    def error(chosen: frozenset[int]) -> float:
        total = 0.0
        for likeness, wanted, tests in groups:
            inverse = np.linalg.inv(likeness[[REGION, *chosen]].sum(axis=0) + RIDGE * np.eye(len(wanted)))
            duals = inverse @ wanted
            # What a fit without a fold leaves unexplained on it follows from the one fit with all of them.
            total += sum(np.square(np.linalg.solve(inverse[np.ix_(test, test)], duals[test])).sum() for test in tests)
        return float(total)

    return error
