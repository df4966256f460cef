"""The signal in the projections, and the sorting by it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import breathing_signal as benchmark
from cbct import writers
from cbct.quick import QUICK
from cbct.shapes import Orbit, chest, project
from motionmodel.cbct.breathing.sorting import find_cycles, find_peaks, sort_frames
from motionmodel.phantom.scanner import Protocol
from motionmodel.pipeline.projections import prepare
from motionmodel.settings import BuildSettings

COARSE = BuildSettings(phases=4, spacing_mm=5)


def assert_follows(signal, truth, least=0.95):
    breaths, missed, made_up = benchmark.miscounted(truth, signal)
    assert np.corrcoef(signal, truth)[0, 1] > least and breaths > 10 and missed == made_up == 0


def test_irregular_breaths_and_a_pause(tmp_path):
    orbit = Orbit(np.linspace(100, -100, 400), frame_s=0.35)
    depth = benchmark.trace(None, "erratic", orbit.times_s)
    assert_follows(
        prepare(writers.elekta(tmp_path, project(chest(depth), orbit), orbit), COARSE).cycles.amplitude, depth
    )


def test_only_the_tumour_moves_in_view(tmp_path, orbit, depth):
    shapes = chest(depth)
    frames = project([*shapes[:3], shapes[5]], orbit) + np.random.default_rng(0).normal(0, 0.02, (200, 64, 64))
    assert_follows(prepare(writers.elekta(tmp_path, frames, orbit), COARSE).cycles.amplitude, depth)


def test_a_patient_who_dwells_at_inhale_is_not_turned_over(tmp_path, orbit, depth):
    folder = writers.elekta(tmp_path, project(chest(1 - depth), orbit), orbit)
    assert_follows(prepare(folder, COARSE).cycles.amplitude, 1 - depth, 0.93)


def test_a_real_trace_on_a_real_chest_without_its_diaphragm(shared):
    case = benchmark.Case("popi", "marker2", Protocol(frames=330, duration_s=120), apex=True)
    frames, geometry, times_s, truth = benchmark.simulate(shared, case)
    assert_follows(benchmark.signal_in(frames, geometry, times_s), truth, 0.93)


@QUICK
@given(st.lists(st.tuples(st.floats(2.5, 7), st.floats(0.6, 1.4)), min_size=12, max_size=20), st.integers(2, 10))
def test_every_breath_passes_through_the_bins_in_order(breaths, bins):
    periods_s, depths = np.transpose(breaths)
    times_s = np.arange(0, periods_s.sum(), 0.05)
    count = np.interp(times_s, np.cumsum([0, *periods_s]), np.arange(len(breaths) + 1))
    signal = depths[count.astype(int).clip(max=len(breaths) - 1)] * np.sin(np.pi * count) ** 4
    cycles = find_cycles(signal, times_s, peaks := find_peaks(signal))
    assert len(peaks) == len(breaths)
    assert cycles.phase[peaks] == pytest.approx(0.5, abs=0.06)
    assert np.array_equal(np.diff(cycles.breath[peaks]), np.ones(len(peaks) - 1))
    assert set(np.diff(sort_frames(cycles, bins, "phase")) % bins) == {0, 1}
    sizes = np.bincount(sort_frames(replace(cycles, phase=0 * signal), bins, "amplitude"))
    assert len(sizes) == bins and sizes.max() < 1.6 * sizes.min()
