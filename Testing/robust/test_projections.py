"""The robust method on scans of the phantom, whose motion is known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from enginekit.progress import SILENT, Progress
from motionmodel.cbct.fdk.projector import project
from motionmodel.phantom.scanner import Protocol, scan_thorax
from motionmodel.phantom.thorax import Day, Thorax
from motionmodel.pipeline import measuring
from motionmodel.pipeline.projections import prepare, reconstruct_phases
from motionmodel.pipeline.robust import from_projections
from motionmodel.registration.quality import jacobian
from motionmodel.sampling import sample
from motionmodel.settings import BuildSettings
from motionmodel.variation.trust import assess

SETTINGS = BuildSettings(spacing_mm=4.0)
THORAX = Thorax(seed=2, day=Day(swing_mm=6))


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder, reports = tmp_path_factory.mktemp("scan"), []
    states = scan_thorax(folder, THORAX, Protocol(pixels=96), voxel_mm=4.0)
    scan = prepare(folder, SETTINGS)
    states = np.array([states[scan.bins == number].mean(0) for number in range(6)])
    lung = THORAX.lung(scan.grid, states[0]) & scan.geometry.view(scan.grid)
    points = np.vstack([[0, 0, 0], scan.grid.points(lung)[::3]])
    true = np.array([THORAX.displacement(points, states[0], state) for state in states])
    motion = from_projections(scan, SETTINGS, Progress(lambda done, _: reports.append(done)))
    return SimpleNamespace(scan=scan, states=states, lung=lung, points=points, true=true, motion=motion, done=reports)


def at(points, fields, grid):
    return np.array([np.zeros_like(points), *(sample(field, grid, points) for field in fields)])


def errors_mm(day, fields, grid):
    return np.linalg.norm(at(day.points, fields, grid) - day.true, axis=-1)[1:]


def trust(motion, points):
    controls = motion.controls
    repeats = (at(points, fields, controls.grid) for fields in (*controls.halves, controls.still))
    return assess(at(points, motion.fields, motion.phases.grid), *repeats, 3)


def test_the_error_is_under_half_the_papers(day):
    paper = measuring.from_projections(day.scan, replace(SETTINGS, method="paper"), SILENT)
    ours, theirs = (errors_mm(day, motion.fields, day.scan.grid) for motion in (day.motion, paper))
    assert ours.mean() < min(0.75, theirs.mean() / 2)
    assert ours[:, 0].mean() < 0.5


def test_the_first_two_modes_are_the_patients(day):
    ours, true = (
        np.linalg.svd((fields - fields.mean(0)).reshape(6, -1), full_matrices=False)[2]
        for fields in (at(day.points, day.motion.fields, day.scan.grid), day.true)
    )
    assert abs(ours[0] @ true[0]) > 0.985
    assert abs(ours[1] @ true[1]) > 0.95


def test_nothing_folds(day):
    assert min(jacobian(field, day.scan.grid).min() for field in day.motion.fields) > 0


def test_the_phase_images_are_nearer_the_truth_than_fdks(day):
    true = np.array(THORAX.images(day.scan.grid, day.states))
    ours, fdk = (
        (np.array(phases.images) - true)[:, day.lung].std()
        for phases in (day.motion.phases, reconstruct_phases(day.scan, SETTINGS))
    )
    assert ours < 0.8 * fdk


def test_the_controls_are_separate_measurements(day):
    controls = day.motion.controls
    even, odd = (at(day.points, half, controls.grid) for half in controls.halves)
    assert 0.05 < np.linalg.norm(even - odd, axis=-1).mean() < 1
    assert all(errors_mm(day, half, controls.grid).mean() < 1 for half in controls.halves)
    assert 0 < np.linalg.norm(at(day.points, controls.still, controls.grid), axis=-1).mean() < 0.2
    assert trust(day.motion, day.points).reliable.tolist() == [True, True, False, False, False]


def test_progress_only_rises(day):
    assert len(day.done) > 10
    assert day.done == sorted(day.done)


def test_a_motionless_patient_shows_no_motion_and_no_reliable_mode(day):
    grid = THORAX.grid(3.0)
    frames = project(np.maximum(THORAX.images(grid, np.zeros((1, 2)))[0] + 1000, 0) * 2e-5, grid, day.scan.geometry)
    frames += np.random.default_rng(0).normal(0, 0.01, frames.shape)
    motion = from_projections(replace(day.scan, held=frames), SETTINGS)
    assert np.linalg.norm(at(day.points, motion.fields, day.scan.grid), axis=-1).max() < 0.3
    assert not trust(motion, day.points).reliable.any()


def test_a_bin_that_was_visited_once_gives_no_controls(day):
    scan = day.scan
    bins = np.isin(scan.bins, (2, 3, 4))[::4].astype(int)
    bins[:3] = 2
    sparse = replace(scan, held=scan.held[::4], geometry=scan.geometry[::4], bins=bins, labels=[""] * 3)
    sparse = replace(sparse, cycles=replace(scan.cycles, amplitude=scan.cycles.amplitude[::4]))
    motion = from_projections(sparse, SETTINGS)
    assert motion.controls is None
    assert sample(motion.fields[0], scan.grid, np.zeros(3))[2] < -3
