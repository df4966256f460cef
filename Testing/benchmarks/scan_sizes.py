"""How the time and memory of ``motionmodel reconstruct`` grow with the pixels, the frames and the voxels.

usage: python Testing/benchmarks/scan_sizes.py SIMULATION/course/day1   (needs 3 GB of temporary space)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.readers.elekta import read_frames_xml
from motionmodel.phantom.scanner import write_frames_xml, write_his

PIXELS = 512


def finer(scan, folder):
    """Each pixel as four."""
    folder.mkdir()
    for path in scan.glob("*.his"):
        raw = np.fromfile(path, "<u2")[-(PIXELS**2) :].reshape(PIXELS, PIXELS)
        write_his(folder / path.name, raw.repeat(2, 0).repeat(2, 1))
    (folder / "_Frames.xml").symlink_to(scan / "_Frames.xml")
    return folder


def longer(scan, folder, passes):
    """The gantry goes to and fro over the same frames."""
    folder.mkdir()
    files, poses = sorted(scan.glob("*.his")), read_frames_xml(scan / "_Frames.xml")
    order = np.concatenate([np.arange(len(files))[:: (-1) ** n] for n in range(passes)])
    for number, frame in enumerate(order):
        (folder / f"{number:05d}.his").symlink_to(files[frame])
    places = poses.sid_mm, poses.sdd_mm, poses.offset_u_mm[order], poses.offset_v_mm[order]
    geometry = Geometry.circular(poses.angle_deg[order], (1, 1), (1, 1), *places)
    write_frames_xml(folder / "_Frames.xml", geometry, np.arange(len(order)) * np.diff(poses.times_s).mean())
    return folder


def main(scan, scratch):
    cases = {
        "warming up": [scan, "--spacing=8"],
        "as it is": [scan],
        "1024² frames": [finer(scan, scratch / "finer")],
        "ten times the frames": [longer(scan, scratch / "longer", 10)],
        "1 mm voxels": [scan, "--spacing=1"],
    }
    print("Scan | Time, s | Peak memory, GB")
    for number, (name, arguments) in enumerate(cases.items()):
        command = [sys.executable, "-m", "motionmodel", "reconstruct", *arguments, "--out", scratch / str(number)]
        seconds, peak_bytes = measure(command)
        print(f"{name} | {seconds:.1f} | {peak_bytes / 1e9:.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
