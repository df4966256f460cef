"""The optimiser against the template: on every target of the public head, and on made-up lesions that share a target.

python Testing/benchmarks/beams_real_head.py ../shared/data/srs-brain
"""

import sys
from pathlib import Path

import numpy as np

from enginekit.rtstruct import Structure
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.angles import TEMPLATE
from srsbeams.io.structures import read_structures
from srsbeams.optimiser.candidates import find_candidates
from srsbeams.optimiser.search import optimise
from srsbeams.pipeline.assessment import assess
from srsbeams.settings import DEFAULTS, USUAL_BEAMS, Patient
from srsbeams.synthetic.heads import Ellipsoid, make_patient

FIGURES = ("colliding_beams", "brainstem_max_percent", "gradient_index", "paddick")
HEADS = 5


def figures(case):
    """[figure, ours or the template's]."""
    plans = {"ours": optimise(find_candidates(case, DEFAULTS), USUAL_BEAMS, DEFAULTS), "template": TEMPLATE}
    return np.transpose([[plan.figures[figure] for figure in FIGURES] for plan in assess(case, plans, DEFAULTS)])


def show(title, pairs):
    print(" | ".join([title, *(f"{ours:.2f} ({template:.2f})" for ours, template in pairs)]), flush=True)


def scattered(count, number):
    """Balls of 6 to 12 mm above the brain stem, as one target."""
    rng, structures, places = np.random.default_rng([count, number]), make_patient(21, number).structures, []
    while len(places) < count:
        share = rng.uniform([-1, -1, 0], 1)
        place = structures[1].bounds_lps[1] + (-10, -10, 10) + share * (55, 70, 50)
        if np.linalg.norm(share) < 1 and all(np.linalg.norm(place - other) > 17 for other in places):
            places.append(place)
    contours = [one for place in places for one in Ellipsoid(place, np.eye(3) * rng.uniform(3, 6)).contours(1)]
    return Anatomy(structures[:7], Patient(())).case(Structure("PTV", contours), 20)


if __name__ == "__main__":
    solids = read_structures([Path(sys.argv[1], name, "RS.dcm") for name in ("eclipse", "organs", "raystation")])
    anatomy = Anatomy(solids, Patient(()))
    print(" | ".join(["target", *(f"{figure} (template)" for figure in FIGURES)]))
    for target in names.targets(solids):
        case = anatomy.case(target, 20)
        show(f"{target.name}, {case.target.volume_cc:.2f} cc", figures(case))
    for count in (3, 10, 20):
        show(f"{count} lesions, {HEADS} heads", np.mean([figures(scattered(count, n)) for n in range(HEADS)], axis=0))
