"""Time the beam panel's actions, drawing included and the engine left out, at the usual size and at ten times it.

    xvfb-run -a python Testing/benchmarks/beams_panel.py

The head is the synthetic sample's, drawn as a CT and a segmentation in the scene. Further structures are small blocks.
The archive is the stored model's table, with rows added that must be skipped: the panel shows only their number.
"""

import sys

import numpy as np
from panel_timing import ENTRIES, ROOT, Stopwatch, print_table

from srsbeams.pipeline.sample import SAMPLE_PATIENT
from srsbeams.solids import Volume
from srsbeams.synthetic.heads import make_patient

SIZES = {
    "256×256×120, 10 structures, 1 other plan": "256,256,120,10,1,0",
    "512×512×300, 100 structures, 8 other plans": "512,512,300,100,8,6000",
}
COARSE_MM = 2.0


def add_patient(shape, count):
    import slicer

    from SlicerJobsLib.images import LPS_TO_RAS, Image, translation

    solids, scene = make_patient(*SAMPLE_PATIENT).structures, slicer.mrmlScene
    coarse = Volume.covering(solids[0].bounds_lps, COARSE_MM)
    zoom = np.divide(coarse.array.shape, shape)
    to_ras = LPS_TO_RAS @ translation(coarse.origin_lps) @ np.diag([*COARSE_MM * zoom[::-1], 1])
    finer = np.ix_(*((np.arange(size) * step).astype(int) for size, step in zip(shape, zoom)))
    body, inner = solids[0].contains(coarse.points()), np.zeros(coarse.array.shape, np.uint8)
    names = [solid.name for solid in solids[1:8]] + [f"Region {n}" for n in range(count - 8)]
    for label, (k, j, i) in enumerate(np.argwhere(body[::6, ::9, ::9])[-(count - 8) :] * (6, 9, 9), 8):
        inner[k : k + 3, j : j + 3, i : i + 3] = label
    for label, solid in enumerate(solids[1:8], 1):
        inner[solid.contains(coarse.points())] = label
    hounsfield = np.where(body, 0, -1000).astype(np.int16)[finer]
    Image(hounsfield, to_ras).fill(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CT"))
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Structures").GetSegmentation()
    for labels, some in ((body.astype(np.uint8), [solids[0].name]), (inner, names)):
        layer = Image(labels[finer], to_ras).oriented()
        for label, name in enumerate(some, 1):
            segment = slicer.vtkSegment(name=name, label_value=label)
            segment.AddRepresentation("Binary labelmap", layer)
            segmentation.AddSegment(segment)


def time_actions(columns, rows, slices, structures, plans, skipped):
    watch = Stopwatch(ENTRIES[1])
    app, ui = watch.app, watch.app.widget.panel.ui

    def press(button, *paths):
        app.user.paths += paths
        app.click(button)

    watch.once("Load sample", lambda: press(ui.sampleButton))
    add_patient((slices, rows, columns), structures)
    watch.once("Pick the segmentation", lambda: app.choose(ui.segmentationSelector, "Structures"))
    watch.once("Pick the CT", lambda: app.choose(ui.ctSelector, "CT"))
    watch.once("Suggest beams", lambda: press(ui.suggestButton))
    tables = [app.folder / f"plan {n}.csv" for n in range(plans)]
    for n, path in enumerate(tables):
        path.write_text("gantry_deg,couch_deg\n" + "".join(f"{gantry + n},0\n" for gantry in range(0, 340, 40)))
    watch.once("Compare with other plans", lambda: press(ui.compareButton, tables))
    watch.repeated("Switch plan", lambda n: app.choose(ui.planBox, ui.planBox.itemText(n % 3)))
    watch.once("Edit an angle", lambda: ui.beamsTable.item(0, 0).setText("5"))
    watch.repeated("Export RTPLAN", lambda n: press(ui.rtplanButton, app.folder / "plan.dcm"))
    watch.repeated("Change a setting", lambda n: ui.doseBox.setValue(10 + n))
    watch.repeated("Come back, and check the inputs", lambda n: app.come_back())
    header, *lines = (ROOT / "Testing" / "beams" / "model-v1" / "plans.csv").read_text().splitlines()
    unusable = (f"{1000 + n}" + "," * header.count(",") for n in range(skipped))
    (app.folder / "plans.csv").write_text("\n".join([header, *lines, *unusable]))
    watch.once(
        "Show a training's outcome", lambda: press(ui.trainTableButton, app.folder / "plans.csv", app.folder / "model")
    )
    watch.finish()


if __name__ == "__main__":
    time_actions(*map(int, sys.argv[2].split(","))) if sys.argv[1:] else print_table(__file__, SIZES)
