"""One patient of a cohort, in a process of its own, so that a crash or a lack of memory stops no other patient."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from enginekit.errors import InputError, explain
from enginekit.folders import entries
from enginekit.output import FolderBusyError
from enginekit.progress import SILENT

NOT_MARKS = (".zraw", ".txt", ".png", ".jpg", ".pdf", ".csv")
"""Endings of what may lie beside a tumour's file under the same name."""


def run_patient(job: str, threads: int | None = None, stop: threading.Event | None = None) -> str | None:
    """``job`` is JSON with ``course``, ``out`` and ``options``. Returns what went wrong, if anything did."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    if threads:
        environment |= dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), str(threads))
    command = [sys.executable, "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment) as child:
        assert child.stdin and child.stdout
        child.stdin.write(job.encode() + b"\n")
        child.stdin.flush()
        while child.poll() is None:
            if (stop or threading.Event()).wait(0.05):
                child.kill()
        said = child.stdout.read().decode(errors="replace").strip()
    if child.returncode == 0:
        return None
    return said or f"Its process ended with status {child.returncode}, perhaps for lack of memory. Run it alone."


def _work(job: dict[str, Any]) -> None:
    from motionmodel.pipeline.course import run_course
    from motionmodel.pipeline.discover import find_fractions
    from motionmodel.settings import settings_from

    folder = Path(job["course"])
    sources, options = find_fractions([folder]), job["options"] | {"tumour": _tumour_file(folder, job["options"])}
    if len(sources) < 2:
        raise InputError(f"{folder} holds only one fraction. Add a later one to compare it with.")
    while True:
        try:
            run_course(sources, Path(job["out"]), *settings_from(options), SILENT)
            return
        except FolderBusyError:
            # A worker that is being stopped may still hold this patient's folder.
            time.sleep(1)


def _tumour_file(folder: Path, options: dict[str, Any]) -> Path | None:
    """The one that the options name, or else the one called tumour."""
    if options.get("tumour") or options.get("tumour_sphere"):
        return options.get("tumour") and folder / options["tumour"]
    marked = [
        path for path in entries(folder) if path.name.lower().startswith(("tumour.", "tumor.")) and path.is_file()
    ]
    marked = [path for path in marked if path.suffix.lower() not in NOT_MARKS and ".raw" not in path.suffixes]
    if len(marked) > 1:
        raise InputError(f"{folder} holds both {marked[0].name} and {marked[1].name}. Keep one, or give --tumour.")
    return marked[0] if marked else None


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


def main() -> int:
    job = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _work(job)
    except Exception as error:
        sys.stdout.buffer.write(explain(error)[:1000].encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
