"""The paper's averages: over each patient's fractions first, and then over the patients, unweighted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

METRICS = ("rms", "dot", "abs_dot", "emn")
KEYS = ("alignment", "region", "mode")


def averaged(rows: Iterable[Mapping[str, Any]], keys: Sequence[str] = KEYS) -> list[dict[str, Any]]:
    """A row for each value of the ``keys``. Undefined values are left out, and ``count`` says how many were not."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return [dict(zip(keys, values)) | _means(group) for values, group in groups.items()]


def cohort_averages(rows: Iterable[Mapping[str, Any]]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """From rows of metrics that name their patient: each patient's means, and the means of those."""
    patients = averaged(rows, ("patient", *KEYS))
    return patients, averaged(patients)


def _means(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    values = {metric: [row[metric] for row in rows if row.get(metric) is not None] for metric in METRICS}
    marks = {row.get("reliable") for row in rows}
    reliable = "no" if "no" in marks else "yes" if marks == {"yes"} else None
    means = {metric: fmean(some) if some else None for metric, some in values.items()}
    return means | {"count": len(values["dot"]), "reliable": reliable}
