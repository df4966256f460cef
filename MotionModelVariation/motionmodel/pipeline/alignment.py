"""Where each fraction lies against the reference, and the checks that they belong together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from enginekit.errors import InputError
from enginekit.progress import Progress
from motionmodel.grid import moved
from motionmodel.io.fraction import Fraction
from motionmodel.motion import Tumour
from motionmodel.registration.rigid import Anatomy, align_bone, align_tumour, likeness, unlike
from motionmodel.settings import ALIGNMENTS, CompareSettings
from motionmodel.threads import each

AT_ONCE = 2


@dataclass
class Placement:
    transforms: dict[str, np.ndarray]
    """By alignment, from the reference's LPS to this fraction's."""
    likeness: float | None = None
    on_bone: bool | None = None
    """False where there was too little bone, and the bone alignment is of all the anatomy."""

    def baseline_shift_lps(self, tumour: Tumour | None) -> np.ndarray | None:
        if not tumour or not self.on_bone:
            return None
        against_bone = np.linalg.inv(self.transforms["bone"]) @ self.transforms["tumour"]
        return moved(against_bone, tumour.centre_lps) - tumour.centre_lps


def chosen_alignments(fractions: Mapping[str, Fraction], tumour: Tumour | None, settings: CompareSettings) -> list[str]:
    wanted = [alignment for alignment in ALIGNMENTS if alignment in settings.alignments]
    if blind := [name for name, fraction in fractions.items() if not fraction.has_images]:
        if set(wanted) - {"none"}:
            raise InputError(
                f"{blind[0]} has fields but no images, so it cannot be aligned on {wanted[0]}. "
                "Put its phase_0 image beside the fields, or use --alignment none."
            )
        return ["none"]
    return wanted or ["bone", "tumour"][: 2 if tumour else 1]


def align(
    fractions: Mapping[str, Fraction], reference: str, tumour: Tumour | None, alignments: list[str], progress: Progress
) -> dict[str, Placement]:
    """Unless no alignment is wanted, both are made, since the baseline shift is their difference."""
    keys = [] if alignments == ["none"] else ["bone", "tumour"][: 2 if tumour else 1]
    placed = {name: Placement(dict.fromkeys(keys + ["none"] * ("none" in alignments), np.eye(4))) for name in fractions}
    later = [name for name in fractions if name != reference]
    progress(0, "Aligning the fractions")
    fixed = _anatomy(fractions[reference]) if later and fractions[reference].has_images else None

    def place(name: str) -> None:
        _require_overlap(fractions, reference, name)
        if fixed is None or not fractions[name].has_images:
            return
        moving, own = _anatomy(fractions[name]), placed[name]
        bone = align_bone(fixed, moving)
        own.likeness = likeness(fixed, moving, bone)
        if unlike(own.likeness):
            raise InputError(
                f"{name} and {reference} seem to be scans of different patients, or of different parts of the body: "
                f"once aligned, their anatomy correlates by only {own.likeness:.2f}. "
                "Check the scans and the patient position."
            )
        if keys:
            own.transforms["bone"], own.on_bone = bone, fixed.has_bone and moving.has_bone
        if keys and tumour:
            own.transforms["tumour"] = align_tumour(fixed, moving, tumour, bone)

    for start in progress.each(range(0, len(later), AT_ONCE), "Aligning the fractions"):
        each(place, later[start : start + AT_ONCE])
    return placed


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


def _anatomy(fraction: Fraction) -> Anatomy:
    return Anatomy(fraction.anatomy(), fraction.mask(), fraction.grid)


def _require_overlap(fractions: Mapping[str, Fraction], reference: str, name: str) -> None:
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
