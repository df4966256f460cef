"""Means, standard deviations and RMS differences from the reference plan, over lesions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srsbeams.figures import FIGURES

SUMMARY_COLUMNS = ("plan", "figure", "n", "mean", "sd", "rms_difference")


def summarise(lesions: Sequence[Sequence[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Each lesion is its plans' rows, the reference first. A figure counts only where it is defined."""
    summary = []
    for plan in dict.fromkeys(row["plan"] for rows in lesions for row in rows):
        for figure in FIGURES:
            pairs = [(row.get(figure), rows[0].get(figure)) for rows in lesions for row in rows if row["plan"] == plan]
            values, references = np.array(pairs, float).T
            differences, values = (some[~np.isnan(some)] for some in (values - references, values))
            if len(values):
                sd = values.std(ddof=1) if len(values) > 1 else np.nan
                rms = np.sqrt(np.mean(differences**2)) if len(differences) else np.nan
                summary.append(dict(zip(SUMMARY_COLUMNS, (plan, figure, len(values), values.mean(), sd, rms))))
    return summary
