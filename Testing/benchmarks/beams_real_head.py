"""Every target of the public head through the real panel, whose worker is the command line.

xvfb-run -a python Testing/benchmarks/beams_real_head.py ../shared/data/srs-brain [PICTURE.png]
"""

import sys
from pathlib import Path

from beams_screenshots import open_panel

FIGURES = ("brainstem_max_percent", "chiasm_max_percent", "gradient_index", "paddick")


def main(data, pictures):
    app, widget = open_panel()
    ui, logic = widget.panel.ui, widget.logic
    app.user.paths.append([data / name / "RS.dcm" for name in ("eclipse", "organs", "raystation")])
    app.click(ui.openButton)
    logic.runner.wait()
    print("target | cc | colliding | " + " | ".join(f"{figure} (template)" for figure in FIGURES))
    for target in [name for name in logic.state.choices.structures if name[:4].upper() in ("PTV_", "PTV ", "GTV_")]:
        app.choose(ui.targetBox, target)
        app.click(ui.suggestButton)
        record = logic.runner.wait().record
        ours, template = record["comparison"]
        cells = " | ".join(f"{ours[figure]:.2f} ({template[figure]:.2f})" for figure in FIGURES)
        print(f"{record['target']['name']} | {record['target']['volume_cc']:.2f} | {ours['colliding_beams']} | {cells}")
        for picture in pictures if target == "PTV_4" else []:
            app.screenshot(picture)
    assert not app.problems, app.problems


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
