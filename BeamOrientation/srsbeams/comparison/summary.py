"""Means, standard deviations and RMS differences from the reference plan, over lesions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srsbeams.figures import FIGURES

SUMMARY_COLUMNS = ("plan", "figure", "n", "mean", "sd", "rms_difference")


def summarise(lesions: Sequence[Sequence[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Each lesion is its plans' rows, the reference first. A figure counts only where it is defined."""
    by_plan: dict[str, list] = {}
    for rows in lesions:
        figures = np.array([[row.get(figure) for figure in FIGURES] for row in rows], float)
        for row, own in zip(rows, figures):
            by_plan.setdefault(row["plan"], []).append((own, own - figures[0]))
    summary = []
    for plan, pairs in by_plan.items():
        for figure, both in zip(FIGURES, np.transpose(pairs)):
            values, differences = (some[~np.isnan(some)] for some in both)
            if len(values):
                sd = values.std(ddof=1) if len(values) > 1 else np.nan
                rms = np.sqrt(np.mean(differences**2)) if len(differences) else np.nan
                summary.append(dict(zip(SUMMARY_COLUMNS, (plan, figure, len(values), values.mean(), sd, rms))))
    return summary
