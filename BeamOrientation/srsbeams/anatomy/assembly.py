"""From a patient's structures to the case of each lesion."""

from collections.abc import Sequence

import numpy as np

from enginekit.errors import InputError
from srsbeams.anatomy import head, names
from srsbeams.case import Case, Head, Region
from srsbeams.settings import DOSE_RANGE_GY, ORGANS, Patient, require_range
from srsbeams.solids import Solid, Volume

DENSITY_MM = 2.0
COARSE_DENSITY_MM = 4.0
"""Enough for the middle of the head and for choosing beams, though not for dose."""
TARGET_POINTS = 20_000
WIDEST_TARGET_MM = 200


class Anatomy:
    """One patient. What the lesions have in common is worked out once."""

    def __init__(
        self, solids: Sequence[Solid], patient: Patient, ct: Volume | None = None, spacing_mm: float = DENSITY_MM
    ) -> None:
        self.solids, self._patient = list(solids), patient
        self._targets: dict[Solid, Region] = {}
        matching = names.match(solids, patient.organs)
        self.roles, self._notes = matching.roles, matching.notes
        body = self.roles.get("body")
        if ct:
            density = head.ct_density(ct, body, str(patient.ct))
        elif body:
            density = head.water_density(body, spacing_mm)
        else:
            density = head.estimated_density(solids, spacing_mm)
            self._notes.append("There is no body outline or CT. The head's shape is estimated, so depths are rough.")
        avoided = dict.fromkeys([*matching.stand_ins, *(names.find(solids, name) for name in patient.avoid)])
        self.head = Head(
            density,
            {role: Region.of(solid) for role, solid in self.roles.items() if role in ORGANS},
            tuple(map(Region.of, avoided)),
            patient.position or "HFS",
        )
        for region in self.head.organs.values():
            if body and not self._in_head(region):
                raise InputError(
                    f"{region.solid.source}: '{region.name}' lies outside the head. "
                    "Use structures that were drawn on the same scan."
                )

    def case(self, target: Solid, dose_gy: float) -> Case:
        require_range("The prescription in Gy", dose_gy, *DOSE_RANGE_GY)
        if np.ptp(target.bounds_lps, axis=0).max() > WIDEST_TARGET_MM or target in self.roles.values():
            raise InputError(f"{target.source}: '{target.name}' is an organ, or too large. Choose a lesion as target.")
        region = self._target(target)
        if not self._in_head(region):
            raise InputError(f"{target.source}: '{target.name}' lies outside the head. Choose another target.")
        if self._patient.other_targets is not None:
            others = [names.find(self.solids, name) for name in self._patient.other_targets]
        else:
            others = self._separate_targets(target)
        nearest = sorted(set(others) - {target}, key=lambda other: (_distance(other, target), other.name))
        notes = [
            f"The target overlaps '{organ.name}', which no choice of beams can spare there."
            for organ in self.head.organs.values()
            if organ.solid.contains(region.points_lps[:2000]).any()
        ]
        if not target.contains(region.centre_lps):
            notes.append(
                "The target's centre, which is the isocentre, lies outside it. Lesions conform better if planned apart."
            )
        return Case(self.head, region, dose_gy, tuple(map(self._target, nearest[:2])), (*self._notes, *notes))

    def _target(self, solid: Solid) -> Region:
        if solid not in self._targets:
            self._targets[solid] = Region.of(solid, TARGET_POINTS)
        return self._targets[solid]

    def _in_head(self, region: Region) -> bool:
        return bool(np.mean(self.head.density.nearest(region.points_lps[:500]) > 0) > 0.25)

    def _separate_targets(self, target: Solid) -> list[Solid]:
        """The other targets of its kind. One whose box holds a smaller one's middle is a sum or a copy."""
        kind = names.target_kind(target) or "PTV"
        peers = [solid for solid in names.targets(self.solids) if names.target_kind(solid) == kind]
        kept = [target]
        for peer in sorted(peers, key=lambda solid: np.ptp(solid.bounds_lps, axis=0).sum()):
            if not any(_holds(peer, other) or _holds(other, peer) for other in kept):
                kept.append(peer)
        return kept[1:]


def _distance(first: Solid, second: Solid) -> float:
    return float(np.linalg.norm((first.bounds_lps - second.bounds_lps).mean(axis=0)))


def _holds(outer: Solid, inner: Solid) -> bool:
    middle = inner.bounds_lps.mean(axis=0)
    return bool(((outer.bounds_lps[0] < middle) & (middle < outer.bounds_lps[1])).all())
