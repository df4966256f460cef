"""A clinic's past plans, from a folder of DICOM-RT files or a table, as lesions."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from enginekit.dicom import MAX_FILE_BYTES
from enginekit.errors import InputError
from enginekit.progress import SILENT, Progress
from enginekit.room import require_memory
from enginekit.rtstruct import read_structure_set
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.case import CASE_BYTES, Case
from srsbeams.io.beam_tables import read_lesions
from srsbeams.io.headers import Header, find_headers, read_header, without_identity
from srsbeams.io.rtbeam import Beam
from srsbeams.io.rtplan import Plan, fields_of, read_plan
from srsbeams.io.structures import MEMORY_PER_FILE_BYTE, frame_of, require_same_frame
from srsbeams.lesions import Lesion, Skipped, inputs_of
from srsbeams.settings import MAX_BEAMS, ROLES, Patient
from srsbeams.solids import Solid
from srsbeams.workers import share_out

NEAR_TARGET_MM = 5
SETS_IN_MEMORY = 4
LESION_BYTES = 40_000

Use = Callable[[Lesion, Case | None], Any]


class Archive(NamedTuple):
    used: list[Any]
    skipped: list[Skipped]

    def why_so_few(self) -> str:
        shown = "".join(f"\n  {one.source}: {one.reason}" for one in self.skipped[:10])
        return shown and f"\nSkipped ({len(self.skipped)}):{shown}"


def read_archive(path: Path, spacing_mm: float, use: Use, progress: Progress = SILENT) -> Archive:
    """What ``use(lesion, case)`` makes of each usable lesion. It may return ``Skipped``. A table's rows have no case.

    A process holds only one patient's anatomy at a time.
    """
    if path.is_file() and not read_header(path):
        lesions, skipped = read_lesions(path)
        _require_memory(path, len(lesions), 0)
        found = [*skipped, *share_out(lambda lesion: use(lesion, None), lesions, progress, "Lesion")]
    else:
        patients: dict[str, list[Header]] = {}
        headers = find_headers([path], ("RTPLAN", "RTSTRUCT"), progress.part(0, 0.05))
        largest = max((header.path.stat().st_size for header in headers), default=0)
        _require_memory(path, sum(header.modality == "RTPLAN" for header in headers), min(largest, MAX_FILE_BYTES))
        for header in headers:
            patients.setdefault(header.patient_id.strip().casefold() or header.study_uid, []).append(header)
        job = partial(_read_patient, path if path.is_dir() else path.parent, spacing_mm, use)
        each = share_out(job, list(enumerate(patients.values(), 1)), progress.part(0.05, 1), "Patient")
        found = [one for some in each for one in some]
    return Archive(
        [one for one in found if not isinstance(one, Skipped)], [one for one in found if isinstance(one, Skipped)]
    )


def _require_memory(path: Path, plans: int, largest_bytes: int) -> None:
    needed = CASE_BYTES + plans * LESION_BYTES + MEMORY_PER_FILE_BYTE * largest_bytes
    require_memory(needed, f"Using the {plans:,} plans of {path}", "Use a part of them")


def _read_patient(root: Path, spacing_mm: float, use: Use, patient: tuple[int, list[Header]]) -> list[Any]:
    def private(text: str) -> str:
        return without_identity(text.replace(f"{root}{os.sep}", ""), patient[1])

    return [
        Skipped(private(one.source), private(one.reason)) if isinstance(one, Skipped) else use(*one)
        for one in _lesions(*patient, spacing_mm)
    ]


def _lesions(number: int, headers: list[Header], spacing_mm: float) -> Iterator[tuple[Lesion, Case] | Skipped]:
    """One for each isocentre of each of a patient's plans."""
    sets, seen = _StructureSets(headers, spacing_mm), set()
    for path in (header.path for header in headers if header.modality == "RTPLAN"):
        try:
            plan = _usable_plan(path)
        except InputError as error:
            yield Skipped(str(path), str(error))
            continue
        for group in plan.isocentres():
            try:
                beams, case = _static_beams(group), _case(sets, plan, group)
                if (key := (plan.structure_set_uid, case.target.name, beams.tobytes())) in seen:
                    raise InputError(f"An earlier plan has the same beams for '{case.target.name}'.")
            except InputError as error:
                yield Skipped(str(path), str(error))
                continue
            seen.add(key)
            yield Lesion(number, case.target.name, inputs_of(case), beams, plan.synthetic), case


