"""4. Results: the verdict, what the views show, and the exports."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib import layouts, tables
from MotionModelVariationLib.panel.run import ALIGNMENTS
from MotionModelVariationLib.panel.section import CourseSection
from MotionModelVariationLib.results import Day, Results
from MotionModelVariationLib.state import View
from MotionModelVariationLib.views import plots
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.layouts import current, show
from SlicerJobsLib.section import CHOSEN, CLICKED, offer, say

BANNER = "color: #1a1a1a; background: {}; border-radius: 3px; padding: 7px;"
VERDICT_COLOURS = {"reuse": "#cdeccf", "shift": "#ffe7a3", "update": "#f9c9c4"}
UNDECIDED_COLOUR = "#e2e2e2"
REGIONS = {"field": _("Whole field"), "lung": _("Lung"), "tumour": _("Tumour")}


class ResultsSection(CourseSection):
    def connect(self) -> None:
        ui, change = self.ui, self.logic.state.change_view
        ui.outdatedLabel.styleSheet = BANNER.format(VERDICT_COLOURS["shift"])
        for name in ("beside", "mode", "region", "plot", "table"):
            self.on_choice(getattr(ui, f"{name}Box"), change, name)
        self.on_choice(ui.shownAlignmentBox, change, "alignment")
        self.on(ui.fractionBox, CHOSEN, lambda: change(fraction=ui.fractionBox.currentIndex, weights=None))
        self.on(ui.layoutBox, CHOSEN, self._choose_layout)
        self.on(ui.plotBox, CHOSEN, lambda: layouts.show_view(layouts.PLOT))
        self.on(ui.tableBox, CHOSEN, lambda: layouts.show_view(layouts.TABLE))
        self.on(ui.arrowsCheck, CLICKED, lambda: change(arrows=ui.arrowsCheck.checked))
        self.on(ui.unexplainedCheck, CLICKED, lambda: change(unexplained=ui.unexplainedCheck.checked))
        self.on(ui.updateButton, CLICKED, lambda: self.start_and_show(self._update()))
        self.on(ui.envelopeButton, CLICKED, self._export_envelope)
        self.on(ui.reportButton, CLICKED, self._export_report)

    def draw(self) -> None:
        ui, results, day = self.ui, self.logic.results, self.logic.day
        ui.resultsSection.visible = day is not None
        if results is None or day is None:
            return
        view = self.logic.view
        self._draw_verdict(day)
        self._draw_choices(results, day, view)
        say(ui.modeLabel, _about_mode(day, view.mode))
        say(ui.signalLabel, _about_scan(day))
        ui.arrowsCheck.checked, ui.unexplainedCheck.checked = view.arrows, view.unexplained
        ui.unexplainedCheck.enabled = day.get("Unexplained") is not None
        ui.updateButton.enabled = day is not results.reference and not self.logic.runner.running
        ui.envelopeButton.enabled = day.get("Envelope") is not None

    def _draw_verdict(self, day: Day) -> None:
        verdict, text = day.verdict
        self.ui.verdictLabel.text = text
        self.ui.verdictLabel.styleSheet = BANNER.format(VERDICT_COLOURS.get(verdict, UNDECIDED_COLOUR))

    def _draw_choices(self, results: Results, day: Day, view: View) -> None:
        ui = self.ui
        names = {one.index: f"{one.index + 1}: {one.name}" for one in results.days}
        offer(ui.fractionBox, names, view.fraction)
        offer(ui.besideBox, names, view.beside)
        offer(ui.modeBox, {n: day.mode_title(n) for n in range(1, day.mode_count + 1)}, view.mode)
        offer(ui.shownAlignmentBox, {name: ALIGNMENTS[name] for name in results.alignments}, view.alignment)
        offer(ui.regionBox, {name: REGIONS[name] for name in results.regions}, view.region)
        offer(ui.plotBox, plots.available(results, day), view.plot)
        offer(ui.tableBox, tables.available(results), view.table)
        titles = {n: title for n, title in layouts.TITLES.items() if n != layouts.BREATHING or day.get("Shroud")}
        offer(ui.layoutBox, titles, current())

    def _choose_layout(self) -> None:
        layout = self.ui.layoutBox.itemData(self.ui.layoutBox.currentIndex)
        show(layout)
        if layout == layouts.BREATHING:
            self.logic.state.change_view(plot="bins")

    def _update(self) -> Job:
        day = self.logic.require_day()
        results = yield from self.logic.update_model(day)
        [before], [after] = (one.rows("verdicts", fraction=day.name) for one in (day.results, results))
        names = {"tumour_error_mm": _("tumour"), "lung_error_mm": _("lung")}
        changes = [f"{name} {before[key]:.1f} → {after[key]:.1f} mm" for key, name in names.items() if before[key]]
        message = _("The model now includes {name}. Its error on that day: {changes}. Later days are the real test.")
        self.bar.say_when_done(message.format(name=day.name, changes=", ".join(changes)))
        return results

    def _export_envelope(self) -> None:
        node = self.logic.export_envelope(self.logic.require_day())
        self.bar.say(_("The segmentation {name} is now in the scene.").format(name=node.GetName()))

    def _export_report(self) -> None:
        proposed = str(Path(slicer.app.defaultScenePath) / "report.html")
        if path := qt.QFileDialog.getSaveFileName(self.ui.reportButton, _("Export report"), proposed, "HTML (*.html)"):
            self.logic.export_report(Path(path))
            self.bar.say(_("Saved {path}.").format(path=path))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(path))


def _about_scan(day: Day) -> str:
    lines = {"signal_note": _("Breathing signal: {note}"), "position_note": _("Position: {note}")}
    return "\n".join(line.format(note=day.model[key]) for key, line in lines.items() if day.model.get(key))


def _about_mode(day: Day, mode: int) -> str:
    row = day.spectrum(mode)
    if not row:
        return _("This fraction shows no motion.")
    notes = [_("Mode {mode} holds {share:.1%} of this fraction's variance.").format(mode=mode, share=row["explained"])]
    if day.is_doubtful(mode):
        notes.append(_("It cannot be told from artefact: do not rely on it."))
    for first in (mode - 1, mode):
        if day.spectrum(first).get("close_to_next") == "yes":
            note = _("Modes {first} and {second} are too close to separate: see the subspace angles.")
            notes.append(note.format(first=first, second=first + 1))
    return " ".join(notes)
