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


def main(shared, simulation, out, *built):
    score = runpy.run_path(shared / "yardstick" / "score.py")
    course = motionmodel.compare(built or [simulation / "course"], out, tumour_sphere=TUMOUR)
    true = [
        score["fields_of"](simulation, n, course.fraction(name).folder)[0] for n, name in enumerate(course.names, 1)
    ]
    basis = np.load(simulation / "truth" / "motion.npz")
    at_tumour = basis["basis"][(3, slice(None), *np.rint(-basis["origin"][::-1] / basis["spacing"]).astype(int))]
    print("| Day | Verdict | Tumour error | Lung error | Lung, 95th percentile | Baseline shift | Amplitude, S |")
    for n, row in enumerate(course.table("verdicts"), 1):
        name, errors = row["fraction"], true_errors(true[0], true[n])
        baseline = np.load(simulation / "truth" / f"day{n + 1}.npz")["weights"][0, 3] * np.linalg.norm(at_tumour)
        pairs = [
            (row["tumour_error_mm"], errors[:, 0].max()),
            (row["lung_error_mm"], errors[1:].mean()),
            (
                course.table("errors", fraction=name, alignment="bone", region="lung")[0]["p95_mm"],
                np.percentile(errors[1:], 95),
            ),
            (row["baseline_shift_mm"], baseline),
            (course.table("amplitudes", fraction=name)[0]["s_mm"], np.ptp(true[n][:, 0, 2])),
        ]
        print(f"| {n + 1} | `{row['verdict']}` |", *(f"{found:.2f} ({real:.2f}) |" for found, real in pairs))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
