"""A seeded cohort of synthetic patients, planned by the optimiser with its default settings."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from enginekit.rtstruct import Structure
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import COARSE_DENSITY_MM, Anatomy
from srsbeams.lesions import Lesion, inputs_of
from srsbeams.optimiser.candidates import find_candidates
from srsbeams.optimiser.search import optimise
from srsbeams.settings import Patient, Settings
from srsbeams.synthetic.heads import make_patient


class Planned(NamedTuple):
    structures: tuple[Structure, ...]
    lesions: list[Lesion]
    isocentres_lps: list[np.ndarray]


def planned_patients(seed: int, lesions: int, first: int = 1) -> Iterator[Planned]:
    """Patients numbered from ``first``, until they have that many lesions between them."""
    for number in count(first):
        if lesions <= 0:
            return
        made = make_patient(seed, number, lesions)
        anatomy = Anatomy(made.structures, Patient(()), spacing_mm=COARSE_DENSITY_MM)
        planned, isocentres = [], []
        for target in names.targets(made.structures):
            case = anatomy.case(target, made.doses_gy[target.name])
            beams = optimise(find_candidates(case, Settings()), made.beam_counts[target.name], Settings())
            planned.append(Lesion(number, target.name, inputs_of(case), beams, synthetic=True))
            isocentres.append(case.isocentre_lps)
        lesions -= len(planned)
        yield Planned(made.structures, planned, isocentres)
