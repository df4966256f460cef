"""DICOM slices sorted into scans and their phases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from enginekit.errors import InputError
from enginekit.folders import natural_key
from enginekit.grid import Grid
from enginekit.images import MIN_VOXELS_PER_AXIS
from enginekit.slices import Slice, slices_in
from enginekit.stacking import read_stack
from motionmodel.io.labels import Label, breathing_order, has_gap, phase_label
from motionmodel.io.names import DERIVED, distinct_parts, pattern, words
from motionmodel.sources import PhaseSource

T = TypeVar("T")
Stack = list[Slice]
NOT_PHASES = DERIVED | {"localizer", "scout", "topogram", "surview", "projection"}
NOT_PHASE_TYPES = NOT_PHASES | {"maximum", "minimum"}
LEAST_UNLABELLED = 4
"""Where other days have labels, fewer unlabelled volumes than this are plain CTs, with and without contrast."""


def find_scans(files: Iterable[Path], where: Path) -> dict[str, tuple[PhaseSource, ...]]:
    """The phases of each scan, in breathing order, by a name such as 2024-03-18. Earlier scans come first."""
    stacks = [stack for stack in _stacks(files) if len(stack) >= MIN_VOXELS_PER_AXIS]
    if len({identity(stack[0]) for stack in stacks} - {""}) > 1:
        raise InputError(f"{where} holds scans of different patients: their IDs differ. Keep one patient to a folder.")
    days = sorted(_grouped(stacks, lambda stack: stack[0].date), key=lambda day: day[0][0].date)
    scans = [scan for day in days for scan in _scans_of_one_day(day, where)]
    if any(map(_is_labelled, scans)):
        scans = [scan for scan in scans if _is_labelled(scan) or _volumes(scan) >= LEAST_UNLABELLED]
    # A single volume, beside a cycle, is a plain CT.
    scans = [scan for scan in scans if len(scan) > 1 or _volumes(scan) >= LEAST_UNLABELLED] or scans
    found = {}
    for day in _grouped(scans, lambda scan: scan[0][0].date):
        date = day[0][0][0].date
        name = f"{date[:4]}-{date[4:6]}-{date[6:]}" if date.isdigit() else "undated"
        for n, scan in enumerate(sorted(day, key=lambda scan: scan[0][0].time), 1):
            found[name if len(day) == 1 else f"{name} scan {n}"] = tuple(map(_phase, scan, range(len(scan))))
    return found


def parts_of_one_scan(a: Sequence[PhaseSource], b: Sequence[PhaseSource]) -> bool:
    """Whether two folders hold different slices of one labelled scan, as an export leaves that starts new folders."""
    one, other = slices_in(a[0].files[0])[0], slices_in(b[0].files[0])[0]
    if not (_label(one) and _label(other)) or (one.date, one.study) != (other.date, other.study):
        return False
    for first, second in ((_stack_of(p), _stack_of(q)) for p in a for q in b if p.label == q.label):
        if first[0].series != second[0].series or len({s.position_lps for s in first + second}) < len(first + second):
            return False
    return True


def identity(one: Slice) -> str:
    return (one.patient_id or one.patient_name).casefold()


def read_phase(phase: PhaseSource) -> tuple[np.ndarray, Grid]:
    return read_stack(_stack_of(phase), f"Phase {phase.label} in {phase.files[0].parent}")


def _scans_of_one_day(stacks: list[Stack], where: Path) -> list[list[Stack]]:
    # Beside labelled phases, a series without a label is a free-breathing or breath-hold scan.
    scans = [_without_odd_ones([stack for stack in stacks if _label(stack[0])]) or stacks]
    for key in (lambda stack: stack[0].study, lambda stack: stack[0].frame_uid):
        scans = [part for scan in scans for part in _parts(scan, key)]
    for label in filter(None, map(_repeated_label, scans)):
        raise InputError(f"{where} has two series for phase {label} of one day. Keep one scan to a folder.")
    return [_in_breathing_order(scan) if _is_labelled(scan) else _unlabelled_cycle(scan) for scan in scans]


def _without_odd_ones(labelled: list[Stack]) -> list[Stack]:
    """A "DIBH 80%" beside a whole cycle that is described otherwise is no phase of it."""
    alike = _grouped(labelled, lambda stack: frozenset(w for w in words(stack[0].description) if len(w) > 2))
    usual = [stack for group in alike if len(group) > 2 for stack in group]
    labels = _labels(usual)
    return (
        usual
        if usual and not any(label.limb for label in labels) and not has_gap([*{label.text for label in labels}])
        else labelled
    )


def _in_breathing_order(scan: list[Stack]) -> list[Stack]:
    return [scan[n] for n in breathing_order(_labels(scan))]


def _labels(scan: Sequence[Stack]) -> list[Label]:
    return [label for stack in scan if (label := _label(stack[0]))]


def _volumes(scan: Sequence[Stack]) -> int:
    """Unsorted cine images are one stack, but many volumes."""
    return sum(len(stack) // len({one.position_lps for one in stack}) for stack in scan)


def _parts(scan: list[Stack], key: Callable[[Stack], Hashable]) -> list[list[Stack]]:
    """Some anonymisers give every series a study and a frame of its own, which says nothing."""
    parts = _grouped(scan, key)
    whole = _is_labelled(scan) and not _repeated_label(scan)
    return [scan] if whole or len(parts) == len(scan) else parts


def _unlabelled_cycle(scan: list[Stack]) -> list[Stack]:
    """The series on the usual grid. Where most are described as CT_00, CT_10 and so on, those alone, by number."""
    scan = max(_grouped(scan, lambda stack: stack[0].plane), key=len)
    alike = max(_grouped(scan, lambda stack: pattern(stack[0].description)), key=len)
    numbers = distinct_parts([stack[0].description for stack in alike])
    if len({stack[0].description for stack in alike}) < max(len(alike), 3) or (
        len(alike) < len(scan) and has_gap(numbers)
    ):
        return scan
    return sorted(alike, key=lambda stack: natural_key(stack[0].description))


def _is_labelled(scan: Sequence[Stack]) -> bool:
    return _label(scan[0][0]) is not None


def _repeated_label(scan: Sequence[Stack]) -> str | None:
    return next((label.text for label, count in Counter(_labels(scan)).items() if count > 1), None)


def _phase(stack: Stack, number: int) -> PhaseSource:
    files, label = tuple(dict.fromkeys(one.path for one in stack)), _label(stack[0])
    inside = _stacks(files)
    volume = [other[0] for other in inside].index(stack[0]) if len(inside) > 1 else None
    return PhaseSource(label.text if label else str(number), files, volume)


def _stack_of(phase: PhaseSource) -> Stack:
    stacks = _stacks(phase.files)
    if not (len(stacks) == 1 if phase.volume is None else phase.volume < len(stacks)):
        raise InputError(f"The files of phase {phase.label}, from {phase.files[0]}, are not one DICOM volume.")
    return stacks[phase.volume or 0]


def _stacks(files: Iterable[Path]) -> list[Stack]:
    """One stack per volume, without averages and MIPs. A file exported twice counts once."""
    slices = {(one.series, one.uid, one.frame, one.position_lps): one for file in files for one in slices_in(file)}
    stacks = _grouped(slices.values(), lambda one: (one.series, _label(one), one.time_index, one.plane))
    return sorted((stack for stack in stacks if not _is_summary(stack[0])), key=_series_order)


def _series_order(stack: Stack) -> tuple:
    first = stack[0]
    return _label(first) or Label(0), first.time_index, first.series_number, natural_key(str(first.path))


def _is_summary(one: Slice) -> bool:
    # A description may begin with a patient's name, in DICOM's caret form, and Ave or Scout are names too.
    described = " ".join(word for word in one.description.split() if "^" not in word)
    return bool(words(described) & NOT_PHASES or words(one.image_type) & NOT_PHASE_TYPES)


def _label(one: Slice) -> Label | None:
    if one.breathing_percent is not None:
        return Label(one.breathing_percent)
    return _label_in(one.description) or _label_in(one.comments)


_label_in = lru_cache(maxsize=1024)(phase_label)


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
