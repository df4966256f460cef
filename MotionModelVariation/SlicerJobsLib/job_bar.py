"""The progress bar, Cancel button and message line of a panel."""

import qt
from slicer.i18n import tr as _

from SlicerJobsLib.jobs import JobRunner, State

ERROR_STYLE = "color: #7f1d1d; background: #fde8e8; border-radius: 3px; padding: 6px;"


class JobBar:
    """Follows a runner. Add ``widget`` to the panel."""

    def __init__(self, runner: JobRunner) -> None:
        self._runner, self._last_word = runner, ""
        self.widget, self.bar, self.label = qt.QWidget(), qt.QProgressBar(), qt.QLabel()
        self.cancel_button = qt.QPushButton(_("Cancel"))
        self.label.wordWrap = True
        self.label.textFormat = qt.Qt.PlainText
        self.label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        # A long path in a message must not widen the panel.
        self.label.minimumWidth = 1
        layout = qt.QGridLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 0, 0)
        layout.addWidget(self.cancel_button, 0, 1)
        layout.addWidget(self.label, 1, 0, 1, 2)
        self.cancel_button.connect("clicked()", runner.cancel)
        runner.listeners.append(self._follow)
        self._follow()

    def say(self, message: str, error: bool = False) -> None:
        """Show a message until the next job."""
        self.label.text = message
        self.label.styleSheet = ERROR_STYLE if error else ""
        self.widget.visible = bool(message)

    def say_when_done(self, message: str) -> None:
        self._last_word = message

    def _follow(self) -> None:
        runner = self._runner
        self.bar.visible = self.cancel_button.visible = runner.running
        self.bar.maximum = 0 if runner.step.done is None else 100
        self.bar.value = int(100 * (runner.step.done or 0))
        messages = {
            State.RUNNING: runner.step.message or _("Working"),
            State.DONE: self._last_word,
            State.CANCELLED: _("Cancelled. Earlier results are unchanged."),
            State.FAILED: str(runner.error),
        }
        self.say(messages.get(runner.state, ""), runner.state is State.FAILED)
        if not runner.running:
            self._last_word = ""
