"""A seeded cohort of synthetic patients, planned by the optimiser with its default settings."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from enginekit.progress import SILENT, Progress
from enginekit.rtstruct import Structure
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import COARSE_DENSITY_MM, Anatomy
from srsbeams.lesions import Lesion, inputs_of
from srsbeams.optimiser.candidates import find_candidates
from srsbeams.optimiser.search import optimise
from srsbeams.settings import DEFAULTS, Patient
from srsbeams.synthetic.heads import lesion_count, make_patient
from srsbeams.workers import share_out


class Planned(NamedTuple):
    seed: int
    number: int
    lesions: list[Lesion]
    isocentres_lps: list[np.ndarray]

    def structures(self) -> tuple[Structure, ...]:
        """Made again when they are needed, so that a large cohort takes little memory."""
        return make_patient(self.seed, self.number, len(self.lesions)).structures


def planned_patients(seed: int, lesions: int, first: int = 1, progress: Progress = SILENT) -> list[Planned]:
    """Patients numbered from ``first``, until they have that many lesions between them."""
    return share_out(partial(_planned, seed), list(_sizes(seed, lesions, first)), progress, "Planning a patient")


def _sizes(seed: int, lesions: int, first: int) -> Iterator[tuple[int, int]]:
    for number in count(first):
        if lesions <= 0:
            return
        yield number, lesions
        lesions -= lesion_count(seed, number)


def _planned(seed: int, number_and_most_lesions: tuple[int, int]) -> Planned:
    made = make_patient(seed, *number_and_most_lesions)
    anatomy = Anatomy(made.structures, Patient(()), spacing_mm=COARSE_DENSITY_MM)
    planned = Planned(seed, number_and_most_lesions[0], [], [])
    for target in names.targets(made.structures):
        case = anatomy.case(target, made.doses_gy[target.name])
        beams = optimise(find_candidates(case, DEFAULTS), made.beam_counts[target.name], DEFAULTS)
        planned.lesions.append(Lesion(planned.number, target.name, inputs_of(case), beams, synthetic=True))
        planned.isocentres_lps.append(case.isocentre_lps)
    return planned
