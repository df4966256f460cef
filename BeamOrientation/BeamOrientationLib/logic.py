"""What the module does, without its panel.

Each long action is a job. The panel starts it with ``logic.runner.start(job)``; a script blocks on it::

    logic = BeamOrientationLogic()
    logic.wait(logic.open_files(["/data/RS.dcm"]))
    logic.state.change(target="PTV", dose_gy=18)
    print(logic.wait(logic.suggest()).beams())
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from BeamOrientationLib import scene_inputs, views
from BeamOrientationLib.results import Results
from BeamOrientationLib.state import Choices, State
from enginekit.errors import InputError
from enginekit.tables import write_table
from SlicerJobsLib import stamps
from SlicerJobsLib.engine import Engine
from SlicerJobsLib.files import save_bytes, scratch_folder
from SlicerJobsLib.jobs import Job, Step
from SlicerJobsLib.logic import JobLogic
from srsbeams.settings import Sector

MODULE_FOLDER = Path(__file__).resolve().parents[1]
ENGINE = Engine("srsbeams", MODULE_FOLDER, MODULE_FOLDER / "Resources" / "BeamOrientation-requirements.txt")


class BeamOrientationLogic(JobLogic[State, Results]):
    def __init__(self) -> None:
        super().__init__(State, Results)

    @property
    def outdated(self) -> bool:
        """Whether a choice, an input file, the segmentation or the CT has changed since the results were computed."""
        if self.results is None:
            return False
        then, now = self.results.record, self._inputs()
        return then["inputs"] != now["inputs"] or not stamps.all_same(then.get("data", {}), now["data"])

    def open_files(self, paths: Sequence[Path | str]) -> Job:
        """Take a patient's structures from RTSTRUCT or segmentation files."""
        files = [str(Path(path).absolute()) for path in paths]
        yield Step(_("Reading the structures"))
        self._start_patient((yield from ENGINE.call("inspect", *files)), files, None)

    def use_segmentation(self, node: Any) -> Job:
        """Take a patient's structures from a segmentation in the scene."""
        with scratch_folder() as scratch:
            files = yield from scene_inputs.write_segmentation(node, scratch)
            found = yield from ENGINE.call("inspect", *files)
        self._start_patient(found, [], node)

    def load_sample(self) -> Job:
        yield Step(_("Making a synthetic patient"))
        folder = Path(slicer.app.temporaryPath) / "BeamSample"
        made = yield from ENGINE.call("sample", f"--out={folder}")
        yield from self.open_files([made["path"]])
        self.state.change(target=made["target"], dose_gy=made["dose_gy"])

    def suggest(self, edited: Sequence[Sequence[float]] | None = None) -> Job:
        """Return the results. ``edited`` are the user's own (gantry, couch) pairs, to compare and to export."""
        choices, segmentation, ct = self.state.choices, self.state.reference("segmentation"), self.state.reference("ct")
        if not (choices.files or segmentation):
            raise InputError(_("Open the structures, or pick a segmentation, first."))
        if not choices.target:
            raise InputError(_("Choose the target first."))
        inputs = self._inputs()
        yield Step(_("Reading the structures"))
        with scratch_folder() as scratch:
            files = choices.files or (yield from scene_inputs.write_segmentation(segmentation, scratch))
            options = [*choices.lesion_options(), *choices.setting_options(), self._limits(scratch)]
            if ct:
                options.append(f"--ct={scene_inputs.write_ct(ct, scratch)}")
            if edited is not None:
                options.append(f"--edited={_table(scratch / 'edited.csv', ('gantry_deg', 'couch_deg'), edited)}")
            yield from ENGINE.call("suggest", *files, *options, f"--out={scratch / 'results'}")
            yield Step(_("Drawing the plan"))
            results = Results.load(scratch / "results", inputs)
        moved = not self.results or self.results.record["isocentre_lps"] != results.record["isocentre_lps"]
        self._replace_results(results)
        views.present(results, ct, aim=moved)
        return results

    def compare_with(self, paths: Sequence[Path | str]) -> Job:
        """Set RTDOSE or RTPLAN files, or tables of beams, beside the present plan, in place of any earlier ones."""
        before = self.state.choices.other_plans
        results, done = self.require_results(), False
        self.state.change(other_plans=[str(Path(path).absolute()) for path in paths])
        try:
            yield from self.suggest(results.beams().tolist() if results.plan_names[0] == "edited" else None)
            done = True
        finally:
            if not done and not slicer.mrmlScene.IsClosing():
                self.state.change(other_plans=before)

    def show(self, index: int) -> None:
        results = self.require_results()
        results.show(index)
        views.present(results, self.state.reference("ct"), aim=False)

    def export(self, name: str, path: Path | str) -> None:
        """Save ``beams.csv``, ``plan.dcm`` or ``report.html``."""
        results = self.require_results()
        if self.outdated:
            raise InputError(_("The inputs have changed since these beams were suggested. Suggest again, then export."))
        if any(Path(path).resolve() == Path(read).resolve() for read in self._files_read()):
            raise InputError(_("{path} is one of the inputs. Choose another name.").format(path=path))
        save_bytes(Path(path), results.file(name))

    def train(self, plans: Path | str, out: Path | str) -> Job:
        """Train on a folder of DICOM-RT plans or a table, and use the model. Returns what the engine says."""
        with scratch_folder() as scratch:
            options = Path(plans).absolute(), f"--out={Path(out).absolute()}", self._limits(scratch)
            trained = yield from ENGINE.call("train", *options)
        self.state.change(model=trained["out"], network="")
        return trained

    def train_synthetic(self, out: Path | str, *options: str) -> Job:
        """Run ``demo``, with its options, and use its synthetic model. Returns the path of its report."""
        evaluated = yield from ENGINE.call("demo", f"--out={Path(out).absolute()}", *options)
        self.state.change(model=str(Path(evaluated["out"]).with_name("model")), network="")
        return Path(evaluated["out"]) / "report.html"

    def evaluate(self, plans: Path | str, out: Path | str) -> Job:
        """Evaluate the model on plans that it has not seen. Returns the path of the report."""
        choices = self.state.choices
        if not choices.model:
            raise InputError(_("Choose or train a model first."))
        with scratch_folder() as scratch:
            options = f"--out={Path(out).absolute()}", *choices.setting_options(), self._limits(scratch)
            evaluated = yield from ENGINE.call(
                "evaluate", Path(choices.model).absolute(), Path(plans).absolute(), *options
            )
        return Path(evaluated["out"]) / "report.html"

    def require_results(self) -> Results:
        if not (self.results and self.results.whole):
            raise InputError(_("The scene holds no results, or some were deleted. Suggest beams again."))
        return self.results

    def _start_patient(self, found: dict[str, Any], files: list[str], segmentation: Any) -> None:
        """Nothing that belongs to the last patient stays."""
        if not found["structures"]:
            raise InputError(_("{path} holds no structures. Choose an RTSTRUCT.").format(path=", ".join(files)))
        with slicer.util.NodeModify(self.state.node):
            self._replace_results(None)
            self.state.refer("segmentation", segmentation)
            self.state.refer("ct", None)
            self.state.change(
                files=files,
                structures=list(dict.fromkeys([*found["targets"], *found["structures"]])),
                target=next(iter(found["targets"]), ""),
                matched=found["organs"],
                organs={},
                avoid="",
                position=Choices.position,
                other_plans=[],
            )

    def _replace_results(self, results: Results | None) -> None:
        old = self.results
        self.state.refer("results", results.node if results else None)
        if old:
            old.remove()

    def _limits(self, scratch: Path) -> str:
        return f"--limits={_table(scratch / 'limits.csv', Sector._fields, self.state.choices.limits)}"

    def _files_read(self) -> list[str]:
        return [*self.state.choices.files, *self.state.choices.other_plans]

    def _inputs(self) -> dict[str, Any]:
        choices, segmentation, ct = self.state.choices, self.state.reference("segmentation"), self.state.reference("ct")
        asked = asdict(choices), [scene_inputs.fingerprint(node) for node in (segmentation, ct)]
        data = {
            "files": stamps.of_files(self._files_read()),
            "model": stamps.of_files([str(Path(choices.model).absolute() / "model.json")]) if choices.model else None,
            "segmentation": stamps.of_segmentation(segmentation) if segmentation else None,
            "ct": stamps.of_volume(ct, ct.GetParentTransformNode()) if ct else None,
        }
        return {"inputs": hashlib.sha256(json.dumps(asked).encode()).hexdigest(), "data": data}


def _table(path: Path, columns: Sequence[str], rows: Sequence[Sequence[float]]) -> Path:
    write_table(path, columns, (dict(zip(columns, row)) for row in rows))
    return path
