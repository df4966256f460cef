"""The fit's projector and views, against the chords of balls."""

import numpy as np
import pytest

from motionmodel.cbct.fit import slabs
from motionmodel.cbct.fit.misfit import Misfit
from motionmodel.cbct.fit.outline import find_outline
from motionmodel.cbct.fit.views import merge, split_bins
from motionmodel.cbct.geometry import Geometry
from motionmodel.registration.lattice import Box

BOX = Box((50, 54, 44), (4.0, 4.0, 4.0), (-98.0, -106.0, -86.0))
EVERYWHERE = np.ones(BOX.shape[:2], bool)
BALL = np.array([30.0, -20.0, 25.0]), 45.0


def scanner(frames=120, arc_deg=200, offset_mm=0.0):
    return Geometry.circular(np.linspace(10, 10 + arc_deg, frames), (72, 64), (5.6, 6.0), 1000, 1536, offset_mm, -4)


def views_of(frames, geometry, bins, states):
    return merge(frames.__getitem__, geometry, bins, states, 1.0)


def chords(geometry, centre_lps, radius_mm):
    """[frame, u, v] mm."""
    sin, cos = (turn(geometry.angle_rad)[:, None, None] for turn in (np.sin, np.cos))
    u, v = geometry.u_mm[:, :, None], geometry.v_mm[:, None, :]
    ray = np.stack(np.broadcast_arrays(u * cos - 1536 * sin, u * sin + 1536 * cos, v), -1)
    to_centre = centre_lps - 1000 * np.stack([sin, -cos, 0 * sin], -1)
    miss = np.linalg.norm(np.cross(ray, to_centre), axis=-1) / np.linalg.norm(ray, axis=-1)
    return 2 * np.sqrt(np.maximum(radius_mm**2 - miss**2, 0)).astype("f4")


def depth_mm(axes, centre_lps, radius_mm):
    back, left, up = np.meshgrid(*axes, indexing="ij")
    return radius_mm - np.linalg.norm(np.stack([left, back, up], -1) - centre_lps, axis=-1)


def test_a_ball_projects_to_its_chords():
    geometry, volume = scanner(12, 330, 20), np.clip(depth_mm(BOX.axes, *BALL) / 4 + 0.5, 0, 1).astype("f4")
    frames, expected = slabs.project(volume, BOX.axes, EVERYWHERE, geometry), chords(geometry, *BALL)
    assert np.abs(frames - expected)[expected > 50].max() < 3
    assert frames.sum() == pytest.approx(expected.sum(), rel=0.01)


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        slabs.project(np.zeros((3, 3, 3), "f4"), BOX.axes, EVERYWHERE, scanner())


@pytest.mark.parametrize("geometry", [scanner(), scanner(200, -358, 115), scanner(20)], ids=["short", "offset", "few"])
def test_adding_the_misfit_finds_a_ball(geometry):
    (misfit,) = Misfit.per_state(views_of(chords(geometry, *BALL), geometry, *np.zeros((2, len(geometry)), int)))
    volume, depth = np.zeros(BOX.shape, "f4"), depth_mm(BOX.axes, *BALL)
    for _ in range(12):
        volume = np.maximum(volume + misfit.of(volume, BOX.axes, EVERYWHERE), 0)
    assert volume[depth > 8].mean() == pytest.approx(1, abs=0.06)
    assert volume[depth < -8].mean() < 0.02


def test_merging_keeps_states_apart_and_counts_the_visits_to_bins():
    geometry, bins = scanner(12, 2.2), np.array([0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 2, 0])
    states = np.array([0, 0, 0, 1, 1, 0, 0, 1, 2, 2, 3, 0])
    views = views_of(np.arange(12, dtype="f4")[:, None, None] + np.zeros(geometry.shape, "f4"), geometry, bins, states)
    assert views.bins.tolist() == [0, 1, 0, 1, 1, 2, 0]
    assert views.visit.tolist() == [0, 0, 1, 1, 1, 0, 2]
    assert views.frames[:, 0, 0].tolist() == [1, 3.5, 5.5, 7, 8.5, 10, 11]
    assert np.degrees(views.geometry.angle_rad) == pytest.approx(10 + 0.2 * views.frames[:, 0, 0])


def test_only_a_bin_with_a_wide_spread_and_enough_frames_is_split():
    bins = np.repeat([0, 1, 2], [100, 100, 60])
    amplitude = np.concatenate([np.linspace(0, 0.1, 100), np.linspace(0.7, 0.2, 100), np.linspace(0, 1, 60)])
    assert split_bins(bins, amplitude).tolist() == np.repeat([0, 2, 1, 3], [100, 50, 50, 60]).tolist()


def test_larger_pixels_stay_where_their_geometry_says():
    geometry = scanner(4)
    ramp = (geometry.u_mm[:, :, None] + 2 * geometry.v_mm[:, None, :]).astype("f4")
    views = views_of(ramp, geometry, np.arange(4), np.arange(4)).with_pitch(9, 11)
    expected = views.geometry.u_mm[:, :, None] + 2 * views.geometry.v_mm[:, None, :]
    assert views.geometry.shape == (29, 23)
    assert views.frames[:, 1:-1, 1:-1] == pytest.approx(expected[:, 1:-1, 1:-1], abs=0.6)


def test_the_outline_reaches_past_the_field_of_view():
    geometry, body = scanner(), (np.array([70.0, 10.0, 0.0]), 140.0)
    outline = find_outline(views_of(0.02 * chords(geometry, *body), geometry, *np.zeros((2, 120), int)))
    assert outline.axes[1][-1] > 200 > 150 > -outline.axes[1][0] > geometry.view_radius_mm
    assert outline.tissue_per_mm == pytest.approx(0.02, rel=0.15)
