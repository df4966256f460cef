"""Time the panel's actions, drawing included, on a usual course and on two of ten times the size.

    xvfb-run -a python Testing/benchmarks/panel_actions.py

The courses are the phantom's results, resampled and repeated: the panel's work depends on their size alone.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import SimpleITK as sitk

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import host
from panel.user import MODULE, User, motionmodel

SIZES = {
    "3 × 6 × 135×132×135": (3, 6, (135, 132, 135)),
    "30 × 6 × 135×132×135": (30, 6, (135, 132, 135)),
    "3 × 10 × 512×512×150": (3, 10, (512, 512, 150)),
}
SECOND_MODULE = MODULE.parents[1] / "BeamOrientation" / "BeamOrientation.py"
REPEATS = 7


def resample(source, target, size):
    image = sitk.ReadImage(source)
    spacing = np.multiply(image.GetSpacing(), image.GetSize()) / size
    target.parent.mkdir(parents=True, exist_ok=True)
    grid = image.GetOrigin(), spacing.tolist(), image.GetDirection()
    sitk.WriteImage(sitk.Resample(image, size, sitk.Transform(), sitk.sitkNearestNeighbor, *grid), target)


def enlarge(results, out, fractions, phases, size):
    """Every fraction is the last one's files, linked."""
    shutil.copytree(results, out, ignore=shutil.ignore_patterns("fractions", "maps"))
    for name in ("mask", "phase_0", "mode_1", "mode_2", "mode_3"):
        resample(results / "fractions" / "day3" / f"{name}.nrrd", out / "fractions" / "day1" / f"{name}.nrrd", size)
    for name in ("unexplained", "envelope"):
        resample(results / "maps" / "day3" / f"{name}.nrrd", out / "maps" / "day1" / f"{name}.nrrd", size)
    first, model = out / "fractions" / "day1", json.loads((results / "fractions/day3/model.json").read_bytes())
    for n in range(1, phases):
        os.link(first / "phase_0.nrrd", first / f"phase_{n}.nrrd")
    model |= {key: (model[key] * 2)[:phases] for key in ("phases", "coefficients")}
    (first / "model.json").write_text(json.dumps(model))
    course, names = json.loads((out / "course.json").read_bytes()), [f"day{n + 1}" for n in range(fractions)]
    for name in names[1:]:
        for kind in ("fractions", "maps"):
            shutil.copytree(out / kind / "day1", out / kind / name, copy_function=os.link)
    course["fractions"] += [course["fractions"][-1] | {"name": name} for name in names[3:]]
    for rows in course["tables"].values():
        rows += [row | {"fraction": name} for name in names[3:] for row in rows if row["fraction"] == "day3"]
    (out / "course.json").write_text(json.dumps(course))


def seconds(app, action):
    start = time.perf_counter()
    action()
    app.show()
    return time.perf_counter() - start


def time_actions(folder):
    app = host.start()
    app.show()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    times = {"Slicer's start": seconds(app, lambda: [app.load(path) for path in (MODULE, SECOND_MODULE)])}
    times["Open the module"] = seconds(app, lambda: app.open(MODULE))
    user, turn = User(app), count()
    times["Load the results"] = seconds(app, lambda: user.press("open", folder))
    times["Memory added (GB)"] = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / 2**20
    times["Play (first time)"] = seconds(app, lambda: (user.press("play"), user.press("play")))
    node = user.view("RightCoronal").mrmlSliceNode()
    repeated = {
        "Next phase": lambda n: user.ui.phaseSlider.setValue(n % 5 + 1),
        "Mode slider": lambda n: user.panel.motion.sliders[0][1].setValue(n % 5 / 2),
        "Scroll a slice": lambda n: node.SetSliceOffset(n % 5),
        "Switch mode": lambda n: user.choose("mode", f"Mode {n % 3 + 1}"),
        "Switch fraction": lambda n: user.choose("fraction", user.choices("fraction")[n % user.ui.fractionBox.count]),
        "Switch plot": lambda n: user.choose("plot", user.choices("plot")[n % 7]),
        "Switch table": lambda n: user.choose("table", user.choices("table")[n % 7]),
        "Unexplained motion": lambda n: app.click(user.ui.unexplainedCheck),
        "Redraw with no change": lambda n: app.window.update(),
    }
    for name, action in repeated.items():
        each = [seconds(app, lambda action=action: action(next(turn))) for _ in range(REPEATS)]
        times[name] = statistics.median(each)
        times[f"{name}, slowest"] = max(each) if name in ("Switch mode", "Switch fraction") else None
    times["Export envelope"] = seconds(app, lambda: user.press("envelope"))
    times["Export report"] = seconds(app, lambda: user.press("report", app.folder / "report.html"))
    assert not app.problems, app.problems
    print(json.dumps({name: value for name, value in times.items() if value is not None}))


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder, columns = Path(temporary), []
        motionmodel("sample", "--images", "--small", "--out", folder / "sample")
        tumour = folder / "sample" / "tumour.mrk.json"
        motionmodel("run", folder / "sample" / "course", "--tumour", tumour, "--out", folder / "results")
        for size in SIZES.values():
            enlarge(folder / "results", folder / "large", *size)
            output = subprocess.check_output([sys.executable, __file__, folder / "large"])
            columns.append(json.loads(output.splitlines()[-1]))
            shutil.rmtree(folder / "large")
    print("| Seconds |", " | ".join(SIZES), "|\n|---|" + "---|" * len(SIZES))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.2f}" for column in columns), "|")


if __name__ == "__main__":
    time_actions(sys.argv[1]) if sys.argv[1:] else main()
