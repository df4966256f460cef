"""Dose-volume histograms. The organs get a few percent of the target's dose, so they have a chart of their own."""

from typing import Any

import numpy as np
from slicer.i18n import tr as _

from SlicerJobsLib.nodes import rgb
from SlicerJobsLib.tables import Series, chart_node
from srsbeams.figures import colour_of

VISIBLE_PERCENT = 0.5
LEGEND_ROOM = 1.5


def of_target(record: dict[str, Any], shown: str, other: str) -> Any:
    """The plan ``shown`` in full lines, and ``other`` dashed."""
    return _chart(record, _("Target DVH: {plan}"), ["target"], shown, other)


def of_organs(record: dict[str, Any], shown: str, other: str) -> Any:
    """Of ``other``, only the organ that ``shown`` doses most."""
    organs = [key for key in record["structures"] if key != "target"]
    return _chart(record, _("Organ DVH: {plan}"), organs, shown, other)


def _chart(record: dict[str, Any], title: str, keys: list[str], shown: str, other: str) -> Any:
    doses, curves, names = record["dvh"]["dose_gy"], record["dvh"]["volume_percent"], record["structures"]

    def reach_gy(percents: Any) -> float:
        return doses[min(np.count_nonzero(np.greater(percents, VISIBLE_PERCENT)), len(doses) - 1)]

    series = [Series(names[key], doses, curves[shown][key], "line", rgb(colour_of(key))) for key in keys]
    top_gy = max((reach_gy(one.y) for one in series), default=doses[-1])
    if keys:
        key = max(keys, key=lambda one: reach_gy(curves[shown][one]))
        series.append(Series(f"{names[key]}, {other}", doses, curves[other][key], "dashed", rgb(colour_of(key))))
    chart = chart_node(title.format(plan=shown), _("Dose (Gy)"), _("Volume (%)"), series)
    chart.SetXAxisRangeAuto(False)
    chart.SetXAxisRange(0, LEGEND_ROOM * top_gy)
    chart.SetYAxisRangeAuto(False)
    chart.SetYAxisRange(0, 104)
    return chart
