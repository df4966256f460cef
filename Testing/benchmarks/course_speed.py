"""Every command on phase images, as a whole process, and the Python API, at the usual size and at ten times that.

usage: course_speed.py SCRATCH [usual] [long] [large] [large-compare] [cohort]

usual is 3 fractions of 6 × 135×132×135, long is 30 of them, and large is 2 DICOM 4DCTs of 10 × 512×512×150, which
needs 60 GB of disk. large-compare goes on from large's results. cohort is 2 and 20 small patients.
"""

import multiprocessing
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

sys.path.insert(0, str(Path(__file__).parents[1]))

USUAL = Grid.centred((135, 132, 135), 2.0)
LARGE = Grid((512, 512, 150), (0.7, 0.7, 1.8), (-110.0, -189.0, -122.0))
TUMOUR = ("--tumour-sphere", 0, 0, 0, 12)
STEPS = {
    "Checking": "reading",
    "Reading": "reading",
    "Building the model": "PCA and writing",
    "Aligning": "alignment",
    "Comparing": "metrics",
    "Writing the report": "report",
}


def apart(work, *arguments):
    """In a process of its own, because a child's peak memory is never reported below its parent's."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)


def write_course(folder, days, phases, grid, dicom=False):
    """Three days are drawn at 2 mm. Further days and finer grids repeat those, with noise of their own."""
    from engine.making import save_datasets, slice_datasets
    from enginekit.images import write_image
    from motionmodel.phantom.thorax import Day, Thorax
    from motionmodel.sampling import resample

    rng, drawn = np.random.default_rng(list(folder.name.encode())), []
    for day in range(days):
        if day < 3:
            thorax = Thorax(5, Day(tuple(rng.normal(0, 3, 3)), tuple(rng.normal(0, 1, 3)), rng.uniform(12, 18)))
            drawn.append(thorax.phases(grid.with_spacing(max(2.0, grid.voxel_mm)), phases))
        (place := folder / f"day{day + 1}").mkdir(parents=True)
        for n, image in enumerate(drawn[day % 3].images):
            noisy = resample(image, drawn[0].grid, grid) + 15 * rng.standard_normal(grid.shape, np.float32)
            if dicom:
                save_datasets(place, slice_datasets(noisy, grid, f"{100 * n // phases}%", f"2024030{day + 1}"))
            else:
                write_image(place / f"phase_{n}.nrrd", noisy.astype(np.int16), grid)


def course_at(folder, *size):
    if not folder.exists():
        apart(write_course, folder, *size)
    return folder


def command(title, *arguments, fresh=None):
    if fresh:
        shutil.rmtree(fresh, ignore_errors=True)
    seconds, peak = measure([sys.executable, "-m", "motionmodel", *arguments, *(["--out", fresh] if fresh else [])])
    print(f"{title:44} {seconds:7.2f} s {peak / 1e9:6.2f} GB", flush=True)


def steps(course, out, method):
    """Through the Python API, with the time shared out by what its progress says."""
    shutil.rmtree(out, ignore_errors=True)
    events = []

    def listener(_, message):
        events.append((time.perf_counter(), message))

    motionmodel.run(course, out, progress=listener, method=method, tumour_sphere=TUMOUR[1:])
    listener(1, "")
    totals = Counter()
    for (start, message), (stop, _) in pairwise(events):
        totals[next((step for words, step in STEPS.items() if words in message), "registration")] += stop - start
    print(f"API run, {method}:", ", ".join(f"{step} {seconds:.1f} s" for step, seconds in totals.items()), flush=True)


def reading(out):
    """The API's calls that read results."""

    def timed(title, call):
        start = time.perf_counter()
        result = call()
        print(f"API {title:40} {time.perf_counter() - start:7.3f} s", flush=True)
        return result

    course = timed("open_course, with its imports", lambda: motionmodel.open_course(out))
    timed("table", lambda: course.table("metrics", region="lung", mode=1))
    day = timed("fraction", lambda: course.fraction("day2"))
    timed("phase, anatomy and mask", lambda: (day.phase(0), day.anatomy(), day.mask()))
    timed("field", lambda: day.field(1))
    model = timed("model", day.model)
    timed("model.field", lambda: model.field([1.5, -0.5]))


def first_run(course, out):
    command("inspect", "inspect", course)
    command("preview", "preview", course, fresh=out)
    command("run", "run", course, *TUMOUR, fresh=out)
    command("run, unchanged", "run", course, *TUMOUR, "--out", out)


def later_runs(course, out, other):
    command("run, with another --modes", "run", course, *TUMOUR, "--modes=2", "--out", out)
    command("compare", "compare", out, *TUMOUR, fresh=other)
    command("update", "update", out, "--with=day2", fresh=other)
    shutil.rmtree(other)
    apart(reading, out)


def usual(scratch):
    course, out, other = course_at(scratch / "usual", 3, 6, USUAL), scratch / "out", scratch / "other"
    command("--help", "--help")
    command("sample", "sample", fresh=other)
    command("demo", "demo", fresh=other)
    for method in ("paper", "robust"):
        command(f"build --method {method}", "build", course / "day1", "--method", method, fresh=other)
    first_run(course, out)
    later_runs(course, out, other)
    for method in ("paper", "robust"):
        apart(steps, course, out, method)


def long(scratch):
    course = course_at(scratch / "long", 30, 6, USUAL)
    first_run(course, scratch / "out")
    later_runs(course, scratch / "out", scratch / "other")


def large(scratch):
    first_run(course_at(scratch / "large", 2, 10, LARGE, True), scratch / "out")


def large_compare(scratch):
    later_runs(scratch / "large", scratch / "out", scratch / "other")


def cohort(scratch):
    for count in (2, 20):
        study = scratch / f"study{count}"
        for n in range(count):
            course_at(study / f"P{n}", 2, 6, USUAL.with_spacing(5.0))
        command(f"cohort of {count}", "cohort", study, *TUMOUR, fresh=scratch / "out")
        command(f"cohort of {count}, unchanged", "cohort", study, *TUMOUR, "--out", scratch / "out")


if __name__ == "__main__":
    cases = {"usual": usual, "long": long, "large": large, "large-compare": large_compare, "cohort": cohort}
    for case in sys.argv[2:] or ["usual"]:
        print(case, flush=True)
        cases[case](Path(sys.argv[1]).resolve())
