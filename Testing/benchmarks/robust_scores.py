"""Both methods against known motion, or on real 4DCTs. Each command prints a table. Finished builds are reused.

usage: python Testing/benchmarks/robust_scores.py cases SHARED OUT [CASE...]
       python Testing/benchmarks/robust_scores.py course SHARED OUT SIMULATION...
       python Testing/benchmarks/robust_scores.py 4dct SHARED OUT
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from robust_cases import CASES, make, yardstick

import motionmodel

METHODS = ("robust", "paper")
SCORES = ("lung_error_mm", "tumour_error_mm", "mode1_dot_truth", "mode2_dot_truth")


def row(*cells):
    print(" | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), flush=True)


def built(scan, folder, **options):
    """The model.json of a scan."""
    if not (folder / "model.json").exists():
        motionmodel.build(scan, folder, **options)
    return json.loads((folder / "model.json").read_text(encoding="utf-8"))


def checks(model):
    """The worst phase's share of folded lung, and the modes that are marked reliable."""
    reliable = [n for n, mark in enumerate(model["reliable"] or [], 1) if mark]
    return max(phase["lung_folded_percent"] for phase in model["quality"]), reliable


def cases(shared, out, *names):
    score = yardstick(shared, "score")
    row("case", "method", *SCORES, "lung_folded_percent", "reliable")
    for name in names or CASES:
        simulation = make(shared, name, out)
        # A motionless patient gives no signal of its own.
        signal = simulation / "truth/signal.csv" if name == "motionless" else None
        for method in METHODS:
            model = built(simulation / "course/day1", simulation / method, method=method, signal=signal)
            figures = score.score(simulation, 1, simulation / method)
            row(name, method, *(figures[key] for key in SCORES), *checks(model))


def course(shared, out, *simulations):
    score = yardstick(shared, "score")
    for simulation in map(Path, simulations):
        row(simulation.name, *SCORES, "lung_folded_percent", "reliable")
        folders, modes = [], {}
        for day, scan in enumerate(sorted((simulation / "course").iterdir()), 1):
            folders.append(out / simulation.name / scan.name)
            model, figures = built(scan, folders[-1]), score.score(simulation, day, folders[-1])
            row(scan.name, *(figures[key] for key in SCORES), *checks(model))
            modes[scan.name] = score.modes(score.fields_of(simulation, day, folders[-1])[0])[0]
        if len(folders) > 1:
            motionmodel.compare(folders, out / simulation.name / "course")
            day_to_day(out / simulation.name / "course/metrics.csv", modes)


def day_to_day(metrics, true_modes):
    row("day", "mode", "abs_dot", "true", "emn", "true")
    with metrics.open(encoding="utf-8-sig") as file:
        for one in csv.DictReader(file):
            if (one["alignment"], one["region"]) == ("bone", "lung") and one["mode"] in ("1", "2"):
                mode = int(one["mode"]) - 1
                dots = true_modes["day1"][:3] @ true_modes[one["fraction"]][mode]
                pairs = one["abs_dot"], abs(dots[mode]), one["emn"], np.linalg.norm(dots)
                row(one["fraction"], mode + 1, *map(float, pairs))


def real_4dcts(shared, out):
    row("4DCT", "method", "residual_before", "residual_after", "min_jacobian")
    for name in ("popi-4dct", "4dlung-117-tumour"):
        for method in METHODS:
            quality = built(shared / "data" / name, out / name / method, method=method)["quality"]
            residuals = (np.mean([phase[key] for phase in quality]) for key in ("residual_before", "residual_after"))
            row(name, method, *residuals, min(phase["min_jacobian"] for phase in quality))


if __name__ == "__main__":
    command = {"cases": cases, "course": course, "4dct": real_4dcts}[sys.argv[1]]
    command(Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:])
