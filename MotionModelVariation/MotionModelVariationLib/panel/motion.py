"""Playing the breathing cycle, and a slider for each mode."""

from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from MotionModelVariationLib import loading
from MotionModelVariationLib.panel.section import CourseSection
from MotionModelVariationLib.results import Day
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.observers import Observers
from SlicerJobsLib.section import CLICKED

SLIDER_RANGE_SD = 3.0
SLID = "valueChanged(double)"


class MotionSection(CourseSection):
    def connect(self) -> None:
        ui = self.ui
        self.sliders: list[tuple[Any, Any]] = []
        self.observers = Observers()
        self._browser: Any = None
        self.on(ui.playButton, CLICKED, lambda: self._browse(playing=ui.playButton.checked))
        self.on(ui.phaseSlider, SLID, lambda: self._browse(phase=int(ui.phaseSlider.value)))
        self.on(ui.resetButton, CLICKED, lambda: self.logic.state.change_view(weights=None))

    def draw(self) -> None:
        ui, day = self.ui, self.logic.day
        browser = day.get("Browser") if day else None
        self._follow(browser)
        if day is None:
            return
        ui.playButton.enabled = ui.phaseSlider.enabled = day.plays
        ui.playButton.checked = bool(browser and browser.GetPlaybackActive())
        ui.playButton.text = _("Pause") if ui.playButton.checked else _("Play")
        ui.phaseSlider.maximum = len(day.model["phases"]) - 1
        ui.phaseSlider.value = day.phase
        self._draw_sliders(day)

    def _draw_sliders(self, day: Day) -> None:
        chosen = self.logic.view.weights
        weights = chosen or day.coefficients[day.phase]
        self.ui.resetButton.enabled = bool(chosen)
        while len(self.sliders) < day.mode_count:
            self._add_slider()
        for n, (label, slider) in enumerate(self.sliders):
            label.visible = slider.visible = n < day.mode_count
            if n < day.mode_count:
                label.text, slider.value = day.mode_title(n + 1), float(weights[n])

    def _add_slider(self) -> None:
        label, slider = qt.QLabel(), ctk.ctkSliderWidget()
        slider.minimum, slider.maximum = -SLIDER_RANGE_SD, SLIDER_RANGE_SD
        slider.decimals, slider.singleStep, slider.pageStep, slider.suffix = 2, 0.05, 0.5, _(" SD")
        for column, widget in enumerate((label, slider)):
            self.ui.sliders.layout().addWidget(widget, len(self.sliders), column)
        self.sliders.append((label, slider))
        self.on(slider, SLID, self._slide)

    def _follow(self, browser: Any) -> None:
        if browser is not self._browser:
            if self._browser:
                self._browser.SetPlaybackActive(False)
            self.observers.clear()
            self._browser = browser
            if browser:
                self.observers.add(browser, self.refresh)

    def _slide(self) -> None:
        day = self.logic.require_day()
        weights = [slider.value for _label, slider in self.sliders[: day.mode_count]]
        # The sliders warp the exhale image.
        if browser := day.get("Browser"):
            browser.SetPlaybackActive(False)
            browser.SetSelectedItemNumber(0)
        self.logic.state.change_view(weights=weights)

    def _browse(self, playing: bool = False, phase: int | None = None) -> None:
        day = self.logic.require_day()

        def browse() -> None:
            self.logic.state.change_view(weights=None)
            day.get("Browser").SetPlaybackActive(playing)
            if phase is not None:
                day.get("Browser").SetSelectedItemNumber(phase)

        def load_first() -> Job:
            yield from loading.load_phases(day)
            browse()

        if day.get("Browser"):
            browse()
        else:
            self.logic.runner.start(load_first())
