"""What the module does, without its panel.

Each long action is a job. The panel starts it with ``logic.runner.start(job)``; a script blocks on it::

    logic = MotionModelVariationLogic()
    logic.wait(logic.add_paths(["/data/patient"]))
    results = logic.wait(logic.run())
    print(results.course["headline"])
"""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError
from motionmodel.sources import free_name
from MotionModelVariationLib import loading, scene_inputs, tumour
from MotionModelVariationLib.fractions import Fraction, replaced
from MotionModelVariationLib.results import Day, Results
from MotionModelVariationLib.state import Settings, State, View
from MotionModelVariationLib.views.display import possible
from SlicerJobsLib import stamps
from SlicerJobsLib.dependencies import read_requirements
from SlicerJobsLib.engine import Engine
from SlicerJobsLib.files import save_bytes, scratch_folder
from SlicerJobsLib.images import Image
from SlicerJobsLib.jobs import Job, Step
from SlicerJobsLib.logic import JobLogic
from SlicerJobsLib.nodes import OWNED, VOLUME, remove_nodes, savable

MODULE_FOLDER = Path(__file__).resolve().parents[1]
ENGINE = Engine("motionmodel", MODULE_FOLDER, MODULE_FOLDER / "Resources" / "requirements.txt")
ENVELOPE_COLOUR = (0.3, 0.9, 1.0)
RTK_REQUIREMENTS = MODULE_FOLDER / "Resources" / "requirements-rtk.txt"


