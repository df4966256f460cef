"""Jobs that end with images, and build no model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import write_image
from enginekit.output import output_folder
from enginekit.progress import Progress
from motionmodel.io.fraction import Fraction, write_phases, write_scan_record
from motionmodel.pipeline import measuring, projections, robust
from motionmodel.pipeline.computing import computing
from motionmodel.pipeline.fingerprints import own_settings, settings_record, source_paths
from motionmodel.settings import BuildSettings
from motionmodel.sources import Source


def reconstruct(source: Source, out: Path, settings: BuildSettings, progress: Progress) -> list[Path]:
    """Returns the images' files."""
    if source.kind != "projections":
        raise InputError(f"{source.path} holds no projections. Choose a scanner's export, or use `build`.")
    settings, method = own_settings(source, settings), projections if settings.method == "paper" else robust
    with (
        output_folder(out, "reconstruction", source_paths(source, settings)) as output,
        computing(progress) as progress,
    ):
        scan = projections.prepare(source.path, settings, progress.part(0, 0.3), motion=False)
        projections.write_signal(scan, output.staging)
        write_phases(output.staging, method.reconstruct_phases(scan, settings, progress.part(0.3, 1)))
        write_scan_record(output.staging, {"settings": settings_record(source, settings), **measuring.notes_on(scan)})
    return [out / f"phase_{n}.nrrd" for n in range(settings.phases)]


def preview(source: Source, out: Path, settings: BuildSettings, progress: Progress) -> Path:
    """The reference phase's image, on which to mark the tumour. Returns its file."""
    settings = own_settings(source, settings)
    with output_folder(out, "preview", source_paths(source, settings)) as output, computing(progress) as progress:
        write_image(output.staging / "phase_0.nrrd", *_exhale_image(source, settings, progress))
    return out / "phase_0.nrrd"


def _exhale_image(source: Source, settings: BuildSettings, progress: Progress) -> tuple[np.ndarray, Grid]:
    if source.kind == "built" and (fraction := Fraction.open(source.path)).has_images:
        return fraction.anatomy(), fraction.grid
    if source.kind == "projections":
        # FDK is quick, and puts the tumour where either method would.
        settings = replace(settings, method="paper")
        scan = projections.prepare(source.path, settings, progress.part(0, 0.3), motion=False)
        phases = projections.reconstruct_phases(scan, settings, progress.part(0.3, 1))
    elif source.kind == "images":
        phases = measuring.ordered_phases(source, settings, progress)[0]
    elif source.phases:
        phases = measuring.from_fields(source, progress).phases
    else:
        raise InputError(f"{source.path} holds no images. Mark the tumour on a volume of your own.")
    return phases.images[0], phases.grid
