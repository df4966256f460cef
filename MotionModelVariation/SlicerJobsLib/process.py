"""A worker process, behind a protocol so that jobs can be tested without one."""

import json
import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import qt

WORKER = Path(__file__).with_name("worker.py")
KILL_WAIT_MS = 2000


@dataclass(frozen=True)
class Command:
    """``python -m module arguments``, with ``path`` ahead of Slicer's own packages."""

    module: str
    arguments: Sequence[str]
    path: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


class Process(Protocol):
    def exit_code(self) -> int | None:
        """None while it runs."""

    def events(self) -> list[dict[str, Any]]:
        """What it has written since the last call. A line that is no JSON event comes as ``log`` with a ``message``."""

    def wait(self, milliseconds: int) -> None: ...

    def kill(self) -> None: ...


class PythonSlicerProcess:
    def __init__(self, command: Command) -> None:
        self._pid: int | None = None
        self._unfinished_line = b""
        self._process = qt.QProcess()
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        environment = qt.QProcessEnvironment.systemEnvironment()
        for name, value in {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1", **command.environment}.items():
            environment.insert(name, value)
        self._process.setProcessEnvironment(environment)
        arguments = [WORKER, *command.path, "--", command.module, *command.arguments]
        self._process.start(shutil.which("PythonSlicer") or "PythonSlicer", [str(argument) for argument in arguments])
        self._started = self._process.waitForStarted()

    def exit_code(self) -> int | None:
        if self._process.state() != qt.QProcess.NotRunning:
            return None
        died = not self._started or self._process.exitStatus() != qt.QProcess.NormalExit
        return -1 if died else self._process.exitCode()

    def events(self) -> list[dict[str, Any]]:
        written = self._unfinished_line + self._process.readAllStandardOutput().data()
        *lines, self._unfinished_line = (written if self.exit_code() is None else written + b"\n").split(b"\n")
        events = [_event(line.decode(errors="replace").strip()) for line in lines if line.strip()]
        self._pid = next((event["pid"] for event in events if event["event"] == "started"), self._pid)
        return events

    def wait(self, milliseconds: int) -> None:
        self._process.waitForFinished(milliseconds)

    def kill(self) -> None:
        """Stop Python first: killing only its launcher would leave it running."""
        self.wait(1)
        self.events()
        if self._pid and self.exit_code() is None:
            with suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self.wait(KILL_WAIT_MS)
        self._process.kill()
        self.wait(KILL_WAIT_MS)
        self._process.close()


def _event(line: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(event := json.loads(line), dict) and "event" in event:
            return event
    return {"event": "log", "message": line}
