"""A fraction's phase images: finding them among image files, and reading them onto one grid."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.folders import natural_key
from enginekit.grid import Grid
from enginekit.images import image_stem, image_suffix, open_image, read_volumes, volume_count
from enginekit.progress import Progress
from enginekit.room import require_memory
from enginekit.slices import Slice, slices_in
from motionmodel.io.dicom import read_phase
from motionmodel.io.labels import breathing_order, phase_label
from motionmodel.io.names import DERIVED, distinct_parts, pattern, words
from motionmodel.limits import MAX_PHASES
from motionmodel.motion import Phases
from motionmodel.sampling import resample, shrink
from motionmodel.sources import PhaseSource

NOT_SCANS = {"seg", "segmentation", "mask", "label", "labelmap", "dvf", "mode", "shroud", "anatomy"}
NOT_SCANS |= DERIVED | {"tumour", "tumor", "gtv", "itv", "ptv", "roi", "dose"}
LABEL_VALUES = range(128)
WORKING_BYTES_PER_VOXEL = 90


def scan_files(files: Sequence[Path]) -> list[Path]:
    """The image files that are not masks, fields or summaries, in natural order."""
    images = sorted(filter(image_suffix, files), key=lambda path: natural_key(image_stem(path)))
    marks = {path: words(image_stem(path)) & NOT_SCANS for path in images}
    numbered = Counter(pattern(path.name) for path in images)
    # Only what is not one of a numbered series has to be looked into.
    plain = [path for path in images if not marks[path] and (numbered[pattern(path.name)] > 1 or _is_scan(path))]
    # In tumour_0 … tumour_9, the word says what was scanned.
    crops = [path for path in images if marks[path] and marks[path] <= {"tumour", "tumor", "roi"}]
    return crops if len(plain) < 2 <= len(crops) and len({pattern(path.name) for path in crops}) == 1 else plain


def find_phases(files: Sequence[Path]) -> tuple[PhaseSource, ...]:
    """The phases among a folder's files, in breathing order: a 3D file each, or one 4D file."""
    if not files:
        return ()
    if several := [path for path in files if volume_count(path) > 1]:
        if len(files) > 1:
            other = next(path for path in files if path != several[0])
            raise InputError(
                f"{several[0]} holds several volumes, and {other.name} lies beside it. Keep one scan there."
            )
        return tuple(PhaseSource(str(n), (files[0],), n) for n in range(volume_count(files[0])))
    stems = [image_stem(path) for path in files]
    labels = list(filter(None, map(phase_label, stems)))
    if len(set(labels)) == len(files):
        return tuple(PhaseSource(labels[n].text, (files[n],)) for n in breathing_order(labels))
    usual, count = Counter(map(pattern, stems)).most_common(1)[0]
    if 1 < count < len(files):
        stray = next(path for path, stem in zip(files, stems) if pattern(stem) != usual)
        raise InputError(f"{stray} is not named like the phases beside it, so its place is unknown. Rename or move it.")
    if repeated := [path for n, path in enumerate(files) if stems[n] in stems[:n]]:
        raise InputError(f"{repeated[0]} is there in two formats. Keep one file for each phase.")
    return tuple(PhaseSource(label, (path,)) for label, path in zip(distinct_parts(stems), files))


def require_cycle(phases: Sequence[PhaseSource], where: Path) -> None:
    if not 2 <= len(phases) <= MAX_PHASES:
        found = "only one phase" if len(phases) == 1 else f"{len(phases)} phases"
        hint = " Export it sorted by phase, with a series or a label for each." if first_slices(phases[:1]) else ""
        raise InputError(
            f"{where} holds {found}. A motion model needs 2 to {MAX_PHASES} phases of one breathing cycle.{hint}"
        )


def first_slices(phases: Sequence[PhaseSource]) -> list[Slice]:
    """A header of each phase that is DICOM."""
    return [one for phase in phases if not image_suffix(phase.files[0]) for one in slices_in(phase.files[0])[:1]]


def read_phases(sources: Sequence[PhaseSource], spacing_mm: float | None, progress: Progress) -> Phases:
    """All phases on the first one's grid, or on one like it with the given spacing."""
    images: list[np.ndarray] = []
    view = None
    for source, (image, own) in zip(progress.each(sources, "Reading the phases"), _volumes(sources)):
        if not images:
            grid = own.with_spacing(spacing_mm) if spacing_mm else own
            _require_room(grid, len(sources), source.files[0])
        if image.min() == image.max():
            raise InputError(f"Phase {source.label}, {source.files[0]}, is blank. Export it again.")
        if not own.matches(grid):
            seen = own.covers(grid)
            view = seen if view is None else view & seen
            if view.mean() < 0.25:
                raise InputError(
                    f"The grids of {source.files[0]} and {sources[0].files[0]} do not overlap enough. "
                    "The phases of a fraction must come from one scan."
                )
            image = resample(*shrink(image, own, min(grid.spacing_mm)), grid)
        images.append(np.ascontiguousarray(image))
    return Phases(grid, images, [source.label for source in sources], None if view is None or view.all() else view)


def _is_scan(path: Path) -> bool:
    """False of a displacement field, a mask and a label map."""
    with open_image(path) as reader:
        if reader.GetNumberOfComponents() > 1 or reader.GetDimension() > 3:
            return reader.GetNumberOfComponents() != 3 or ".seq." in path.name.lower()
    values = read_volumes(path, thinnest=1, dtype=None)[0]
    marks = np.unique(values[values != 0][::7])
    return bool(values.all()) or not (len(marks) == 1 or np.isin(marks, LABEL_VALUES).all())


def _require_room(grid: Grid, count: int, path: Path) -> None:
    if min(grid.size) < 4:
        raise InputError(f"The spacing leaves {path} with only {min(grid.size)} voxels across. Choose a smaller one.")
    require_memory(np.prod(grid.size, dtype=float) * (16 * count + WORKING_BYTES_PER_VOXEL), f"Modelling {path}")


def _volumes(sources: Sequence[PhaseSource]) -> Iterator[tuple[np.ndarray, Grid]]:
    held = None
    for source in sources:
        path = source.files[0]
        if not image_suffix(path):
            yield read_phase(source)
            continue
        if path != held:
            held, (volumes, grid) = path, read_volumes(path)
        if not (len(volumes) == 1 if source.volume is None else source.volume < len(volumes)):
            raise InputError(f"{path} holds {len(volumes)} volumes. Say which of them is phase {source.label}.")
        yield volumes[source.volume or 0], grid
