"""Where each fraction lies against the reference."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import moved
from enginekit.progress import Progress
from motionmodel.io.fraction import Fraction
from motionmodel.motion import Tumour
from motionmodel.pipeline.checks import require_overlap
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
        require_overlap(fractions, reference, name)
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


def _anatomy(fraction: Fraction) -> Anatomy:
    return Anatomy(fraction.anatomy(), fraction.mask(), fraction.grid)
