"""Jobs that end with images, and register nothing."""

from pathlib import Path

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.images import write_image
from enginekit.output import output_folder
from enginekit.progress import Progress
from motionmodel.io.fraction import Fraction, write_phases
from motionmodel.pipeline import measuring, projections
from motionmodel.pipeline.inputs import own_settings, source_paths
from motionmodel.settings import BuildSettings
from motionmodel.sources import Source


def reconstruct(source: Source, out: Path, settings: BuildSettings, progress: Progress) -> list[Path]:
    """FDK of each phase. Returns the images' files."""
    if source.kind != "projections":
        raise InputError(f"{source.path} holds no projections. Choose a scanner's export, or use `build`.")
    settings = own_settings(source, settings)
    with (
        output_folder(out, "reconstruction", source_paths(source, settings)) as output,
        announcing_compilation(progress) as progress,
    ):
        scan = projections.prepare(source.path, settings, progress.part(0, 0.3))
        projections.write_signal(scan, output.staging)
        write_phases(output.staging, projections.reconstruct_phases(scan, settings, progress.part(0.3, 1)))
    return [out / f"phase_{n}.nrrd" for n in range(settings.phases)]


def preview(source: Source, out: Path, settings: BuildSettings, progress: Progress) -> Path:
    """The reference phase's image, on which to mark the tumour. Returns its file."""
    settings = own_settings(source, settings)
    with (
        output_folder(out, "preview", source_paths(source, settings)) as output,
        announcing_compilation(progress) as progress,
    ):
        if source.kind == "built" and (fraction := Fraction.open(source.path)).has_images:
            images, grid = [fraction.anatomy()], fraction.grid
        else:
            if source.kind == "projections":
                scan = projections.prepare(source.path, settings, progress.part(0, 0.3))
                phases = projections.reconstruct_phases(scan, settings, progress.part(0.3, 1))
            elif source.kind == "images":
                phases = measuring.ordered_phases(source, settings, progress)[0]
            elif source.phases:
                phases = measuring.from_fields(source, progress).phases
            else:
                raise InputError(f"{source.path} holds no images. Mark the tumour on a volume of your own.")
            images, grid = phases.images, phases.grid
        write_image(output.staging / "phase_0.nrrd", images[0], grid)
    return out / "phase_0.nrrd"
