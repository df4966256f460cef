"""Open each scripted module in a folder, and run its self-test: ``python -m host.selftests FOLDER``."""

import sys
from pathlib import Path

import host


def main(folder):
    app = host.start()
    sys.excepthook = lambda *error: (app.record_exception(*error), sys.__excepthook__(*error))
    paths, before = sorted(folder.glob("*.py"), reverse=True), set(sys.modules)
    modules = [app.load(path) for path in paths]
    slow = {"SimpleITK", "scipy", "pydicom"} & (set(sys.modules) - before)
    assert not slow, f"Slicer's start would wait for {slow}"
    for path, module in zip(paths, modules):
        app.open(path)
        getattr(module, f"{path.stem}Test")().runTest()
        assert not app.problems, app.problems
        print(f"{path.stem} passed. Questions so far: {app.user.messages}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
