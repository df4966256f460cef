"""The whole dose model, in a water tank, against measured tissue-phantom ratios and output factors.

python Testing/benchmarks/beams_dose_check.py ../shared/data/beam-6mv
"""

import sys
from pathlib import Path

import numpy as np

from srsbeams.angles import beam_axes
from srsbeams.case import Head
from srsbeams.dose.field import Aperture, Field, offsets_from
from srsbeams.dose.machine import load_machine
from srsbeams.solids import Volume

FOLDERS = {"artiste": "referenceData", "synergy": "synergy"}
HELD_OUT_MM = (14, 18, 20, 40)
BEYOND_BUILD_UP_MM = 16


def tank(half_width_mm=10):
    """Water whose surface is the plane y = 0, facing gantry 0. Only the rays' own paths count, so it can be narrow."""
    grid = Volume.covering(np.array([[-half_width_mm, 0, -half_width_mm], [half_width_mm, 320, half_width_mm]]), 2.0)
    grid.array[1:-1, 1:-1, 1:-1] = 1
    return Head(grid)


def square_field(head, isocentre_lps, beam, side_mm, machine):
    axes = beam_axes(np.array([beam], float))[0]
    return Field(head, np.array(isocentre_lps, float), axes, Aperture(np.ones((1, 1)), side_mm), load_machine(machine))


def dose_of(field, offsets_mm):
    offsets = offsets_from(np.zeros(3), np.asarray(offsets_mm))
    dose = np.zeros(offsets.shape[1], np.float32)
    field.add_to(dose, offsets)
    return dose


def reference_depth_mm(folder):
    return float((folder / "params.dat").read_text().split("dose_reference_depth")[1].split()[0])


def errors_percent(data, machine):
    """By field size from 10 to 50 mm: the worst error of the ratios, and the error of the output factor."""
    folder, water = Path(data, FOLDERS[machine]), tank()
    table, reference_mm = np.loadtxt(folder / "tpr.dat"), reference_depth_mm(folder)

    deep = table[table[:, 0] >= BEYOND_BUILD_UP_MM]

    def at(depth_mm, side_mm):
        return dose_of(square_field(water, (0, depth_mm, 0), (0, 0), side_mm, machine), (0, 0, 0))[0]

    ratios = {
        side: max(
            (100 * (at(row[0], side) / at(reference_mm, side) / row[column] - 1) for row in deep),
            key=abs,
        )
        for column, side in enumerate(table[0])
        if 10 <= side <= 50
    }
    factors = np.loadtxt(folder / "of.dat")
    return ratios, {side: 100 * (at(reference_mm, side) / factor - 1) for side, factor in factors if 10 <= side <= 50}


if __name__ == "__main__":
    for name in FOLDERS:
        for title, errors in zip(("ratio, worst", "output factor"), errors_percent(sys.argv[1], name)):
            cells = (
                f"{side:.0f}{'*' * (round(side) in HELD_OUT_MM)} mm {error:+.1f} %" for side, error in errors.items()
            )
            print(f"{name}, {title}: {', '.join(cells)}")
    print("* held out of the fit")
