"""A course's verdicts and millimetres beside the true ones, for a simulation from the yardstick.

usage: verdict_truth.py SHARED SIMULATION OUT [BUILT_FRACTION...]     (default: build the simulation's days)
"""

import runpy
import sys
from pathlib import Path

import numpy as np

import motionmodel

TUMOUR = (0, 0, 0, 11)


def true_errors(reference, day):
    """[phase, point] in mm, of the reference's first three modes fitted to a day. Point 0 is the tumour."""
    flat, other = (fields.reshape(len(fields), -1) for fields in (reference, day))
    _, sizes, modes = np.linalg.svd(flat - flat.mean(0), full_matrices=False)
    modes, centred = modes[:3][sizes[:3] > 0.01 * sizes[0]], other - flat.mean(0)
    return np.linalg.norm((centred - centred @ modes.T @ modes).reshape(day.shape), axis=-1)


def true_motion(score, simulation, day, fraction):
    """[phase, point, 3] in the fraction's own bins, with point 0 on that day's tumour, and the tumour's baseline."""
    motion = dict(np.load(simulation / "truth" / "motion.npz"))
    weights = np.load(simulation / "truth" / f"day{day}.npz")["weights"]
    bins = np.genfromtxt(fraction.folder / "signal.csv", delimiter=",", names=True)["bin"]
    baseline = score["true_fields"](motion | {"points": np.zeros((1, 3))}, weights[:2] * [[0] * 4, [0, 0, 0, 1]])[1, 0]
    motion["points"][0] = baseline
    return score["true_fields"](motion, np.array([weights[bins == n].mean(0) for n in range(6)])), baseline


def main(shared, simulation, out, *built):
    score = runpy.run_path(shared / "yardstick" / "score.py")
    course = motionmodel.compare(built or [simulation / "course"], out, tumour_sphere=TUMOUR)
    reference, _ = true_motion(score, simulation, 1, course.fraction(course.names[0]))
    print("| Day | Verdict | Tumour error | Lung error | Lung, 95th percentile | Baseline shift | Amplitude, S |")
    for day, row in enumerate(course.table("verdicts"), 2):
        name = row["fraction"]
        true, baseline = true_motion(score, simulation, day, course.fraction(name))
        errors, (lung,) = (
            true_errors(reference, true),
            course.table("errors", fraction=name, alignment="bone", region="lung"),
        )
        pairs = [
            (row["tumour_error_mm"], errors[:, 0].max()),
            (row["lung_error_mm"], errors[1:].mean()),
            (lung["p95_mm"], np.percentile(errors[1:], 95)),
            (row["baseline_shift_mm"], np.linalg.norm(baseline)),
            (course.table("amplitudes", fraction=name)[0]["s_mm"], np.ptp(true[:, 0, 2])),
        ]
        print(f"| {day} | `{row['verdict']}` |", *(f"{found:.2f} ({real:.2f}) |" for found, real in pairs))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
