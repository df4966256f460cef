"""The built-in simulated course."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from enginekit.compiling import announcing_compilation
from enginekit.output import output_folder
from enginekit.progress import Progress
from motionmodel.io.course import Course
from motionmodel.io.fraction import write_phases
from motionmodel.phantom import course
from motionmodel.phantom.thorax import Thorax
from motionmodel.pipeline.discover import find_fractions
from motionmodel.settings import settings_from

SPACING_MM, SMALL_SPACING_MM = 3.0, 5.0


def write_sample(out: Path, images: bool, small: bool, seed: int, progress: Progress) -> float:
    """Writes course/, tumour.mrk.json and truth.json. Returns the spacing that suits them."""
    spacing_mm = SMALL_SPACING_MM if small else SPACING_MM
    with output_folder(out, "sample") as output, announcing_compilation(progress) as progress:
        for n, (name, thorax) in enumerate(course.thoraxes(seed)):
            folder, part = output.staging / "course" / name, progress.part(n / 3, (n + 1) / 3, name)
            folder.mkdir(parents=True)
            if images:
                part(0, "Drawing the phantom")
                write_phases(folder, thorax.phases(thorax.grid(spacing_mm), noise_hu=course.NOISE_HU, noise_seed=n))
            else:
                course.write_scan(folder, thorax, n, spacing_mm, part)
        course.write_tumour(output.staging / "tumour.mrk.json")
        course.write_truth(output.staging / "truth.json", seed)
    return spacing_mm


def run_demo(out: Path, options: Mapping[str, Any], progress: Progress) -> Course:
    from motionmodel.pipeline.course import run_course

    given = {name: value for name, value in options.items() if value is not None}
    sphere = {} if "tumour" in given else {"tumour_sphere": (0, 0, 0, Thorax.tumour_radius_mm)}
    settings = settings_from({"spacing_mm": SPACING_MM} | sphere | given)
    with tempfile.TemporaryDirectory(prefix="motionmodel-") as temporary:
        sample = Path(temporary)
        write_sample(sample, images=False, small=False, seed=0, progress=progress.part(0, 0.2))
        return run_course(find_fractions([sample / "course"]), out, *settings, progress.part(0.2, 1))
