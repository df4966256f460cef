"""From a scanner export to sorted projections, and from those to phase images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.progress import SILENT, Progress
from enginekit.tables import write_table
from motionmodel.cbct import shroud, sorting
from motionmodel.cbct.fdk import fdk
from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.hounsfield import to_hu, water_per_mm
from motionmodel.cbct.reading import open_recording
from motionmodel.cbct.recording import Recording
from motionmodel.grid import Grid
from motionmodel.motion import Phases
from motionmodel.settings import BuildSettings

DEFAULT_SPACING_MM = 2.0
HELD_BYTES = 400 * 2**20
"""Frames stay in memory up to this size. Past it they are held coarser, and read again for reconstruction."""
SIGNAL_COLUMNS = ("frame", "time_s", "angle_deg", "amplitude", "phase", "bin")


@dataclass(frozen=True)
class SortedScan:
    """A scan's usable frames, in the order of acquisition. The arrays hold one value per frame."""

    recording: Recording
    frames: np.ndarray
    """float32 [frame, u, v] line integrals, binned to about half a voxel."""
    geometry: Geometry
    """In the patient's frame."""
    grid: Grid
    """Holds the field of view, at the spacing asked for."""
    times_s: np.ndarray | None
    """None where the export has no clock."""
    amplitude: np.ndarray
    """About 0 at exhale and 1 at inhale."""
    phase: np.ndarray
    """From 0 at peak exhale up to 1."""
    breath: np.ndarray
    """Counted from 0. Each runs from one peak exhale to the next."""
    bins: np.ndarray
    """0 is the reference; the rest follow in breathing order."""
    labels: list[str]
    """One per bin."""


def prepare(folder: Path, settings: BuildSettings, progress: Progress = SILENT) -> SortedScan:
    """Read an export, find its breathing and sort its frames. Whatever is wrong with it comes out here."""
    progress(0, "Checking the projections")
    recording = open_recording(folder, settings.patient_position)
    spacing_mm = settings.spacing_mm or DEFAULT_SPACING_MM
    binning = _held_binning(recording, spacing_mm)
    geometry = recording.geometry(binning)
    frames = recording.load(binning, progress=progress.part(0.05, 0.9))
    progress(0.9, "Finding the breathing signal")
    times_s = recording.poses.times_s
    times_s = None if times_s is None else times_s[recording.usable]
    clock = np.flatnonzero(recording.usable) / 5.5 if times_s is None else times_s
    signal = shroud.breathing_signal(frames, geometry, clock)
    cycles = sorting.find_cycles(signal, clock, sorting.find_peaks(signal))
    first, count = settings.reference_phase or 0, settings.phases
    bins = (sorting.sort_frames(cycles, count, settings.sorting) - first) % count
    labels = [f"{(n + first) % count / count:.0%}" for n in range(count)]
    grid = recording.geometry().covering_grid(spacing_mm)
    return SortedScan(
        recording, frames, geometry, grid, times_s, cycles.amplitude, cycles.phase, cycles.breath, bins, labels
    )


def reconstruct_phases(scan: SortedScan, settings: BuildSettings, progress: Progress = SILENT) -> Phases:
    """FDK of each bin, in approximate HU."""
    binning = _binning(scan.recording, scan.grid.spacing_mm[0])
    geometry = scan.recording.geometry(binning)
    view = geometry.view(scan.grid)
    images = []
    for number in progress.each(range(len(scan.labels)), "Reconstructing phases"):
        chosen = np.flatnonzero(scan.bins == number)
        held = geometry.shape == scan.geometry.shape
        frames = scan.frames[chosen] if held else scan.recording.load(binning, chosen)
        images.append(fdk(frames, geometry[chosen], scan.grid, radius_mm=geometry.view_radius_mm))
    water = water_per_mm(sum(images[1:], images[0]), view) / len(images)
    for number, image in enumerate(images):
        images[number] = to_hu(image, water, view)
    return Phases(scan.grid, images, scan.labels, view)


def write_signal(scan: SortedScan, folder: Path) -> None:
    """Write signal.csv and shroud.nrrd, with a row and a column for every frame that the export lists."""
    poses, usable = scan.recording.poses, scan.recording.usable
    rows = [
        dict.fromkeys(SIGNAL_COLUMNS)
        | {"frame": n, "angle_deg": angle, "time_s": None if poses.times_s is None else poses.times_s[n]}
        for n, angle in enumerate(poses.angle_deg)
    ]
    for n, amplitude, phase, number in zip(np.flatnonzero(usable), scan.amplitude, scan.phase, scan.bins):
        rows[n] |= {"amplitude": amplitude, "phase": phase, "bin": number}
    write_table(folder / "signal.csv", SIGNAL_COLUMNS, rows)
    picture = np.zeros((scan.geometry.shape[1], len(usable)), np.float32)
    picture[:, usable] = shroud.shroud(scan.frames).T
    sitk.WriteImage(sitk.GetImageFromArray(picture), folder / "shroud.nrrd")


def _binning(recording: Recording, spacing_mm: float) -> int:
    """Pixels of about half a voxel at the isocentre carry all the detail that the grid can hold."""
    geometry = recording.geometry()
    factor = int(spacing_mm / 2 * geometry.magnification / max(geometry.pitch_mm) + 0.25)
    return max(min(factor, min(geometry.shape) // 32), 1)


def _held_binning(recording: Recording, spacing_mm: float) -> int:
    unbinned_bytes = 4 * int(recording.usable.sum()) * np.prod(recording.frames.shape)
    return max(_binning(recording, spacing_mm), int(np.ceil(np.sqrt(unbinned_bytes / HELD_BYTES))))
