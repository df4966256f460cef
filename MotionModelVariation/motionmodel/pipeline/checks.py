"""That a course's fractions and its tumour belong together."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from enginekit.errors import InputError
from motionmodel.io.fraction import Fraction
from motionmodel.io.phases import first_slices
from motionmodel.motion import Tumour
from motionmodel.sources import Source


def require_one_patient(inputs: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    """By ID, from each fraction's name and record of inputs. A scanner's own IDs need not be those of DICOM."""
    first: dict[str, tuple[str, str]] = {}
    for name, record in inputs:
        if check := record.get("patient"):
            other, expected = first.setdefault(record["kind"], (name, check))
            if check != expected:
                raise InputError(f"{other} and {name} are scans of different patients: their IDs differ. Remove one.")


def require_tumour_inside(tumour: Tumour, name: str, fraction: Fraction) -> None:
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


def require_same_frame(tumour: Tumour, reference: Source) -> None:
    """Positions in one DICOM frame of reference say nothing about another, though they may well lie in the body."""
    frames = {one.frame_uid for one in first_slices(reference.phases)} - {""}
    if tumour.frame_uid and frames and tumour.frame_uid not in frames:
        raise InputError(
            f"{tumour.source} was drawn on another scan than {reference.name}: their frames of reference differ. "
            "Mark the tumour on that fraction's exhale image, or make the scan that it was drawn on the reference."
        )


def require_overlap(fractions: Mapping[str, Fraction], reference: str, name: str) -> None:
    """A volume from projections has the isocentre as its origin, so it need not overlap an image from elsewhere."""
    a, b = fractions[reference], fractions[name]
    if sum(one.record["inputs"]["kind"] == "projections" for one in (a, b)) == 1 and a.has_images and b.has_images:
        return
    if not b.grid.covers(a.grid.with_spacing(2 * a.grid.voxel_mm)).any():
        apart = np.linalg.norm(a.grid.centre_lps - b.grid.centre_lps)
        raise InputError(
            f"The grids of {name} and {reference} do not overlap: their centres are {apart:.0f} mm apart. "
            "Check that both are this patient's, and export them in one coordinate system."
        )
