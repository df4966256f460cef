"""Telling the user why the first run pauses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from enginekit.progress import Progress

MESSAGE = "Compiling for this computer. This happens only once"


class _Notice(event.Listener):
    def __init__(self, progress: Progress) -> None:
        self.progress, self.latest, self.depth = Progress(progress.listener), (progress.start, "Starting"), 0

    def report(self, done: float, message: str) -> None:
        self.latest = done, message
        self.progress(done, message)

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.progress(self.latest[0], MESSAGE)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.progress(*self.latest)


@contextmanager
def announcing_compilation(progress: Progress) -> Iterator[Progress]:
    """Use the progress that this yields. Kernels that numba finds in its cache cause no message."""
    notice = _Notice(progress)
    with event.install_listener("numba:compile", notice):
        yield Progress(notice.report, progress.start, progress.stop, progress.prefix)
