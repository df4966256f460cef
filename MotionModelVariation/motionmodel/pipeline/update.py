"""The reference's model, updated with a later day: one PCA of both days' phases, on the reference's grid."""

from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.output import output_folder
from enginekit.progress import Progress
from enginekit.room import require_memory
from motionmodel.io.course import Course
from motionmodel.io.fraction import Fraction, require_space
from motionmodel.limits import MAX_PHASES
from motionmodel.motion import Controls, Motion, Phases
from motionmodel.pipeline.checks import patients_in, require_own_folder
from motionmodel.pipeline.fraction import write_model
from motionmodel.pipeline.sampled import body_on
from motionmodel.sampling import resample


def update(course: Course, name: str, out: Path, progress: Progress) -> Fraction:
    first = course.record["reference_fraction"]
    if name == first:
        raise InputError(f"{name} is the reference of {course.folder}. Choose a later fraction to update it with.")
    reference, day = course.fraction(first), course.fraction(name)
    transform, grid = course.transforms(name)[course.record["settings"]["alignments"][0]], reference.grid
    own, added = range(1, reference.phase_count), range(1, day.phase_count)
    if (count := 1 + len(own) + len(added)) > MAX_PHASES:
        raise InputError(f"The updated model would hold {count} phases, over {MAX_PHASES}. Start from a recent day.")
    require_memory(np.prod(grid.size, dtype=float) * (16 * count + 48), "Updating the model")
    with output_folder(out, "fraction", [reference.folder, day.folder]) as output:
        require_space(output.staging, grid, count)
        require_own_folder(patients_in([out]), [reference.record["inputs"]], out)
        progress(0, f"Adding {name} to the model")
        fields = [*map(reference.field, own), *(_turned(day.field(n), day.grid, grid, transform) for n in added)]
        images = [reference.phase(0)] if reference.has_images else []
        if all((one.folder / "phase_1.nrrd").exists() for one in (reference, day)):
            images += [*map(reference.phase, own), *(resample(day.phase(n), day.grid, grid, transform) for n in added)]
        labels = [*reference.record["phases"], *(f"{name} {label}" for label in day.record["phases"][1:])]
        motion = Motion(Phases(grid, images, labels), fields, _controls(reference, day, transform))
        seen = body_on(day, grid, transform)
        record = {key: reference.record[key] for key in ("settings", "reference_phase")}
        record["inputs"] = {key: reference.record["inputs"].get(key) for key in ("kind", "patient")}
        record["inputs"]["pooled"] = [one.record["inputs"] for one in (reference, day)]
        checks = reference.record["quality"] + day.record["quality"]
        record["quality"] = [check | {"phase": n} for n, check in enumerate(checks, 1)]
        progress(0.5, "Building the model")
        anatomy = reference.anatomy() if reference.has_images else None
        cycle = reference.record["cycle"] + day.record["cycle"][1:]
        write_model(output.staging, motion, anatomy, reference.mask() * seen, cycle, record)
    return Fraction.open(out)


def _turned(field: np.ndarray, grid: Grid, onto: Grid, transform: np.ndarray) -> np.ndarray:
    return resample(field, grid, onto, transform) @ transform[:3, :3].astype(np.float32)


def _controls(reference: Fraction, day: Fraction, transform: np.ndarray) -> Controls | None:
    own, added = reference.controls(), day.controls()
    if not own or not added:
        return None
    half_a, half_b, still = (
        np.array([*first, *(_turned(field, added.grid, own.grid, transform) for field in second)])
        for first, second in zip((*own.halves, own.still), (*added.halves, added.still))
    )
    return Controls(own.grid, (half_a, half_b), still)
