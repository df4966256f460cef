"""Fit the dose model to measured beam data, with some field sizes held out, and write machines.json.

python Testing/benchmarks/beams_dose_fit.py ../shared/data/beam-6mv
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from beams_dose_check import FOLDERS, HELD_OUT_MM
from scipy.optimize import least_squares
from scipy.special import erf

from srsbeams.dose import machine

LARGEST_MM = 80


def on_axis(model, side_mm, depth_mm):
    covered = erf(np.asarray(side_mm)[..., None] / (2 * np.sqrt(2) * model.sigma_mm)) ** 2
    return (covered * model.depth_curves(depth_mm)).sum(axis=-1)


def fit(folder):
    table, factors = np.loadtxt(folder / "tpr.dat"), np.loadtxt(folder / "of.dat")
    facts = dict(line.split() for line in (folder / "params.dat").read_text().splitlines() if line[:1].isalpha())
    reference_mm, source_sigma_mm = float(facts["dose_reference_depth"]), float(facts["fwhm_gauss"]) / 2.355

    def fitted(sides):
        return (sides >= 10) & (sides <= LARGEST_MM) & ~np.isin(np.round(sides), HELD_OUT_MM)

    sides, depths = table[0, 1:], table[1:, :1]
    ratios, sides, factors = table[1:, 1:][:, fitted(sides)], sides[fitted(sides)], factors[fitted(factors[:, 0])]
    # Every millimetre of depth counts alike, however densely it was measured; the build-up region counts little.
    weights = np.sqrt(np.gradient(depths, axis=0) / 10) * np.where(depths >= 15, 1, 0.1)

    def residuals(values):
        model = machine.Machine(*values.reshape(5, 3))
        ratio = on_axis(model, sides, depths) / on_axis(model, sides, reference_mm)
        output = on_axis(model, factors[:, 0], reference_mm)
        # Large errors count more than their square, since it is the worst one that matters.
        errors = ratio / ratios - 1
        errors = errors * (1 + (errors / 0.01) ** 2 * (depths >= 15))
        return np.concatenate([(weights * errors).ravel(), 3 * (output / factors[:, 1] - 1)])

    start = [[source_sigma_mm + 0.3, 6, 25], [1, 0.15, 0.1], [0.005, 0.004, 0.002], [0.6, 0.7, 0.8], [0.3, 0.1, 0.02]]
    lowest = [[source_sigma_mm, 4, 15], [0] * 3, [0.001] * 3, [0] * 3, [0.002] * 3]
    highest = [[4, 12, 35], [3] * 3, [0.01] * 3, [1] * 3, [1] * 3]
    best = least_squares(residuals, np.ravel(start), bounds=(np.ravel(lowest), np.ravel(highest)), x_scale="jac")
    return machine.Machine(*best.x.reshape(5, 3))


if __name__ == "__main__":
    machines = {
        name: {key: [float(f"{v:.5g}") for v in values] for key, values in asdict(fit(Path(sys.argv[1], sub))).items()}
        for name, sub in FOLDERS.items()
    }
    Path(machine.__file__).with_name("machines.json").write_text(json.dumps(machines, indent=1) + "\n")
