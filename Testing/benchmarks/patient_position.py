"""How often an unstated patient position is noticed, with the isocentre anywhere in the lungs of three chests.

usage: python Testing/benchmarks/patient_position.py SHARED
"""

import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.breathing_signal import LEVELS, Case, breathing_volumes, recording_of, simulate
from enginekit.errors import InputError
from motionmodel.cbct.breathing.finding import see_breathing
from motionmodel.cbct.position import check_position
from motionmodel.phantom.scanner import Protocol

POSITIONS = ("HFS", "HFP", "FFS", "FFP")
ISOCENTRES = 20


def lying(frames, geometry, position):
    """The room's view of a supine, head-first scan's patient in that position. Each of these turns undoes itself."""
    return np.ascontiguousarray(frames[:, ::-1, ::-1] if position[0] == "F" else frames), geometry.for_patient(position)


def outcome(frames, geometry, times_s, position):
    """``runs``, or the position that the refusal names."""
    frames, geometry = lying(frames, geometry, position)
    recording = recording_of(frames, geometry, times_s)
    try:
        check_position(recording, frames, geometry, see_breathing(recording, frames, geometry).upright)
    except InputError as error:
        return re.search(r"looks like (\w+)", str(error))[1]
    return "runs"


def main(shared):
    rng = np.random.default_rng(7)
    print("Anatomy | Position | Runs | Stops and names it | Stops and names another")
    for anatomy in ("thorax-113", "popi", "phantom"):
        volumes, grid, _ = breathing_volumes(shared, anatomy)
        hu = volumes[np.abs(LEVELS).argmin()]
        body = np.stack([ndimage.binary_fill_holes(ndimage.binary_opening(plane > -400)) for plane in hu])
        counts = Counter()
        for number, isocentre in enumerate(rng.choice(grid.points(body & (hu < -500)), ISOCENTRES)):
            arc = {"arc_deg": 359, "offset_mm": 115} if number % 5 == 0 else {}
            protocol = Protocol(frames=400, duration_s=120, start_deg=90 * number, **arc)
            *scan, _ = simulate(shared, Case(anatomy, "even", protocol, harsh=number % 2 == 1), isocentre)
            counts.update((position, outcome(*scan, position)) for position in POSITIONS)
        for position in POSITIONS:
            runs, named = counts[position, "runs"], counts[position, position]
            print(anatomy, position, runs, named, ISOCENTRES - runs - named, sep=" | ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
