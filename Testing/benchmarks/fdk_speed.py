"""Our FDK against RTK's on one bin of a simulated scan, with the same frames, grid, filter and weights.

Ours leaves out the corners of the grid, which are outside the field of view. It is also timed with them.

usage: python Testing/benchmarks/fdk_speed.py SIMULATION/course/day1
"""

import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from motionmodel.cbct.fdk.feldkamp import fdk, ramp_for
from motionmodel.cbct.fdk.ramp import Ramp
from motionmodel.cbct.fdk.rtk import rtk_fdk
from motionmodel.pipeline.projections import prepare
from motionmodel.settings import BuildSettings

# Spacing in mm, and pixel binning. The first and last are what the pipeline does with 512² frames.
CASES = [(2, 2), (2, 1), (1, 1)]


def timed(method, *arguments):
    start = time.perf_counter()
    return method(*arguments), time.perf_counter() - start


def main(folder):
    scan = prepare(folder, BuildSettings())
    chosen = np.flatnonzero(scan.bins == 0)
    for method in (fdk, rtk_fdk):
        method(scan.frames(chosen), scan.geometry[chosen], scan.geometry.covering_grid(20), Ramp())
    print("Voxels | Frames | RTK, s | Ours, s | Ratio | With the corners | Relative RMS difference")
    for spacing_mm, binning in CASES:
        frames, geometry = scan.recording.load(binning, chosen), scan.recording.geometry(binning)[chosen]
        grid = geometry.covering_grid(spacing_mm)
        ramp = ramp_for(geometry, grid)
        theirs, theirs_s = timed(rtk_fdk, frames, geometry, grid, ramp)
        ours, ours_s = timed(fdk, frames, geometry, grid, ramp, geometry.view_radius_mm)
        corners_s = timed(fdk, frames, geometry, grid, ramp)[1]
        view = geometry.view(grid)
        difference = np.linalg.norm((ours - theirs)[view]) / np.linalg.norm(theirs[view])
        figures = (
            f"{theirs_s:.1f} | {ours_s:.2f} | {theirs_s / ours_s:.1f} | {theirs_s / corners_s:.1f} | {difference:.0e}"
        )
        print(f"{grid.size} at {spacing_mm} mm | {frames.shape} | {figures}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        main(Path(sys.argv[1]))
