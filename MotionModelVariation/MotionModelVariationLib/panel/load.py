"""1. Load: the table of fractions, and the user's corrections to it."""

import html
from dataclasses import replace
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from enginekit.errors import InputError
from MotionModelVariationLib import scene_inputs, tumour
from MotionModelVariationLib.fractions import Fraction, shifted
from MotionModelVariationLib.panel.section import CourseSection
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.section import CHOSEN, CLICKED, offer, show_path

AUTOMATIC = -1
VISIBLE_ROWS = 6


class LoadSection(CourseSection):
    def connect(self) -> None:
        ui = self.ui
        ui.fractionTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        ui.signalEdit.filters = ctk.ctkPathLineEdit.Files
        ui.scenePicker.visible = False
        self._candidates: list[Any] = []
        self.on(ui.addFolderButton, CLICKED, self._add_folder)
        self.on(ui.addFilesButton, CLICKED, self._add_files)
        self.on(ui.fromSceneButton, "toggled(bool)", self._list_scene)
        self.on(ui.addNodesButton, CLICKED, self._add_nodes)
        self.on(ui.sampleButton, CLICKED, self.load_sample)
        self.on(ui.fractionTable, "itemSelectionChanged()", self.refresh)
        self.on(ui.fractionTable, "cellChanged(int,int)", self._rename)
        self.on(ui.fractionUpButton, CLICKED, lambda: self._move_fraction(-1))
        self.on(ui.fractionDownButton, CLICKED, lambda: self._move_fraction(1))
        self.on(ui.referenceButton, CLICKED, self._make_reference)
        self.on(ui.removeButton, CLICKED, lambda: self.logic.remove_fraction(self._row))
        self.on(ui.phaseList, "itemChanged(QListWidgetItem*)", self._tick_phases)
        self.on(ui.phaseUpButton, CLICKED, lambda: self._move_phase(-1))
        self.on(ui.phaseDownButton, CLICKED, lambda: self._move_phase(1))
        self.on(ui.exhaleBox, CHOSEN, self._choose_exhale)
        self.on_path(ui.signalEdit, lambda path: self._change(signal=path))

    def draw(self) -> None:
        ui, fractions = self.ui, self.logic.state.fractions
        ui.emptyLabel.visible, ui.course.visible = not fractions, bool(fractions)
        if fractions:
            self._draw_table(fractions)
            self._draw_details(self._fraction)

    def load_sample(self) -> None:
        if not self.logic.runner.running and self.may_replace_course():
            self.logic.runner.start(self._sample())

    @property
    def _row(self) -> int:
        return max(self.ui.fractionTable.currentRow(), 0)

    @property
    def _fraction(self) -> Fraction:
        return self.logic.state.fractions[self._row]

    def _draw_table(self, fractions: tuple[Fraction, ...]) -> None:
        table, reference = self.ui.fractionTable, self.logic.state.reference_fraction
        selected = min(self._row, len(fractions) - 1)
        table.rowCount = len(fractions)
        for row, fraction in enumerate(fractions):
            data = _describe(fraction) + (_(", reference") if fraction == reference else "")
            for column, text in enumerate((fraction.name, data, self._exhale(fraction))):
                if table.item(row, column) is None:
                    item = qt.QTableWidgetItem()
                    if column:
                        item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
                    table.setItem(row, column, item)
                table.item(row, column).setText(text)
            table.item(row, 1).setToolTip(f"<p>{html.escape(self._origin(fraction))}</p>")
        table.selectRow(selected)
        table.resizeRowsToContents()
        table.horizontalHeader().setSectionResizeMode(1, qt.QHeaderView.ResizeToContents)
        rows_px = table.rowHeight(0) * min(len(fractions), VISIBLE_ROWS)
        table.setFixedHeight(table.horizontalHeader().sizeHint.height() + rows_px + 2 * table.frameWidth)
        self.ui.fractionUpButton.enabled = selected > 0
        self.ui.fractionDownButton.enabled = selected < len(fractions) - 1
        self.ui.referenceButton.enabled = fractions[selected] != reference

    def _draw_details(self, fraction: Fraction) -> None:
        ui, phases = self.ui, fraction.phases
        ui.phasesGroup.visible = fraction.kind in ("images", "projections")
        ui.phaseEditor.visible, ui.signalEditor.visible = fraction.kind == "images", fraction.kind == "projections"
        show_path(ui.signalEdit, fraction.signal)
        _fill_ticks(ui.phaseList, [(phase.label, phase.used) for phase in phases])
        choices = {AUTOMATIC: _("Automatic")} | {n: phase.label for n, phase in enumerate(phases) if phase.used}
        offer(ui.exhaleBox, choices, next((n for n in choices if n >= 0 and phases[n].exhale), AUTOMATIC))

    def _origin(self, fraction: Fraction) -> str:
        nodes = filter(None, (self.logic.state.reference(phase.role) for phase in fraction.phases if phase.role))
        return fraction.path or ", ".join(dict.fromkeys(node.GetName() for node in nodes))

    def _exhale(self, fraction: Fraction) -> str:
        if fraction.reference_phase is not None:
            return fraction.used_phases[fraction.reference_phase].label
        results = self.logic.results
        found = [day for day in results.days if day.name == fraction.name] if results else []
        if found and fraction.kind == "images":
            return _("{label} (found)").format(label=found[0].model["phases"][0])
        return _("Automatic")

    def _add_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.ui.course, _("Choose a course or a fraction")):
            self.logic.runner.start(self.logic.add_paths([folder]))

    def _add_files(self) -> None:
        if files := qt.QFileDialog.getOpenFileNames(self.ui.course, _("Choose the phases of one fraction")):
            self.logic.runner.start(self.logic.add_paths(files))

    def _list_scene(self) -> None:
        ui = self.ui
        self._candidates = scene_inputs.candidates() if ui.fromSceneButton.checked else []
        ui.scenePicker.visible = bool(self._candidates)
        sequences = [node.IsA("vtkMRMLSequenceNode") for node in self._candidates]
        # Loose volumes beside sequences are seldom phases.
        ticks = [(node.GetName(), one or not any(sequences)) for node, one in zip(self._candidates, sequences)]
        _fill_ticks(ui.sceneList, ticks)
        if ui.fromSceneButton.checked and not self._candidates:
            ui.fromSceneButton.checked = False
            raise InputError(_("The scene holds no volumes or sequences. Load some, or add a folder."))

    def _add_nodes(self) -> None:
        self.logic.add_nodes([node for node, tick in zip(self._candidates, _ticks(self.ui.sceneList)) if tick])
        self.ui.fromSceneButton.checked = False

    def _sample(self) -> Job:
        yield from self.logic.load_sample()
        tumour.show_on((yield from self.logic.preview()), self.logic.state)

    def _change(self, **changes: Any) -> None:
        self.logic.change_fraction(self._row, replace(self._fraction, **changes))
        self.refresh()

    def _rename(self) -> None:
        self._change(name=self.ui.fractionTable.item(self._row, 0).text())

    def _make_reference(self) -> None:
        self.logic.state.change_settings(reference_fraction=self._fraction.name)

    def _move_fraction(self, step: int) -> None:
        row, state = self._row, self.logic.state
        state.fractions = shifted(state.fractions, row, step)
        self.ui.fractionTable.selectRow(row + step)

    def _move_phase(self, step: int) -> None:
        row, phases = self.ui.phaseList.currentRow, self._fraction.phases
        if row >= 0 and 0 <= row + step < len(phases):
            self._change(phases=shifted(phases, row, step))
            self.ui.phaseList.currentRow = row + step

    def _tick_phases(self) -> None:
        ticked = zip(self._fraction.phases, _ticks(self.ui.phaseList))
        self._change(phases=tuple(replace(phase, used=tick) for phase, tick in ticked))

    def _choose_exhale(self) -> None:
        chosen = self.ui.exhaleBox.itemData(self.ui.exhaleBox.currentIndex)
        self._change(phases=tuple(replace(one, exhale=n == chosen) for n, one in enumerate(self._fraction.phases)))


def _describe(fraction: Fraction) -> str:
    kinds = {
        "images": _("{count} phases").format(count=len(fraction.used_phases)),
        "projections": _("{count} projections").format(count=fraction.frames) if fraction.frames else _("Projections"),
        "fields": _("Displacement fields"),
        "built": _("Motion model"),
    }
    return kinds[fraction.kind]


def _fill_ticks(listing: Any, rows: list[tuple[str, bool]]) -> None:
    """Items are reused: one of them may be the sender of the signal that led here."""
    if listing.count != len(rows):
        listing.clear()
        listing.addItems([text for text, _tick in rows])
    for n, (text, tick) in enumerate(rows):
        listing.item(n).setText(text)
        listing.item(n).setCheckState(qt.Qt.Checked if tick else qt.Qt.Unchecked)


def _ticks(listing: Any) -> list[bool]:
    return [listing.item(n).checkState() == qt.Qt.Checked for n in range(listing.count)]
