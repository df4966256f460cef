"""A user at the panel, and what they can see."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MODULE = ROOT / "MotionModelVariation" / "MotionModelVariation.py"


def motionmodel(*arguments):
    environment = os.environ | {"PYTHONPATH": str(MODULE.parent)}
    subprocess.run([sys.executable, "-m", "motionmodel", *map(str, arguments)], env=environment, check=True)


class User:
    def __init__(self, app, opened=False):
        self.app = app
        if not opened:
            app.open(MODULE)

    @property
    def panel(self):
        return self.app.widget.panel

    @property
    def ui(self):
        return self.panel.ui

    @property
    def logic(self):
        return self.app.widget.logic

    @property
    def message(self):
        return self.panel.bar.label.text

    def start(self, button, *paths):
        """Click, and answer the file dialogs with ``paths``."""
        self.app.user.paths += paths
        self.app.click(getattr(self.ui, f"{button}Button"))

    def press(self, button, *paths, fails=False):
        """Click, and wait for the job."""
        self.start(button, *paths)
        self.app.wait(lambda: not self.logic.runner.running)
        assert bool(self.panel.bar.label.styleSheet) == fails, self.message

    def choose(self, box, text):
        self.app.choose(getattr(self.ui, f"{box}Box"), text)

    def choices(self, box):
        box = getattr(self.ui, f"{box}Box")
        return [box.itemText(n) for n in range(box.count)]

    def rows(self):
        table = self.ui.fractionTable
        return [[table.item(row, column).text() for column in range(3)] for row in range(table.rowCount)]

    def view(self, name):
        import slicer

        return slicer.app.layoutManager().sliceWidget(f"Motion{name}")

    def model(self, role):
        """[n, 3] RAS points of a model that the views draw."""
        import slicer

        self.app.show()
        return slicer.util.arrayFromModelPoints(self.logic.results.get(role)).astype(float)

    def arrows(self, view):
        """The tails and the tail-to-tip vectors of the arrows in a slice view, in RAS."""
        corners = self.model(f"arrowsMotion{view}").reshape(-1, 7, 3)
        tails = corners[:, :2].mean(1)
        return tails, corners[:, 6] - tails

    def pixels(self, view):
        return self.app.pixels(self.view(view).sliceView()).astype(int)

    def coloured(self, view):
        """How many pixels are not grey."""
        return np.count_nonzero(np.ptp(self.pixels(view), axis=2) > 40)

    def table(self):
        import slicer

        node = slicer.mrmlScene.GetSingletonNode("MotionTable", "vtkMRMLTableViewNode").GetTableNode()
        rows = range(node.GetNumberOfRows())
        return {node.GetColumnName(c): [node.GetCellText(r, c) for r in rows] for c in range(node.GetNumberOfColumns())}

    def plot(self):
        """Each series' x and y, by name."""
        import slicer

        chart = slicer.mrmlScene.GetSingletonNode("MotionPlot", "vtkMRMLPlotViewNode").GetPlotChartNode()
        series = [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]
        return {
            one.GetName(): [slicer.util.arrayFromTableColumn(one.GetTableNode(), axis).tolist() for axis in "xy"]
            for one in series
        }
