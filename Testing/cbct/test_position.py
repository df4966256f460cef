"""How the patient lay: from the export, from the user, or checked against the anatomy."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import patient_position as benchmark
from cbct import writers
from cbct.shapes import MARKER_LPS, Orbit, chest, project
from enginekit.errors import InputError
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.phantom.scanner import Protocol, scan_thorax
from motionmodel.phantom.thorax import Thorax
from motionmodel.pipeline.projections import prepare
from motionmodel.settings import BuildSettings

COARSE = BuildSettings(phases=4, spacing_mm=5)
PROTOCOL = Protocol(frames=200, duration_s=70, pixels=80)


@pytest.fixture(scope="module")
def supine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("supine")
    scan_thorax(folder, Thorax(), PROTOCOL, voxel_mm=5)
    return prepare(folder, COARSE)


def lying(folder, scan, position):
    """The export that the same patient gives in another position."""
    frames = np.pad(scan.held, ((0, 0), (4, 4), (4, 4)), "edge")
    frames, geometry = benchmark.lying(frames, PROTOCOL.geometry, position)
    writers.his_files(folder, frames.transpose(0, 2, 1))
    writers.write_frames_xml(folder / "_Frames.xml", geometry, scan.recording.times_s)
    return folder


def test_an_ordinary_scan_is_confirmed(supine):
    assert supine.position_note == "HFS, assumed. Confirmed by the breathing and the ribs."


@pytest.mark.parametrize("position", ["HFP", "FFS", "FFP"])
def test_another_position_stops_the_run_until_it_is_set(tmp_path, supine, position):
    folder = lying(tmp_path, supine, position)
    with pytest.raises(InputError, match=f"_Frames.xml gives no patient position.*looks like {position}. Set the"):
        prepare(folder, COARSE)
    scan = prepare(folder, replace(COARSE, patient_position=position))
    assert scan.position_note == f"{position}, as set. Confirmed by the breathing and the ribs."
    assert np.mean(scan.bins == supine.bins) > 0.98


def test_only_the_user_may_overrule_the_anatomy(tmp_path, supine):
    folder = lying(tmp_path, supine, "HFP")
    writers.edit(folder / "_Frames.xml", "<Frames>", "<PatientPosition>HFS</PatientPosition><Frames>")
    with pytest.raises(InputError, match="gives the patient position HFS, but the ribs would rise toward the front"):
        prepare(folder, COARSE)
    assert "The anatomy disagrees" in prepare(folder, replace(COARSE, patient_position="HFS")).position_note


def test_feet_first_is_noticed_without_the_diaphragm(tmp_path, orbit, depth):
    """Only something near the lower edge of the frames moves."""
    shapes = [*chest(depth)[:3], (MARKER_LPS - [0, 0, 110] - 8 * depth[:, None] * [0, 0, 1], (14, 14, 14), 0.016)]
    assert "breathing" in prepare(writers.elekta(tmp_path, project(shapes, orbit), orbit), COARSE).position_note
    with pytest.raises(InputError, match="looks like FFS"):
        prepare(writers.elekta(tmp_path, project(shapes, orbit, "FFS"), orbit), COARSE)


def test_a_phantom_that_shows_no_position_runs_and_says_so(tmp_path, orbit, depth):
    shapes = [*chest(depth)[:3], chest(depth)[5]]
    scan = prepare(writers.elekta(tmp_path, project(shapes, orbit), orbit), COARSE)
    assert scan.position_note == "HFS, assumed. The scan does not show it."


@pytest.mark.parametrize(
    ("write", "tag", "text", "position"),
    [
        (writers.elekta, "PatientPosition", "ffs", "FFS"),
        (writers.hnd, "PatientOrientation", "HeadFirstProne", "HFP"),
        (writers.xim, "PatientOrientation", "Feet First-Supine", "FFS"),
    ],
)
def test_the_position_that_an_export_gives(tmp_path, frames, write, tag, text, position):
    path = next(write(tmp_path, frames[:3], Orbit(np.arange(3.0))).glob("*.xml"))
    start, _, end = path.read_text().rpartition("</")
    path.write_text(f"{start}<{tag}>{text}</{tag}></{end}")
    assert open_recording(tmp_path).position == position


def test_xvi_itself_records_the_treatment_heads_angle(export, original):
    couch = "<Image><AbsoluteTableVertPosIEC1217_MM>-120</AbsoluteTableVertPosIEC1217_MM></Image>"
    writers.edit(export / "_Frames.xml", "<Frames>", f"{couch}<Frames>")
    assert open_recording(export).poses.angle_deg == pytest.approx(open_recording(original).poses.angle_deg + 90)


@pytest.mark.parametrize("in_rtks_frame", ["HFS", "FFP"])
def test_a_varian_scan_comes_out_upright(tmp_path, depth, in_rtks_frame):
    """A machine's rows run toward the feet, and its angles the other way, so RTK sees HFS as FFP."""
    orbit = Orbit(np.linspace(0, 358, 200), offset_mm=100, sag_mm=0)
    scan = prepare(writers.hnd(tmp_path, project(chest(depth), orbit, in_rtks_frame), orbit), COARSE)
    centre_u_mm = scan.geometry.u_mm.mean()
    seen = Orbit(np.degrees(scan.geometry.angle_rad), offset_mm=centre_u_mm, sag_mm=0)
    assert scan.held == pytest.approx(project(chest(depth), seen).transpose(0, 2, 1), abs=0.01)
    assert scan.position_note.startswith("HFS, assumed. The breathing agrees")


@pytest.mark.parametrize("anatomy", ["thorax-113", "popi"])
def test_real_chests(shared, anatomy):
    case = benchmark.Case(anatomy, "even", replace(PROTOCOL, pixels=96))
    frames, geometry, times_s, _ = benchmark.simulate(shared, case)
    outcomes = {position: benchmark.outcome(frames, geometry, times_s, position) for position in benchmark.POSITIONS}
    assert outcomes == {"HFS": "runs", "HFP": "HFP", "FFS": "FFS", "FFP": "FFP"}
