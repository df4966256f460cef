from dataclasses import replace

import numpy as np
import pytest

from beams.shapes import collides, sphere
from enginekit.errors import InputError
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.angles import TEMPLATE, angle_error_deg, to_source
from srsbeams.case import Region
from srsbeams.comparison.metrics import Histogram
from srsbeams.dose.plan import PlanDose
from srsbeams.optimiser.candidates import find_candidates, through_cut_end
from srsbeams.optimiser.pieces import pieces_of
from srsbeams.optimiser.search import optimise, refine
from srsbeams.settings import DEFAULTS, Patient, Sector, Settings
from srsbeams.synthetic.heads import make_patient


def highest_gy(case, region, beams):
    return Histogram.of(region, PlanDose(case, beams, DEFAULTS)).highest_gy


@pytest.mark.parametrize("seed", range(6))
def test_any_settings_give_free_distinct_beams_on_few_couch_positions(seed):
    rng, structures = np.random.default_rng(seed), make_patient(seed, 1).structures
    count, settings = (
        int(rng.integers(2, 15)),
        Settings(couch_positions=int(rng.integers(2, 7)), sparing=rng.uniform(0, 5)),
    )
    candidates = find_candidates(Anatomy(structures, Patient(()), spacing_mm=4).case(structures[7], 18), settings)
    proposal = rng.uniform(0, 360, (count, 2))
    for beams in (optimise(candidates, count, settings), refine(candidates, proposal, settings)):
        assert len(beams) == count and not collides(beams)
        assert len(set(beams[:, 1])) <= settings.couch_positions
        assert np.abs(np.triu(to_source(beams) @ to_source(beams).T, 1)).max() < np.cos(np.radians(12))


def test_it_spares_the_brain_stem_and_refining_stays_near_the_proposal(case):
    candidates, stem = find_candidates(case, DEFAULTS), case.head.organs["brainstem"]
    alone, refined = optimise(candidates, 12, DEFAULTS), refine(candidates, TEMPLATE, DEFAULTS)
    assert max(highest_gy(case, stem, alone), highest_gy(case, stem, refined)) < highest_gy(case, stem, TEMPLATE) / 2
    assert angle_error_deg(refined, TEMPLATE) < angle_error_deg(alone, TEMPLATE)
    assert np.linalg.svd(to_source(alone))[1][-1] > 1, "the beams should not lie in one plane"


def test_the_quick_estimate_follows_the_dose_model(case):
    candidates, stem = find_candidates(case, DEFAULTS), case.head.organs["brainstem"]
    some = np.arange(0, len(candidates.beams), 41)
    doses = [PlanDose(case, candidates.beams[[index]], DEFAULTS) for index in some]
    modelled = [dose.at(stem.with_surface_lps).max() / dose.at(case.isocentre_lps) for dose in doses]
    assert candidates.doses[some, : candidates.organ_ends[0]].max(axis=1) == pytest.approx(modelled, abs=0.12)


def test_a_further_structure_is_spared(case):
    first = optimise(find_candidates(case, DEFAULTS), 12, DEFAULTS)
    in_the_way = Region.of(sphere("Cochlea", case.isocentre_lps + 45 * to_source(first)[3], 4))
    second = optimise(
        find_candidates(replace(case, head=replace(case.head, avoided=(in_the_way,))), DEFAULTS), 12, DEFAULTS
    )
    assert highest_gy(case, in_the_way, second) < highest_gy(case, in_the_way, first) / 3


def test_separate_lesions_in_one_target_get_the_same_dose_and_the_organ_between_them_none():
    lesions = [sphere("a", (0, -55, 20), 7, 14), sphere("b", (10, 50, 30), 4, 8)]
    target, stem = (
        replace(lesions[0], contours=[c for one in lesions for c in one.contours]),
        sphere("Brainstem", (0, 0, 20), 10),
    )
    case = Anatomy([sphere("Body", (0, 0, 0), 90), stem], Patient(())).case(target, 18)
    pieces = sorted(pieces_of(case.target), key=lambda piece: -piece.volume_cc)
    assert [piece.volume_cc for piece in pieces] == pytest.approx([1.437, 0.268], rel=0.05)
    candidates, centres = find_candidates(case, DEFAULTS), np.array([piece.centre_lps for piece in pieces])
    assert centres == pytest.approx(np.array([(0, -55, 20), (10, 50, 30)]), abs=0.3)
    dose = PlanDose(case, optimise(candidates, 12, DEFAULTS), DEFAULTS)
    assert (
        np.ptp(dose.at(centres)) < 0.1 * 18 and Histogram.of(case.head.organs["brainstem"], dose).highest_gy < 0.02 * 18
    )


def test_no_beam_enters_through_the_cut_end(case):
    assert through_cut_end(case, np.array([[90, 90], [90, 60], [90, 0], [90, 270]])).tolist() == [1, 1, 0, 0]
    anywhere = Settings(limits=(Sector(0, 360, 0, 360),))
    assert to_source(optimise(find_candidates(case, anywhere), 14, anywhere))[:, 2].min() > -0.7
    feet_first = replace(case, head=replace(case.head, position="FFS"))
    assert through_cut_end(feet_first, np.array([[90, 90], [90, 270]])).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("slice_mm", "missing_mm", "cut"), [(1, 0, False), (5, 0, False), (1, 10, True), (3, 30, True)]
)
def test_the_vertex_is_usable_unless_the_scan_stops_short_of_it(slice_mm, missing_mm, cut):
    body, target = sphere("Body", (0, 0, 0), 90, 180 // slice_mm), sphere("PTV", (0, 0, 0), 5)
    body = replace(body, contours=body.contours[: len(body.contours) - missing_mm // slice_mm])
    assert through_cut_end(Anatomy([body], Patient(())).case(target, 18), np.array([[90, 270]])).tolist() == [cut]


def test_own_limits_are_kept_and_impossible_ones_refused(case):
    narrow = Settings(limits=(Sector(0, 30, 200, 340),))
    gantry, couch = optimise(find_candidates(case, narrow), 6, narrow).T
    assert gantry.min() >= 200 and gantry.max() <= 340 and couch.max() <= 30
    with pytest.raises(InputError, match="Only 3 beams"):
        find_candidates(case, Settings(limits=(Sector(0, 0, 0, 10),)))
