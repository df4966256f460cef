"""Which fractions a file or folder holds, and of what kind. Only names and headers are read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from enginekit.errors import InputError
from enginekit.output import is_output, require_whole
from motionmodel.cbct.export import is_export
from motionmodel.io.course import Course, is_course
from motionmodel.io.fields import field_files
from motionmodel.io.fraction import is_fraction
from motionmodel.io.images import image_stem, image_suffix, volume_count
from motionmodel.io.listing import read_listing
from motionmodel.io.names import entries, files_below, natural_key, pattern
from motionmodel.io.phases import find_phases, require_cycle, scan_files
from motionmodel.limits import MAX_FOLDER_DEPTH, MAX_FRACTIONS
from motionmodel.sources import Source

ACCEPTED = "phase images (DICOM, NRRD, NIfTI or MetaImage), scanner projections, or dvf_*.nrrd fields"


def find_fractions(paths: Sequence[Path]) -> list[Source]:
    """Every fraction at the ``paths``, in order, under names that are distinct and can be folders' names.

    Several 3D image files are the phases of one fraction.
    """
    if len(paths) > 1 and all(path.is_file() and image_suffix(path) and volume_count(path) == 1 for path in paths):
        files = sorted(paths, key=lambda path: natural_key(image_stem(path)))
        sources = [Source(_name(files[0].parent), "images", files[0].parent, phases=find_phases(files))]
    else:
        sources = [source for path in paths for source in _at(path)]
    if not 0 < len(sources) <= MAX_FRACTIONS:
        raise InputError(f"A course has 1 to {MAX_FRACTIONS} fractions, not {len(sources)}. Choose one patient's.")
    named: dict[str, Source] = {}
    for source in sources:
        if source.kind == "images":
            require_cycle(source.phases, source.path)
        base = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]', "_", source.name)[:80].strip(" .") or "fraction"
        names = (base if n == 1 else f"{base} ({n})" for n in range(1, len(sources) + 1))
        name = next(name for name in names if name.casefold() not in named)
        named[name.casefold()] = replace(source, name=name)
    return list(named.values())


def find_scan(path: Path) -> Source:
    first, *others = find_fractions([path])
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} fractions, such as {first.name} and {others[0].name}. "
            "Choose one of them, or use `run` for the whole course."
        )
    return first


def reference_of(sources: Sequence[Source], name: str | None) -> Source:
    for source in sources:
        if name is None or source.name.casefold() == name.casefold():
            return source
    raise InputError(f"No fraction is named {name}. Choose from {', '.join(source.name for source in sources)}.")


def _at(path: Path) -> list[Source]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        found = _in_folder(path)
    elif path.suffix.lower() == ".json":
        found = [one if one.phases else _located(one) for one in read_listing(path)]
    elif image_suffix(path):
        found = [_image_file(path)]
    else:
        found = _dicom(path, [path])
    if not found:
        raise InputError(f"{path} holds no scan. Choose {ACCEPTED}.")
    return found


def _located(listed: Source) -> Source:
    if listed.path.suffix.lower() == ".json":
        raise InputError(f"{listed.path} is a list of fractions inside another. Name the fraction's folder.")
    return replace(
        find_scan(listed.path), name=listed.name, reference_phase=listed.reference_phase, signal=listed.signal
    )


def _in_folder(folder: Path) -> list[Source]:
    require_whole(folder)
    if is_course(folder):
        course = Course.open(folder)
        return [Source(name, "built", course.fraction(name).folder) for name in course.names]
    if found := _without_dicom(folder, 0):
        # Beside them, other days may be DICOM.
        places = {one.path.relative_to(folder).parts[:1] for one in found}
        others = [] if () in places else [sub for sub in _folders(folder) if (sub.name,) not in places]
        found += [one for sub in others for one in _dicom(sub) if _usable(one) or _named_like(sub, found)]
    else:
        found = [] if (folder / "DICOMDIR").exists() else [one for sub in _folders(folder) for one in _dicom(sub)]
        if not any(_usable(one) for one in found):
            return _dicom(folder)
        cycles = [one for one in found if _usable(one)]
        found = [one for one in found if one in cycles or _named_like(one.path, cycles)]
        found += [one for one in _dicom(folder, _files(folder)) if _usable(one)]
    for sub in _folders(folder) if found[0].path != folder else []:
        if _named_like(sub, found) and not any(one.path.is_relative_to(sub) for one in found):
            raise InputError(f"{sub} holds no scan, unlike the folders beside it. Add {ACCEPTED}, or remove it.")
    return _in_order(found, folder)


def _without_dicom(folder: Path, depth: int) -> list[Source]:
    """What a folder holds itself comes first. Phase images give way only to several fractions below them."""
    name, files = _name(folder), _files(folder)
    if depth > MAX_FOLDER_DEPTH:
        raise InputError(f"{folder} is over {MAX_FOLDER_DEPTH} folders deep. Choose the scan's own folder.")
    if is_fraction(folder):
        return [Source(name, "built", folder)]
    if is_export(folder):
        return [Source(name, "projections", folder)]
    images = scan_files(files)
    if fields := field_files(files):
        phases = [path for path in images if re.match(r"phase[\W_]*\d", path.name, re.IGNORECASE)]
        return [Source(name, "fields", folder, phases=find_phases(phases), fields=tuple(fields))]
    inner = [sub for sub in _folders(folder) if not folder.resolve().is_relative_to(sub.resolve())]
    below = [one for sub in inner for one in _without_dicom(sub, depth + 1)]
    below = [one for one in below if _usable(one) or _named_like(one.path, list(filter(_usable, below)))] or below
    cycles = [_image_file(path) for path in images if volume_count(path) > 1]
    if len(cycles) > 1 or sum(map(_usable, below)) > 1 or not images or (len(images) == 1 and any(map(_usable, below))):
        found = cycles + below
        if depth:
            return [replace(one, name=f"{name} {one.name}" if len(found) > 1 else name) for one in found]
        return found
    # A lone image may be a mask or a planning CT beside DICOM.
    if not cycles and len(images) == 1 and _dicom(folder):
        return []
    return [Source(name, "images", folder, phases=find_phases(images))]


def _dicom(where: Path, files: Sequence[Path] | None = None) -> list[Source]:
    from motionmodel.io.dicom import find_days

    days = find_days(files_below(where) if files is None else files, where)
    # A day with one volume, beside days with a cycle, is a plain CT.
    days = {day: phases for day, phases in days.items() if len(phases) > 1} or days
    return [
        Source(day if len(days) > 1 else _name(where), "images", where, day, phases) for day, phases in days.items()
    ]


def _image_file(path: Path) -> Source:
    return Source(image_stem(path), "images", path, phases=find_phases([path]))


def _usable(source: Source) -> bool:
    return source.kind != "images" or len(source.phases) > 1


def _named_like(folder: Path, sources: Sequence[Source]) -> bool:
    """Whether a folder is numbered as some fraction is, and so was meant to hold one."""
    return pattern(folder.name) in {pattern(one.name) for one in sources}


def _in_order(sources: list[Source], folder: Path) -> list[Source]:
    """By date where each has its own, or else as the folder lists them."""
    dates = {one.date for one in sources}
    if len(dates) == len(sources) and all(date[:1].isdigit() for date in dates):
        return sorted(sources, key=lambda one: one.date)
    places = [(path.name,) for path in entries(folder)]
    return sorted(sources, key=lambda one: [(), *places].index(one.path.relative_to(folder).parts[:1]))


def _name(path: Path) -> str:
    return path.resolve().name if path.name in ("", "..") else path.name


def _files(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_file()]


def _folders(folder: Path) -> list[Path]:
    """Without those that hold a course's or a cohort's results, or an unfinished job's."""
    found = [path for path in entries(folder) if path.is_dir() and not is_course(path)]
    return [
        path
        for path in found
        if not is_output(path) or (path / "mean.nrrd").exists() or (path / "phase_0.nrrd").exists()
    ]
