import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from beams.shapes import collides
from srsbeams import angles
from srsbeams.settings import POSITIONS, USUAL_LIMITS

ROOM_TO_LPS = {
    "HFS": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "HFP": [[-1, 0, 0], [0, 0, 1], [0, 1, 0]],
    "FFS": [[-1, 0, 0], [0, 0, -1], [0, -1, 0]],
    "FFP": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "HFDL": [[0, 0, -1], [-1, 0, 0], [0, 1, 0]],
    "HFDR": [[0, 0, 1], [1, 0, 0], [0, 1, 0]],
    "FFDL": [[0, 0, -1], [1, 0, 0], [0, -1, 0]],
    "FFDR": [[0, 0, 1], [-1, 0, 0], [0, -1, 0]],
}


@pytest.mark.parametrize(
    ("beam", "source_lps"),
    [
        ((0, 0), (0, -1, 0)),
        ((90, 0), (1, 0, 0)),
        ((90, 270), (0, 0, 1)),
        ((270, 90), (0, 0, 1)),
        ((90, 90), (0, 0, -1)),
    ],
)
def test_named_directions(beam, source_lps):
    assert np.allclose(angles.to_source(np.array([beam])), [source_lps])


@pytest.mark.parametrize("position", ROOM_TO_LPS)
def test_axes_are_the_rotations_of_iec_61217(position):
    beams = np.random.default_rng(1).uniform(0, 360, (20, 2))
    for (gantry, couch), axes in zip(beams, angles.beam_axes(beams, position)):
        in_couch = Rotation.from_euler("z", couch, degrees=True).inv() * Rotation.from_euler("y", gantry, degrees=True)
        assert np.allclose(axes.T, ROOM_TO_LPS[position] @ in_couch.as_matrix())


@pytest.mark.parametrize("position", POSITIONS)
def test_each_position_is_what_its_name_says(position):
    """Gantry 0 meets the side that faces up; gantry 90 with couch 270, the end that lies toward the gantry."""
    up = {"S": (0, -1, 0), "P": (0, 1, 0), "DL": (-1, 0, 0), "DR": (1, 0, 0)}[position[2:]]
    axes = angles.beam_axes(np.array([[0, 0], [90, 270]]), position)
    assert np.allclose(axes[:, 2], [up, (0, 0, 1 if position[0] == "H" else -1)]) and np.allclose(
        np.linalg.det(axes), 1
    )


def test_the_usual_limits():
    assert collides(angles.GRID) == list(map(tuple, angles.GRID[~angles.within_limits(angles.GRID, USUAL_LIMITS)]))
    assert not collides(angles.TEMPLATE)


def test_angle_error_ignores_order_and_counts_unmatched_beams():
    reference = np.array([[350, 0], [90, 0], [90, 270]], float)
    assert angles.angle_error_deg(np.array([[270, 90], [10, 0], [100, 0]]), reference) == pytest.approx(10)
    assert angles.angle_error_deg(reference[:2], reference) == pytest.approx(30, abs=1e-4)
    assert angles.matched_rms_percent(np.array([[8.0, 0]]), reference[:1]) == pytest.approx([5, 0])
