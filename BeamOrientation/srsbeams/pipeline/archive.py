"""A clinic's past plans, from a folder of DICOM-RT files or a table, as lesions."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.progress import SILENT, Progress
from enginekit.rtstruct import Structure, read_structure_set
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.case import Case
from srsbeams.io.beam_tables import read_lesions
from srsbeams.io.headers import Header, find_headers, read_header
from srsbeams.io.rtplan import Beam, Plan, fields_of, read_plan
from srsbeams.io.structures import frame_of, require_same_frame
from srsbeams.lesions import Lesion, Skipped, inputs_of
from srsbeams.settings import MAX_BEAMS, ROLES, Patient
from srsbeams.solids import Solid

NEAR_TARGET_MM = 5


class Archive:
    """Yields each usable lesion, with its case where there is anatomy. ``skipped`` then says what else there was.

    Only one patient is in memory at a time.
    """

    def __init__(self, path: Path, spacing_mm: float, progress: Progress = SILENT) -> None:
        self.skipped: list[Skipped] = []
        self._path, self._spacing_mm, self._progress = path, spacing_mm, progress
        self._identity = _identity([])

    def __iter__(self) -> Iterator[tuple[Lesion, Case | None]]:
        if self._path.is_file() and not read_header(self._path):
            lesions, self.skipped = read_lesions(self._path)
            yield from ((lesion, None) for lesion in self._progress.each(lesions, "Lesion"))
            return
        patients: dict[str, list[Header]] = {}
        for header in find_headers([self._path], self._progress.part(0, 0.05)):
            if header.modality in ("RTPLAN", "RTSTRUCT"):
                patients.setdefault(header.patient_id.strip().casefold() or header.study_uid, []).append(header)
        for number, headers in enumerate(self._progress.part(0.05, 1).each(list(patients.values()), "Patient"), 1):
            yield from self._patient(number, headers)

    def why_so_few(self) -> str:
        if not self.skipped:
            return ""
        shown = "".join(f"\n  {one.source}: {one.reason}" for one in self.skipped[:10])
        return f"\nSkipped ({len(self.skipped)}):{shown}"

    def _patient(self, number: int, headers: list[Header]) -> Iterator[tuple[Lesion, Case]]:
        sets = {header.uid: header.path for header in headers if header.modality == "RTSTRUCT"}
        read = cache(lambda uid: read_structure_set(sets[uid]).structures)
        anatomy_of = cache(lambda uid: Anatomy(_structures(uid, list(sets), read), Patient(()), None, self._spacing_mm))
        seen, self._identity = set(), _identity(headers)
        for path in (header.path for header in headers if header.modality == "RTPLAN"):
            try:
                plan = read_plan(path)
                groups = self._static_groups(plan)
                if groups and plan.structure_set_uid not in sets:
                    raise InputError("The structure set that it refers to is not in the folder.")
                if not groups:
                    continue
                anatomy = anatomy_of(plan.structure_set_uid)
                require_same_frame(anatomy.solids, plan.frame_uid, path)
            except InputError as error:
                self._skip(path, error)
                continue
            for group in groups:
                try:
                    case, beams = _case(anatomy, plan, group), fields_of(group)
                    if (key := (plan.structure_set_uid, case.target.name, beams.tobytes())) in seen:
                        raise InputError(f"An earlier plan has the same beams for '{case.target.name}'.")
                except InputError as error:
                    self._skip(path, error)
                    continue
                seen.add(key)
                yield Lesion(number, case.target.name, inputs_of(case), beams, plan.synthetic), case

    def _static_groups(self, plan: Plan) -> list[list[Beam]]:
        if plan.rejected:
            raise InputError("It was rejected.")
        if plan.position != "HFS":
            raise InputError(f"The patient lies {plan.position}, not head-first supine.")
        if not plan.isocentres():
            raise InputError("It has no treatment beams.")
        groups = []
        for group in plan.isocentres():
            if arcs := sum(beam.kind == "arc" for beam in group):
                self._skip(plan.path, f"{_where(group)} has {arcs} arcs. The networks learn static beams.")
            elif not 2 <= (count := len(fields_of(group))) <= MAX_BEAMS:
                self._skip(plan.path, f"{_where(group)} has {count} beams. The networks learn from 2 to {MAX_BEAMS}.")
            else:
                groups.append(group)
        return groups

    def _skip(self, path: Path, reason: object) -> None:
        """Archives name their files after patients, and a model gets shared, so their names and IDs are blanked."""
        root = f"{self._path if self._path.is_dir() else self._path.parent}{os.sep}"
        self.skipped.append(Skipped(*(self._identity.sub("…", str(text).replace(root, "")) for text in (path, reason))))


def _identity(headers: list[Header]) -> re.Pattern[str]:
    """Matches a patient's ID, and each part of their name."""
    parts = {part for one in headers for part in (one.patient_id.strip(), *re.split(r"[\W_]+", one.patient_name))}
    longest_first = sorted((part for part in parts if len(part) > 1), key=len, reverse=True)
    # A short name is also a piece of ordinary words, so it counts only where it stands alone.
    patterns = [
        re.escape(part) if len(part) > 3 else rf"(?<![^\W_]){re.escape(part)}(?![^\W_])" for part in longest_first
    ]
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _structures(uid: str, uids: list[str], read: Callable[[str], tuple[Structure, ...]]) -> list[Solid]:
    """The plan's own structures, and the organs that it lacks from the patient's other sets on the same scan."""
    solids: list[Solid] = list(read(uid))
    framed = frame_of(solids)
    if not framed:
        raise InputError("Its structure set has no closed contours in a stated frame of reference.")
    for other in (other for other in uids if other != uid):
        have = names.match(solids, {}).roles
        if len(have) == len(ROLES):
            break
        try:
            offered = names.match([one for one in read(other) if one.frame_uid == framed.frame_uid], {}).roles
        except InputError:
            continue
        solids += [solid for role, solid in offered.items() if role not in have]
    return solids


def _where(group: list[Beam]) -> str:
    return "The isocentre at ({:.0f}, {:.0f}, {:.0f}) mm".format(*group[0].isocentre_lps)


def _aimed_at(solids: list[Solid], isocentre_lps: np.ndarray) -> Solid | None:
    """The target that is at the isocentre: a PTV if there is one, and of those the one whose middle is nearest."""
    near = [
        solid
        for solid in names.targets(solids)
        if np.linalg.norm(solid.corners_lps - isocentre_lps, axis=1).min() < NEAR_TARGET_MM
        or (np.isfinite(isocentre_lps).all() and solid.contains(isocentre_lps))
    ]
    near = [solid for solid in near if names.target_kind(solid) == names.target_kind(near[0])]
    return min(near, key=lambda solid: np.linalg.norm(solid.bounds_lps.mean(axis=0) - isocentre_lps), default=None)


def _case(anatomy: Anatomy, plan: Plan, group: list[Beam]) -> Case:
    target = _aimed_at(anatomy.solids, group[0].isocentre_lps)
    if not target:
        raise InputError(f"{_where(group)} lies in no PTV, CTV or GTV with closed contours.")
    if not (dose_gy := plan.dose_gy(target.name, group)):
        raise InputError(f"It states neither a prescription nor beam doses for '{target.name}'.")
    return anatomy.case(target, dose_gy)
