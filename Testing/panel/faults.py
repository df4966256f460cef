"""Real faults, for the tests of both panels."""

import ctypes
import os
import resource
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from enginekit.output import output_folder
from panel.wheels import install_only_from

FAULTS = ("cancel", "kill", "close the scene", "reload", "full disk", "read-only", "another run", "failed install")
CAPABILITY_VERSION, OVERRIDES = 0x20080522, 0b110


def suffer(app, fault, start, folder, kind):
    """Bring a fault upon the job that ``start`` begins, which would replace results of that ``kind`` in ``folder``."""
    import slicer

    def finish():
        app.wait(lambda: not app.widget.logic.runner.running, seconds=60)

    before, processes = contents(folder), set(psutil.Process().children(recursive=True))
    conditions = {
        "full disk": (lambda: full_disk(2000), "free disk space"),
        "read-only": (lambda: read_only(app, folder), "Permission denied"),
        "another run": (lambda: output_folder(folder, kind), "Another run is writing"),
        "failed install": (lambda: no_network(folder), "Could not install absent"),
    }
    if fault in conditions:
        condition, message = conditions[fault]
        # The other run must not go on to replace the results either.
        with pytest.raises(KeyboardInterrupt), condition():
            start()
            finish()
            raise KeyboardInterrupt
    else:
        start()
        app.wait(lambda: app.widget.logic.runner.step.done is not None, seconds=60)
        [worker], started = workers(), set(psutil.Process().children(recursive=True)) - processes
        act, message = {
            "cancel": (lambda: app.click(app.widget.panel.bar.cancel_button), "Cancelled"),
            "kill": (worker.kill, "stopped unexpectedly"),
            "close the scene": (slicer.mrmlScene.Clear, "Cancelled"),
            "reload": (app.reload, ""),
        }[fault]
        act()
        finish()
        app.wait(lambda: all(map(has_ended, started)), seconds=5)
    assert message in app.widget.panel.bar.label.text
    assert contents(folder) == before and not workers()
    assert not list(Path(slicer.app.temporaryPath).glob("scratch*"))


def workers():
    """The Python processes behind the launcher."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if [Path(part).name for part in process.cmdline()[1:]] == ["worker.py"]:
                found.append(process)
    return found


def has_ended(process):
    """An orphan is listed until init gets round to it."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "/." not in str(path)}


@contextmanager
def full_disk(free_bytes):
    """No file grows past ``free_bytes``, in this process or in a worker."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(app, folder):
    """Permissions do not bind an administrator, so this thread and the workers give up that right meanwhile."""
    libc, administrator = ctypes.CDLL(None), os.geteuid() == 0
    header, held = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()
    folder.chmod(0o555)
    if administrator:
        app.use_python("setpriv", "--bounding-set=-dac_override,-dac_read_search", sys.executable)
        libc.capget(header, held)
        libc.capset(header, type(held)(held[0] & ~OVERRIDES, *held[1:]))
    try:
        yield
    finally:
        if administrator:
            libc.capset(header, held)
        folder.chmod(0o755)


@contextmanager
def no_network(folder):
    """The engine needs a package that pip cannot find."""
    with pytest.MonkeyPatch.context() as patch:
        install_only_from(folder, patch)
        patch.setattr("SlicerJobsLib.dependencies.read_requirements", lambda path: ["absent"])
        yield
