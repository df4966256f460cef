"""From a course's result folder into the scene, which then needs the folder no more."""

import csv
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from enginekit.errors import InputError
from enginekit.output import require_whole
from enginekit.records import read_record
from MotionModelVariationLib import tables
from MotionModelVariationLib.results import Day, Results
from SlicerJobsLib import meshes
from SlicerJobsLib.images import Image, read_into
from SlicerJobsLib.jobs import Job, Step
from SlicerJobsLib.nodes import MODEL, VOLUME, set_window
from SlicerJobsLib.tables import table_node

RESULT_FORMAT = 1
FIELD_VOXELS = 64
"""Motion is smooth, so this many samples along each axis draw it, whatever the size of the images."""
TUMOUR_VOXELS = 34
PHASE_BYTES = 1 << 30
"""Beyond this, a course's phase images are read only when a fraction is played."""
CYCLE_S = 3
LABELS = "vtkMRMLLabelMapVolumeNode"
MODEL_KEYS = ("phases", "eigenvalues", "coefficients", "quality", "signal_note", "position_note")
WINDOW_SAMPLES = 48


def load(folder: Path, inputs: dict[str, Any] | None) -> Job:
    """Returns the Results. If it is stopped, it leaves nothing in the scene."""
    require_whole(folder)
    course = read_record(folder / "course.json", RESULT_FORMAT)
    models = [_read_model(folder / "fractions" / fraction["name"]) for fraction in course["fractions"]]
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", _("Motion model results"))
    node.SetParameter("key", uuid.uuid4().hex)
    results = Results(node)
    results.record = {"folder": str(folder), "course": course, "models": models, "inputs": inputs}
    try:
        for day in results.days:
            yield Step(_("Loading {name}").format(name=day.name), day.index / len(results.days))
            _load_day(day, folder)
        if _phase_bytes(results) < PHASE_BYTES:
            for day in results.days:
                yield from load_phases(day)
        _load_course(results, folder)
    except BaseException:
        results.remove()
        raise
    results.save()
    return results


def load_phases(day: Day) -> Job:
    """Make the day's image the current frame of a sequence of its phases."""
    if day.get("Browser") or not day.plays:
        return
    folder = Path(day.results.record["folder"]) / "fractions" / day.name
    if not folder.is_dir() or not day.model.items() <= _read_model(folder).items():
        message = _("The phases of {name} are no longer in {folder}. Run again to play them.")
        raise InputError(message.format(name=day.name, folder=folder))
    sequence, count = slicer.vtkMRMLSequenceNode(), len(day.model["phases"])
    sequence.SetName(_("{name} phases").format(name=day.name))
    sequence.SetIndexName("phase")
    sequence.SetIndexUnit("")
    for n in range(count):
        yield Step(_("Loading the phases of {name}").format(name=day.name), n / count)
        # A sequence copies the node that it is given, so that is filled afterwards.
        read_into(sequence.SetDataNodeAtValue(slicer.vtkMRMLScalarVolumeNode(), str(n)), folder / f"phase_{n}.nrrd")
    day.results.keep(day.role("Phases"), slicer.mrmlScene.AddNode(sequence))
    browser = day.add("Browser", "vtkMRMLSequenceBrowserNode", _("breathing"))
    # Told of one change at a time, the Sequences module would make a proxy of its own, and copy the image at each.
    with slicer.util.NodeModify(browser):
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        browser.AddProxyNode(day.get("Image"), sequence, False)
        browser.SetOverwriteProxyName(sequence, False)
        browser.SetPlaybackRateFps(count / CYCLE_S)


def grey_window(volume: Any) -> None:
    """From air to just past soft tissue, whatever the unit, so that the lungs' vessels show."""
    low, high = np.percentile(Image.of_volume(volume).thinned(WINDOW_SAMPLES).array, (1, 99))
    set_window(volume, low, high + 0.25 * (high - low))


def _read_model(folder: Path) -> dict[str, Any]:
    record = read_record(folder / "model.json", RESULT_FORMAT)
    return {key: record.get(key) for key in MODEL_KEYS} | {"plays": (folder / "phase_1.nrrd").exists()}


def _phase_bytes(results: Results) -> int:
    shown = [day for day in results.days if day.plays]
    return sum(slicer.util.arrayFromVolume(day.get("Image")).nbytes * len(day.model["phases"]) for day in shown)


def _load_day(day: Day, course: Path) -> None:
    folder, maps = course / "fractions" / day.name, course / "maps" / day.name
    day.add("Alignment", "vtkMRMLLinearTransformNode", _("alignment"))
    Image.read(folder / "mask.nrrd", FIELD_VOXELS).fill(day.add("Mask", LABELS, _("body and lung")))
    if (folder / "phase_0.nrrd").exists():
        grey_window(read_into(day.add("Image", VOLUME, _("image")), folder / "phase_0.nrrd"))
    for mode, sign in enumerate(day.signs.tolist(), 1):
        field = Image.read(folder / f"mode_{mode}.nrrd", FIELD_VOXELS)
        node = day.add(f"Mode{mode}", "vtkMRMLGridTransformNode", _("mode {number}").format(number=mode))
        # To-parent is the direction in which Slicer's own glyphs, and any model under the node, move.
        node.SetAndObserveTransformToParent(Image(sign * field.array, field.ijk_to_ras).grid_transform())
    if (maps / "unexplained.nrrd").exists():
        unexplained = Image.read(maps / "unexplained.nrrd", 2 * FIELD_VOXELS)
        unexplained.fill(day.add("Unexplained", VOLUME, _("unexplained motion")))
    if (maps / "envelope.nrrd").exists():
        Image.read(maps / "envelope.nrrd").cropped().fill(day.add("Envelope", LABELS, _("envelope mask")))
    if (folder / "signal.csv").exists():
        _load_breathing(day, folder)


def _load_breathing(day: Day, folder: Path) -> None:
    with (folder / "signal.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["amplitude"]]
    columns = {name: [float(row[name]) for row in rows] for name in ("frame", "amplitude", "bin")}
    day.results.keep(day.role("Signal"), table_node(_("{name} breathing signal").format(name=day.name), columns))
    shroud = Image.read(folder / "shroud.nrrd").array
    _depth, height, width = shroud.shape
    # A strip of 300 × 100 mm in the coronal plane, with frames from left to right on the screen.
    ijk_to_ras = np.array([[-300 / width, 0, 0, 0], [0, 0, 1, 0], [0, 100 / height, 0, 0], [0, 0, 0, 1]])
    volume = Image(shroud, ijk_to_ras).fill(day.add("Shroud", VOLUME, _("Amsterdam shroud")))
    set_window(volume, *np.percentile(shroud, (1, 99)))


def _load_course(results: Results, folder: Path) -> None:
    if results.course["tumour"]:
        model = results.add("tumour", MODEL, _("Tumour surface"))
        model.SetAndObservePolyData(meshes.surface(Image.read(folder / "tumour.nrrd").cropped().thinned(TUMOUR_VOXELS)))
    if (folder / "report.html").exists():
        report = results.add("report", "vtkMRMLTextNode", _("Report"))
        report.SetForceCreateStorageNode(report.CreateStorageNodeAlways)
        report.SetText((folder / "report.html").read_text(encoding="utf-8"), vtk.VTK_ENCODING_UTF_8)
    for name in tables.available(results):
        tables.node(results, name)
    parts = [("Alignment", "Mask", *(f"Mode{n + 1}" for n in range(day.mode_count))) for day in results.days]
    results.record["roles"] = [day.role(part) for day, some in zip(results.days, parts) for part in some]
