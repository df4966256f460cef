"""Our reader of Varian's compressed frames against RTK's, on the same files.

usage: python Testing/benchmarks/scan_varian.py
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from cbct import writers
from cbct.shapes import WIDE, Orbit, project
from motionmodel.cbct.fdk import rtk
from motionmodel.cbct.readers.reading import open_recording

ORBIT = Orbit(np.linspace(0, 357, 60), (1024, 768), offset_mm=148, panel_mm=(397, 298), sag_mm=0)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main(folder):
    frames = project(WIDE, ORBIT)
    frames += np.random.default_rng(0).normal(0, 0.02, frames.shape)
    files = sorted(map(str, writers.hnd(folder, frames, ORBIT).rglob("*.hnd")))
    itk, loading_s = timed(rtk.load)

    def by_rtk():
        reader = itk.RTK.ProjectionsReader[itk.Image[itk.F, 3]].New(FileNames=files)
        reader.Update()
        return itk.array_from_image(reader.GetOutput())

    for _ in range(2):
        (theirs, theirs_s), (ours, ours_s) = timed(by_rtk), timed(lambda: open_recording(folder).load())
    print("Loading RTK, s | RTK, ms a frame | Ours, ms a frame | Largest difference")
    each_ms = (f"{1000 * seconds / len(files):.1f}" for seconds in (theirs_s, ours_s))
    print(f"{loading_s:.1f}", *each_ms, f"{np.abs(ours.transpose(0, 2, 1) - theirs).max():.0e}", sep=" | ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
