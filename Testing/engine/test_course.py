import base64
import csv
import json
import os
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest

import motionmodel
from engine.making import contents, patterns, write_dicom, write_fields, write_images
from enginekit.images import read_volume
from enginekit.progress import SILENT
from enginekit.rtstruct import Structure
from motionmodel.cli import main
from motionmodel.phantom.course import DAYS, write_scan
from motionmodel.phantom.thorax import Thorax
from srsbeams.io.dicom_export import write_synthetic_structures

AXES = ("l_mm", "p_mm", "s_mm")


def registered(*arguments, **options):
    """The fractions that a run registers."""
    messages = []
    motionmodel.run(*arguments, progress=lambda _, message: messages.append(message), **options)
    return {message.split(":")[0] for message in messages if message.endswith("Building the model")}


def test_the_sample_course_gets_its_true_verdicts_and_millimetres(sample, course):
    truth = json.loads((sample / "truth.json").read_text())["days"]
    for row in course.table("verdicts"):
        true = truth[row["fraction"]]
        assert row["verdict"] == true["verdict"]
        assert [row[f"shift_{axis}"] for axis in AXES] == pytest.approx(true["baseline_lps"], abs=0.5)
    for row in course.table("amplitudes"):
        assert [row[axis] for axis in AXES] == pytest.approx(truth[row["fraction"]]["amplitude_lps"], abs=1.0)
    assert course.headline.startswith("day3: update.")
    error_mm, grid = read_volume(course.folder / "maps" / "day3" / "unexplained.nrrd")
    lung = course.fraction("day1").mask() == 2
    assert np.linalg.norm(grid.points(lung)[error_mm[lung].argmax()]) < 25


def test_the_envelope_holds_the_tumours_true_path(course):
    swept, grid = read_volume(course.folder / "maps" / "day3" / "envelope.nrrd")
    thorax = Thorax(day=DAYS["day3"][0])
    path = np.array([thorax.place(np.zeros((1, 3)), state)[0] for state in thorax.weights(np.arange(60) / 60)])
    distance_mm = np.linalg.norm(grid.points(np.ones(grid.shape))[:, None] - path, axis=-1).min(1).reshape(grid.shape)
    assert swept[distance_mm < thorax.tumour_radius_mm - 2].all()
    assert not swept[distance_mm > thorax.tumour_radius_mm + 2].any()


