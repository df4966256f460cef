"""Run a Python module in PythonSlicer: ``worker.py FOLDER... -- MODULE ARGUMENT...``.

PythonSlicer is a launcher. It resets the environment and stays alive as Python's parent, so the search path is set
here, and the process that does the work reports its own id.
"""

import json
import os
import runpy
import sys


def main() -> None:
    # If the job is cancelled before this line, nobody reads the pipe, and the worker ends here.
    print(json.dumps({"event": "started", "pid": os.getpid()}), flush=True)
    # Slicer's ITK plug-ins crash the ITK inside a wheel.
    os.environ.pop("ITK_AUTOLOAD_PATH", None)
    divider = sys.argv.index("--")
    sys.path[:1] = sys.argv[1:divider]
    sys.argv = sys.argv[divider + 1 :]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
