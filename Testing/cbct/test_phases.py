"""From an export to phase images."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from cbct import writers
from cbct.shapes import MARKER_LPS, WATER, Orbit, breaths, chest, marker_lps, project
from motionmodel.cbct import sizes
from motionmodel.cbct.readers.exposure import calibrated
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.phantom.scanner import Protocol, scan_thorax
from motionmodel.phantom.thorax import Thorax
from motionmodel.pipeline import robust
from motionmodel.pipeline.projections import prepare, reconstruct_phases, write_signal
from motionmodel.settings import POSITIONS, RECONSTRUCTORS, BuildSettings

COARSE = BuildSettings(phases=4, spacing_mm=5)


def phases_of(folder, **changes):
    settings = replace(COARSE, **changes)
    scan = prepare(folder, settings)
    return scan, reconstruct_phases(scan, settings)


def assert_tumour_follows(scan, phases, depth):
    for number, image in enumerate(phases.images):
        expected = MARKER_LPS - [0, 0, 12 * depth[scan.bins == number].mean()]
        assert marker_lps(image, phases.grid, -400) == pytest.approx(expected, abs=1.5)


def hu_at(phases, point_lps):
    i, j, k = np.rint(phases.grid.to_index(point_lps)).astype(int)
    return np.mean(phases.images, 0)[k - 1 : k + 2, j - 1 : j + 2, i - 1 : i + 2].mean()


@pytest.mark.parametrize("position", POSITIONS)
def test_the_patient_comes_out_the_right_way_round(tmp_path, orbit, depth, position):
    folder = writers.elekta(tmp_path, project(chest(depth), orbit, position), orbit)
    scan, phases = phases_of(folder, patient_position=position)
    assert np.corrcoef(scan.cycles.amplitude, depth)[0, 1] > 0.95
    assert_tumour_follows(scan, phases, depth)


def test_an_offset_panel_turning_backward_with_no_clock(tmp_path):
    orbit = Orbit(np.linspace(180, -179, 400), offset_mm=115)
    depth = breaths(orbit.times_s)
    scan, phases = phases_of(writers.stack(tmp_path, project(chest(depth), orbit), orbit))
    assert scan.recording.times_s is None and phases.grid.size[0] * 5 > 400
    assert_tumour_follows(scan, phases, depth)


@pytest.mark.parametrize("air", [65_000, 12_000])
def test_values_are_about_hu_whatever_the_gain(tmp_path, frames, orbit, air):
    _, phases = phases_of(writers.elekta(tmp_path, frames, orbit, air))
    found = [hu_at(phases, point) for point in ((0, 60, 30), (-55, 0, 40))]
    assert found == pytest.approx([0, -800], abs=90)
    assert all(image.dtype == np.float32 and (image[~phases.view] == -1000).all() for image in phases.images)


@pytest.mark.parametrize("position", ["HFS", "FFS"])
def test_the_collimators_shadow_is_left_out(tmp_path, orbit, depth, position):
    frames = project(chest(depth), orbit, position)
    frames[:, :9] = frames[:, -13:] = frames[:, :, :6] = 4.5
    scan, phases = phases_of(writers.elekta(tmp_path, frames, orbit), patient_position=position)
    assert scan.geometry.shape == pytest.approx((54, 42), abs=2)
    assert np.percentile(np.mean(phases.images, 0), 99.5) < 300
    assert_tumour_follows(scan, phases, depth)


@pytest.mark.parametrize("offset_mm", [-150, 115])
def test_the_skin_on_an_offset_panel_is_no_shadow(tmp_path, offset_mm):
    orbit = Orbit(np.arange(0, 360, 30.0), (128, 32), offset_mm)
    folder = writers.stack(tmp_path, project([((0, 0, 0), (90, 90, 900), WATER)], orbit), orbit)
    assert calibrated(open_recording(folder)).shadow == ((0, 0), (0, 0))


@pytest.mark.parametrize(("radius_mm", "added", "air"), [(100, 0.5, 0.5), (100, -1, -1), (150, 0, 0)])
def test_air_is_found_only_where_it_is_seen(tmp_path, radius_mm, added, air):
    orbit = Orbit(np.arange(0, 360, 30.0))
    frames = project([((0, 0, 0), (radius_mm, radius_mm, 900), WATER / 2)], orbit) + added
    assert calibrated(open_recording(writers.stack(tmp_path, frames, orbit))).air == pytest.approx(air)


def test_unexposed_and_blank_frames_are_left_out_but_keep_their_rows(export, tmp_path, depth):
    for tag, old, new in (("Exposed", True, False), ("MVOn", False, True), ("Inactive", False, True)):
        writers.edit(export / "_Frames.xml", f"<{tag}>{old}", f"<{tag}>{new}", {"Exposed": 1, "MVOn": 2}.get(tag, 3))
    writers.write_his(sorted(export.glob("*.his"))[100], np.full((64, 64), 65500))
    scan = prepare(export, COARSE)
    write_signal(scan, tmp_path)
    with (tmp_path / "signal.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["frame", "time_s", "angle_deg", "amplitude", "phase", "bin"]
    assert [int(row["frame"]) for row in rows if not row["bin"]] == [0, 1, 2, 100]
    assert (rows[-1]["time_s"], rows[-1]["angle_deg"]) == ("79.6", "110")
    used = [(float(row["amplitude"]), true) for row, true in zip(rows, depth) if row["bin"]]
    assert np.corrcoef(np.transpose(used))[0, 1] > 0.95
    assert sitk.ReadImage(tmp_path / "shroud.nrrd").GetSize() == (200, 56)
    again = prepare(export, replace(COARSE, signal=tmp_path / "signal.csv"))
    assert np.mean(again.bins == scan.bins) > 0.98


@pytest.mark.parametrize("sorting", ["phase", "amplitude"])
@pytest.mark.parametrize("count", [2, 5, 6])
def test_bin_zero_is_exhale(original, depth, sorting, count):
    scan = prepare(original, replace(COARSE, phases=count, sorting=sorting))
    means = [depth[scan.bins == number].mean() for number in range(count)]
    assert np.argmin(means) == 0 and np.argmax(means) in (count // 2, (count + 1) // 2)


def test_another_reference_phase_turns_the_cycle(original):
    usual, turned = (prepare(original, replace(COARSE, reference_phase=first)) for first in (None, 1))
    assert turned.labels == ["25%", "50%", "75%", "0%"] and (turned.bins == (usual.bins - 1) % 4).all()


def test_frames_too_large_to_hold_are_read_again(tmp_path, monkeypatch, depth):
    orbit = Orbit(shape=(104, 104))
    folder = writers.elekta(tmp_path, project(chest(depth), orbit), orbit)
    scan = prepare(folder, COARSE)
    monkeypatch.setattr(sizes, "HELD_BYTES", scan.held.nbytes // 3)
    small = prepare(folder, COARSE)
    assert small.held.nbytes <= scan.held.nbytes // 3
    for method in (reconstruct_phases, robust.reconstruct_phases):
        both = [method(each, COARSE) for each in (scan, replace(small, bins=scan.bins, cycles=scan.cycles))]
        assert np.array_equal(both[0].images, both[1].images)


def test_rtk_as_the_reconstructor(itk, original):
    ours, theirs = (np.add(phases_of(original, reconstructor=name)[1].images, 1000) for name in RECONSTRUCTORS)
    assert 0 < np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


def test_rtk_as_the_reconstructor_of_the_robust_method(itk, original, depth):
    scan = prepare(original, COARSE)
    ours, theirs = (robust.reconstruct_phases(scan, replace(COARSE, reconstructor=name)) for name in RECONSTRUCTORS)
    assert 0 < np.subtract(ours.images, theirs.images)[:, ours.view].std() < 1
    assert_tumour_follows(scan, theirs, depth)


def test_the_scanned_phantom_breathes_as_it_says(tmp_path):
    states = scan_thorax(tmp_path, Thorax(), Protocol(frames=240, duration_s=90, pixels=72), voxel_mm=6)
    scan, phases = phases_of(tmp_path)
    assert np.corrcoef(scan.cycles.amplitude, states[:, 0])[0, 1] > 0.95
    assert hu_at(phases, (0, 0, -3)) > hu_at(phases, (0, 0, 35)) + 400
