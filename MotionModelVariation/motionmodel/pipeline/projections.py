"""From a scanner export to sorted projections, and from those to phase images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import itk_name
from enginekit.progress import SILENT, Progress
from enginekit.room import require_memory
from enginekit.tables import write_table
from motionmodel.cbct import coverage, sizes
from motionmodel.cbct.breathing.finding import find_breathing, see_breathing
from motionmodel.cbct.breathing.matching import overlay
from motionmodel.cbct.breathing.shroud import shroud
from motionmodel.cbct.breathing.signalfile import read_trace
from motionmodel.cbct.breathing.sorting import Cycles, sort_frames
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
SIGNAL_COLUMNS = ("frame", "time_s", "angle_deg", "amplitude", "phase", "bin")


@dataclass(frozen=True)
class SortedScan:
    """A scan's usable frames, in the order of acquisition."""

    recording: Recording
    grid: Grid
    """Holds the field of view, at the spacing asked for."""
    binning: int
    geometry: Geometry
    """At that binning, in the patient's frame."""
    held: np.ndarray
    """All frames. They are binned further where memory would not hold them."""
    cycles: Cycles
    bins: np.ndarray
    """[frame]. 0 is the reference; the rest follow in breathing order."""
    labels: list[str]
    """One per bin."""
    signal_note: str
    """For the user: where the signal came from, and what was done to it."""
    position_note: str
    """For the user: how the patient lay, and what shows it."""

    def frames(self, chosen: np.ndarray | slice) -> np.ndarray:
        """float32 [frame, u, v] line integrals to go with ``geometry[chosen]``."""
        is_held = self.held.shape[1:] == self.geometry.shape
        return self.held[chosen] if is_held else self.recording.load(self.binning, chosen)


def prepare(folder: Path, settings: BuildSettings, progress: Progress = SILENT, motion: bool = True) -> SortedScan:
    """Read an export, find its breathing and sort its frames. Whatever is wrong with it comes out here.

    ``motion`` says that the job will go on to measure the motion, and so needs more memory.
    """
    progress(0, "Checking the projections")
    first, count = settings.reference_phase or 0, settings.phases
    if not 0 <= first < count:
        raise InputError(f"The reference phase must be from 0 to {count - 1}, not {first}.")
    if settings.reconstructor == "rtk":
        rtk.require_rtk()
    recording = calibrated(open_recording(folder, settings.patient_position))
    grid = _checked_grid(recording, settings)
    job = f"Making {count} phases of {_size(grid)} voxels from {recording.poses.source}"
    require_memory(sizes.needed_bytes(recording.geometry(), grid, settings, motion), job)
    trace = read_trace(settings.signal) if settings.signal else None
    if trace:
        overlay(trace, recording)  # Refuses the wrong number of rows before the wait for the frames.

    binning, coarse = (choose(recording.geometry(), grid) for choose in (sizes.fine_binning, sizes.held_binning))
    recording, held = without_blanks(recording, recording.load(coarse, progress=progress.part(0.05, 0.7)))
    _checked_grid(recording, settings)

    progress(0.7, "Finding the breathing signal")
    seen = see_breathing(recording, held, recording.geometry(coarse))
    if seen.upright is False and recording.poses.maybe_upturned:
        recording, held = replace(recording, upturned=True), np.ascontiguousarray(held[:, ::-1, ::-1])
        seen = see_breathing(recording, held, recording.geometry(coarse))
    position_note = check_position(recording, held, recording.geometry(coarse), seen.upright)
    cycles, signal_note = find_breathing(recording, seen, trace)

    geometry, bins = recording.geometry(binning), (sort_frames(cycles, count, settings.sorting) - first) % count
    coverage.check_bins(geometry, bins, count, folder)
    if settings.reconstructor == "rtk":
        progress(1, "Loading RTK")
        rtk.load()
    labels = [f"{(number + first) % count / count:.0%}" for number in range(count)]
    return SortedScan(recording, grid, binning, geometry, held, cycles, bins, labels, signal_note, position_note)


def reconstruct_phases(scan: SortedScan, settings: BuildSettings, progress: Progress = SILENT) -> Phases:
    """FDK of each bin."""
    members = [np.flatnonzero(scan.bins == number) for number in range(len(scan.labels))]
    images = [
        reconstruct(scan.frames(chosen), scan.geometry[chosen], scan.grid, settings)
        for chosen in progress.each(members, "Reconstructing phases")
    ]
    return as_phases(images, scan)


def reconstruct(frames: np.ndarray, geometry: Geometry, grid: Grid, settings: BuildSettings) -> np.ndarray:
    """[k, j, i] attenuation per mm, by the FDK that the settings name."""
    ramp = ramp_for(geometry, grid)
    if settings.reconstructor == "rtk":
        return rtk.rtk_fdk(frames, geometry, grid, ramp)
    return fdk(frames, geometry, grid, ramp, geometry.view_radius_mm)


def as_phases(images: list[np.ndarray], scan: SortedScan) -> Phases:
    """From attenuation to approximate HU. The list's images are replaced one by one, to save memory."""
    view = scan.geometry.view(scan.grid)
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
    table[usable, 3:] = np.stack([scan.cycles.amplitude, scan.cycles.phase, scan.bins], 1)
    write_table(folder / "signal.csv", SIGNAL_COLUMNS, (dict(zip(SIGNAL_COLUMNS, row)) for row in table))
    picture = np.zeros((scan.held.shape[2], len(usable)), np.float32)
    picture[:, usable] = shroud(scan.held).T
    path = folder / "shroud.nrrd"
    try:
        sitk.WriteImage(sitk.GetImageFromArray(picture), itk_name(path))
    except RuntimeError:
        raise InputError(f"{path} could not be written. Check the free disk space.") from None


def _checked_grid(recording: Recording, settings: BuildSettings) -> Grid:
    """Refuse what the geometry alone shows to be hopeless."""
    geometry, source = recording.geometry(), recording.poses.source
    coverage.check_arc(geometry, source)
    coverage.check_frames_per_bin(len(geometry), settings.phases, source)
    spacing_mm = settings.spacing_mm or DEFAULT_SPACING_MM
    grid = geometry.covering_grid(spacing_mm)
    if min(grid.size) < 12:
        raise InputError(
            f"At {spacing_mm:g} mm, the field of view of {source} is {_size(grid)} voxels. Use a finer spacing."
        )
    return grid


def _size(grid: Grid) -> str:
    return " × ".join(map(str, grid.size))
