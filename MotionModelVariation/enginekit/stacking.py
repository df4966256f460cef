"""DICOM slices stacked into a volume."""

import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import RLELossless, UncompressedTransferSyntaxes

from enginekit.dicom import DAMAGE
from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import MIN_VOXELS_PER_AXIS, open_image, require_size
from enginekit.room import require_memory
from enginekit.slices import Slice, slices_in

SAME_PLACE_MM = 0.02
PLAIN_SYNTAXES = (*UncompressedTransferSyntaxes, RLELossless)


def read_stack(slices: Sequence[Slice], where: str) -> tuple[np.ndarray, Grid]:
    """A float32 [k, j, i] volume. The spacing of slices comes from their positions, never from their thickness.

    The slices share one ``plane``. One that was exported twice counts once. ``where`` names them in messages.
    """
    first = slices[0]
    across, down = np.reshape(first.orientation, (2, 3))
    axes = np.column_stack([across, down, np.cross(across, down)])
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-2) or min(first.pixel_mm) <= 0:
        raise InputError(f"{where} has an impossible orientation or pixel size. Export it again.")
    stack = sorted(slices, key=lambda one: one.position_lps @ axes[:, 2])
    places = np.array([one.position_lps for one in stack]) @ axes
    new = np.diff(places[:, 2], prepend=-np.inf) >= SAME_PLACE_MM
    spacing = (*first.pixel_mm[::-1], _slice_spacing(places[new], where))
    grid = Grid((*first.shape[::-1], int(new.sum())), spacing, stack[0].position_lps, tuple(axes.ravel().tolist()))
    require_size(where, math.prod(grid.size))
    require_memory(4.0 * math.prod(grid.size), where, "Export fewer slices")
    volume = np.empty(grid.shape, np.float32)
    for n, (k, plane) in enumerate(zip(np.cumsum(new) - 1, _planes(stack))):
        if new[n]:
            volume[k] = plane
        elif not np.array_equal(plane, volume[k]):
            raise InputError(f"{stack[n - 1].path} and {stack[n].path} are different slices at one place. Remove one.")
    return volume, grid


def _planes(stack: Sequence[Slice]) -> Iterator[np.ndarray]:
    """A file of several frames is decoded once."""
    held: dict[Path, np.ndarray] = {}
    for one in stack:
        stored = held[one.path] if one.path in held else _stored_frames(slices_in(one.path))
        if len(stored) > 1:
            held[one.path] = stored
        slope, intercept = np.float32(one.rescale[0]), np.float32(one.rescale[1])
        yield stored[one.frame].astype(np.float32) * slope + intercept


def _stored_frames(slices: Sequence[Slice]) -> np.ndarray:
    """A file's [frame, row, column] values, not rescaled. pydicom is the quicker, but only GDCM has the JPEG codecs."""
    path, shape = slices[0].path, (len(slices), *slices[0].shape)
    try:
        if slices[0].syntax in PLAIN_SYNTAXES:
            with warnings.catch_warnings(action="ignore"):
                return pydicom.dcmread(path, force=True).pixel_array.reshape(shape)
        with open_image(path, "GDCMImageIO") as reader:
            rescaled = sitk.GetArrayFromImage(reader.Execute()).reshape(shape)
    except DAMAGE as error:
        raise InputError(f"{path} is cut off, or lacks the grey slices in its header. Export it again.") from error
    # GDCM has rescaled every frame as the first.
    return np.rint((rescaled - np.float32(slices[0].rescale[1])) / np.float32(slices[0].rescale[0]))


def _slice_spacing(places: np.ndarray, where: str) -> float:
    if len(places) < MIN_VOXELS_PER_AXIS:
        raise InputError(f"{where} has only {len(places)} slices. Export the whole series.")
    gaps = np.diff(places[:, 2])
    usual, worst = np.median(gaps), np.argmax(abs(gaps - np.median(gaps)))
    drift = abs(places[:, 2] - np.linspace(places[0, 2], places[-1, 2], len(places))).max()
    if abs(gaps[worst] - usual) > 0.15 * usual or drift > 0.5 * usual:
        raise InputError(
            f"{where} has missing or unevenly spaced slices: a gap of {gaps[worst]:.3g} mm "
            f"at {places[worst, 2]:.1f} mm, where the others are {usual:.3g} mm. Export the whole series again."
        )
    if np.ptp(places[:, :2], axis=0).max() > 0.5:
        raise InputError(f"{where} was scanned with a tilted gantry. Resample it onto a regular grid.")
    return float(gaps.mean())
