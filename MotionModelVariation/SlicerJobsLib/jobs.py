"""Long work that never freezes Slicer.

A job is a generator. It yields a ``Command`` to have a worker run it, and gets the worker's result data back. It
yields a ``Step`` to show progress and let Slicer draw. Cancelling closes it, so ``finally`` blocks tidy up.
"""

import logging
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError
from SlicerJobsLib.process import Command, Process, PythonSlicerProcess

POLL_MS = 20
LOG_LINES = 30


@dataclass(frozen=True)
class Step:
    message: str
    done: float | None = None
    """From 0 to 1, or None where that is not known."""


Job = Generator[Command | Step, Any, Any]


class JobError(InputError):
    """Why a job stopped, in words for the user."""


class WorkerDied(JobError):
    """A worker ended with an error status and no message. ``log`` is the last that it wrote."""

    def __init__(self, status: int, log: list[str]) -> None:
        message = _(
            "The worker process stopped unexpectedly (status {status}). Earlier results are unchanged. "
            "Close other programs if memory is short, and try again. Slicer's error log has the details."
        )
        super().__init__(message.format(status=status))
        self.log = log


class State(Enum):
    IDLE = auto()
    RUNNING = auto()
    DONE = auto()
    CANCELLED = auto()
    FAILED = auto()


class JobRunner:
    """Runs one job at a time. Closing the scene or Slicer cancels it. ``listeners`` are called at each change."""

    def __init__(self, spawn: Callable[[Command], Process] = PythonSlicerProcess) -> None:
        self.state = State.IDLE
        self.step = Step("")
        self.result: Any = None
        self.error: Exception | None = None
        self.listeners: list[Callable[[], None]] = []
        self._spawn = spawn
        self._job: Job | None = None
        self._process: Process | None = None
        self._inside_job = False
        self._timer = qt.QTimer()
        self._timer.setInterval(POLL_MS)

    @property
    def running(self) -> bool:
        return self.state is State.RUNNING

    def start(self, job: Job) -> None:
        if self.running:
            raise JobError(_("Another job is running. Wait for it, or cancel it."))
        self._job, self.state, self.step = job, State.RUNNING, Step(_("Starting"))
        self.result = self.error = None
        self._close_tag = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *args: self.cancel())
        slicer.app.connect("aboutToQuit()", self.cancel)
        self._timer.connect("timeout()", self._poll)
        self._timer.start()
        self._notify()

    def cancel(self) -> None:
        if self.running:
            self._finish(State.CANCELLED)

    def wait(self) -> Any:
        """Block until the job ends. Return what it returned, or raise what stopped it."""
        while self.running:
            if self._process:
                self._process.wait(POLL_MS)
            self._poll()
            slicer.app.processEvents()
        if self.state is State.CANCELLED:
            raise JobError(_("Cancelled."))
        if self.error:
            raise self.error
        return self.result

    def run(self, job: Job) -> Any:
        """The blocking call for scripts and self-tests."""
        self.start(job)
        return self.wait()

    def _poll(self) -> None:
        # A question that the job asks runs the event loop, and with it this timer.
        if self._inside_job or not self.running:
            return
        if self._process is None:
            self._resume(None)
            return
        status = self._process.exit_code()
        for event in self._process.events():
            self._note(event)
        if status is None or not self.running:
            return
        self._process = None
        if "error" in self._outcome:
            self._resume(JobError(self._outcome["error"]["message"]))
        elif status != 0 and "result" not in self._outcome:
            logging.error("The worker ended with status %s:\n%s", status, "\n".join(self._log))
            self._resume(WorkerDied(status, list(self._log)))
        else:
            self._resume(self._outcome.get("result", {}).get("data"))

    def _note(self, event: dict[str, Any]) -> None:
        if event["event"] == "progress":
            self.step = Step(event["message"], event["done"])
            self._notify()
        elif event["event"] == "log":
            self._log.append(event["message"])
        else:
            self._outcome[event["event"]] = event

    def _resume(self, answer: Any) -> None:
        job = self._job
        assert job is not None
        try:
            request = self._send(job, answer)
        except StopIteration as stop:
            self.result = stop.value
            self._finish(State.DONE)
        except Exception as error:
            if not isinstance(error, InputError):
                logging.exception("The job failed")
            self.error = error
            self._finish(State.FAILED)
        else:
            if job is not self._job:
                job.close()
            elif isinstance(request, Step):
                self.step = request
                self._notify()
            else:
                self._outcome: dict[str, dict[str, Any]] = {}
                self._log: deque[str] = deque(maxlen=LOG_LINES)
                self._process = self._spawn(request)

    def _send(self, job: Job, answer: Any) -> Command | Step:
        self._inside_job = True
        try:
            return job.throw(answer) if isinstance(answer, Exception) else job.send(answer)
        finally:
            self._inside_job = False

    def _finish(self, state: State) -> None:
        if not self.running:
            return
        job, process = self._job, self._process
        self._job, self._process, self.state = None, None, state
        self._timer.stop()
        self._timer.disconnect("timeout()", self._poll)
        slicer.app.disconnect("aboutToQuit()", self.cancel)
        slicer.mrmlScene.RemoveObserver(self._close_tag)
        if process:
            process.kill()
        if job and not self._inside_job:
            job.close()
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()