class MotionModelVariationLogic(JobLogic[State, Results]):
    def __init__(self) -> None:
        super().__init__(State, Results)

    @property
    def view(self) -> View:
        return possible(self.results, self.state.view) if self.results else self.state.view

    @property
    def day(self) -> Day | None:
        """The fraction on show."""
        results = self.results
        return results.days[self.view.fraction] if results and results.whole else None

    def require_day(self) -> Day:
        if (day := self.day) is None:
            raise InputError(_("The scene holds no results. Run first."))
        return day

    @property
    def outdated(self) -> bool:
        """Whether anything that the results were computed from has changed since."""
        return self.choices_changed or self.data_changed

    @property
    def choices_changed(self) -> bool:
        """The table of fractions, the tumour or the settings."""
        if self.results is None:
            return False
        then, now = self.results.record["inputs"], self._choices()
        return then["digest"] != now["digest"] or not stamps.same(then["tumour"], now["tumour"])

    @property
    def data_changed(self) -> bool:
        """A fraction's files or voxels. This is the slower check."""
        return bool(self.results and not stamps.all_same(self.results.record["inputs"].get("data", {}), self._data()))

    def add_paths(self, paths: Sequence[Path | str]) -> Job:
        """Add the fractions in a course folder, a DICOM export, a fraction's folder or a set of image files."""
        yield Step(_("Looking for fractions"))
        found = yield from ENGINE.call("inspect", *(Path(path).absolute() for path in paths))
        fractions = [Fraction.inspected(entry) for entry in found["fractions"]]
        new = [one for one in fractions if not any(map(one.same_data, self.state.fractions))]
        if not new:
            raise InputError(_("The table already holds every fraction in {path}.").format(path=paths[0]))
        self._add(new)

    def add_nodes(self, nodes: Sequence[Any]) -> None:
        """Add each sequence as a fraction, and the volumes, in the order given, as one more."""
        if not nodes or not all(node.GetScene() for node in nodes):
            raise InputError(_("Tick a sequence, or the volumes of one fraction, that the scene still holds."))
        self._add(scene_inputs.from_nodes(self.state, nodes))

    def change_fraction(self, index: int, changed: Fraction) -> None:
        state = self.state
        old, others = state.fractions[index], [one.name for n, one in enumerate(state.fractions) if n != index]
        changed = replace(changed, name=free_name(changed.name, others))
        with slicer.util.NodeModify(state.node):
            state.fractions = replaced(state.fractions, index, changed)
            if state.settings.reference_fraction == old.name:
                state.change_settings(reference_fraction=changed.name)
            if state.marked_on == old.name and state.reference_fraction == changed:
                state.confirm_tumour()

    def remove_fraction(self, index: int) -> None:
        state = self.state
        with slicer.util.NodeModify(state.node):
            state.fractions = tuple(one for n, one in enumerate(state.fractions) if n != index)
            if state.reference_fraction is None:
                state.change_settings(reference_fraction="")
            if not state.fractions:
                # What comes next may be another patient, who must get neither this tumour nor this folder.
                state.folder, state.tumour = "", None

    def load_sample(self, *options: str) -> Job:
        """Replace the course with a simulated one, and return its folder. It takes the options of ``sample``."""
        yield Step(_("Making the sample course"))
        folder = Path(slicer.app.temporaryPath) / f"MotionModelSample{''.join(options)}"
        made = yield from ENGINE.call("sample", f"--out={folder / 'sample'}", *options)
        found = yield from ENGINE.call("inspect", folder / "sample" / "course")
        fractions = tuple(map(Fraction.inspected, found["fractions"]))
        with slicer.util.NodeModify(self.state.node):
            self._replace_course(fractions, Settings(spacing=made.get("spacing_mm") or 0.0), None)
            self.state.folder = str(folder / "results")
            self.state.tumour = tumour.sample_roi(folder / "sample")
        return folder / "sample"

    def preview(self) -> Job:
        """Return a volume of the reference fraction at exhale, to mark the tumour on."""
        reference = self.state.reference_fraction
        if reference is None:
            raise InputError(_("Add a fraction first: the tumour is marked on its image."))
        settings = replace(self.state.settings, reference_fraction="", alignment="", modes=0, tolerance=0)
        key = _digest([asdict(reference), settings.arguments(), scene_inputs.stamp(self.state, reference)])
        volume = self.state.reference("preview")
        if volume and volume.GetAttribute(OWNED) == key:
            return volume
        yield Step(_("Reading {name}").format(name=reference.name))
        with scratch_folder() as scratch:
            course = yield from scene_inputs.write_course(self.state, [reference], scratch)
            arguments = course, f"--out={scratch / 'preview'}", *settings.arguments()
            made = yield from ENGINE.call("preview", *arguments, extras=self._extras([reference]))
            image = Image.read(Path(made["image"]))
        remove_nodes([volume])
        volume = slicer.mrmlScene.AddNewNodeByClass(VOLUME, savable(_("{name} at exhale").format(name=reference.name)))
        volume.SetAttribute(OWNED, key)
        loading.grey_window(image.fill(volume))
        self.state.refer("preview", volume)
        return volume

    def run(self) -> Job:
        """Model and compare the fractions, load the results into the scene, and return them."""
        state = self.state
        if not state.fractions:
            raise InputError(_("Add at least one fraction first."))
        state.folder = state.folder or str(_new_folder())
        if not (folder := Path(state.folder)).is_absolute():
            raise InputError(_("Give the whole path of the results folder, not {folder}.").format(folder=folder))
        inputs, fractions, arguments = self._inputs(), state.fractions, state.settings.arguments()
        with scratch_folder() as scratch:
            if state.tumour:
                arguments.append(f"--tumour={tumour.write(state, scratch)}")
            course = yield from scene_inputs.write_course(state, fractions, scratch)
            yield from ENGINE.call("run", course, f"--out={folder}", *arguments, extras=self._extras(fractions))
        results = yield from loading.load(folder, inputs)
        self._replace_results(results)
        return results

    def open_results(self, folder: Path | str) -> Job:
        """Replace the course with the one in a result folder, and return its results. The folder is only read."""
        folder, state = Path(folder).absolute(), self.state
        results = yield from loading.load(folder, None)
        fractions = tuple(Fraction(day.name, "built", str(folder / "fractions" / day.name)) for day in results.days)
        used = results.course["settings"]
        alignment = used["alignments"][0] if len(used["alignments"]) == 1 and results.alignments != ["bone"] else ""
        settings = Settings(results.reference.name, used["tolerance_mm"], used["modes"], alignment)
        with slicer.util.NodeModify(state.node):
            self._replace_course(fractions, settings, results)
            if results.course["tumour"]:
                state.tumour = tumour.segment_of(Image.read(folder / "tumour.nrrd"), _("Tumour"), tumour.COLOUR)
                [state.segment_id] = tumour.segments(state.tumour)
            results.record["inputs"] = self._inputs()
            results.save()
        return results

    def update_model(self, day: Day) -> Job:
        """Pool the reference model with ``day``, run the course with that as its reference, and return the results."""
        if self.outdated:
            raise InputError(_("The inputs have changed. Run again before updating the model."))
        state, course = self.state, Path(day.results.record["folder"])
        name = free_name(f"{day.results.reference.name} + {day.name}", [one.name for one in state.fractions])
        state.folder = state.folder or str(_new_folder())
        out = _free_folder(Path(f"{Path(state.folder)} models"), name)
        yield Step(_("Updating the model with {name}").format(name=day.name))
        yield from ENGINE.call("update", course, f"--with={day.name}", f"--out={out}")
        with slicer.util.NodeModify(state.node):
            state.fractions = (Fraction(name, "built", str(out)), *state.fractions)
            state.change_settings(reference_fraction=name)
            state.confirm_tumour()
        results = yield from self.run()
        state.change_view(fraction=day.index + 1)
        return results

    def export_envelope(self, day: Day) -> Any:
        """A new segmentation of all that the tumour sweeps through, in that fraction's own coordinates."""
        if not day.get("Envelope"):
            raise InputError(_("There is no envelope without a tumour. Mark it, and run again."))
        name = _("{name} tumour envelope").format(name=day.name)
        node = tumour.segment_of(Image.of_volume(day.get("Envelope")), name, ENVELOPE_COLOUR)
        node.SetAndObserveTransformNodeID(day.get("Alignment").GetID())
        day.results.node.AddNodeReferenceID(day.role("Export"), node.GetID())
        self.state.node.Modified()
        return node

    def export_report(self, path: Path) -> None:
        """Write the report from the scene, so that it is the one on show whatever became of the folder."""
        report = self.results.get("report") if self.results else None
        if report is None:
            raise InputError(_("The scene holds no report. Run again to make one."))
        save_bytes(path, report.GetText().encode())

    def _add(self, new: Sequence[Fraction]) -> None:
        fractions = list(self.state.fractions)
        for fraction in new:
            fractions.append(replace(fraction, name=free_name(fraction.name, [one.name for one in fractions])))
        self.state.fractions = tuple(fractions)

    def _extras(self, fractions: Sequence[Fraction]) -> list[str]:
        needed = self.state.settings.reconstructor == "rtk" and any(one.kind == "projections" for one in fractions)
        return read_requirements(RTK_REQUIREMENTS) if needed else []

    def _inputs(self) -> dict[str, Any]:
        return self._choices() | {"data": self._data()}

    def _choices(self) -> dict[str, Any]:
        state = self.state
        digest = _digest([state.node.GetParameter("fractions"), state.settings.arguments()])
        return {"digest": digest, "tumour": tumour.outline(state)}

    def _data(self) -> dict[str, stamps.Stamp]:
        return {fraction.name: scene_inputs.stamp(self.state, fraction) for fraction in self.state.fractions}

    def _replace_course(self, fractions: tuple[Fraction, ...], settings: Settings, results: Results | None) -> None:
        state = self.state
        if state.tumour and state.tumour.GetDisplayNode():
            state.tumour.GetDisplayNode().SetVisibility(False)
        state.fractions, state.folder, state.tumour = fractions, "", None
        state.change_settings(**asdict(settings))
        self._replace_results(results)

    def _replace_results(self, results: Results | None) -> None:
        state, old = self.state, self.results
        with slicer.util.NodeModify(state.node):
            state.refer("results", results.node if results else None)
            if old:
                # Its envelopes stay, but no longer lie over the new results' images.
                for node in (node for day in old.days for node in day.exports):
                    node.GetDisplayNode().SetViewNodeIDs(tumour.STANDARD_VIEWS)
                old.remove()
            self._results = results
            if results:
                beside = results.reference.index
                latest = max((day.index for day in results.days if day.index != beside), default=beside)
                state.change_view(fraction=latest, beside=beside, weights=None)


def _new_folder() -> Path:
    return _free_folder(Path(slicer.app.defaultScenePath) / "MotionModelVariation", time.strftime("%Y-%m-%d %H.%M"))


def _free_folder(parent: Path, name: str) -> Path:
    return parent / free_name(name, [path.name for path in parent.glob("*")])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
