"""The command line and the Python calls, from files to files."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import srsbeams
from beams.shapes import (
    ENVIRONMENT,
    LESION,
    STORED_MODEL,
    beams_in,
    changed,
    collides,
    contents,
    image_of,
    table,
    write_dose,
)
from srsbeams.io.beam_tables import read_lesions, write_lesions
from srsbeams.io.structures import read_structures
from srsbeams.pipeline.given import MOST_PLANS
from srsbeams.pipeline.patients import load_case
from srsbeams.report.charts import DASHES
from srsbeams.solids import Volume


def test_a_suggestion_shows_the_proposal_and_its_refinement(suggested):
    folder = suggested.folder
    assert (folder / "beams.csv").read_text().startswith("beam,gantry_deg,couch_deg")
    assert [row["plan"] for row in table(folder / "comparison.csv")] == ["refined", "ann3 (synthetic)", "template"]
    assert (beams_in(folder / "beams.csv") == suggested.beams).all() and not collides(suggested.beams)
    assert (beams_in(folder / "proposal.csv") == suggested.plans[1].beams).all()
    assert table(folder / "beams.csv")[0]["source"] == "ann3 (synthetic), refined"
    assert "The model is synthetic" in (folder / "report.html").read_text(encoding="utf-8")
    dose = sitk.ReadImage(folder / "dose_1.nrrd")
    at_isocentre = dose.EvaluateAtPhysicalPoint(suggested.case.isocentre_lps.tolist())
    assert at_isocentre == pytest.approx(suggested.plans[0].dose.at(suggested.case.isocentre_lps), rel=0.02)


def test_the_exported_plan_is_unapproved_and_belongs_with_the_structures(suggested, rtstruct):
    plan, structures = pydicom.dcmread(suggested.folder / "plan.dcm"), pydicom.dcmread(rtstruct)
    assert (plan.ApprovalStatus, plan.PatientID, plan.StudyInstanceUID) == (
        "UNAPPROVED",
        "TEST-1",
        structures.StudyInstanceUID,
    )
    assert plan.ReferencedStructureSetSequence[0].ReferencedSOPInstanceUID == structures.SOPInstanceUID
    assert plan.FrameOfReferenceUID == structures.ReferencedFrameOfReferenceSequence[0].FrameOfReferenceUID
    points = [beam.ControlPointSequence[0] for beam in plan.BeamSequence]
    assert [[point.GantryAngle, point.PatientSupportAngle] for point in points] == suggested.beams.tolist()
    assert list(points[0].IsocenterPosition) == pytest.approx(suggested.case.isocentre_lps, abs=0.01)
    assert (
        "synthetic" in plan.RTPlanDescription
        and "BeamMeterset" not in plan.FractionGroupSequence[0].ReferencedBeamSequence[0]
    )


def test_names_stay_text_and_the_patients_name_stays_out(suggested):
    assert table(suggested.folder / "dvh.csv")[0]["structure"] == "'=<b>$x^$"
    assert "<b>" not in (suggested.folder / "report.html").read_text(encoding="utf-8")
    assert not any(b"Secret" in data for data in contents(suggested.folder).values())


def test_compare_plans_tables_and_doses_then_pool_them(run, refused, rtstruct, suggested, tmp_path):
    frame, origin = read_structures([rtstruct])[0].frame_uid, suggested.case.isocentre_lps - 25
    grid = origin, (1, 0, 0, 0, 1, 0), np.arange(50.0)
    dose = write_dose(tmp_path / "RD.dcm", suggested.plans[0].dose.at, *grid, frame=frame, step=(1.25, 1))
    plans = (
        "--reference",
        suggested.folder / "plan.dcm",
        "--plan",
        f"TPS={dose}",
        "--plan",
        suggested.folder / "beams.csv",
    )
    printed = run("compare", rtstruct, *LESION, *plans, "--plan=template", "--out", tmp_path / "a")
    reference, exported, same, template = table(tmp_path / "a" / "comparison.csv")
    assert "of 'Eye_R' lies outside the dose grid" in printed
    assert float(exported["gamma_60_percent"]) == float(same["gamma_99_percent"]) == 100
    assert float(template["gamma_60_percent"]) < 100 and float(same["angle_error_deg"]) < 0.001
    for figure in ("target_max_percent", "gradient_index", "v12_cc"):
        assert float(exported[figure]) == pytest.approx(float(reference[figure]), rel=0.04)

    run("pool", tmp_path / "a", tmp_path / "a", "--out", tmp_path / "pooled")
    summary = {(row["plan"], row["figure"]): row for row in table(tmp_path / "pooled" / "summary.csv")}
    difference = float(template["v12_cc"]) - float(reference["v12_cc"])
    assert float(summary["template", "v12_cc"]["rms_difference"]) == pytest.approx(abs(difference), abs=1e-4)
    assert "as its reference" in refused("pool", tmp_path / "a", suggested.folder, "--out", tmp_path / "b")
    elsewhere = write_dose(tmp_path / "RD2.dcm", suggested.plans[0].dose.at, *grid)
    assert "frames of reference" in refused(
        "compare", rtstruct, *LESION, "--reference", elsewhere, "--out", tmp_path / "b"
    )


def test_the_fullest_comparison_has_a_line_style_for_each_plan(run, rtstruct, suggested, tmp_path):
    (two := tmp_path / "two.csv").write_text("gantry_deg,couch_deg\n0,0\n90,0\n")
    plans = "--model", STORED_MODEL, "--edited", two, *["--plan", two] * MOST_PLANS
    run("suggest", rtstruct, *LESION, *plans, "--out", tmp_path / "out")
    assert len(table(tmp_path / "out" / "comparison.csv")) == len(set(DASHES))
    assert [row["source"] for row in table(tmp_path / "out" / "beams.csv")] == ["edited"] * 2


def test_a_plan_for_a_mask_belongs_with_the_structure_set_beside_it(rtstruct, case, tmp_path):
    grid = Volume.covering(case.target.solid.bounds_lps, 1.0)
    sitk.WriteImage(image_of(grid, case.target.solid.contains(grid.points()).astype(np.uint8)), tmp_path / "Met.nrrd")
    based_on = load_case(srsbeams.Patient([tmp_path / "Met.nrrd", rtstruct]), "Met", 18).based_on
    assert (based_on.patient_id, based_on.frame_uid) == ("TEST-1", read_structures([rtstruct])[0].frame_uid)


def test_bad_input_is_named_and_leaves_nothing(refused, rtstruct, tmp_path):
    def open_contour(dataset):
        dataset.ROIContourSequence[7].ContourSequence[2].ContourGeometricType = "OPEN_PLANAR"

    def other_frame(dataset):
        for roi in dataset.StructureSetROISequence:
            roi.ReferencedFrameOfReferenceUID = "1.2.3"

    def no_target(dataset):
        del dataset.StructureSetROISequence[7:]

    (tmp_path / "colliding.csv").write_text("gantry_deg,couch_deg\n0,0\n90,45\n")
    (tmp_path / "cut.dcm").write_bytes(rtstruct.read_bytes()[:50_000])
    cases = {
        "no structure named 'PTV_9'. Choose one of: BODY": (rtstruct, "--target=PTV_9", "--dose=18"),
        "no structure is typed or named as a target": (changed(rtstruct, tmp_path / "a", no_target), "--dose=18"),
        "'PTV_1' has an open contour at z =": (changed(rtstruct, tmp_path / "b", open_contour), *LESION),
        "different frames of reference": (rtstruct, changed(rtstruct, tmp_path / "c", other_frame), *LESION),
        "cut.dcm is damaged": (tmp_path / "cut.dcm", *LESION),
        "absent does not exist": (tmp_path / "absent", *LESION),
        "beam 2 (gantry 90°, couch 45°) lies outside": (rtstruct, *LESION, "--edited", tmp_path / "colliding.csv"),
        "no organ called 'liver'": (rtstruct, *LESION, "--organ=liver=BODY"),
        "number of beams is 15": (rtstruct, *LESION, "--beams=15"),
        "no network ann1": (rtstruct, *LESION, "--model", STORED_MODEL, "--network=ann1"),
    }
    for message, arguments in cases.items():
        assert message in refused("suggest", *arguments, "--out", tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_the_demo_sets_every_network_beside_the_baselines(demo):
    rows = table(demo / "evaluation" / "comparison.csv")
    networks = [f"{name} (synthetic)" for name in ("ann1", "ann2", "ann2-search", "ann3")]
    assert [row["plan"] for row in rows] == 2 * [
        "reference",
        *networks,
        "refined",
        "template",
        "nearest plan",
        "random",
    ]
    assert {row["colliding_beams"] for row in rows} == {"0"}
    assert min(float(row["v95_percent"]) for row in rows) >= 98.5
    assert (
        len(table(demo / "plans.csv")) == 24 and json.loads((demo / "model" / "model.json").read_bytes())["synthetic"]
    )


def test_evaluation_leaves_out_what_the_model_has_seen(run, refused, demo, tmp_path):
    assert "built on this lesion" in refused("evaluate", demo / "model", demo / "plans.csv", "--out", tmp_path)
    other_doses = [replace(one, inputs=one.inputs + np.eye(39)[0]) for one in read_lesions(demo / "plans.csv")[0]]
    write_lesions(tmp_path / "again.csv", other_doses)
    assert "of this patient" in refused("evaluate", demo / "model", tmp_path / "again.csv", "--out", tmp_path / "out")
    (tmp_path / "again.csv").unlink()
    printed = run("evaluate", STORED_MODEL, demo / "plans.csv", "--out", tmp_path)
    assert "nearest plan" in printed and len(table(tmp_path / "comparison.csv")) == 24 * 5


def test_angle_errors_without_doses_are_those_with_them(run, demo, tmp_path):
    run("evaluate", demo / "model", demo / "held-out", "--no-doses", "--out", tmp_path)
    quick, full = (
        [row for row in table(folder / "comparison.csv") if row["plan"] == "template"]
        for folder in (tmp_path, demo / "evaluation")
    )
    assert [row["angle_error_deg"] for row in quick] == [row["angle_error_deg"] for row in full]
    assert [bool(rows[0]["paddick"]) for rows in (quick, full)] == [False, True]


def test_help_imports_nothing_heavy():
    code = "import sys, srsbeams.cli as c; c.build_parser().format_help(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT).strip() == b"False"
