from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbct.quick import QUICK
from cbct.shapes import LOPSIDED, MARKER_LPS, WATER, WIDE, Orbit, marker_lps, project
from enginekit.grid import Grid
from motionmodel.cbct.fdk import projector
from motionmodel.cbct.fdk.feldkamp import fdk, ramp_for
from motionmodel.cbct.fdk.ramp import Ramp, ramp_matrix
from motionmodel.cbct.fdk.rtk import rtk_fdk
from motionmodel.cbct.fdk.weights import arc_shares, redundancy
from motionmodel.cbct.geometry import TURN, Geometry, bin_pixels

SHAPE = (96, 48)
FULL_DEG = np.arange(0, 360, 2.0)
ORBITS = {
    "short": Orbit(np.linspace(-90, 110, 120), SHAPE),
    "short, backward across 180": Orbit(np.linspace(290, 88, 120), SHAPE),
    "full": Orbit(FULL_DEG, SHAPE),
    "uneven": Orbit(FULL_DEG + 25 * np.sin(np.radians(2 * FULL_DEG)), SHAPE),
    "offset": Orbit(FULL_DEG, SHAPE, offset_mm=115),
    "offset the other way": Orbit(-FULL_DEG, SHAPE, offset_mm=-150),
}


def scanned(shapes, orbit):
    return np.ascontiguousarray(project(shapes, orbit).transpose(0, 2, 1))


def mean_near(image, grid, centre_lps, radius_mm=10):
    distance_mm = np.linalg.norm(grid.points(np.ones(grid.shape, bool)) - centre_lps, axis=1)
    return image.ravel()[distance_mm < radius_mm].mean()


@pytest.mark.parametrize(
    ("name", "ramp"), [*((name, Ramp()) for name in ORBITS), ("short", Ramp(0.5)), ("full", Ramp(0, 0))], ids=str
)
def test_agrees_with_rtk_to_one_per_cent(itk, name, ramp):
    geometry, frames = ORBITS[name].geometry, scanned(WIDE, ORBITS[name])
    grid = geometry.covering_grid(12)
    view = geometry.view(grid)
    ours, theirs = (method(frames, geometry, grid, ramp)[view] for method in (fdk, rtk_fdk))
    assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


@pytest.mark.parametrize("name", ORBITS)
def test_gives_the_true_attenuation_in_the_true_place(name):
    grid = Grid.centred((60, 54, 30), 4)
    image = fdk(scanned(LOPSIDED, ORBITS[name]), ORBITS[name].geometry, grid, Ramp(truncation=0))
    for centre_lps, expected in (((20, 40, 0), WATER), ((-40, 20, 0), WATER - 0.015), ((0, -102, 0), 0)):
        assert mean_near(image, grid, centre_lps, 8) == pytest.approx(expected, abs=0.03 * WATER)
    assert marker_lps(image, grid, 1.3 * WATER) == pytest.approx(MARKER_LPS, abs=0.5)


def test_the_ramp_for_a_grid_passes_nothing_finer_than_its_voxels():
    geometry = Geometry.circular(FULL_DEG, (256, 4), (1.5, 1.5), 1000, 1500)
    matrix = ramp_matrix(ramp_for(geometry, Grid.centred((1, 1, 1), 2)), 256, 0, 0)
    coarse, fine = (np.abs(matrix @ np.cos(2 * np.pi * np.arange(256) / mm))[100:156].max() for mm in (8, 3.5))
    assert coarse == pytest.approx(0.5 / 8, rel=0.02) and fine < 0.01 * coarse


def test_truncation_correction_removes_the_bright_rim():
    orbit, grid = ORBITS["short"], Grid.centred((64, 64, 4), 4)
    frames = scanned(WIDE, orbit)
    rim = [mean_near(fdk(frames, orbit.geometry, grid, ramp), grid, (118, 0, 0), 6) for ramp in (Ramp(), Ramp(1, 0))]
    assert abs(rim[0] / WATER - 1) < 0.1 < 0.25 < rim[1] / WATER - 1


@pytest.mark.parametrize("arc_deg", [200, 359])
def test_a_bin_with_wide_gaps_keeps_the_whole_scans_weights(arc_deg):
    orbit, grid = Orbit(np.arange(arc_deg + 1.0), SHAPE), Grid.centred((30, 30, 4), 4)
    chosen = (orbit.angle_deg % 8 < 2) & ((orbit.angle_deg < 70) | (orbit.angle_deg > 92))
    image = fdk(scanned(LOPSIDED[:1], orbit)[chosen], orbit.geometry[chosen], grid, Ramp(truncation=0))
    assert image.mean() == pytest.approx(WATER, rel=0.02)


@QUICK
@given(st.floats(-720, 720), st.floats(200, 335), st.sampled_from([-1, 1]), st.integers(0, 99))
def test_the_shares_of_any_bin_add_up_to_the_arc(start_deg, arc_deg, direction, seed):
    geometry = Orbit(start_deg + direction * np.linspace(0, arc_deg, 90)).geometry
    chosen = np.random.default_rng(seed).integers(0, 90, 12).tolist()
    shares = arc_shares(geometry[[0, *chosen, 89]])
    assert shares.min() > 0 and shares.sum() == pytest.approx(np.radians(arc_deg))


@QUICK
@given(st.floats(0, TURN), st.floats(-0.12, 0.12), st.sampled_from([(200, 0), (250, 0), (359, 0), (359, 115)]))
def test_the_two_rays_along_a_line_weigh_one_together(angle_rad, fan_rad, scan):
    arc_deg, offset_mm = scan
    sweep = Orbit(np.linspace(0, arc_deg, 200), offset_mm=offset_mm, sag_mm=0).geometry.sweep
    angles, fans = np.array([angle_rad, angle_rad + np.pi - 2 * fan_rad]) % TURN, np.array([fan_rad, -fan_rad])
    rays = Geometry.circular(np.degrees(angles), (1, 1), (1, 1), 1000, 1536, 1536 * np.tan(fans))
    assert redundancy(replace(rays, whole=sweep)).sum() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("factor", [1, 2, 3, 5])
def test_binned_pixels_lie_where_their_geometry_says(factor):
    geometry = Orbit(FULL_DEG[:3], (23, 17)).geometry
    binned = geometry.binned(factor)
    places = [g.u_mm[:, :, None] + 3 * g.v_mm[:, None] for g in (geometry, binned)]
    assert bin_pixels(places[0], factor) == pytest.approx(places[1], abs=1e-3)


def test_forward_projection_matches_the_exact_one():
    orbit, grid = Orbit(np.arange(5, 360, 40.0), offset_mm=30), Grid.centred((110, 90, 150), 2)
    points = grid.points(np.ones(grid.shape, bool))
    volume = sum(mu * (np.linalg.norm((points - centre) / radii, axis=1) < 1) for centre, radii, mu in LOPSIDED)
    exact, ours = scanned(LOPSIDED, orbit), projector.project(volume.reshape(grid.shape), grid, orbit.geometry)
    assert np.linalg.norm(ours - exact) < 0.015 * np.linalg.norm(exact)


def test_the_kernels_refuse_arrays_that_do_not_fit():
    with pytest.raises(ValueError, match="do not fit"):
        projector.project(np.zeros((4, 4, 5)), Grid.centred((4, 4, 4), 1), Orbit().geometry)
