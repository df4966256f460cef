"""Every command on phase images, as a whole process, at the usual size and at ten times that.

usage: course_speed.py SCRATCH [usual] [long] [large]

usual is 3 fractions of 6 × 135×132×135, long is 30 of them, and large is fractions of 10 × 512×512×150.
"""

import json
import shutil
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
from measure import measure

import motionmodel
from enginekit.grid import Grid
from enginekit.images import write_image
from motionmodel.phantom.thorax import Day, Thorax
from motionmodel.sampling import resample

USUAL = Grid.centred((135, 132, 135), 2.0)
LARGE = Grid((512, 512, 150), (0.7, 0.7, 1.8), (-110.0, -189.0, -122.0))
TUMOUR = ("--tumour-sphere", 0, 0, 0, 12)
STEPS = {
    "Checking": "reading",
    "Reading": "reading",
    "Finding peak exhale": "registration",
    "Registering": "registration",
    "Building the model": "PCA and writing",
    "Aligning": "alignment",
    "Comparing": "metrics",
    "Writing the report": "report",
}


def write_course(folder, days, phases, grid):
    """Large images are enlarged from 2 mm ones, with noise of their own."""
    rng = np.random.default_rng(5)
    for day in range(1, days + 1):
        if (place := folder / f"day{day}").exists():
            continue
        thorax = Thorax(5, Day(tuple(rng.normal(0, 3, 3)), tuple(rng.normal(0, 1, 3)), rng.uniform(12, 18)))
        drawn = thorax.phases(grid.with_spacing(2.0), phases)
        place.mkdir(parents=True)
        for n, image in enumerate(drawn.images):
            noisy = resample(image, drawn.grid, grid) + 15 * rng.standard_normal(grid.shape, np.float32)
            write_image(place / f"phase_{n}.nrrd", noisy.astype(np.int16), grid)
    return folder


def command(title, *arguments, fresh=None):
    if fresh:
        shutil.rmtree(fresh, ignore_errors=True)
    seconds, peak = measure([sys.executable, "-m", "motionmodel", *arguments, *(["--out", fresh] if fresh else [])])
    print(f"{title:58} {seconds:7.2f} s {peak / 1e9:6.2f} GB", flush=True)


def steps(course, out, method):
    """Through the Python API, with the time shared out by what its progress says."""
    shutil.rmtree(out, ignore_errors=True)
    events = []
    listener = lambda _, message: events.append((time.perf_counter(), message))  # noqa: E731
    motionmodel.run(course, out, progress=listener, method=method, tumour_sphere=TUMOUR[1:])
    listener(1, "")
    totals = Counter()
    for (start, message), (stop, _) in pairwise(events):
        totals[next((step for words, step in STEPS.items() if words in message), "registration")] += stop - start
    print(f"API, {method}:", ", ".join(f"{step} {seconds:.1f} s" for step, seconds in totals.items()), flush=True)


def usual(scratch):
    course, out = write_course(scratch / "usual", 3, 6, USUAL), scratch / "out"
    command("--help", "--help")
    command("inspect", "inspect", course)
    for method in ("paper", "robust"):
        command(f"build --method {method}", "build", course / "day1", "--method", method, fresh=scratch / "built")
    command("run", "run", course, *TUMOUR, fresh=out)
    command("run, unchanged", "run", course, *TUMOUR, "--out", out)
    command("run, with another K", "run", course, *TUMOUR, "--modes=2", "--out", out)
    command("compare", "compare", out, *TUMOUR, fresh=scratch / "compared")
    command("update", "update", out, "--with=day3", fresh=scratch / "built")
    command("demo", "demo", fresh=scratch / "compared")
    # Last, because a child's peak memory is never reported below its parent's.
    for method in ("paper", "robust"):
        steps(course, out, method)


def repeated(course, count):
    """A course file that lists the days over again, so that each is registered once and then copied."""
    days = sorted(course.glob("day*"))
    listed = [{"name": f"day{n + 1}", "path": str(days[n % len(days)])} for n in range(count)]
    (course / "list.json").write_text(json.dumps({"fractions": listed}))
    return course / "list.json"


def long(scratch):
    course = repeated(write_course(scratch / "usual", 3, 6, USUAL), 30)
    command("30 fractions: run", "run", course, *TUMOUR, fresh=scratch / "out")


def large(scratch):
    course, out = write_course(scratch / "large", 1, 10, LARGE), scratch / "out"
    command("large: run, one fraction", "run", course, *TUMOUR, fresh=out)
    command("large: run, adding a copy of it", "run", repeated(course, 2), *TUMOUR, "--out", out)


if __name__ == "__main__":
    for case in sys.argv[2:] or ["usual"]:
        {"usual": usual, "long": long, "large": large}[case](Path(sys.argv[1]).resolve())
