"""How time and memory grow with the pixels, the frames and the voxels, and how the memory estimate compares.

usage: python Testing/benchmarks/scan_sizes.py SIMULATION/course/day1 [SCAN...]   (needs 6 GB of temporary space)
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

from motionmodel.cbct import sizes
from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.readers.elekta import read_frames_xml
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.phantom.scanner import write_frames_xml, write_his
from motionmodel.settings import BuildSettings

PIXELS = 512
JOBS = [("reconstruct", "paper"), ("reconstruct", "robust"), ("build", "paper"), ("build", "robust")]
API_CALL = "import sys, motionmodel as m; getattr(m, sys.argv[1])(*sys.argv[2:4], method=sys.argv[4])"


def rewritten(scan, folder, order, change=None):
    """Those frames in that order, with their pixels changed."""
    folder.mkdir()
    files, poses = sorted(scan.glob("*.his")), read_frames_xml(scan / "_Frames.xml")
    for number, frame in enumerate(order):
        if change:
            raw = np.fromfile(files[frame], "<u2")[-(PIXELS**2) :].reshape(PIXELS, PIXELS)
            write_his(folder / f"{number:05d}.his", change(raw))
        else:
            (folder / f"{number:05d}.his").symlink_to(files[frame])
    places = poses.sid_mm, poses.sdd_mm, poses.offset_u_mm[order], poses.offset_v_mm[order]
    geometry = Geometry.circular(poses.angle_deg[order], (1, 1), (1, 1), *places)
    write_frames_xml(folder / "_Frames.xml", geometry, np.cumsum(np.abs(np.diff(poses.times_s[order], prepend=0))))
    return folder


def scans(scan, scratch):
    """By name: what makes the scan, and its spacing. In the long one the gantry goes to and fro."""
    order = np.arange(len(list(scan.glob("*.his"))))
    to_and_fro = np.concatenate([order[:: (-1) ** n] for n in range(10)])
    return {
        "small": (
            lambda: rewritten(scan, scratch, order[::2], lambda raw: raw.reshape(128, 4, 128, 4).mean((1, 3))),
            4,
        ),
        "usual": (lambda: scan, 2),
        "api": (lambda: scan, 2),
        "pixels": (lambda: rewritten(scan, scratch, order, lambda raw: raw.repeat(2, 0).repeat(2, 1)), 2),
        "frames": (lambda: rewritten(scan, scratch, to_and_fro), 2),
        "voxels": (lambda: scan, 1),
    }


def main(scratch, scan, *names):
    made, out = scans(Path(scan).resolve(), scratch / "scan"), scratch / "out"
    print("Scan | Job | Time, s | Peak memory, GB | Estimate, GB")
    for name in names or made:
        folder, spacing_mm = made[name][0](), made[name][1]
        geometry = open_recording(folder).geometry()
        for job, method in JOBS:
            command = ["-m", "motionmodel", job, folder, "--out", out, f"--method={method}", f"--spacing={spacing_mm}"]
            call = ["-c", API_CALL, job, folder, out, method]
            seconds, peak_bytes = measure([sys.executable, *(call if name == "api" else command)])
            settings = BuildSettings(method=method)
            estimate = sizes.needed_bytes(geometry, geometry.covering_grid(spacing_mm), settings, job == "build")
            print(
                f"{name} | {job}, {method} | {seconds:.1f} | {peak_bytes / 1e9:.2f} | {estimate / 1e9:.2f}", flush=True
            )
            shutil.rmtree(out)
        shutil.rmtree(scratch / "scan", ignore_errors=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
