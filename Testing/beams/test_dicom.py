"""RT plans, doses and structure sets, as PS3.3 defines them and as planning systems bend it."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from beams.shapes import AXIAL, LESION, changed, item, ramp, sphere, write_dose
from enginekit.errors import InputError
from enginekit.rtstruct import read_structure_set
from srsbeams.angles import TEMPLATE
from srsbeams.io.dicom_export import PlanExport, write_plan, write_synthetic_structures
from srsbeams.io.rtdose import read_dose
from srsbeams.io.rtplan import fields_of, read_plan
from srsbeams.pipeline.given import GivenPlans
from srsbeams.settings import Patient

KEYWORDS = {
    "g": "GantryAngle",
    "gd": "GantryRotationDirection",
    "c": "PatientSupportAngle",
    "cd": "PatientSupportRotationDirection",
    "top": "TableTopEccentricAngle",
    "w": "CumulativeMetersetWeight",
}


def edited(plan, change):
    return read_plan(changed(plan, plan.with_name("edited"), change))


def first_point(dataset, beam=0):
    return dataset.BeamSequence[beam].ControlPointSequence[0]


def deliveries(dataset):
    return dataset.FractionGroupSequence[0].ReferencedBeamSequence


@pytest.mark.parametrize(
    ("points", "kind", "fields"),
    [
        ([{"g": 10, "gd": "CC"}, {"g": 340}], "arc", [(5, 0), (355, 0), (345, 0)]),
        ([{"g": 5, "gd": "CW"}, {"g": 5}], "arc", [(g % 360, 0) for g in range(10, 361, 10)]),
        ([{"g": 5, "gd": "NONE"}, {"g": 5}], "static", [(5, 0)]),
        ([{"g": 5, "gd": "CW"}, {}], "static", [(5, 0)]),
        ([{"g": 0, "gd": "CW"}, {"g": 10}, {"g": 10}, {"g": 9.98}, {"g": 20}], "arc", [(5, 0), (15, 0)]),
        ([{"g": 0, "gd": "CW"}, {"g": 20, "gd": "CC"}, {"g": 0}], "arc", [(5, 0), (15, 0), (15, 0), (5, 0)]),
        ([{"g": 0, "gd": "CW"}, {"g": 10}, {"g": 90, "w": 1}, {"g": 100}], "arc", [(5, 0), (95, 0)]),
        ([{"g": 0}, {"gd": "CW"}, {"g": 90, "gd": "NONE", "w": 1}, {}], "static", [(0, 0), (90, 0)]),
        ([{"g": 0, "gd": "CW", "w": None}, {"g": 10, "w": None}], "arc", [(5, 0)]),
        ([{"g": 30, "c": 170, "cd": "CC"}, {"c": 160}], "arc", [(30, c % 360) for c in range(175, 520, 10)]),
        ([{"g": 30, "c": 10, "cd": "CW"}, {"c": 350}], "arc", [(30, 5), (30, 355)]),
        ([{"g": -30, "c": 400, "top": 10}, {}], "static", [(330, 50)]),
    ],
)
def test_control_points(plan, points, kind, fields):
    """Each states only what has changed. Its meterset weight is its number, unless it says otherwise."""

    def change(dataset):
        beam = dataset.BeamSequence[0]
        beam.BeamType, beam.ControlPointSequence = "DYNAMIC", [first_point(dataset), *(item() for _ in points[1:])]
        for number, (point, values) in enumerate(zip(beam.ControlPointSequence, points)):
            point.update({KEYWORDS[key]: value for key, value in ({"w": number} | values).items()})

    beam = edited(plan, change).beams[0]
    assert beam.kind == kind and beam.fields() == pytest.approx(np.array(fields), abs=0.1)


@pytest.mark.parametrize(
    "change",
    [
        lambda dataset: dataset.BeamSequence[1].update({"TreatmentDeliveryType": "SETUP", "ControlPointSequence": []}),
        lambda dataset: dataset.BeamSequence[1].update({"TreatmentDeliveryType": "OPEN_PORTFILM"}),
        lambda dataset: deliveries(dataset).pop(1),
        lambda dataset: [entry.update({"BeamMeterset": 100}) for entry in deliveries(dataset)[::2]],
        lambda dataset: [entry.update({"BeamMeterset": mu}) for entry, mu in zip(deliveries(dataset), (9, 0, 9))],
    ],
)
def test_a_beam_that_is_not_delivered_does_not_count(plan, change):
    [group] = edited(plan, change).isocentres()
    assert fields_of(group).tolist() == [[210, 0], [330, 0]]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda dataset: first_point(dataset).update({"TableTopPitchAngle": 359.5}), ""),
        (lambda dataset: delattr(dataset, "FractionGroupSequence"), ""),
        (lambda dataset: first_point(dataset).update({"TableTopRollAngle": 10.0}), "tilted"),
        (lambda dataset: first_point(dataset).update({"GantryPitchAngle": -20.0}), "tilted"),
        (lambda dataset: first_point(dataset).update({"IsocenterPosition": None}), "states no isocentre"),
        (lambda dataset: delattr(first_point(dataset), "GantryAngle"), "states no gantry angle"),
        (lambda dataset: dataset.BeamSequence[2].update({"RadiationType": "ELECTRON"}), "uses electrons"),
        (lambda dataset: dataset.update({"BeamSequence": [], "IonBeamSequence": [item(BeamNumber=1)]}), "ion beams"),
    ],
)
def test_plans_that_two_angles_do_not_describe_say_why(plan, change, problem):
    found = edited(plan, change).problem
    assert problem in found and bool(found) == bool(problem)


def test_the_position_is_that_of_the_treatment_beams_own_set_up(plan):
    def change(dataset, beams=3):
        dataset.PatientSetupSequence.append(item(PatientSetupNumber=2, PatientPosition="FFP"))
        for beam in dataset.BeamSequence[:beams]:
            beam.ReferencedPatientSetupNumber = 2

    assert edited(plan, change).position == "FFP"
    assert "several positions of the patient: FFP, HFS" in edited(plan, lambda dataset: change(dataset, 1)).problem
    silent = changed(plan, plan.with_name("silent"), lambda dataset: delattr(dataset, "PatientSetupSequence"))
    assert GivenPlans({"a": silent}).positioned(Patient(())).position is None, "the CT should decide"


HERE, THERE = replace(sphere("PTV", (1, 2, 3), 5, 4), number=4), replace(sphere("Met", (60, 2, 3), 5, 4), number=5)


@pytest.mark.parametrize(
    ("references", "dose_gy"),
    [
        ([{"ReferencedROINumber": 5}, {"ReferencedROINumber": 4}], 21),
        ([{"DoseReferenceDescription": "ptv"}, {"DoseReferencePointCoordinates": [1, 2, 3]}], 20),
        ([{"DoseReferencePointCoordinates": [60, 2, 3]}, {"DoseReferencePointCoordinates": [1, 2, 8]}], 21),
        ([{"DoseReferenceType": "ORGAN_AT_RISK"}, {}], 21),
        ([{"ReferencedROINumber": 5}, {"DoseReferenceDescription": "Brain"}], 21),
        ([{"TargetPrescriptionDose": None, "DoseReferenceNumber": 7}], 2 * 8),
        ([{"ReferencedROINumber": 5}], 2 * 3 * 2 * 1.5),
        ([{}, {}], 2 * 3 * 2 * 1.5),
    ],
)
def test_the_prescription_is_the_targets_own_or_else_the_beams_sum(plan, references, dose_gy):
    """Two beams aim here and one at another lesion, in two fraction groups of three fractions."""

    def change(dataset):
        first_point(dataset, 2).IsocenterPosition = [60, 2, 3]
        dataset.DoseReferenceSequence = [
            item(**{"DoseReferenceNumber": n, "TargetPrescriptionDose": 20 + n} | one)
            for n, one in enumerate(references)
        ]
        [group] = dataset.FractionGroupSequence
        group.NumberOfFractionsPlanned = 3
        group.ReferencedDoseReferenceSequence = [item(ReferencedDoseReferenceNumber=7, TargetPrescriptionDose=8)]
        for entry in deliveries(dataset):
            entry.BeamDose = 1.5
        dataset.FractionGroupSequence.append(deepcopy(group))

    read = edited(plan, change)
    assert read.dose_gy("PTV", read.isocentres()[0], [HERE, THERE]) == dose_gy


@pytest.mark.filterwarnings("error")
def test_any_target_name_fits_the_exported_plan(tmp_path):
    write_plan(tmp_path / "RP", PlanExport("a\\b\n" + "é" * 70, 18, np.zeros(3), TEMPLATE), None)
    assert pydicom.dcmread(tmp_path / "RP").DoseReferenceSequence[0].DoseReferenceDescription == "a/b " + "é" * 30


def test_a_plan_for_a_patient_on_their_side_is_read_and_planned_so(run, rtstruct, suggested, tmp_path):
    def turn(dataset):
        dataset.PatientSetupSequence[0].PatientPosition = "HFDL"
        dataset.PatientName = "Müller^Al"

    plan = changed(suggested.folder / "plan.dcm", tmp_path / "RP Mu\u0308ller_Al TEST-1.dcm", turn)
    printed = run("suggest", rtstruct, *LESION, "--plan", plan, "--out", tmp_path / "out")
    assert pydicom.dcmread(tmp_path / "out" / "plan.dcm").PatientSetupSequence[0].PatientPosition == "HFDL"
    assert "RP …_… …" in printed and "ller" not in (tmp_path / "out" / "result.json").read_text(encoding="utf-8")


def test_a_structure_in_two_items_and_an_observation_of_nothing(tmp_path):
    def change(dataset):
        [first] = dataset.ROIContourSequence
        dataset.ROIContourSequence.append(item(ReferencedROINumber=1, ContourSequence=[first.ContourSequence.pop()]))
        dataset.RTROIObservationsSequence.append(item(ReferencedROINumber=None))

    write_synthetic_structures(tmp_path / "RS", [sphere("Läsion", (0, 0, 0), 5, 4, "PTV")], "1")
    [read] = read_structure_set(changed(tmp_path / "RS", tmp_path / "RS", change)).structures
    assert (read.name, read.kind, read.number, len(read.contours)) == ("Läsion", "PTV", 1, 4)


@pytest.mark.parametrize(
    ("orientation", "offsets", "absolute"),
    [
        (AXIAL, [0, 3, 6, 12, 30], False),
        (AXIAL, [0, 5, 10, 30], True),
        ((-1, 0, 0, 0, -1, 0), [0, 10, 30], False),
        ((-1, 0, 0, 0, 1, 0), [0, -10, -30], False),
        ((0, 1, 0, -1, 0, 0), [0, 15, 30], False),
    ],
)
def test_dose_grids_of_any_orientation(tmp_path, orientation, offsets, absolute):
    origin = np.array([5.0, -8.0, -40.0])
    dose = read_dose(write_dose(tmp_path / "RD", ramp, origin, orientation, offsets, absolute))
    points = origin + np.random.default_rng(0).uniform(1, 29, (50, 3)) @ [orientation[:3], orientation[3:], (0, 0, 1)]
    assert dose.at(points) == pytest.approx(ramp(points), abs=0.002)
    assert np.isnan(dose.at(points + np.array([0, 0, 31]))).all()


def test_an_old_dose_with_rounded_positions_and_no_file_header(tmp_path):
    old = {"GridFrameOffsetVector": [-160.3, -150.3], "DoseSummationType": "FRACTION"}
    dataset = pydicom.dcmread(write_dose(tmp_path / "RD", ramp, np.array([0, 0, -160.25]), AXIAL, [0, 10], **old))
    dataset.preamble, dataset.file_meta = None, pydicom.dataset.FileMetaDataset()
    dataset.save_as(tmp_path / "RD", implicit_vr=True)
    dose, point = read_dose(tmp_path / "RD"), np.array([[9.0, 9, -155]])
    assert dose.at(point) == pytest.approx(ramp(point), abs=0.002) and "one fraction group" in dose.content


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ({"DoseUnits": "RELATIVE"}, "relative dose"),
        ({"DoseType": "ERROR"}, "a difference between two doses"),
        ({"DoseSummationType": "BEAM"}, "one beam"),
        ({"DoseSummationType": "FRACTION_SESSION"}, "one session"),
        ({"GridFrameOffsetVector": [7, 9]}, "neither zero nor the first frame's z"),
        ({"DoseGridScaling": 0}, "damaged"),
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "damaged"),
    ],
)
def test_doses_that_cannot_be_compared(tmp_path, attribute, message):
    with pytest.raises(InputError, match=message):
        read_dose(write_dose(tmp_path / "RD", ramp, np.zeros(3), AXIAL, [0, 2], **attribute))
