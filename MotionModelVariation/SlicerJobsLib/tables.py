"""Table and plot nodes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import slicer
import vtk

COLOURS = (
    (0.00, 0.45, 0.70),
    (0.84, 0.37, 0.00),
    (0.00, 0.62, 0.45),
    (0.80, 0.47, 0.65),
    (0.90, 0.62, 0.00),
    (0.34, 0.71, 0.91),
    (0.25, 0.25, 0.25),
)
"""Okabe and Ito's, which colour-blind readers can tell apart."""


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    """Points with None or NaN are left out."""
    style: str = "both"
    """line, dashed, points, crosses, both or bars."""
    colour: Sequence[float] | None = None

    @property
    def points(self) -> list[tuple[float, float]]:
        return [(x, y) for x, y in zip(self.x, self.y) if y is not None and not math.isnan(y)]


def table_node(name: str, columns: Mapping[str, Sequence[Any]], node: Any = None) -> Any:
    """A locked table, or ``node`` refilled. A column of numbers stays numeric; in any other, None is an empty cell."""
    node = node or slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", name)
    table = vtk.vtkTable()
    for title, values in columns.items():
        numeric = all(isinstance(value, Real) for value in values)
        column = vtk.vtkDoubleArray() if numeric else vtk.vtkStringArray()
        column.SetName(title)
        for value in values:
            column.InsertNextValue(float(value) if numeric else "" if value is None else str(value))
        table.AddColumn(column)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
    return node


def chart_node(title: str, x_title: str, y_title: str, series: Sequence[Series]) -> Any:
    """A chart. Each series gets a table of its own; ``chart_parts`` lists them."""
    chart = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode", title)
    chart.SetTitle(title)
    chart.SetXAxisTitle(x_title)
    chart.SetYAxisTitle(y_title)
    chart.SetTitleFontSize(15)
    chart.SetAxisTitleFontSize(13)
    chart.SetLegendFontSize(12)
    chart.SetLegendVisibility(len(series) > 1)
    for index, one in enumerate(series):
        if not one.points:
            continue
        node = _series_node(title, one, one.colour or COLOURS[index % len(COLOURS)])
        chart.AddAndObservePlotSeriesNodeID(node.GetID())
    return chart


def chart_parts(chart: Any) -> list[Any]:
    """The chart, its series and their tables: all that must go when it is removed."""
    series = [chart.GetNthPlotSeriesNode(i) for i in range(chart.GetNumberOfPlotSeriesNodes())]
    return [chart, *series, *(one.GetTableNode() for one in series)]


def _series_node(title: str, series: Series, colour: Sequence[float]) -> Any:
    points = series.points
    # VTK logs an error for a line of one point.
    points *= 2 if len(points) == 1 and series.style != "bars" else 1
    table = table_node(f"{title}: {series.name}", {"x": [x for x, _ in points], "y": [y for _, y in points]})
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", series.name)
    node.SetAndObserveTableNodeID(table.GetID())
    node.SetXColumnName("x")
    node.SetYColumnName("y")
    node.SetColor(*colour)
    node.SetPlotType(node.PlotTypeScatterBar if series.style == "bars" else node.PlotTypeScatter)
    lines = {"points": node.LineStyleNone, "crosses": node.LineStyleNone, "dashed": node.LineStyleDash}
    markers = {"points": node.MarkerStyleCircle, "both": node.MarkerStyleCircle, "crosses": node.MarkerStyleCross}
    node.SetLineStyle(lines.get(series.style, node.LineStyleSolid))
    node.SetMarkerStyle(markers.get(series.style, node.MarkerStyleNone))
    node.SetMarkerSize(16 if series.style == "crosses" else 8)
    return node
