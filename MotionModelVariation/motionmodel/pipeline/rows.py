"""Findings as the rows of a course's tables."""

from collections.abc import Iterator, Mapping

import numpy as np

from motionmodel.io.course import Row
from motionmodel.io.fraction import Fraction
from motionmodel.pipeline.regions import Findings
from motionmodel.variation.fitting import lengths
from motionmodel.variation.metrics import close_to_next, rms
from motionmodel.variation.verdict import Measure, decide

AXES = ("l_mm", "p_mm", "s_mm")


def metrics(found: Findings) -> Iterator[Row]:
    components, trust = 3 * found.voxels, found.trust
    for n, (dot, emn) in enumerate(zip(found.overlap.dot, found.overlap.emn)):
        if np.isnan(emn) and n >= found.overlap.leading:
            break
        row = {"mode": n + 1, "rms": rms(dot, components), "dot": dot, "abs_dot": abs(dot), "emn": emn, "n": components}
        if trust and np.isfinite(emn):
            row |= {"rms_floor": rms(trust.dot[n], components), "dot_floor": trust.dot[n], "emn_floor": trust.emn[n]}
            row["reliable"] = _yes(trust.reliable[n])
        yield row


def subspaces(found: Findings) -> Iterator[Row]:
    for (first, last), angles in found.overlap.subspaces().items():
        for n, degrees in enumerate(angles, 1):
            yield {"modes": f"{first} to {last}", "angle": n, "degrees": degrees}


def errors(found: Findings) -> Iterator[Row]:
    now, updated = lengths(found.left[1:]), lengths(found.left_after_update[1:])
    yield {
        "mean_mm": now.mean(),
        "p95_mm": np.percentile(now, 95),
        "updated_mean_mm": updated.mean(),
        "updated_p95_mm": np.percentile(updated, 95),
    }


def spectrum(fraction: Fraction) -> Iterator[Row]:
    record = fraction.record
    eigenvalues, explained = np.array(record["eigenvalues"]), np.array(record["explained_variance"])
    for n, close in enumerate(close_to_next(eigenvalues, len(eigenvalues))):
        yield {
            "mode": n + 1,
            "eigenvalue_mm2": eigenvalues[n],
            "explained": explained[n],
            "cumulative": explained[: n + 1].sum(),
            "rms_mm": np.sqrt(eigenvalues[n] / record["voxels"]),
            "reliable": _yes(record["reliable"][n]) if record["reliable"] else None,
            "close_to_next": _yes(close),
        }


def trajectories(path_lps: np.ndarray) -> Iterator[Row]:
    return ({"phase": n, **dict(zip(AXES, place))} for n, place in enumerate(path_lps))


def amplitudes(path_lps: np.ndarray) -> Iterator[Row]:
    yield dict(zip(AXES, np.ptp(path_lps, axis=0)))


def lung_error(findings: Mapping[str, Findings]) -> Measure:
    region = "lung" if "lung" in findings else "field"
    found = findings[region]
    floor_mm = found.trust.scatter_mm if found.trust else None
    return Measure(f"the {region}'s mean error", float(lengths(found.left[1:]).mean()), floor_mm)


def tumour_error(found: Findings) -> Measure:
    floor_mm = found.trust.offset_mm if found.trust else None
    return Measure("the tumour's error", float(lengths(found.left.mean(1, dtype=float)).max()), floor_mm)


def verdict(lung: Measure, tumour: Measure | None, shift_lps: np.ndarray | None, tolerance_mm: float) -> Row:
    floor_mm = tumour.floor_mm if tumour else None
    word, reason = decide([tumour, lung] if tumour else [lung], shift_lps, floor_mm, tolerance_mm)
    row: Row = {"verdict": word, "reason": reason, "lung_error_mm": lung.mm, "lung_floor_mm": lung.floor_mm}
    if tumour:
        row |= {"tumour_error_mm": tumour.mm, "tumour_floor_mm": tumour.floor_mm}
    if shift_lps is not None:
        row |= {"baseline_shift_mm": lengths(shift_lps)} | {f"shift_{axis}": mm for axis, mm in zip(AXES, shift_lps)}
    return row


def _yes(flag: bool) -> str:
    return "yes" if flag else "no"
