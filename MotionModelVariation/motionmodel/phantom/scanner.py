"""A simulated cone-beam scanner that writes what an Elekta XVI exports."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.cluster.vq import kmeans2

from enginekit.grid import Grid
from enginekit.progress import SILENT, Progress
from motionmodel.cbct.fdk.projector import project
from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.readers.elekta import HEADER_BYTES, MAGIC, PANEL_MM, SDD_MM, SID_MM
from motionmodel.phantom.thorax import Thorax

WATER_PER_MM = 0.018
AIR_COUNTS = 62_000
POSES = 48
"""A breathing chest is shown in this many states. Warping it for every frame would take most of the time."""


@dataclass(frozen=True)
class Protocol:
    """The defaults are a clinical four-minute scan with half the frames and coarse pixels."""

    frames: int = 660
    duration_s: float = 240.0
    start_deg: float = -90.0
    arc_deg: float = 200.0
    """Negative turns the other way."""
    pixels: int = 128
    offset_mm: float = 0.0
    """How far the panel is moved sideways."""
    photons_per_mm2: float = 5e4
    """Per frame, at the panel, with no patient. 0 gives no noise."""

    @property
    def times_s(self) -> np.ndarray:
        return np.arange(self.frames) * self.duration_s / self.frames

    @property
    def geometry(self) -> Geometry:
        """The panel sags by about a millimetre as the gantry turns."""
        angle_deg = self.start_deg + np.linspace(0, self.arc_deg, self.frames)
        sag_u_mm, sag_v_mm = 0.9 * np.cos(np.radians(angle_deg)), 0.5 * np.sin(np.radians(angle_deg))
        shape, pitch_mm = (self.pixels,) * 2, (PANEL_MM / self.pixels,) * 2
        return Geometry.circular(angle_deg, shape, pitch_mm, SID_MM, SDD_MM, self.offset_mm + sag_u_mm, sag_v_mm)


COARSE = Protocol()


def scan_thorax(
    folder: Path,
    thorax: Thorax,
    protocol: Protocol = COARSE,
    seed: int = 0,
    voxel_mm: float = 3.0,
    progress: Progress = SILENT,
) -> np.ndarray:
    """Scan the phantom as it breathes, a little irregularly. Returns its [frame, 2] true states."""
    rng = np.random.default_rng([thorax.seed, seed])
    phase, depth = irregular_breathing(protocol.times_s, rng)
    states, shown = kmeans2(depth[:, None] * thorax.weights(phase), POSES, minit="++", seed=rng)
    grid = thorax.grid(voxel_mm)
    batches = (thorax.images(grid, states[first : first + 16]) for first in range(0, POSES, 16))
    scan(folder, (image for batch in batches for image in batch), grid, shown, protocol, seed, progress)
    return states[shown]


def irregular_breathing(times_s: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The phase from exhale and the depth at each time. Both period and depth vary by about a tenth."""
    count = int(times_s[-1] / 3) + 4
    starts_s = np.cumsum(3.8 * rng.uniform(0.82, 1.18, count)) - 6
    breaths = np.interp(times_s, starts_s, np.arange(count))
    return breaths % 1, np.interp(breaths, np.arange(count) + 0.5, rng.uniform(0.85, 1.15, count))


def scan(
    folder: Path,
    volumes_hu: Iterable[np.ndarray],
    grid: Grid,
    shown: np.ndarray,
    protocol: Protocol = COARSE,
    seed: int = 0,
    progress: Progress = SILENT,
) -> None:
    """Write an export in which frame n sees volume ``shown[n]``, head first and supine, about the grid's origin."""
    folder.mkdir(parents=True, exist_ok=True)
    geometry, rng = protocol.geometry, np.random.default_rng(seed)
    photons = protocol.photons_per_mm2 * np.prod(geometry.pitch_mm)
    for number, hu in enumerate(volumes_hu):
        progress(float(np.mean(shown < number)), "Scanning the phantom")
        chosen = np.flatnonzero(shown == number)
        seen = np.exp(-project(np.maximum(hu + 1000, 0) * np.float32(WATER_PER_MM / 1000), grid, geometry[chosen]))
        if photons:
            seen += np.sqrt(seen / np.float32(photons)) * rng.standard_normal(seen.shape, np.float32)
        for frame, counts in zip(chosen, np.rint(seen * AIR_COUNTS).clip(2, 65535)):
            write_his(folder / f"{frame + 1:05d}.phantom.his", 65536 - counts.T)
    write_frames_xml(folder / "_Frames.xml", geometry, protocol.times_s)


def write_his(path: Path, raw: np.ndarray) -> None:
    """One [v, u] frame."""
    pixels, extra = raw.astype("<u2").tobytes(), 32
    header = MAGIC + struct.pack("<HI6H", 100, HEADER_BYTES + extra + len(pixels), extra, 1, 1, *raw.shape, 1)
    path.write_bytes((header.ljust(32, b"\0") + b"\4").ljust(HEADER_BYTES + extra, b"\0") + pixels)


def write_frames_xml(path: Path, geometry: Geometry, times_s: np.ndarray) -> None:
    root = ElementTree.Element("ProjectionSet")
    frames = ElementTree.SubElement(root, "Frames")
    columns = np.degrees(geometry.angle_rad), geometry.u_mm.mean(1), geometry.v_mm.mean(1), times_s
    for number, (angle_deg, u_mm, v_mm, time_s) in enumerate(zip(*columns), 1):
        values = {
            "Seq": number,
            "DeltaMs": round(1000 * time_s),
            "GantryAngle": f"{(angle_deg + 180) % 360 - 180:.5f}",
            "Exposed": True,
            "MVOn": False,
            "UCentre": f"{-u_mm:.5f}",
            "VCentre": f"{-v_mm:.5f}",
            "Inactive": False,
        }
        frame = ElementTree.SubElement(frames, "Frame")
        for tag, value in values.items():
            ElementTree.SubElement(frame, tag).text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