class _StructureSets:
    """One patient's. An anonymised archive may give hundreds the same ID, so only the latest few are kept."""

    def __init__(self, headers: list[Header], spacing_mm: float) -> None:
        self._paths = paths = {header.uid: header.path for header in headers if header.modality == "RTSTRUCT"}
        self._spacing_mm, self._latest = spacing_mm, dict[str, Anatomy]()
        self.read = read = lru_cache(SETS_IN_MEMORY)(lambda uid: read_structure_set(paths[uid]).structures)
        self._frames = cache(lambda uid: {structure.frame_uid for structure in read(uid)})

    def anatomy(self, uid: str) -> Anatomy:
        if uid not in self._paths:
            raise InputError("The structure set that it refers to is not in the folder.")
        if uid not in self._latest:
            self._latest = {uid: Anatomy(self._completed(uid), Patient(()), None, self._spacing_mm)}
        return self._latest[uid]

    def _completed(self, uid: str) -> list[Solid]:
        """The set's own structures, and the organs that it lacks from the other sets on the same scan."""
        solids: list[Solid] = list(self.read(uid))
        if not (framed := frame_of(solids)):
            raise InputError("Its structure set has no closed contours in a stated frame of reference.")
        missing = ROLES.keys() - names.match(solids, {}).roles.keys()
        for other in self._paths:
            try:
                if missing and other != uid and framed.frame_uid in self._frames(other):
                    offered = names.match([one for one in self.read(other) if one.frame_uid == framed.frame_uid], {})
                    solids += [solid for role, solid in offered.roles.items() if role in missing]
                    missing -= offered.roles.keys()
            except InputError:
                continue
        return solids


def _usable_plan(path: Path) -> Plan:
    plan = read_plan(path)
    if reason := plan.unused or plan.problem:
        raise InputError(f"It {reason}.")
    if plan.position not in ("HFS", ""):
        raise InputError(f"The patient lies {plan.position}, not head-first supine.")
    return plan


def _static_beams(group: list[Beam]) -> np.ndarray:
    if arcs := sum(beam.kind == "arc" for beam in group):
        raise InputError(f"{_where(group)} has {arcs} arcs. The networks learn static beams.")
    if not 2 <= len(beams := fields_of(group)) <= MAX_BEAMS:
        raise InputError(f"{_where(group)} has {len(beams)} beams. The networks learn from 2 to {MAX_BEAMS}.")
    return beams


def _case(sets: _StructureSets, plan: Plan, group: list[Beam]) -> Case:
    anatomy, own = sets.anatomy(plan.structure_set_uid), sets.read(plan.structure_set_uid)
    require_same_frame(anatomy.solids, plan.frame_uid, plan.path)
    if not (target := _aimed_at(anatomy.solids, group[0].isocentre_lps)):
        raise InputError(f"{_where(group)} lies in no PTV, CTV or GTV with closed contours.")
    if not (dose_gy := plan.dose_gy(target.name, group, own)):
        raise InputError(f"It states neither a prescription nor beam doses for '{target.name}'.")
    return anatomy.case(target, dose_gy)


def _aimed_at(solids: Sequence[Solid], isocentre_lps: np.ndarray) -> Solid | None:
    """The target that is at the isocentre: a PTV if there is one, and of those the one whose middle is nearest."""
    near = [
        solid
        for solid in names.targets(solids)
        if np.linalg.norm(solid.corners_lps - isocentre_lps, axis=1).min() < NEAR_TARGET_MM
        or solid.contains(isocentre_lps)
    ]
    near = [solid for solid in near if names.target_kind(solid) == names.target_kind(near[0])]
    return min(near, key=lambda solid: np.linalg.norm(solid.bounds_lps.mean(axis=0) - isocentre_lps), default=None)


def _where(group: list[Beam]) -> str:
    return "The isocentre at ({:.0f}, {:.0f}, {:.0f}) mm".format(*group[0].isocentre_lps)
