"""Time the motion panel's actions, drawing included, on a usual course and on two of ten times the size.

    xvfb-run -a python Testing/benchmarks/panel_actions.py SCRATCH

The courses are the phantom's results, resampled and repeated: the panel's work depends on their size alone. They are
kept in SCRATCH, 2.5 GB, for the next run.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import SimpleITK as sitk
from panel_timing import ENTRIES, Stopwatch, print_table

from enginekit.grid import Grid
from enginekit.images import write_image
from panel.user import User, motionmodel

SIZES = {
    "3 × 6 × 135×132×135": (3, 6, (135, 132, 135)),
    "30 × 6 × 135×132×135": (30, 6, (135, 132, 135)),
    "3 × 10 × 512×512×150": (3, 10, (512, 512, 150)),
}


def resample(source, target, size):
    image = sitk.ReadImage(source)
    spacing = [mm * old / new for mm, old, new in zip(image.GetSpacing(), image.GetSize(), size)]
    place = image.GetOrigin(), spacing, image.GetDirection()
    image = sitk.Resample(image, size, sitk.Transform(), sitk.sitkNearestNeighbor, *place)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_image(target, sitk.GetArrayViewFromImage(image), Grid.of(image))


def enlarge(results, out, fractions, phases, size):
    """Every fraction is the last one's files, linked. Empty files stand for the slices of its DICOM export."""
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
    for folder in (out / "export" / name / str(n) for name in names for n in range(phases)):
        folder.mkdir(parents=True)
        for n in range(size[2]):
            (folder / f"CT.{n}.dcm").touch()


def time_results(watch, user, folder):
    ui, app = user.ui, watch.app
    watch.once("Load the results", lambda: user.start("open", folder))
    files = [path for path in folder.glob("[fm]*/*/*.nrrd") if not path.match("phase_[1-9]*")]
    watch.once("SimpleITK only reading those files", lambda: all(sitk.ReadImage(path).GetSize() for path in files))
    watch.once("Save the scene", lambda: app.save_scene(app.folder / "scene.mrb"))
    watch.once("Play, the first time", lambda: user.start("play"))
    user.start("play")
    node, fractions = user.view("RightCoronal").mrmlSliceNode(), user.choices("fraction")
    for title, action in {
        "Next phase": lambda n: ui.phaseSlider.setValue(n),
        "Mode slider": lambda n: user.panel.motion.sliders[0][1].setValue(n / 2),
        "Scroll a slice": lambda n: node.SetSliceOffset(n),
        "Switch mode": lambda n: user.choose("mode", f"Mode {n % 3 + 1}"),
        "Switch fraction": lambda n: user.choose("fraction", fractions[n % len(fractions)]),
        "Switch plot": lambda n: user.choose("plot", user.choices("plot")[n]),
        "Switch table": lambda n: user.choose("table", user.choices("table")[n]),
        "Unexplained motion": lambda n: app.click(ui.unexplainedCheck),
        "Switch views": lambda n: user.choose("layout", user.choices("layout")[(n - 1) % 4]),
    }.items():
        watch.repeated(title, action)
    watch.once("Export envelope", lambda: user.start("envelope"))
    watch.once("Export report", lambda: user.start("report", app.folder / "report.html"))


def time_inputs(watch, user, folder):
    import slicer

    from MotionModelVariationLib.fractions import Fraction, Phase
    from MotionModelVariationLib.scene_inputs import write_course
    from MotionModelVariationLib.tumour import new_roi

    ui, logic, day = user.ui, user.logic, user.logic.results.days[-1]
    watch.once("Show reference image", lambda: user.start("preview"))
    logic.add_nodes([day.get("Phases")])
    from_scene = write_course(logic.state, logic.state.fractions[-1:], Path(slicer.app.temporaryPath))
    watch.once("Hand a sequence to the engine", lambda: logic.runner.start(from_scene))

    def phases(day):
        return tuple(Phase(phase.name, [*map(str, phase.iterdir())]) for phase in day.iterdir())

    listed = tuple(Fraction(day.name, "images", str(day), phases(day)) for day in (folder / "export").iterdir())
    watch.once("List the DICOM fractions", lambda: setattr(logic.state, "fractions", listed))
    watch.repeated("Select a fraction", lambda n: ui.fractionTable.selectRow(n % 3))
    watch.repeated("Rename a fraction", lambda n: ui.fractionTable.item(2, 0).setText(f"Day {n}"))
    watch.repeated("Change a setting", lambda n: ui.toleranceBox.setValue(n))
    roi = logic.state.tumour = new_roi()
    watch.repeated("Drag the ROI", lambda n: roi.SetSize(20 + n, 20, 20))
    logic.results.record["inputs"] = logic._inputs()
    watch.repeated("Come back, and check the files", lambda n: watch.app.come_back())


def main(scratch):
    folders = {title: scratch / f"course-{n}" for n, title in enumerate(SIZES)}
    if not scratch.exists():
        motionmodel("sample", "--images", "--small", "--out", scratch / "sample")
        tumour = scratch / "sample" / "tumour.mrk.json"
        motionmodel("run", scratch / "sample" / "course", "--tumour", tumour, "--out", scratch / "results")
        for title, size in SIZES.items():
            enlarge(scratch / "results", folders[title], *size)
    print_table(__file__, folders)


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        stopwatch = Stopwatch(ENTRIES[0])
        for part in (time_results, time_inputs):
            part(stopwatch, User(stopwatch.app, opened=True), Path(sys.argv[2]))
        stopwatch.finish()
    else:
        main(Path(sys.argv[1]).resolve())
