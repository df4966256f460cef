"""DICOM slices sorted into days and phases, and stacked into volumes."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import RLELossless, UncompressedTransferSyntaxes

from enginekit.errors import InputError
from enginekit.memory import require_memory
from enginekit.rtstruct import DAMAGE
from motionmodel.grid import Grid
from motionmodel.io.dicom_headers import Slice, slices_in
from motionmodel.io.images import open_image
from motionmodel.io.names import natural_key
from motionmodel.limits import MIN_VOXELS_PER_AXIS
from motionmodel.sources import PhaseSource

T = TypeVar("T")
Stack = list[Slice]
SAME_PLACE_MM = 0.02
PLAIN_SYNTAXES = (*UncompressedTransferSyntaxes, RLELossless)


def find_days(files: Iterable[Path], where: Path) -> dict[str, tuple[PhaseSource, ...]]:
    """The phases of each day, in breathing order, by a name such as 2024-03-18. Earlier days come first."""
    stacks = [stack for stack in _stacks(files) if len(stack) >= MIN_VOXELS_PER_AXIS]
    if len({stack[0].patient for stack in stacks} - {""}) > 1:
        raise InputError(f"{where} holds scans of different patients: their IDs differ. Keep one patient to a folder.")
    # Beside labelled phases, a series without a label is a free-breathing or breath-hold scan.
    stacks = [stack for stack in stacks if stack[0].label] or stacks
    days = {}
    for same_date in sorted(_grouped(stacks, lambda stack: stack[0].date), key=lambda day: day[0][0].date):
        date = same_date[0][0].date
        name = f"{date[:4]}-{date[4:6]}-{date[6:]}" if date.isdigit() else "undated"
        scans = _grouped(same_date, lambda stack: stack[0].study) if _repeated_label(same_date) else [same_date]
        for n, scan in enumerate(scans, 1):
            days[name if len(scans) == 1 else f"{name} scan {n}"] = _phases(scan, where)
    return days


def patient_id(phase: PhaseSource) -> str:
    return next((found.patient for found in slices_in(phase.files[0])), "")


def read_phase(phase: PhaseSource) -> tuple[np.ndarray, Grid]:
    """A float32 [k, j, i] volume. The spacing of slices comes from their positions, never from their thickness."""
    stacks = _stacks(phase.files)
    if not (len(stacks) == 1 if phase.volume is None else phase.volume < len(stacks)):
        raise InputError(f"The files of phase {phase.label}, from {phase.files[0]}, are not one DICOM volume.")
    stack = stacks[phase.volume or 0]
    first, where = stack[0], f"Phase {phase.label} in {stack[0].path.parent}"
    across, down = np.reshape(first.orientation, (2, 3))
    axes = np.column_stack([across, down, np.cross(across, down)])
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-2) or min(first.pixel_mm) <= 0:
        raise InputError(f"{where} has an impossible orientation or pixel size. Export it again.")
    stack.sort(key=lambda one: one.position_lps @ axes[:, 2])
    require_memory(8.0 * len(stack) * np.prod(first.shape), where, "Export fewer slices")
    planes = _planes(stack)
    places = np.array([one.position_lps for one in stack]) @ axes
    repeats = np.flatnonzero(np.diff(places[:, 2]) < SAME_PLACE_MM) + 1
    for n in repeats:
        if not np.array_equal(planes[n], planes[n - 1]):
            raise InputError(f"{stack[n - 1].path} and {stack[n].path} are different slices at one place. Remove one.")
    keep = np.delete(np.arange(len(stack)), repeats)
    spacing = (*first.pixel_mm[::-1], _slice_spacing(places[keep], where))
    grid = Grid((*first.shape[::-1], len(keep)), spacing, stack[0].position_lps, tuple(axes.ravel().tolist()))
    return np.array([planes[n] for n in keep], np.float32), grid


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _stacks(files: Iterable[Path]) -> list[Stack]:
    """One stack per volume. A file that was exported twice counts once."""
    slices = {(one.series, one.uid, one.frame, one.position_lps): one for file in files for one in slices_in(file)}
    stacks = _grouped(slices.values(), lambda one: (one.series, one.label, one.time_index, _plane_geometry(one)))
    return sorted(stacks, key=_breathing_order)


def _plane_geometry(one: Slice) -> Hashable:
    return one.shape, tuple(round(number, 2) for number in one.orientation + one.pixel_mm)


def _breathing_order(stack: Stack) -> tuple:
    first = stack[0]
    return (first.label or (0,))[0], first.time_index, first.series_number, natural_key(str(first.path))


def _repeated_label(stacks: Sequence[Stack]) -> str | None:
    return next((a[0].label[1] for a, b in pairwise(stacks) if a[0].label and a[0].label == b[0].label), None)


def _phases(stacks: list[Stack], where: Path) -> tuple[PhaseSource, ...]:
    if label := _repeated_label(stacks):
        raise InputError(f"{where} has two series for phase {label} of one day. Keep one scan to a folder.")
    if not stacks[0][0].label:
        usual = Counter(_plane_geometry(stack[0]) for stack in stacks).most_common(1)[0][0]
        stacks = [stack for stack in stacks if _plane_geometry(stack[0]) == usual]
    phases = []
    for n, stack in enumerate(stacks):
        files = tuple(dict.fromkeys(one.path for one in stack))
        inside = _stacks(files)
        volume = [other[0] for other in inside].index(stack[0]) if len(inside) > 1 else None
        phases.append(PhaseSource(stack[0].label[1] if stack[0].label else str(n), files, volume))
    return tuple(phases)


def _planes(stack: Stack) -> list[np.ndarray]:
    frames = {path: _frames(slices_in(path)) for path in {one.path for one in stack}}
    return [frames[one.path][one.frame] for one in stack]


def _frames(slices: Sequence[Slice]) -> np.ndarray:
    """A file's [frame, row, column] values. pydicom is the quicker, but only GDCM comes with the JPEG codecs."""
    path, shape = slices[0].path, (len(slices), *slices[0].shape)
    try:
        if slices[0].syntax not in PLAIN_SYNTAXES:
            with open_image(path, "GDCMImageIO") as reader:
                return sitk.GetArrayFromImage(reader.Execute()).reshape(shape)
        with warnings.catch_warnings(action="ignore"):
            stored = pydicom.dcmread(path, force=True).pixel_array.reshape(shape)
    except DAMAGE as error:
        raise InputError(f"{path} is cut off, or lacks the grey slices in its header. Export it again.") from error
    slope, intercept = np.array([one.rescale for one in slices], np.float32).T[..., None, None]
    return stored * slope + intercept


def _slice_spacing(places: np.ndarray, where: str) -> float:
    if len(places) < MIN_VOXELS_PER_AXIS:
        raise InputError(f"{where} has only {len(places)} slices. Export the whole series.")
    gaps = np.diff(places[:, 2])
    usual, worst = np.median(gaps), np.argmax(abs(gaps - np.median(gaps)))
    if abs(gaps[worst] - usual) > 0.15 * usual:
        raise InputError(
            f"{where} has missing or unevenly spaced slices: a gap of {gaps[worst]:.3g} mm "
            f"at {places[worst, 2]:.1f} mm, where the others are {usual:.3g} mm. Export the whole series again."
        )
    if np.ptp(places[:, :2], axis=0).max() > 0.5:
        raise InputError(f"{where} was scanned with a tilted gantry. Resample it onto a regular grid.")
    return float(gaps.mean())
