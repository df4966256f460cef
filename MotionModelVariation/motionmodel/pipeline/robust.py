"""The robust method."""

from enginekit.progress import SILENT, Progress
from motionmodel.motion import Motion, Phases
from motionmodel.pipeline.projections import SortedScan, reconstruct_phases
from motionmodel.registration.demons import register
from motionmodel.settings import BuildSettings


def from_projections(scan: SortedScan, settings: BuildSettings, progress: Progress = SILENT) -> Motion:
    return from_images(reconstruct_phases(scan, settings, progress.part(0, 0.4)), progress.part(0.4, 1))


def from_images(phases: Phases, progress: Progress = SILENT) -> Motion:
    reference, *others = phases.images
    moving = progress.each(others, "Registering phases")
    return Motion(phases, [register(reference, image, phases.grid, view=phases.view) for image in moving])
