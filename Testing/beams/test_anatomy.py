from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from beams.shapes import circle, sphere
from enginekit.errors import InputError
from enginekit.rtstruct import Structure
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.case import Region
from srsbeams.lesions import INPUTS, inputs_of, region_of
from srsbeams.settings import Patient

BODY = sphere("Body", (0, 0, 0), 90)


def test_contains_agrees_with_matplotlib_on_tangled_polygons():
    rng = np.random.default_rng(2)
    for _ in range(20):
        corners, points = rng.uniform(-20, 20, (9, 2)), rng.uniform(-25, 25, (300, 2))
        structure = Structure("a", [np.column_stack([corners, np.zeros(9)])])
        assert (structure.contains(np.pad(points, ((0, 0), (0, 1)))) == Polygon(corners).contains_points(points)).all()


def test_a_hole_stays_empty_and_a_gap_between_pieces_too():
    tube = [circle((0, 0), radius, z) for z in (0, 1, 2, 3, 20, 21, 22, 23) for radius in (10, 6)]
    assert Region.of(Structure("tube", tube)).volume_cc == pytest.approx(np.pi * 64 * 8 / 1000, rel=0.01)


def test_a_scribble_that_would_take_gigabytes_is_refused():
    zigzag = np.column_stack([np.linspace(0, 50, 5000), np.arange(5000) % 2 * 50, np.zeros(5000)])
    with pytest.raises(InputError, match="to and fro more than 1000 times"):
        Region.of(Structure("scribble", [zigzag]))


@pytest.mark.parametrize(
    ("name", "x", "role"),
    [
        *(
            (name, 0, "brainstem")
            for name in ("Brainstem", "BRAIN STEM", "Hirnstamm", "Tronc cérébral", "2_Brain-Stem")
        ),
        *((name, 20, "nerve_left") for name in ("OpticNrv_L", "Nerf_Optique_G", "LtOpticNerve", "Sehnerv links")),
        *((name, -20, "nerve_right") for name in ("Right Optic Nerv", "N. opticus re", "Optic nerve (R)")),
        *((name, 0, "chiasm") for name in ("Chiasma", "OpticChiasm", "Optic Chiasm")),
        *((name, -30, "eye_right") for name in ("Eye_R", "Œil droit", "Right Eye", "Auge rechts", "Eye")),
        *(
            (name, 20, None)
            for name in ("Brainstem_PRV", "BrainStem+3", "Lens_L", "BRAIN - PTV", "Eye_L_PRV03", "Eyelid")
        ),
    ],
)
def test_organ_names(name, x, role):
    matched = names.match([BODY, sphere(name, (x, 0, 0), 4, 4)], {}).roles
    assert [key for key in matched if key != "body"] == ([role] if role else [])


def test_swapped_sides_are_put_right_and_named():
    matching = names.match([sphere("Eye_L", (-30, 0, 0), 12), sphere("Eye_R", (30, 0, 0), 12)], {})
    assert matching.roles["eye_right"].name == "Eye_L"
    assert "'Eye_L' lies on the patient's right" in matching.notes[0]
    assert "brain stem, right optic nerve, left optic nerve, chiasm" in matching.notes[-1]


def test_corrections_win_and_combined_optics_stand_in():
    solids = [BODY, *(sphere(name, (0, 0, 0), 9) for name in ("Brainstem", "BS", "Chiasm", "OPTIC STRUCTURES"))]
    matching = names.match(solids, {"brainstem": "bs", "chiasm": ""})
    assert {role: solid.name for role, solid in matching.roles.items()} == {"brainstem": "BS", "body": "Body"}
    assert [solid.name for solid in matching.stand_ins] == ["OPTIC STRUCTURES"]


def test_targets_by_type_or_name():
    given = ["GTV1", "Met 2", "PTV_wall", "Brain-PTV", "Metal", "ptv 3", "Lens"]
    solids = [*(sphere(name, (0, 0, 0), 3, 3) for name in given), sphere("Boost", (0, 0, 0), 3, 3, "PTV")]
    assert [solid.name for solid in names.targets(solids)] == ["ptv 3", "Boost", "GTV1", "Met 2"]


def test_regions_are_numbered_as_in_the_paper():
    centres = [(x, y, z) for z in (9, -9) for y in (-9, 9) for x in (-9, 9)]
    assert [region_of(np.array(centre)) for centre in centres] == [1, 2, 3, 4, 5, 6, 7, 8]


def test_inputs_are_head_centred_and_leave_out_sums_of_targets():
    def inputs(shift):
        shift = np.array(shift)
        first, second = sphere("PTV1", np.add((30, 20, 40), shift), 10), sphere("PTV2", np.add((-30, 0, 0), shift), 5)
        both = Structure("PTV_sum", [*first.contours, *second.contours])
        solids = [sphere("Body", shift, 90), both, first, second, sphere("Brainstem", np.add((0, 10, -40), shift), 12)]
        return dict(zip(INPUTS, inputs_of(Anatomy(solids, Patient(())).case(first, 18))))

    found, cap_centroid = inputs((0, 0, 0)), 3 * (2 * 90 - 130) ** 2 / (4 * (3 * 90 - 130))
    assert (found["ptv_count"], found["region"], found["ptv2_cc"]) == (2, 4, 0)
    assert (found["ptv_cc"], found["ptv1_cc"]) == pytest.approx((4.189, 0.524), rel=0.01)
    assert [found[f"ptv_{axis}_mm"] for axis in "xyz"] == pytest.approx([30, 20, 40 - cap_centroid], abs=0.5)
    assert np.isnan(found["chiasm_cc"])
    assert inputs((100, -70, 900)) == pytest.approx(found, abs=0.1, nan_ok=True)


def test_a_head_is_estimated_from_the_brain_but_not_from_less():
    target = sphere("PTV", (20, 0, 0), 5)
    case = Anatomy([sphere("Brain", (0, 0, 0), 65), target], Patient(()), spacing_mm=4).case(target, 18)
    assert case.head.inside.sum() * 4**3 == pytest.approx(4 / 3 * np.pi * 75**3, rel=0.06)
    assert "estimated" in case.notes[-1]
    with pytest.raises(InputError, match="no body outline"):
        Anatomy([target], Patient(()))


def test_structures_that_do_not_fit_together_are_refused():
    with pytest.raises(InputError, match="'Brainstem' lies outside the head"):
        Anatomy([BODY, sphere("Brainstem", (0, 0, 300), 12)], Patient(()), spacing_mm=4)
    anatomy = Anatomy([BODY], Patient(()), spacing_mm=4)
    with pytest.raises(InputError, match="'PTV' lies outside the head"):
        anatomy.case(sphere("PTV", (200, 0, 0), 5), 18)
    with pytest.raises(InputError, match="is an organ, or too large"):
        anatomy.case(BODY, 18)
    with pytest.raises(InputError, match="prescription in Gy is 1800"):
        anatomy.case(sphere("PTV", (0, 0, 0), 5), 1800)
    with pytest.raises(InputError, match="'Brainstem' has an open contour"):
        names.match([replace(BODY, name="Brainstem", problem="has an open contour at z = 3 mm")], {})