def test_tables_have_the_documented_columns(course):
    with (course.folder / "metrics.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[:8] == ["fraction", "alignment", "region", "mode", "rms", "dot", "abs_dot", "emn"]
    assert {tuple(row[:3]) for row in rows} == {
        (day, alignment, region)
        for day in ("day2", "day3")
        for alignment in ("bone", "tumour")
        for region in ("field", "lung", "tumour")
    }
    assert (course.folder / "verdicts.csv").read_text().startswith("fraction,verdict,tumour_error_mm,baseline_shift_mm")


def test_an_updated_model_fits_the_day_that_it_learnt(course, tmp_path, capsys):
    assert main(["update", str(course.folder), "--with=day3", f"--out={tmp_path / 'pooled'}", "--progress=none"]) == 0
    assert "tumour, alignment tumour: mean error" in capsys.readouterr().out
    days = tmp_path / "pooled", course.fraction("day2").folder, course.fraction("day3").folder
    again = motionmodel.compare(days, tmp_path / "out", tumour=course.folder / "tumour.nrrd")
    assert [row["verdict"] for row in again.table("verdicts")] == ["reuse", "shift"]
    assert again.table("metrics", region="lung", mode=1)[0]["dot"] > 0.95
    (gain,) = course.table("errors", fraction="day3", alignment="tumour", region="tumour")
    assert gain["updated_mean_mm"] < gain["mean_mm"] / 4


def test_only_what_has_changed_is_registered(tiny_phases, tmp_path):
    source, out, images, grid = tmp_path / "course", tmp_path / "out", tiny_phases.images, tiny_phases.grid
    write_images(source / "Day 2", images, grid)
    assert registered(source, out, method="paper") == {"Day 2"}
    assert motionmodel.open_course(out).verdict is None
    write_images(source / "Day 10", [image + 1 for image in images], grid)
    assert registered(source, out, method="paper") == {"Day 10"}
    assert motionmodel.open_course(out).names == ["Day 2", "Day 10"]

    (source / "Day 10").rename(source / "Day 11")
    assert registered(source, out, method="paper", modes=2, tumour_sphere=(0, 0, 0, 20)) == set()
    assert motionmodel.open_course(out).table("verdicts")[0]["tumour_error_mm"] is not None
    assert {path.name for path in (out / "fractions").iterdir()} == {"Day 2", "Day 11"}

    write_images(source / "Day 11", images[:1], grid, first=2)
    (out / "fractions" / "Day 2" / "dvf_2.nrrd").unlink()
    assert registered(source, out, method="paper") == {"Day 2", "Day 11"}
    assert not (out / "tumour.nrrd").exists()
    assert registered(source, out, method="paper", reference_phase=1) == {"Day 2", "Day 11"}
    before = contents(out)
    assert registered(source, out, method="paper", reference_phase=1) == set()
    assert contents(out) == before
    os.truncate(out / "fractions" / "Day 2" / "dvf_2.nrrd", 999)
    assert registered(source, out, method="paper", reference_phase=1) == {"Day 2"}


def test_a_course_file_sets_each_fractions_phases_and_reference(tiny_phases, tmp_path):
    write_images(tmp_path / "a", tiny_phases.images, tiny_phases.grid)
    phases = [{"label": label, "files": [f"a/phase_{n}.nrrd"]} for n, label in ((2, "in"), (3, "mid"), (0, "out"))]
    listed = [{"name": "first", "path": "a", "reference_phase": 1}, {"name": "../second", "phases": phases}]
    (tmp_path / "list.json").write_text(json.dumps({"fractions": listed}), encoding="utf-8-sig")
    course = motionmodel.run(tmp_path / "list.json", tmp_path / "out", method="paper")
    assert [course.fraction(name).record["phases"] for name in course.names] == [list("1230"), ["out", "in", "mid"]]
    assert course.names == ["first", "_second"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.sources = set(), "", []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_and_self_contained(course):
    page = Page((course.folder / "report.html").read_text(encoding="utf-8"))
    assert course.headline in page.text
    assert re.findall(r"Figure (\d)\.", page.text) == list("123456")
    assert re.findall(r"Table (\d)\.", page.text) == list("1234")
    assert f"{course.table('metrics', fraction='day3', region='lung', mode=2)[0]['emn']:.3f}" in page.text
    assert all(source.startswith("data:") for source in page.sources)


def test_names_stay_text(tmp_path):
    names = ["=1+1", "<b>$\\x$ & é 日", "_@{0}"]
    for n in range(3):
        write_fields(tmp_path / str(n), patterns(2), (5, 2))
    listed = [{"name": name, "path": str(n)} for n, name in enumerate(names)]
    (tmp_path / "list.json").write_text(json.dumps({"fractions": listed}))
    course = motionmodel.run(tmp_path / "list.json", tmp_path / "out", reference_fraction=names[2])
    assert (course.folder / "verdicts.csv").read_text(encoding="utf-8").splitlines()[1].startswith("'=1+1,")
    page = Page((course.folder / "report.html").read_text(encoding="utf-8"))
    assert "$_x$ & é 日" in page.text
    spectrum = ElementTree.fromstring(base64.b64decode(page.sources[1].split(",")[1]))
    assert set(course.names) <= {text.strip() for text in spectrum.itertext()}


def test_no_name_id_or_path_reaches_the_results(tiny_phases, tmp_path, capsys):
    export, labels = tmp_path / "Phantom_Thorax", [f"Phantom^Thorax {25 * n}%" for n in range(4)]
    for folder, date in (("PHANTOM_THORAX_fx1", "20240301"), ("Phantom, Thorax", "20240304")):
        write_dicom(export / folder, tiny_phases, labels, date=date)
    before = contents(export)
    assert main(["run", str(export), f"--out={tmp_path / 'out'}", "--method=paper"]) == 0
    written = b"".join(contents(tmp_path / "out").values()) + capsys.readouterr().out.encode()
    assert motionmodel.open_course(tmp_path / "out").names == ["fx1", "2024-03-04"]
    assert not re.search(rb"phantom[\W_]+(thorax|0001)", written, re.IGNORECASE)
    assert contents(export) == before


def test_fractions_with_different_ids_are_refused_before_any_work(tiny_phases, tmp_path, refused):
    for n in (1, 2):
        write_dicom(tmp_path / "in" / f"day{n}", tiny_phases, PatientID=f"PHANTOM-{n}")
    assert "day1 and day2 are scans of different patients" in refused("run", tmp_path / "in", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_another_patients_results_are_not_replaced(tiny_phases, tmp_path, refused):
    a, b = (write_dicom(tmp_path / name, tiny_phases, PatientID=f"PHANTOM-{name}") for name in "ab")
    for command in ("run", "build"):
        assert main([command, str(a), "--method=paper", f"--out={tmp_path / command}"]) == 0
        before = contents(tmp_path / command)
        assert "another patient's results" in refused(command, b, "--method=paper", "--out", tmp_path / command)
        assert contents(tmp_path / command) == before


def test_results_that_are_kept_among_the_scans_do_not_become_days(tiny_phases, tmp_path):
    source, options = tmp_path / "course", {"method": "paper"}
    write_dicom(source / "day1", tiny_phases)
    write_dicom(source / "day2", tiny_phases, nested=True, date="20240304")
    motionmodel.update(motionmodel.run(source, tmp_path / "out", **options).folder, "day2", source / "updated")
    for day, out in (("day1", "day1/model"), ("day1", "day1/model"), ("day2", "day2/model"), ("day2", "model")):
        motionmodel.build(source / day, source / out, **options)
    assert main(["preview", str(source / "day1"), f"--out={source / 'day1' / 'preview'}"]) == 0
    assert registered(source, tmp_path / "out", **options) == set()
    assert motionmodel.open_course(tmp_path / "out").names == ["day1", "day2"]
    again = motionmodel.run(source, tmp_path / "out", reference_fraction="updated", **options)
    assert again.names == ["day1", "day2", "updated"]


def test_a_tumour_that_was_drawn_at_inhale_is_carried_back_to_exhale(tmp_path):
    thorax, inhale = Thorax(), Thorax.weights(0.5)
    export = write_dicom(tmp_path / "in", thorax.phases(thorax.grid(6.0), 4), nested=True)
    centre = thorax.place(np.zeros((1, 3)), inhale)[0]
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    rings = [centre + np.column_stack([9 * np.cos(angles), 9 * np.sin(angles), [z] * 20]) for z in range(-8, 9, 2)]
    write_synthetic_structures(path := tmp_path / "rs.dcm", [Structure("GTV", rings)], "")
    drawn, series, study = pydicom.dcmread(path), pydicom.Dataset(), pydicom.Dataset()
    series.SeriesInstanceUID = pydicom.dcmread(next((export / "SE7").iterdir())).SeriesInstanceUID
    study.RTReferencedSeriesSequence = [series]
    drawn.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence = [study]
    drawn.save_as(path)
    tumour = motionmodel.run(export, tmp_path / "out", tumour=path).record["tumour"]
    assert np.linalg.norm(centre) > 8
    assert tumour["centre_lps"] == pytest.approx([0, 0, 0], abs=1.5)
    assert tumour["volume_cc"] == pytest.approx(np.pi * 0.9**2 * 1.8, rel=0.2)


def test_fields_from_another_tool_use_the_images_beside_them(course, tmp_path):
    for name in ("day1", "day3"):
        (tmp_path / name).mkdir()
        for path in [*course.fraction(name).folder.glob("dvf_*"), course.fraction(name).folder / "phase_0.nrrd"]:
            shutil.copy(path, tmp_path / name)
    again = motionmodel.compare([tmp_path / "day1", tmp_path / "day3"], tmp_path / "out", tumour_sphere=(0, 0, 0, 12))
    for column in ("tumour_error_mm", "baseline_shift_mm", "lung_error_mm"):
        assert again.table("verdicts")[0][column] == pytest.approx(course.table("verdicts")[1][column], abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--reference-fraction=c"], "Choose from a, b"),
        (["--alignment=bone"], "a has fields but no images"),
        (["--alignment=tumour"], "needs a tumour"),
        (["--modes=0"], "number of modes"),
        (["--tolerance=nan"], "tolerance"),
        (["--tumour=absent.nrrd"], "absent.nrrd"),
    ],
)
def test_bad_settings_are_named(tmp_path, refused, arguments, words):
    days = [write_fields(tmp_path / name, patterns(2), (5, 2)) for name in "ab"]
    assert words in refused("compare", *days, "--out", tmp_path / "out", *arguments)


@pytest.mark.parametrize("option", [{"modes": "3"}, {"spacing_mm": "fine"}, {"phases": 2.5}, {"tumour_sphere": 5}])
def test_a_python_option_of_the_wrong_type_is_named(tmp_path, option):
    with pytest.raises(motionmodel.InputError, match=f"option {next(iter(option))} cannot be"):
        motionmodel.run(tmp_path, tmp_path / "out", reference_phase="auto", **option)


def test_reconstruct_is_by_fdk_unless_robust_is_asked_for_and_its_phases_can_be_built(tmp_path, capsys):
    (tmp_path / "scan").mkdir()
    write_scan(tmp_path / "scan", Thorax(), 0, 8.0, SILENT)
    exhale = {}
    for method in ("", "paper", "robust"):
        options = [f"--out={tmp_path / f'by {method}'}", "--spacing=8", *[f"--method={method}"] * bool(method)]
        assert main(["reconstruct", str(tmp_path / "scan"), *options]) == 0
        exhale[method] = read_volume(tmp_path / f"by {method}" / "phase_0.nrrd")[0]
    assert "Patient position: " in capsys.readouterr().out
    assert np.array_equal(exhale[""], exhale["paper"])
    assert not np.allclose(exhale[""], exhale["robust"], atol=10)
    assert motionmodel.build(tmp_path / "by robust", tmp_path / "built").record["reference_phase"] == 0


def test_the_demo_goes_from_projections_to_the_true_verdicts(tmp_path):
    course = motionmodel.demo(tmp_path)
    assert [row["verdict"] for row in course.table("verdicts")] == ["reuse", "update"]
    assert course.table("verdicts")[1]["shift_s_mm"] == pytest.approx(4, abs=0.5)
    marks = [row["reliable"] for row in course.table("metrics", fraction="day2", alignment="bone", region="lung")]
    assert (marks[0], marks[-1]) == ("yes", "no")
    assert (course.fraction("day1").folder / "signal.csv").exists()
