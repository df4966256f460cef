"""Take the tutorial's screenshots from the real panel.

xvfb-run -a python Testing/benchmarks/beams_screenshots.py MODEL docs/images
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "Testing"))

import host  # noqa: E402


def open_panel():
    app = host.start()
    widget = app.open(ROOT / "BeamOrientation" / "BeamOrientation.py")
    app.show()
    return app, widget


def main(model, folder):
    app, widget = open_panel()
    ui = widget.panel.ui
    app.click(ui.sampleButton)
    widget.logic.runner.wait()
    ui.organsGroup.collapsed = ui.advancedGroup.collapsed = False
    app.screenshot(folder / "beams-choices.png", widget.panel.widget)
    ui.organsGroup.collapsed = ui.advancedGroup.collapsed = True
    ui.modelPath.currentPath = model
    app.click(ui.suggestButton)
    widget.logic.runner.wait()
    app.show()
    app.screenshot(folder / "beams-results.png")
    assert not app.problems, app.problems


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
