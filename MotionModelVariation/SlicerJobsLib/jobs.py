"""Long work that never freezes Slicer.

A job is a generator. It yields a ``Command`` to have a worker run it, and gets the worker's result data back. It
yields a ``Step`` to show progress and let Slicer draw. Cancelling closes it, so ``finally`` blocks tidy up.
"""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError, explain
from SlicerJobsLib.observers import Observers
from SlicerJobsLib.process import Command, Worker

POLL_MS = 20


@dataclass(frozen=True)
class Step:
    message: str
    done: float | None = None
    """From 0 to 1, or None where that is not known."""


Job = Generator[Command | Step, Any, Any]


class WorkerDied(InputError):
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
    """Runs one job at a time. ``listeners`` are called at each change.

    Quitting cancels the job. So does closing or loading a scene, whose patient must not get its results.
    """

    def __init__(self) -> None:
        self.state = State.IDLE
        self.step = Step("")
        self.result: Any = None
        self.error: Exception | None = None
        self.listeners: list[Callable[[], None]] = []
        self._job: Job | None = None
        self._worker: Worker | None = None
        self._inside_job = False
        self._observers = Observers()
        self._timer = qt.QTimer()

    @property
    def running(self) -> bool:
        return self.state is State.RUNNING

    def start(self, job: Job) -> None:
        if self.running:
            raise InputError(_("Another job is running. Wait for it, or cancel it."))
        self._job, self.state, self.step = job, State.RUNNING, Step(_("Starting"))
        self.result = self.error = None
        scene = slicer.mrmlScene
        self._observers.add(scene, self.cancel, scene.StartCloseEvent, scene.StartImportEvent)
        slicer.app.connect("aboutToQuit()", self.cancel)
        self._timer.connect("timeout()", self._poll)
        self._timer.start(0)
        self._notify()

    def cancel(self) -> None:
        self._finish(State.CANCELLED)

    def wait(self) -> Any:
        """Block until the job ends. Return what it returned, or raise what stopped it."""
        while self.running:
            if self._worker:
                self._worker.wait(POLL_MS)
            self._poll()
            slicer.app.processEvents()
        if self.state is State.CANCELLED:
            raise InputError(_("Cancelled."))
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
        if (worker := self._worker) is None:
            self._resume(None)
        elif (status := worker.poll()) is not None:
            self._worker = None
            self._resume(_answer(worker, status))
        elif progress := worker.events.pop("progress", None):
            self._show(Step(progress["message"], progress["done"]))

    def _resume(self, answer: Any) -> None:
        job = self._job
        assert job is not None
        try:
            request = self._send(job, answer)
        except StopIteration as stop:
            self.result = stop.value
            self._finish(State.DONE)
        except Exception as error:
            if isinstance(error, OSError | MemoryError):
                error = InputError(explain(error))
            elif not isinstance(error, InputError):
                logging.exception("The job failed")
            self.error = error
            self._finish(State.FAILED)
        else:
            if job is not self._job:
                job.close()
            elif isinstance(request, Step):
                self._timer.start(0)
                self._show(request)
            else:
                self._timer.start(POLL_MS)
                self._worker = Worker(request)

    def _send(self, job: Job, answer: Any) -> Command | Step:
        self._inside_job = True
        try:
            return job.throw(answer) if isinstance(answer, Exception) else job.send(answer)
        finally:
            self._inside_job = False

    def _finish(self, state: State) -> None:
        if not self.running:
            return
        job, worker = self._job, self._worker
        self._job, self._worker, self.state = None, None, state
        self._timer.stop()
        self._timer.disconnect("timeout()", self._poll)
        slicer.app.disconnect("aboutToQuit()", self.cancel)
        self._observers.clear()
        if worker:
            worker.kill()
        if job and not self._inside_job:
            job.close()
        self._notify()

    def _show(self, step: Step) -> None:
        self.step = step
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()


def _answer(worker: Worker, status: int) -> Any:
    """What a worker that has ended gives back to its job: its result data, or an exception to raise there."""
    if "error" in worker.events:
        return InputError(worker.events["error"]["message"])
    if status == 0 or "result" in worker.events:
        return worker.events.get("result", {}).get("data")
    # Its children may have outlived it.
    worker.kill()
    logging.error("The worker ended with status %s:\n%s", status, "\n".join(worker.log))
    return WorkerDied(status, list(worker.log))
