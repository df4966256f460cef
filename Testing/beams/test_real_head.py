"""The public head with five metastases, as three planning systems exported it."""

from collections import Counter

import pytest

import srsbeams
from beams.shapes import beams_in, collides, table
from srsbeams.angles import TEMPLATE
from srsbeams.io.rtplan import read_plan
from srsbeams.optimiser.candidates import find_candidates
from srsbeams.optimiser.search import optimise
from srsbeams.pipeline.archive import read_archive
from srsbeams.pipeline.assessment import assess
from srsbeams.pipeline.patients import load_case
from srsbeams.settings import DEFAULTS


@pytest.fixture
def data(shared):
    return shared / "data" / "srs-brain"


def test_every_plan_is_read_for_what_it_is(data):
    kinds = {
        f"{path.parent.name}/{path.stem}": Counter(beam.kind for beam in read_plan(path).beams)
        for path in data.glob("*/RP*.dcm")
    }
    assert kinds == {
        "eclipse/RP": {"arc": 8},
        "raystation/RP": {"static": 13, "set-up": 9},
        **{f"brainlab/RP{number}": {"arc": 3} for number in (5, 6, 7)},
    }


def test_the_archive_takes_the_static_plan_and_skips_the_arcs(data):
    archive = read_archive(data, 4.0, lambda one, case: (one.name, len(one.beams), len(case.head.organs), case.dose_gy))
    assert [(*some, round(dose)) for *some, dose in archive.used] == [
        ("PTV_4", 5, 6, 27),
        ("PTV_3", 4, 6, 23),
        ("PTV_2", 4, 6, 20),
    ]
    assert len(archive.skipped) == 6 and all("arcs" in one.reason for one in archive.skipped)


def test_a_suggestion_from_two_sets_beside_the_clinics_plans(run, data, tmp_path):
    sets = data / "eclipse" / "RS.dcm", data / "organs" / "RS.dcm"
    plans = f"--plan=arcs={data / 'eclipse' / 'RP.dcm'}", f"--plan={data / 'raystation' / 'RD.dcm'}"
    printed = run("suggest", *sets, "--target=PTV_4", "--dose=20", *plans, "--out", tmp_path)
    ours, template, arcs, exported = table(tmp_path / "comparison.csv")
    assert "Not found" not in printed and "3 of its beams are arcs" in printed
    assert "RD covers the target with 42.6 Gy, not 20 Gy" in printed
    assert not collides(beams_in(tmp_path / "beams.csv")) and int(arcs["beams"]) > 30 and exported["beams"] == ""
    assert float(ours["brainstem_max_percent"]) < float(template["brainstem_max_percent"]) / 2


def test_five_lesions_as_one_target_beat_the_template(data):
    case = load_case(srsbeams.Patient([data / "eclipse" / "RS.dcm", data / "organs" / "RS.dcm"]), "PTV_ALL", 20).case
    candidates = find_candidates(case, DEFAULTS)
    plans = {"ours": optimise(candidates, 12, DEFAULTS), "template": TEMPLATE}
    ours, template = (plan.figures for plan in assess(case, plans, DEFAULTS))
    assert candidates.piece_doses.shape[1] == 5 and ours["paddick"] > template["paddick"]
    assert ours["brainstem_max_percent"] < template["brainstem_max_percent"] / 2


def test_each_set_on_its_own_says_what_it_lacks(refused, data, tmp_path):
    found = srsbeams.inspect([data / "raystation"])
    assert found["targets"][:5] == [f"PTV_{number}" for number in range(1, 6)] and "PTV1_WALL" not in found["targets"]
    assert "right eye, left eye" in found["notes"][0] and "OPTIC STRUCTURES" in found["notes"][1]
    plan = f"--reference={data / 'brainlab' / 'RP5.dcm'}"
    message = refused("compare", data / "organs" / "RS.dcm", "--target=GTV_5", "--dose=20", plan, "--out", tmp_path)
    assert "different frames of reference" in message
