"""The sample course: three days of the phantom, with a set-up error on each later one."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.progress import Progress
from enginekit.records import write_record
from motionmodel.phantom.scanner import Protocol, scan_thorax
from motionmodel.phantom.thorax import Day, Thorax

DAYS = {
    "day1": (Day(), None),
    "day2": (Day((3, -4, 2), (1, -1.5, 1), diaphragm_mm=13, chest_mm=6.5), "reuse"),
    "day3": (Day((-4, 2, -3), (-1, 1, 2), swing_mm=8, baseline_lps=(0, 0, 4)), "update"),
}
"""Each with the verdict that its motion calls for."""
NOISE_HU = 10.0
ROI_MM = 28.0


def thoraxes(seed: int) -> Iterator[tuple[str, Thorax]]:
    return ((name, Thorax(seed, day)) for name, (day, _) in DAYS.items())


def write_scan(folder: Path, thorax: Thorax, number: int, spacing_mm: float, progress: Progress) -> None:
    """With detector pixels about as wide as a voxel of the given spacing."""
    protocol = Protocol(pixels=int(np.ceil(384 / spacing_mm / 16)) * 16)
    scan_thorax(folder, thorax, protocol, number, spacing_mm, progress)


def write_tumour(path: Path) -> None:
    """A Slicer markups ROI around the first day's tumour."""
    roi: dict[str, Any] = {"type": "ROI", "name": "Tumour", "coordinateSystem": "LPS", "coordinateUnits": "mm"}
    roi |= {"roiType": "Box", "center": [0, 0, 0], "orientation": np.eye(3).ravel().tolist(), "size": [ROI_MM] * 3}
    # Slicer empties an ROI that has no control point.
    roi["controlPoints"] = [{"position": [0, 0, 0]}]
    path.write_text(
        json.dumps({"@schema": "markups-schema-v1.0.3.json#", "markups": [roi]}, indent=1), encoding="utf-8"
    )


def write_truth(path: Path, seed: int) -> None:
    days = {name: _truth(thorax) | {"verdict": DAYS[name][1]} for name, thorax in thoraxes(seed)}
    write_record(path, 1, {"seed": seed, "days": days})


def _truth(thorax: Thorax) -> dict[str, Any]:
    states = thorax.weights(np.arange(6) / 6)
    path = np.array([thorax.place(np.zeros((1, 3)), state)[0] for state in states]) @ thorax.day.setup[:3, :3]
    return {"setup": thorax.day.setup, "baseline_lps": thorax.day.baseline_lps, "amplitude_lps": np.ptp(path, axis=0)}
