import numpy as np
import pytest
from scipy.special import ndtr

from beams.shapes import Formula, sphere
from benchmarks.beams_dose_check import dose_of, errors_percent, square_field, tank
from srsbeams.anatomy.head import water_density
from srsbeams.angles import TEMPLATE, beam_axes
from srsbeams.case import Case, Head, Region
from srsbeams.comparison.gamma import pass_rates
from srsbeams.comparison.metrics import Histogram, histograms, plan_figures
from srsbeams.comparison.summary import summarise
from srsbeams.dose.field import Aperture
from srsbeams.dose.machine import load_machine
from srsbeams.dose.plan import PlanDose
from srsbeams.settings import DEFAULTS, MACHINES

CENTRE = np.array([11.0, -7.0, 23.0])
AXIS = np.arange(-30, 30.1, 0.5)


@pytest.fixture(scope="module")
def ball():
    return Head(water_density(sphere("Body", (0, 0, 0), 90, 90), 2.0))


@pytest.mark.parametrize("machine", MACHINES)
def test_measured_ratios_and_output_factors(shared, machine):
    ratios, factors = errors_percent(shared / "data" / "beam-6mv", machine)
    assert len(ratios) == 5 and max(map(abs, ratios.values())) < 2
    assert len(factors) >= 4 and max(map(abs, factors.values())) < 3


def test_an_oblique_field_in_a_ball_is_a_straight_field_turned(ball):
    view = np.random.default_rng(0).uniform([-20, -20, -70], [20, 20, 60], (500, 3))
    straight, oblique = (
        dose_of(square_field(ball, (0, 0, 0), beam, 20, "artiste"), view @ beam_axes(np.array([beam]))[0])
        for beam in ((0, 0), (50, 320))
    )
    assert np.abs(oblique - straight).max() < 0.01 * straight.max()


def test_the_field_diverges_from_the_source():
    field = square_field(tank(40), (0, 150, 0), (0, 0), 40, "artiste")
    across = np.arange(0, 30, 0.05)
    for deeper in (-100, 0, 100):
        profile = dose_of(field, np.column_stack([across, np.full_like(across, deeper), 0 * across]))
        assert across[np.diff(profile).argmin()] == pytest.approx(20 * (1000 + deeper) / 1000, abs=0.4)


def test_the_coarse_part_of_the_tables_follows_the_formula():
    """In a tank the depth is known, and a Gaussian over a square is a product of error functions."""
    machine, across = load_machine("artiste"), np.linspace(0, 90, 200)
    field = square_field(tank(110), (0, 100, 0), (0, 0), 20, "artiste")
    share = ndtr((10 - across[:, None]) / machine.sigma_mm) - ndtr((-10 - across[:, None]) / machine.sigma_mm)
    wanted = (share * share[0] * machine.depth_curves(100 * np.hypot(1, across / 1000))).sum(axis=1)
    assert dose_of(field, np.outer(across, [1, 0, 0])) == pytest.approx(wanted, rel=0.02, abs=0.0015)


def test_a_body_that_is_wider_than_its_grid_has_a_dose():
    wide = tank()
    wide.density.array[:, 1:-1] = 1
    doses = [dose_of(square_field(head, (0, 60, 0), (0, 0), 10, "artiste"), (0, 0, 0)) for head in (wide, tank())]
    assert doses[0] == pytest.approx(doses[1])


def test_dense_matter_counts_as_more_water():
    water, bone = tank(), tank()
    bone.density.array[:, 1:11] *= 2
    behind = dose_of(square_field(bone, (0, 60, 0), (0, 0), 20, "artiste"), (0, 0, 0))
    assert behind == pytest.approx(
        dose_of(square_field(water, (0, 80, 0), (0, 0), 20, "artiste"), (0, 0, 0)), rel=0.002
    )


def test_the_aperture_is_the_outline_plus_the_margin():
    points = np.random.default_rng(0).uniform(-8, 8, (20000, 2))
    aperture = Aperture.around(points[np.hypot(*points.T) < 8].T, 3)
    assert np.sqrt(aperture.opening.sum() * aperture.pixel_mm**2 / np.pi) == pytest.approx(11, abs=0.25)


