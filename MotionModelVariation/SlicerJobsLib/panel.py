"""What each module's panel starts from: it follows the scene, the module's state in it, and the job."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from SlicerJobsLib.job_bar import JobBar
from SlicerJobsLib.observers import Observers

ACTIVATED = "applicationStateChanged(Qt::ApplicationState)"


class JobPanel:
    """The .ui file has an empty widget ``job`` for the progress bar. A subclass calls ``refresh`` once it is built."""

    def __init__(self, logic: Any, ui_path: str) -> None:
        self.logic, self.widget = logic, slicer.util.loadUI(ui_path)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.bar = JobBar(logic.runner)
        self.ui.job.layout().addWidget(self.bar.widget)
        self.observers, self._state_observers = Observers(), Observers()
        self._was_running = self._drawing = False
        self.observers.add(slicer.mrmlScene, self.refresh, slicer.mrmlScene.EndBatchProcessEvent)
        logic.runner.listeners.append(self._follow_job)
        slicer.app.connect(ACTIVATED, self._follow_window)

    def draw(self) -> None:
        """Make the panel and the views show what the scene holds."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Look at everything afresh, since the scene or the input files may have changed."""
        node = self.logic.state.node
        self._state_observers.clear()
        self._state_observers.add(node, self.redraw, "ModifiedEvent", node.ReferenceRemovedEvent)
        self.redraw()

    def redraw(self) -> None:
        if self._drawing or slicer.mrmlScene.IsBatchProcessing():
            return
        was_usable, self.widget.enabled = self.widget.enabled, not self.logic.state.is_newer
        if self.logic.state.is_newer:
            self.bar.say(_("A later version of this extension saved the scene. Update the extension."), error=True)
            return
        if not was_usable:
            self.bar.say("")
        self._drawing = True
        try:
            self.draw()
        finally:
            self._drawing = False

    def close(self) -> None:
        self.observers.clear()
        self._state_observers.clear()
        slicer.app.disconnect(ACTIVATED, self._follow_window)
        self.logic.runner.listeners.clear()
        self.logic.runner.cancel()

    def _follow_job(self) -> None:
        if self._was_running != self.logic.runner.running:
            self._was_running = self.logic.runner.running
            self.refresh()

    def _follow_window(self) -> None:
        """Files are edited in other programs, so look again when the user comes back from one."""
        if self.widget.visible and not self.logic.runner.running:
            self.refresh()
