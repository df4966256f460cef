"""The fractions in a folder. Those that go by file names are looked for first, and then DICOM in what is left."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from enginekit.errors import InputError
from enginekit.folders import entries, files_below, require_shallow
from enginekit.images import image_stem, volume_count
from enginekit.output import is_output, require_whole
from motionmodel.cbct.export import is_export
from motionmodel.io.course import Course, is_course
from motionmodel.io.dicom import LEAST_UNLABELLED, find_scans, parts_of_one_scan
from motionmodel.io.fields import field_files
from motionmodel.io.fraction import is_fraction
from motionmodel.io.names import pattern
from motionmodel.io.phases import find_phases, first_slices, scan_files
from motionmodel.limits import MAX_FILES
from motionmodel.sources import Source

ACCEPTED = "phase images (DICOM, NRRD, NIfTI or MetaImage), scanner projections, or dvf_*.nrrd fields"


def fractions_in(folder: Path) -> list[Source]:
    require_whole(folder)
    if is_course(folder):
        course = Course.open(folder)
        return [Source(name, "built", course.fraction(name).folder) for name in course.names]
    named = _by_file_names(folder, 0)
    if len(named) == 1 and named[0].path == folder and _is_whole(named[0]):
        return named
    found = _meant(named + _by_dicom_headers(folder, list(filter(_is_scan, named))))
    for sub in _folders(folder):
        if _named_like(sub.name, [one for one in found if one.path != folder]) and not _holds(sub, found):
            raise InputError(f"{sub} holds no scan, unlike the folders beside it. Add {ACCEPTED}, or remove it.")
    return _in_order([replace(one, incidental=one.kind == "built") for one in found], folder)


def dicom_scans(where: Path, files: Iterable[Path] | None = None) -> list[Source]:
    """The scans in the given files, or in all below the folder. Several go by their dates, and one by ``where``."""
    scans = find_scans(files_below(where, MAX_FILES) if files is None else files, where)
    return [
        Source(date if len(scans) > 1 else folder_name(where), "images", where, date, phases)
        for date, phases in scans.items()
    ]


def image_file(path: Path) -> Source:
    return Source(image_stem(path), "images", path, phases=find_phases([path]))


def folder_name(path: Path) -> str:
    return path.resolve().name if path.name in ("", "..") else path.name


def _by_file_names(folder: Path, depth: int) -> list[Source]:
    """The folder itself if it is a fraction, or else its 4D files and the fractions below it."""
    require_shallow(folder, depth)
    name, files = folder_name(folder), _files(folder)
    if is_fraction(folder):
        return [Source(name, "built", folder)]
    if is_export(folder):
        return [Source(name, "projections", folder)]
    images = scan_files(files)
    if fields := field_files(files):
        phases = [path for path in images if re.match(r"phase[\W_]*\d", path.name, re.IGNORECASE)]
        return [Source(name, "fields", folder, phases=find_phases(phases), fields=tuple(fields))]
    # A link back up would never end.
    inner = [sub for sub in _folders(folder) if not folder.resolve().is_relative_to(sub.resolve())]
    below = _meant([one for sub in inner for one in _by_file_names(sub, depth + 1)])
    cycles = [image_file(path) for path in images if volume_count(path) > 1]
    # A folder's own phases give way to a course below them, and a lone image to any fraction.
    if len(cycles) < 2 and sum(map(_is_whole, below)) < min(len(images), 2):
        return [Source(name, "images", folder, phases=find_phases(images))]
    found = cycles + below
    return [replace(one, name=f"{name} {one.name}" if len(found) > 1 else name) for one in found] if depth else found


def _by_dicom_headers(folder: Path, other_scans: Sequence[Source]) -> list[Source]:
    """The folder is one export, or else each of its sub-folders is."""
    if not other_scans and _has_index(folder):
        return dicom_scans(folder)
    apart = [one for sub in _folders(folder) if not _holds(sub, other_scans) for one in dicom_scans(sub)]
    if not other_scans and _is_one_export(apart):
        return dicom_scans(folder)
    return apart + dicom_scans(folder, _files(folder))


def _has_index(folder: Path) -> bool:
    return any(path.name.upper() == "DICOMDIR" for path in _files(folder))


def _is_one_export(in_sub_folders: Sequence[Source]) -> bool:
    """Whether the sub-folders hold only phases or parts of scans, and not a scan each."""
    if not any(map(_is_whole, in_sub_folders)):
        return True
    pairs = combinations(in_sub_folders, 2)
    return any(a.path != b.path and parts_of_one_scan(a.phases, b.phases) for a, b in pairs)


def _is_whole(source: Source) -> bool:
    return source.kind != "images" or len(source.phases) > 1


def _is_scan(source: Source) -> bool:
    return source.kind != "built" and _is_whole(source)


def _meant(sources: list[Source]) -> list[Source]:
    """Without plain CTs, and without a model that was built into the folder of its own scan."""
    scans = list(filter(_is_scan, sources))
    least = LEAST_UNLABELLED if any(one.date and _is_labelled(one) for one in scans) else 2
    plain = [
        one for one in sources if not _is_whole(one) or (one.date and not _is_labelled(one) and len(one.phases) < least)
    ]
    sure = [one for one in sources if one not in plain]

    def is_meant(one: Source) -> bool:
        if one in plain:
            # Numbered as the others are, it is a day that has lost its other phases.
            return _named_like(one.name, sure) and bool(one.date or not _holds(one.path, sure))
        return one.kind != "built" or sum(one.path.is_relative_to(scan.path) for scan in scans) != 1

    return list(filter(is_meant, sources)) or sources


def _is_labelled(source: Source) -> bool:
    return "%" in source.phases[0].label


def _named_like(name: str, sources: Sequence[Source]) -> bool:
    return pattern(name) in {pattern(one.name) for one in sources}


def _holds(folder: Path, sources: Sequence[Source]) -> bool:
    return any(one.path.is_relative_to(folder) for one in sources)


def _in_order(sources: list[Source], folder: Path) -> list[Source]:
    """By date and time where all have one, or else as the folder lists them. One date for all is an anonymiser's."""
    places = [(), *((path.name,) for path in entries(folder))]
    listed = sorted(sources, key=lambda one: places.index(one.path.relative_to(folder).parts[:1]))
    if not all(one.date[:1].isdigit() for one in sources):
        return listed
    times = {one: first_slices(one.phases[:1])[0].when for one in sources}
    return sorted(listed, key=times.__getitem__) if len({when[0] for when in times.values()}) > 1 else listed


def _files(folder: Path) -> list[Path]:
    return list(filter(Path.is_file, entries(folder)))


def _folders(folder: Path) -> list[Path]:
    """Of result folders, only a fraction's and a reconstruction's are inputs."""
    return [
        path
        for path in filter(Path.is_dir, entries(folder))
        if not is_course(path) and (not is_output(path) or is_fraction(path) or (path / "phase_1.nrrd").exists())
    ]
