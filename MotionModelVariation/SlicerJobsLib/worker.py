"""Run a Python module in PythonSlicer. Standard input says which, as JSON: ``module``, ``arguments`` and ``path``.

PythonSlicer is a launcher. It puts Slicer's packages first and stays alive as Python's parent, so the search path is
set here, and the process that does the work reports its own id.
"""

import json
import os
import runpy
import sys


def main() -> None:
    if sys.platform != "win32":
        # A group of its own, so that whatever it starts can be stopped with it.
        os.setpgid(0, 0)
    print(json.dumps({"event": "started", "pid": os.getpid()}), flush=True)
    command = json.load(sys.stdin)
    # Slicer's ITK plug-ins crash the ITK inside a wheel.
    os.environ.pop("ITK_AUTOLOAD_PATH", None)
    sys.path[:1] = command["path"]
    # The engine's own workers must find the same packages.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*command["path"], os.environ.get("PYTHONPATH")]))
    sys.argv = [command["module"], *command["arguments"]]
    runpy.run_module(command["module"], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
