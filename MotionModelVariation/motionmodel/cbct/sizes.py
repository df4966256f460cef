"""How finely a scan's frames are read, and the memory that a job on them takes."""

import math

from enginekit.grid import Grid
from motionmodel.cbct.geometry import Geometry
from motionmodel.settings import BuildSettings

HELD_BYTES = 400 * 2**20
"""Frames stay in memory up to this size. Past it they are held coarser, and read again for reconstruction."""
PITCH_VOXELS = 0.75
"""The pixels from which the robust method makes its images."""
FIXED_BYTES, RTK_BYTES = 400e6, 800e6
PATIENT_MM2 = 500 * 400
"""The cross-section of the robust method's template."""


def fine_binning(geometry: Geometry, grid: Grid) -> int:
    """Pixels of about half a voxel at the isocentre carry all the detail that the grid can hold."""
    factor = int(grid.spacing_mm[0] / 2 * geometry.magnification / max(geometry.pitch_mm) + 0.25)
    return max(min(factor, min(geometry.shape) // 32), 1)


def held_binning(geometry: Geometry, grid: Grid) -> int:
    return max(fine_binning(geometry, grid), math.ceil(math.sqrt(_bytes(geometry, 1) / HELD_BYTES)))


def view_pitch_mm(grid: Grid) -> float:
    """The robust method keeps no finer pixels than this, at the isocentre."""
    return min(PITCH_VOXELS * grid.spacing_mm[0], 1)


def needed_bytes(geometry: Geometry, grid: Grid, settings: BuildSettings, motion: bool) -> float:
    """A little over the peak that ``scan_sizes.py`` measures. Without ``motion``, the job ends with the images."""
    phases, volume = settings.phases, 4.0 * math.prod(grid.size)
    held, fine = (_bytes(geometry, binning(geometry, grid)) for binning in (held_binning, fine_binning))
    images, fields = (phases + 3) * volume, (3 * phases + 10) * volume * motion
    if settings.method == "paper":
        work = images + max(1.5 * fine / phases, fields + 8 * volume * motion)
    else:
        spacing_mm = grid.spacing_mm[0]
        pixel_mm = fine_binning(geometry, grid) * max(geometry.pitch_mm) / geometry.magnification
        views = 1.25 * fine * min(pixel_mm / view_pitch_mm(grid), 1) ** 2
        template = 4 * PATIENT_MM2 * grid.size[2] * spacing_mm / min(max(spacing_mm, 2), 4) ** 3
        work = views + max((1.5 * phases + 20) * template, images + fields)
    return FIXED_BYTES + RTK_BYTES * (settings.reconstructor == "rtk") + held + work


def _bytes(geometry: Geometry, binning: int) -> float:
    return 4.0 * len(geometry) * math.prod(geometry.shape) / binning**2
