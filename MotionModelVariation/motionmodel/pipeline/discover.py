"""Which fractions the paths that a user gives stand for. Only names and headers are read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from enginekit.errors import InputError
from enginekit.folders import natural_key
from enginekit.images import image_stem, image_suffix, volume_count
from motionmodel.io.listing import read_listing
from motionmodel.io.names import without_person
from motionmodel.io.phases import find_phases, first_slices, require_cycle
from motionmodel.limits import MAX_FRACTIONS
from motionmodel.pipeline.course_folder import ACCEPTED, dicom_scans, folder_name, fractions_in, image_file
from motionmodel.sources import Source, free_name


def find_fractions(paths: Sequence[Path]) -> list[Source]:
    """Every fraction at the ``paths``, in order, under names that are distinct and can be folders' names.

    Several 3D image files are the phases of one fraction.
    """
    if len(paths) > 1 and all(path.is_file() and image_suffix(path) and volume_count(path) == 1 for path in paths):
        files = sorted(paths, key=lambda path: natural_key(image_stem(path)))
        sources = [Source(folder_name(files[0].parent), "images", files[0].parent, phases=find_phases(files))]
    else:
        sources = [source for path in paths for source in _at(path)]
    if not 0 < len(sources) <= MAX_FRACTIONS:
        raise InputError(f"A course has 1 to {MAX_FRACTIONS} fractions, not {len(sources)}. Choose one patient's.")
    people = {one.person for source in sources for one in first_slices(source.phases[:1])}
    named: list[Source] = []
    for source in sources:
        if source.kind == "images":
            require_cycle(source.phases, source.path)
        name = source.name
        for person in people:
            name = without_person(name, person)
        named.append(replace(source, name=free_name(name or source.date or "fraction", [one.name for one in named])))
    return named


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
        found = fractions_in(path)
    elif path.suffix.lower() == ".json":
        found = [one if one.phases else _located(one) for one in read_listing(path)]
    elif image_suffix(path):
        found = [image_file(path)]
    else:
        found = dicom_scans(path, [path])
    if not found:
        raise InputError(f"{path} holds no scan. Choose {ACCEPTED}.")
    return found


def _located(listed: Source) -> Source:
    if listed.path.suffix.lower() == ".json":
        raise InputError(f"{listed.path} is a list of fractions inside another. Name the fraction's folder.")
    return replace(
        find_scan(listed.path), name=listed.name, reference_phase=listed.reference_phase, signal=listed.signal
    )
