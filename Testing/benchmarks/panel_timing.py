"""What the two panels' benchmarks share. Each size is timed in a process of its own."""

import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from PySide6 import QtTest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "Testing"))

import host  # noqa: E402

ENTRIES = [ROOT / name / f"{name}.py" for name in ("MotionModelVariation", "BeamOrientation")]
REPEATS = 5


class Stopwatch:
    def __init__(self, entry):
        self.app, self.times = host.start(), {}
        self.app.show()
        self.once("Slicer's start, both modules", lambda: [self.app.load(path) for path in ENTRIES])
        self.once("Open the module", lambda: self.app.open(entry))

    def once(self, title, action):
        self.times[title] = self._seconds(action)

    def repeated(self, title, action):
        self.times[title] = statistics.median(self._seconds(lambda n=n: action(n)) for n in range(1, REPEATS + 1))

    def finish(self):
        import slicer

        self.times["Peak memory, GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        self.once("Close the scene", slicer.mrmlScene.Clear)
        assert not self.app.problems, self.app.problems
        print(json.dumps(self.times))

    def _seconds(self, action):
        """Until the job has ended and the views are drawn, less the wait for the engine's worker."""
        start, waited = time.perf_counter(), 0
        action()
        runner = self.app.widget and self.app.widget.logic.runner
        while runner and runner.running:
            before, worker = time.perf_counter(), runner._worker
            QtTest.QTest.qWait(1)
            waited += (time.perf_counter() - before) * bool(worker and worker is runner._worker)
        assert not (runner and runner.error), runner.error
        self.app.show()
        return time.perf_counter() - start - waited


def print_table(script, folders):
    """``folders`` holds each column's argument to ``script``, by title."""
    outputs = (subprocess.check_output([sys.executable, script, "--time", folder]) for folder in folders.values())
    columns = [json.loads(output.splitlines()[-1]) for output in outputs]
    print("| Seconds |", " | ".join(folders), "|\n|---|" + "---|" * len(folders))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.2f}" for column in columns), "|")
