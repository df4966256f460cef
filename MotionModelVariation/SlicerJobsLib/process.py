"""A worker process, and what it reports."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import qt

SCRIPT = Path(__file__).with_name("worker.py")
KILL_WAIT_MS = 2000
LOG_LINES = 30


@dataclass(frozen=True)
class Command:
    """``python -m module arguments``, with ``path`` ahead of Slicer's own packages."""

    module: str
    arguments: Sequence[str]
    path: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


class Worker:
    """``events`` holds the latest JSON line of each kind, and ``log`` the last of the other lines."""

    def __init__(self, command: Command) -> None:
        self.events: dict[str, dict[str, Any]] = {}
        self.log: deque[str] = deque(maxlen=LOG_LINES)
        self._command, self._unfinished_line = command, b""
        self._process = qt.QProcess()
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        environment = qt.QProcessEnvironment.systemEnvironment()
        for name, value in {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1", **command.environment}.items():
            environment.insert(name, value)
        self._process.setProcessEnvironment(environment)
        self._process.start(shutil.which("PythonSlicer") or "PythonSlicer", [str(SCRIPT)])
        self._launched = self._process.waitForStarted()

    def poll(self) -> int | None:
        """Take in what it has written. Returns its exit status, or None while it runs."""
        status = self._status()
        written = self._unfinished_line + self._process.readAllStandardOutput().data()
        *lines, self._unfinished_line = (written if status is None else written + b"\n").split(b"\n")
        for line in filter(bytes.strip, lines):
            self._note(line.decode(errors="replace").strip())
        return status

    def wait(self, milliseconds: int) -> None:
        self._process.waitForFinished(milliseconds)

    def kill(self) -> None:
        """Stop Python and its children first: killing only the launcher would leave them running."""
        if started := self.events.get("started"):
            _kill_family(started["pid"])
            self.wait(KILL_WAIT_MS)
        self._process.kill()
        self.wait(KILL_WAIT_MS)
        self._process.close()

    def _status(self) -> int | None:
        if self._process.state() != qt.QProcess.NotRunning:
            return None
        died = not self._launched or self._process.exitStatus() != qt.QProcess.NormalExit
        return -1 if died else self._process.exitCode()

    def _note(self, line: str) -> None:
        try:
            event = json.loads(line)
            self.events[event["event"]] = event
        except (ValueError, TypeError, KeyError):
            self.log.append(line)
        else:
            if event["event"] == "started":
                self._send_command()

    def _send_command(self) -> None:
        """Only now, so that no work begins which cannot be stopped. Windows' command line is too short for it."""
        command = self._command
        text = json.dumps({"module": command.module, "arguments": command.arguments, "path": [*map(str, command.path)]})
        self._process.write(text.encode())
        self._process.closeWriteChannel()


def _kill_family(pid: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            command = ["taskkill", "/F", "/T", "/PID", str(pid)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        else:
            os.killpg(pid, signal.SIGKILL)
