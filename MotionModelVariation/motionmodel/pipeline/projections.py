"""From a scanner export to sorted projections, and from those to phase images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.progress import SILENT, Progress
from enginekit.room import require_memory
from enginekit.tables import write_table
from motionmodel.cbct import coverage
from motionmodel.cbct.breathing.finding import find_breathing, see_breathing
from motionmodel.cbct.breathing.matching import overlay
from motionmodel.cbct.breathing.shroud import shroud
from motionmodel.cbct.breathing.signalfile import read_trace
from motionmodel.cbct.breathing.sorting import sort_frames
from motionmodel.cbct.fdk import rtk
from motionmodel.cbct.fdk.feldkamp import fdk, ramp_for
from motionmodel.cbct.fdk.hounsfield import to_hu, water_per_mm
from motionmodel.cbct.geometry import Geometry
from motionmodel.cbct.position import check_position
from motionmodel.cbct.readers.exposure import calibrated, without_blanks
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.cbct.recording import Recording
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
    signal_note: str = ""
    """For the user: where the signal came from, and what was done to it."""
    position_note: str = ""
    """For the user: how the patient lay, and what shows it."""


def prepare(folder: Path, settings: BuildSettings, progress: Progress = SILENT, motion: bool = True) -> SortedScan:
    """Read an export, find its breathing and sort its frames. Whatever is wrong with it comes out here."""
    progress(0, "Checking the projections")
    first, count = settings.reference_phase or 0, settings.phases
    if not 0 <= first < count:
        raise InputError(f"The reference phase must be from 0 to {count - 1}, not {first}.")
    if settings.reconstructor == "rtk":
        rtk.require_rtk("The rtk reconstructor")
    recording = calibrated(open_recording(folder, settings.patient_position))
    grid = _checked_grid(recording, settings)
    trace = read_trace(settings.signal) if settings.signal else None
    if trace:
        overlay(trace, recording)

    binning = _held_binning(recording, grid)
    recording, frames = without_blanks(recording, recording.load(binning, progress=progress.part(0.05, 0.9)))
    _checked_grid(recording, settings)
    geometry = recording.geometry(binning)

    progress(0.9, "Finding the breathing signal")
    seen = see_breathing(recording, frames, geometry)
    if seen.upright is False and recording.poses.maybe_upturned:
        recording = replace(recording, upturned=True)
        frames, geometry = np.ascontiguousarray(frames[:, ::-1, ::-1]), recording.geometry(binning)
        seen = see_breathing(recording, frames, geometry)
    position_note = check_position(recording, frames, geometry, seen.upright)
    cycles, signal_note = find_breathing(recording, seen, trace)
    bins = (sort_frames(cycles, count, settings.sorting) - first) % count
    coverage.check_bins(geometry, bins, count, folder)
    labels = [f"{(number + first) % count / count:.0%}" for number in range(count)]
    signal = recording.times_s, cycles.amplitude, cycles.phase, cycles.breath
    return SortedScan(recording, frames, geometry, grid, *signal, bins, labels, signal_note, position_note)


def reconstruct_phases(scan: SortedScan, settings: BuildSettings, progress: Progress = SILENT) -> Phases:
    """FDK of each bin, in approximate HU."""
    if settings.reconstructor == "rtk":
        progress(0, "Loading RTK")
        rtk.load()
    view = scan.recording.geometry(_binning(scan.recording, scan.grid)).view(scan.grid)
    numbers = progress.each(range(len(scan.labels)), "Reconstructing phases")
    images = [_reconstruct(scan, np.flatnonzero(scan.bins == number), settings) for number in numbers]
    water = water_per_mm(sum(images[1:], images[0]), view) / len(images)
    for number, image in enumerate(images):
        images[number] = to_hu(image, water, view)
    return Phases(scan.grid, images, scan.labels, view)


def write_signal(scan: SortedScan, folder: Path) -> None:
    """Write signal.csv and shroud.nrrd, with a row and a column for every frame that the export lists."""
    poses, usable = scan.recording.poses, scan.recording.usable
    table = np.full((len(usable), len(SIGNAL_COLUMNS)), np.nan)
    table[:, 0], table[:, 2] = np.arange(len(usable)), poses.angle_deg
    table[:, 1] = np.nan if poses.times_s is None else poses.times_s - poses.times_s[0]
    table[usable, 3:] = np.stack([scan.amplitude, scan.phase, scan.bins], 1)
    write_table(folder / "signal.csv", SIGNAL_COLUMNS, (dict(zip(SIGNAL_COLUMNS, row)) for row in table))
    picture = np.zeros((scan.geometry.shape[1], len(usable)), np.float32)
    picture[:, usable] = shroud(scan.frames).T
    sitk.WriteImage(sitk.GetImageFromArray(picture), folder / "shroud.nrrd")


def _reconstruct(scan: SortedScan, chosen: np.ndarray, settings: BuildSettings) -> np.ndarray:
    binning = _binning(scan.recording, scan.grid)
    geometry = scan.recording.geometry(binning)[chosen]
    held = geometry.pitch_mm == scan.geometry.pitch_mm
    frames = scan.frames[chosen] if held else scan.recording.load(binning, chosen)
    ramp = ramp_for(geometry, scan.grid)
    if settings.reconstructor == "rtk":
        return rtk.rtk_fdk(frames, geometry, scan.grid, ramp)
    return fdk(frames, geometry, scan.grid, ramp, geometry.view_radius_mm)


def _checked_grid(recording: Recording, settings: BuildSettings) -> Grid:
    """Refuse what the geometry alone shows to be hopeless."""
    geometry, source = recording.geometry(), recording.poses.source
    coverage.check_arc(geometry, source)
    coverage.check_frames_per_bin(len(geometry), settings.phases, source)
    spacing_mm = settings.spacing_mm or DEFAULT_SPACING_MM
    grid = geometry.covering_grid(spacing_mm)
    size = " × ".join(map(str, grid.size))
    if min(grid.size) < 12:
        raise InputError(f"At {spacing_mm:g} mm, the field of view of {source} is {size} voxels. Use a finer spacing.")
    # Beside the phases: their sum, and one more in the backprojector's order.
    volumes_bytes = 4 * (settings.phases + 3) * np.prod(grid.size, dtype=float)
    frames_bytes = 4 * len(geometry) * np.prod(geometry.shape, dtype=float) / _binning(recording, grid) ** 2
    needed_bytes = volumes_bytes + min(frames_bytes, HELD_BYTES) + 2 * frames_bytes / settings.phases
    require_memory(needed_bytes, f"Reconstructing {settings.phases} phases of {size} voxels from {source}")
    return grid


def _binning(recording: Recording, grid: Grid) -> int:
    """Pixels of about half a voxel at the isocentre carry all the detail that the grid can hold."""
    geometry = recording.geometry()
    factor = int(grid.spacing_mm[0] / 2 * geometry.magnification / max(geometry.pitch_mm) + 0.25)
    return max(min(factor, min(geometry.shape) // 32), 1)


def _held_binning(recording: Recording, grid: Grid) -> int:
    unbinned_bytes = 4 * recording.usable.sum() * np.prod(recording.frames.shape)
    return max(_binning(recording, grid), int(np.ceil(np.sqrt(unbinned_bytes / HELD_BYTES))))
