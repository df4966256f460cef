"""From a fraction's source to its phases and their motion, by the paper's method or the robust one."""

from itertools import pairwise

import numpy as np

from enginekit.errors import InputError
from enginekit.progress import Progress
from motionmodel.io.fields import read_fields
from motionmodel.io.phases import read_phases
from motionmodel.motion import Motion, Phases
from motionmodel.pipeline import projections, robust
from motionmodel.registration.demons import register
from motionmodel.registration.exhale import find_exhale
from motionmodel.registration.rigid import Anatomy, align_bone, likeness, unlike
from motionmodel.sampling import resample
from motionmodel.settings import BuildSettings
from motionmodel.sources import Source
from motionmodel.tissue import coarsened, find_mask

CHECKED_VOXELS = 100_000


def from_projections(scan: projections.SortedScan, settings: BuildSettings, progress: Progress) -> Motion:
    if settings.method == "paper":
        return _paper(projections.reconstruct_phases(scan, settings, progress.part(0, 0.4)), progress.part(0.4, 1))
    return robust.from_projections(scan, settings, progress)


def notes_on(scan: projections.SortedScan) -> dict[str, str]:
    return {"signal_note": scan.signal_note, "position_note": scan.position_note}


def from_images(phases: Phases, settings: BuildSettings, progress: Progress) -> Motion:
    if settings.method == "paper":
        return _paper(phases, progress)
    return robust.from_images(phases, progress)


def from_fields(source: Source, progress: Progress) -> Motion:
    """With the phase images that lie beside the fields: all of them, the reference's alone, or none."""
    fields, grid, view = read_fields(source.fields, progress.part(0, 0.7))
    images = []
    if len(source.phases) in (1, len(fields) + 1):
        read = read_phases(source.phases, None, progress.part(0.7, 1))
        view &= read.grid.covers(grid)
        if not view.any():
            raise InputError(
                f"The grids of the images and the fields in {source.path} do not overlap. Remove the images."
            )
        images = [resample(image, read.grid, grid) for image in read.images]
    elif source.phases:
        raise InputError(
            f"{source.path} holds {len(source.phases)} phase images and {len(fields)} fields. "
            "Keep one image more than there are fields, or the reference's alone, or none."
        )
    return Motion(Phases(grid, images, [str(n) for n in range(len(fields) + 1)], view), fields)


def ordered_phases(source: Source, settings: BuildSettings, progress: Progress) -> tuple[Phases, int]:
    """A fraction's phase images with the reference first, and which of the input's phases that is."""
    first = settings.reference_phase
    if first is not None and not 0 <= first < len(source.phases):
        raise InputError(
            f"{source.path} has no phase {first}. The reference phase must be from 0 to {len(source.phases) - 1}."
        )
    phases = read_phases(source.phases, settings.spacing_mm, progress.part(0, 0.6))
    _require_one_anatomy(phases, source)
    if first is None:
        progress(0.6, "Finding peak exhale")
        first = find_exhale(phases)
    order = np.roll(range(len(phases.images)), -first)
    return Phases(phases.grid, [phases.images[n] for n in order], [phases.labels[n] for n in order], phases.view), first


def _require_one_anatomy(phases: Phases, source: Source) -> None:
    """Each phase must resemble the one before, as it lies or once aligned."""
    rough = coarsened(phases, CHECKED_VOXELS)
    anatomies = [Anatomy(image, find_mask(image, rough.grid, rough.view), rough.grid) for image in rough.images]
    for n, (before, this) in enumerate(pairwise(anatomies)):
        if unlike(likeness(before, this, np.eye(4))) and unlike(likeness(before, this, align_bone(before, this))):
            a, b = source.phases[n : n + 2]
            raise InputError(
                f"Phases {a.label} and {b.label} ({a.files[0]}, {b.files[0]}) seem to be scans of different patients: "
                "their anatomy does not match. Keep one scan to a folder."
            )


def _paper(phases: Phases, progress: Progress) -> Motion:
    reference, *others = phases.images
    moving = progress.each(others, "Registering phases")
    return Motion(phases, [register(reference, image, phases.grid, view=phases.view) for image in moving])
