"""The marked tumour, placed in the reference fraction's exhale image."""

from dataclasses import replace

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from motionmodel.io.fraction import Fraction
from motionmodel.io.phases import first_slices
from motionmodel.motion import Tumour
from motionmodel.sampling import sample
from motionmodel.sources import Source

MARGIN_MM = 10.0


def require_same_frame(tumour: Tumour, reference: Source) -> None:
    """Positions in one DICOM frame of reference say nothing about another, though they may well lie in the body."""
    frames = {one.frame_uid for one in first_slices(reference.phases)} - {""}
    if tumour.frame_uid and frames and tumour.frame_uid not in frames:
        raise InputError(
            f"{tumour.source} was drawn on another scan than {reference.name}: their frames of reference differ. "
            "Mark the tumour on that fraction's exhale image, or make the scan that it was drawn on the reference."
        )


def at_exhale(tumour: Tumour, reference: Source, fraction: Fraction) -> Tumour:
    """A tumour that was drawn on another phase's series is carried back by that phase's field.

    An ITV or PTV covers all phases, whichever it was drawn on.
    """
    _require_inside(tumour, reference.name, fraction)
    drawn_on = [n for n, one in enumerate(first_slices(reference.phases)) if one.series == tumour.series_uid]
    if len(drawn_on) != 1 or tumour.kind in ("ITV", "PTV") or drawn_on[0] == fraction.record["reference_phase"]:
        return tumour
    field = fraction.field((drawn_on[0] - fraction.record["reference_phase"]) % fraction.phase_count)
    shift = np.zeros(3)
    for _ in range(10):
        shift = sample(field, fraction.grid, tumour.centre_lps - shift)
    grid = Grid.around(
        tumour.grid.corners_lps - shift, 1.5 * tumour.grid.voxel_mm, min(MARGIN_MM, 20 * tumour.grid.voxel_mm)
    )
    points = grid.points(np.ones(grid.shape, bool))
    mask = tumour.contains(points + sample(field, fraction.grid, points)).reshape(grid.shape)
    return replace(tumour, grid=grid, mask=np.pad(mask[1:-1, 1:-1, 1:-1], 1))


def _require_inside(tumour: Tumour, name: str, fraction: Fraction) -> None:
    if fraction.grid.contains(tumour.points_lps).mean() < 0.5 and not fraction.grid.contains(tumour.centre_lps):
        low, high = fraction.grid.corners_lps.min(0), fraction.grid.corners_lps.max(0)
        spans = ", ".join(f"{axis} {a:.0f} to {b:.0f}" for axis, a, b in zip("LPS", low, high))
        centre = ", ".join(f"{axis} {mm:.0f}" for axis, mm in zip("LPS", tumour.centre_lps))
        raise InputError(
            f"{tumour.source} is outside the image of {name}: its centre is at {centre} mm, "
            f"and the image spans {spans}. Mark the tumour on that fraction's exhale image."
        )
    if not fraction.mask()[tumour.on(fraction.grid)].any():
        raise InputError(
            f"{tumour.source} is outside the body or the field of view in {name}. "
            "Mark the tumour on that fraction's exhale image."
        )
