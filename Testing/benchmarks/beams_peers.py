"""One oblique, non-coplanar field against pyRadPlan's, in profile and in time; and gamma against pymedphys'.

Run it in an environment of its own, with this project, pyRadPlan and pymedphys installed:

python Testing/benchmarks/beams_peers.py [PICTURE.png]
"""

import sys
import time

import numpy as np
import pymedphys
import pyRadPlan
import SimpleITK as sitk
from beams_dose_check import dose_of, square_field
from matplotlib.figure import Figure
from pyRadPlan.cst import create_cst, create_voi
from pyRadPlan.ct import create_ct
from scipy import ndimage

from srsbeams.angles import beam_axes
from srsbeams.case import Head
from srsbeams.comparison.gamma import pass_rates
from srsbeams.solids import Volume

BEAM = (50, 320)
ISOCENTRE = np.array([14.0, -10.0, 20.0])
SEMI_AXES_MM = np.array([78, 97, 85])
SIDES_MM = (10, 20, 40)


def fastest(job, repeats=5):
    times = []
    for _ in range(repeats + 1):
        start, result = time.perf_counter(), job()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def image_of(grid, array):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing([grid.spacing_mm] * 3)
    image.SetOrigin(grid.origin_lps.tolist())
    return image


def peer_field(grid, inside, side_mm):
    """A single square beamlet, which is the quickest way to a whole field. Only the dose calculation is timed."""
    ct = create_ct(cube_hu=image_of(grid, np.where(inside, 0, -1000).astype(np.float32)))
    target = np.linalg.norm(grid.points() - ISOCENTRE, axis=-1) < 3
    regions = [("BODY", "OAR", inside), ("PTV", "TARGET", target)]
    vois = [
        create_voi(name=name, voi_type=kind, ct_image=ct, mask=image_of(grid, mask.astype(np.uint8)))
        for name, kind, mask in regions
    ]
    cst, plan = create_cst(vois, ct=ct), pyRadPlan.PhotonPlan(machine="Generic")
    plan.prop_stf = {
        "generator": "photonSingleBixel",
        "gantry_angles": [BEAM[0]],
        "couch_angles": [BEAM[1]],
        "iso_center": ISOCENTRE[None],
    }
    plan.prop_dose_calc = {"dose_grid": ct.grid, "enable_dij_sampling": False}
    steering = pyRadPlan.generate_stf(ct, cst, plan)
    steering.beams[0].bixel_width = side_mm
    seconds, result = fastest(lambda: pyRadPlan.calc_dose_forward(ct, cst, steering, plan, np.ones(1)), 3)
    return seconds, sitk.GetArrayFromImage(result.physical_dose.values)


def our_field(grid, inside, side_mm):
    head, offsets = (
        Head(grid.holding(inside.astype(np.float32))),
        (grid.points()[inside] - ISOCENTRE).astype(np.float32),
    )

    def compute():
        dose = np.zeros(inside.shape, np.float32)
        dose[inside] = dose_of(square_field(head, ISOCENTRE, BEAM, side_mm, "artiste"), offsets)
        return dose

    return fastest(compute)


def profiles(grid, dose):
    """Percent of the isocentre's dose along the beam's X, Y and axis."""
    steps = [np.linspace(-40, 40, 801), np.linspace(-40, 40, 801), np.linspace(-80, 35, 116)]
    lines = [
        ndimage.map_coordinates(dose, ((ISOCENTRE + np.outer(along, axis) - grid.origin_lps) / 2).T[::-1], order=1)
        for along, axis in zip(steps, beam_axes(np.array([BEAM], float))[0])
    ]
    return [(along, 100 * line / lines[0][400]) for along, line in zip(steps, lines)]


def width(along, line, level):
    return np.ptp(along[line >= level])


def compare_fields():
    grid = Volume.covering(np.array([-SEMI_AXES_MM, SEMI_AXES_MM]), 2.0)
    inside = np.linalg.norm(grid.points() / SEMI_AXES_MM, axis=-1) < 1
    figure = Figure((10, 3), layout="constrained")
    panels = figure.subplots(1, 3)
    for side_mm, colour in zip(SIDES_MM, ("#0072b2", "#d55e00", "#009e73")):
        (our_s, ours), (peer_s, theirs) = our_field(grid, inside, side_mm), peer_field(grid, inside, side_mm)
        print(f"{side_mm} mm: {1000 * our_s:.1f} ms against {1000 * peer_s:.0f} ms, {peer_s / our_s:.0f} times faster")
        for name, panel, (along, a), (_, b) in zip("XYZ", panels, profiles(grid, ours), profiles(grid, theirs)):
            panel.plot(along, a, color=colour, label=f"{side_mm} mm")
            panel.plot(along, b, "--", color=colour)
            panel.set_xlabel("Toward the source (mm)" if name == "Z" else f"Across the field, {name} (mm)")
            widths = [(width(along, p, 50), (width(along, p, 20) - width(along, p, 80)) / 2) for p in (a, b)]
            shape = "; 50 % width and 20-80 % penumbra {:.1f}, {:.1f} mm against {:.1f}, {:.1f}".format(
                *np.ravel(widths)
            )
            print(f"  {name}: differs by at most {np.abs(a - b).max():.1f} points{shape * (name != 'Z')}")
    panels[0].set_ylabel("Dose (% of isocentre)")
    panels[2].legend(title="solid: srsbeams\ndashed: pyRadPlan", frameon=False)
    for path in sys.argv[1:]:
        figure.savefig(path, dpi=100)


def compare_gamma():
    axis = np.arange(-30, 30.1, 0.5)

    def blob(shift_mm, scale):
        return scale * 115 / (1 + (np.hypot(axis - shift_mm, 1.2 * axis[:, None]) / 14) ** 6)

    for shift_mm, scale in ((1.5, 1.0), (3.0, 1.0), (1.0, 1.04), (2.5, 0.97)):
        reference, evaluated = blob(0, 1), blob(shift_mm, scale)
        options = {
            "global_normalisation": 100,
            "lower_percent_dose_cutoff": 60,
            "interp_fraction": 40,
            "max_gamma": 1.1,
        }
        gamma = pymedphys.gamma((axis, axis), reference, (axis, axis), evaluated, 2, 2, interp_algo="scipy", **options)
        theirs = 100 * np.mean(gamma[reference >= 60] < 1)
        print(f"gamma, {shift_mm} mm and ×{scale}: {pass_rates(reference, evaluated)[60]:.1f} % against {theirs:.1f} %")


if __name__ == "__main__":
    compare_fields()
    compare_gamma()