@pytest.mark.parametrize("volume_cc", [0.1, 15])
def test_dvh_of_a_sphere_in_a_linear_and_a_radial_dose(volume_cc):
    radius = np.cbrt(750 * volume_cc / np.pi)
    region, levels = Region.of(sphere("PTV", CENTRE, radius)), np.linspace(-0.95, 0.95, 20)
    assert region.volume_cc == pytest.approx(volume_cc, rel=0.01)
    for direction in ([0, 0, 1], [0.6, -0.8, 0]):
        dvh = Histogram.of(region, Formula(lambda points, d=direction: 20 + 10 * (points - CENTRE) @ d / radius))
        cap_percent = 25 * (1 - levels) ** 2 * (2 + levels)
        assert dvh.volume_percent(20 + 10 * levels) == pytest.approx(cap_percent, abs=1)
        assert (dvh.lowest_gy, dvh.dose_gy(99), dvh.highest_gy) == pytest.approx((10, 11.178, 30), rel=0.01)
    dvh = Histogram.of(region, Formula(lambda points: 30 - 10 * np.linalg.norm(points - CENTRE, axis=1) / radius))
    assert dvh.volume_percent(30 - 10 * abs(levels)) == pytest.approx(100 * abs(levels) ** 3, abs=1)


@pytest.mark.parametrize("radius", [2.88, 12])
def test_conformity_gradient_and_v12_of_round_isodoses(ball, radius):
    """The dose falls as 1/r, and a second lesion far away must not count."""

    def dose(points):
        near, far = (np.linalg.norm(points - centre, axis=-1) for centre in (CENTRE, CENTRE - [0, 0, 55]))
        return np.minimum(np.maximum(18 * 1.1 * radius / (near + 1e-9), 30.0 * (far < 6)), 27)

    case = Case(ball, Region.of(sphere("PTV", CENTRE, radius)), 18)
    figures = plan_figures(case, Formula(dose), histograms(case, Formula(dose)))
    wanted = {"paddick": 1.1**-3, "gradient_index": 8, "ci95": (1.1 / 0.95) ** 3, "body_max_percent": 150}
    wanted["v12_cc"] = 4 / 3 * np.pi * (1.65 * radius) ** 3 / 1000
    assert {key: figures[key] for key in wanted} == pytest.approx(wanted, rel=0.02)
    assert np.isnan(figures["brainstem_max_percent"])


def test_volume_beyond_a_dose_grid_is_not_dropped():
    dvh = Histogram.of(Region.of(sphere("a", (0, 0, 0), 9)), Formula(lambda p: np.where(p[:, 0] > 0, 10, np.nan)))
    assert (dvh.volume_percent(5), dvh.unknown_percent) == pytest.approx((50, 50), abs=1)


def test_every_plan_covers_its_target_alike(case):
    for beams in (TEMPLATE, TEMPLATE[:3]):
        assert Histogram.of(case.target, PlanDose(case, beams, DEFAULTS)).dose_gy(99) == pytest.approx(17.1, rel=1e-4)


@pytest.mark.parametrize("slope", [0.2, 1, 10])
def test_gamma_of_a_shifted_ramp(slope):
    """γ = offset / √(2² + (2 · slope)²)."""
    ramp = 100 + slope * (0.8 * AXIS + 0.6 * AXIS[:, None])
    reference = np.where(np.hypot(AXIS, AXIS[:, None]) < 20, ramp, 0)
    limit = 2 * np.hypot(1, slope)
    assert set(pass_rates(reference, ramp + 0.97 * limit).values()) == {100}
    assert set(pass_rates(reference, ramp + 1.03 * limit).values()) == {0}


def test_gamma_counts_unknown_dose_as_failed_and_an_absent_isodose_as_undefined():
    rates = pass_rates(np.full((40, 40), 85.0), np.where(np.arange(40) < 10, np.nan, np.full((40, 40), 85.0)))
    assert (rates[60], rates[80]) == (75, 75) and np.isnan(rates[90])


def test_rms_is_a_true_root_mean_square_of_paired_differences():
    pairs = [(10, 13), (12, 8), (9, np.nan)]
    summary = summarise([[{"plan": "a", "beams": a}, {"plan": "b", "beams": b}] for a, b in pairs])
    assert summary[1] == pytest.approx(
        {"plan": "b", "figure": "beams", "n": 2, "mean": 10.5, "sd": 12.5**0.5, "rms_difference": 12.5**0.5}
    )
