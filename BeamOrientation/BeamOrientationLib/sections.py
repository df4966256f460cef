"""The panel's four sections."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.section import CHOSEN, CLICKED, Section, offer, say, show_path
from srsbeams.figures import ISODOSE_COLOURS
from srsbeams.settings import MACHINES, NETWORKS, POSITIONS, ROLES

EDITED = "cellChanged(int,int)"
COST_MAP_PX = 410


class StructuresSection(Section):
    def connect(self) -> None:
        ui, logic, change = self.ui, self.logic, self.logic.state.change
        self.on(ui.openButton, CLICKED, self._open)
        self.on(ui.sampleButton, CLICKED, lambda: logic.runner.start(logic.load_sample()))
        for selector in (ui.segmentationSelector, ui.ctSelector):
            selector.setMRMLScene(slicer.mrmlScene)
        self.on(ui.segmentationSelector, "nodeActivated(vtkMRMLNode*)", self._use_segmentation)
        self.on(ui.ctSelector, "nodeActivated(vtkMRMLNode*)", self._use_ct)
        for box, name in ((ui.targetBox, "target"), (ui.avoidBox, "avoid"), (ui.positionBox, "position")):
            self.on_choice(box, change, name)
        self.on(ui.doseBox, "valueChanged(double)", lambda: change(dose_gy=ui.doseBox.value))
        self.organ_boxes = {role: qt.QComboBox() for role in ROLES}
        for row, (role, box) in enumerate(self.organ_boxes.items()):
            ui.organsGroup.layout().insertRow(row, _(ROLES[role]), box)
            self.on_choice(box, self._correct, role)

    def draw(self) -> None:
        ui, state, choices = self.ui, self.logic.state, self.logic.state.choices
        names, organs = {name: name for name in choices.structures}, choices.matched | choices.organs
        say(ui.filesLabel, ", ".join(f"{Path(file).parent.name}/{Path(file).name}" for file in choices.files))
        ui.segmentationSelector.setCurrentNode(state.reference("segmentation"))
        ui.ctSelector.setCurrentNode(state.reference("ct"))
        offer(ui.targetBox, names, choices.target)
        ui.doseBox.value = choices.dose_gy
        if not names:
            ui.structuresSection.collapsed = False
        for role, box in self.organ_boxes.items():
            offer(box, {"": _("None")} | names, organs.get(role, ""))
        offer(ui.avoidBox, {"": _("None")} | names, choices.avoid)
        offer(ui.positionBox, {position: position for position in POSITIONS}, choices.position)
        missing = ", ".join(_(ROLES[role]).lower() for role, name in organs.items() if not name)
        say(ui.missingLabel, _("Not found: {organs}.").format(organs=missing) if missing else "")

    def _open(self) -> None:
        kinds = _("Structure sets and segmentations (*)")
        if paths := qt.QFileDialog.getOpenFileNames(self.ui.openButton, _("Open structures"), "", kinds):
            self.logic.runner.start(self.logic.open_files(paths))

    def _use_segmentation(self) -> None:
        if node := self.ui.segmentationSelector.currentNode():
            self.logic.runner.start(self.logic.use_segmentation(node))
        else:
            self.refresh()

    def _use_ct(self) -> None:
        self.logic.state.refer("ct", self.ui.ctSelector.currentNode())
        self.logic.state.node.Modified()

    def _correct(self, **organs: str) -> None:
        self.logic.state.change(organs=self.logic.state.choices.organs | organs)


class BeamsSection(Section):
    def connect(self) -> None:
        ui, logic, change = self.ui, self.logic, self.logic.state.change
        self._numbers = {
            "beams": (ui.beamCountBox, "int"),
            "couch_positions": (ui.couchCountBox, "int"),
            "sparing": (ui.sparingBox, "double"),
            "margin": (ui.marginBox, "double"),
        }
        for name, (box, kind) in self._numbers.items():
            self.on(box, f"valueChanged({kind})", partial(self._take, name))
        ui.modelPath.filters = ui.modelPath.Dirs
        self.on_path(ui.modelPath, lambda path: change(model=path))
        self.on_choice(ui.networkBox, change, "network")
        self.on_choice(ui.machineBox, change, "machine")
        ui.limitsTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.on(ui.limitsTable, EDITED, lambda: _take_angles(ui.limitsTable, lambda rows: change(limits=rows)))
        self.on(ui.suggestButton, CLICKED, lambda: logic.runner.start(self._suggest()))

    def draw(self) -> None:
        ui, choices = self.ui, self.logic.state.choices
        for name, (box, _kind) in self._numbers.items():
            box.value = getattr(choices, name)
        show_path(ui.modelPath, choices.model)
        networks = {name: name for name in NETWORKS if choices.model}
        offer(
            ui.networkBox,
            {"": _("The model's best") if networks else _("None: optimiser only")} | networks,
            choices.network if networks else "",
        )
        offer(ui.machineBox, {name: name.capitalize() for name in MACHINES}, choices.machine)
        _show_angles(ui.limitsTable, choices.limits, editable=True)
        ui.suggestButton.enabled = bool(choices.target)

    def _suggest(self) -> Job:
        yield from self.logic.suggest()
        # Otherwise the results would lie below the window's edge.
        self.ui.structuresSection.collapsed = self.ui.advancedGroup.collapsed = True
        self.ui.resultsSection.collapsed = False

    def _take(self, name: str) -> None:
        box = self._numbers[name][0]
        self.logic.state.change(**{name: box.value if box.value > box.minimum or name != "beams" else 0})


class ResultsSection(Section):
    def connect(self) -> None:
        ui, logic = self.ui, self.logic
        self._pictured = None
        self.on(ui.planBox, CHOSEN, self._show)
        ui.beamsTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.on(ui.beamsTable, EDITED, lambda: _take_angles(ui.beamsTable, self._edit))
        self.on(ui.undoButton, CLICKED, lambda: logic.runner.start(logic.suggest()))
        self.on(ui.compareButton, CLICKED, self._compare)
        self.on(ui.csvButton, CLICKED, lambda: self._export("beams.csv", _("Table (*.csv)")))
        self.on(ui.rtplanButton, CLICKED, lambda: self._export("plan.dcm", _("DICOM RTPLAN (*.dcm)")))
        self.on(ui.reportButton, CLICKED, lambda: self._export("report.html", _("Web page (*.html)")))
        key = (f'<span style="color: {colour}">■</span>&nbsp;{level}' for level, colour in ISODOSE_COLOURS.items())
        ui.isodoseLabel.text = _("Isodoses (% of prescription)") + "<br>" + " ".join(key)

    def draw(self) -> None:
        ui, results = self.ui, self.logic.results
        ui.resultsSection.visible = results is not None
        if results is None:
            return
        record, names = results.record, results.plan_names
        heading = _("{name}, {volume_cc:.2f} cc, {dose:g} Gy. Exports hold the plan '{plan}'.")
        ui.headingLabel.text = heading.format(**record["target"], dose=record["dose_gy"], plan=names[0])
        changed = [_("The inputs have changed since these results. Suggest again.")] if self.logic.outdated else []
        say(ui.notesLabel, "\n".join([*changed, *record["notes"]]))
        offer(ui.planBox, dict(enumerate(names)), results.shown)
        if not self.logic.runner.running:
            beams = results.beams(results.shown).tolist()
            _show_angles(ui.beamsTable, beams, editable=bool(beams))
        ui.undoButton.enabled = names[0] == "edited"
        if self._pictured is not results:
            self._pictured = results
            picture = qt.QPixmap()
            picture.loadFromData(results.file("cost_map.png"))
            ui.costMap.setPixmap(picture.scaledToWidth(COST_MAP_PX, qt.Qt.SmoothTransformation))

    def _show(self) -> None:
        self.logic.show(self.ui.planBox.currentIndex)
        self.refresh()

    def _edit(self, beams: list[list[float]]) -> None:
        self.logic.runner.start(self.logic.suggest(beams))

    def _compare(self) -> None:
        kinds = _("RTDOSE, RTPLAN or table of beams (*)")
        if paths := qt.QFileDialog.getOpenFileNames(self.ui.compareButton, _("Compare with"), "", kinds):
            self.logic.runner.start(self.logic.compare_with(paths))

    def _export(self, name: str, kind: str) -> None:
        if path := qt.QFileDialog.getSaveFileName(self.ui.csvButton, _("Export"), name, kind):
            self.logic.export(name, path)
            self.bar.say(_("Saved {path}").format(path=path))


class TrainingSection(Section):
    def connect(self) -> None:
        ui = self.ui
        self.on(ui.trainFolderButton, CLICKED, lambda: self._with_folder(self._ask(_("Past plans")), self._train))
        self.on(ui.trainTableButton, CLICKED, self._train_on_table)
        self.on(ui.evaluateButton, CLICKED, lambda: self._with_folder(self._ask(_("Other plans")), self._evaluate))
        self.on(ui.syntheticButton, CLICKED, self._train_synthetic)
        say(ui.trainingLabel, "")

    def draw(self) -> None:
        self.ui.evaluateButton.enabled = bool(self.logic.state.choices.model)

    def _ask(self, title: str) -> str:
        return qt.QFileDialog.getExistingDirectory(self.ui.trainFolderButton, title, "")

    def _with_folder(self, plans: str, job: Callable[[str, str], Job]) -> None:
        if plans and (out := self._ask(_("A new or empty folder for the results"))):
            self.logic.runner.start(job(plans, out))

    def _train_on_table(self) -> None:
        table = qt.QFileDialog.getOpenFileName(
            self.ui.trainTableButton, _("Past plans"), "", _("Table (*.csv *.tsv *.txt)")
        )
        self._with_folder(table, self._train)

    def _train_synthetic(self) -> None:
        if out := self._ask(_("A new or empty folder for the synthetic cohort and its model")):
            self.logic.runner.start(self._report(self.logic.train_synthetic(out)))

    def _train(self, plans: str, out: str) -> Job:
        trained = yield from self.logic.train(plans, out)
        lead = _("{lesions} lesions used, {count} skipped (see skipped.csv). Best: {best}. Mean angle error, held out:")
        errors = (f"{row['plan']}: {row['angle_error_deg']:.1f}°" for row in trained["validation"])
        say(self.ui.trainingLabel, "\n".join([lead.format(**trained, count=len(trained["skipped"])), *errors]))

    def _evaluate(self, plans: str, out: str) -> Job:
        return self._report(self.logic.evaluate(plans, out))

    def _report(self, job: Job) -> Job:
        report = yield from job
        say(self.ui.trainingLabel, _("Report: {path}").format(path=report))
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(report)))


def _show_angles(table: Any, rows: Sequence[Sequence[float]], editable: bool) -> None:
    """A table that can be edited ends in an empty row, to add to it."""
    table.rowCount = len(rows) + editable
    for row in range(table.rowCount):
        for column in range(table.columnCount):
            text = f"{rows[row][column]:g}" if row < len(rows) else ""
            if item := table.item(row, column):
                item.setText(text)
            else:
                table.setItem(row, column, qt.QTableWidgetItem(text))


def _take_angles(table: Any, use: Callable[[list[list[float]]], None]) -> None:
    """Emptying a cell removes its row. The last row is added once it is complete."""
    cells = [[table.item(row, n).text().strip() for n in range(table.columnCount)] for row in range(table.rowCount)]
    if any(cells[-1]) and not all(cells[-1]):
        return
    use([list(map(_angle, row)) for row in cells if all(row)])


def _angle(text: str) -> float:
    try:
        angle = float(text.replace(",", ".").removesuffix("°"))
    except ValueError:
        angle = -1
    if not 0 <= angle <= 360:
        raise InputError(_("{text} is not an angle. Give degrees from 0 to 360.").format(text=text))
    return angle
