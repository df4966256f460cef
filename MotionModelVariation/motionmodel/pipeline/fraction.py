"""One fraction, from its source to a folder with its motion model."""

import operator
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import thinned
from enginekit.images import write_image
from enginekit.output import output_folder
from enginekit.progress import Progress
from motionmodel.io.fraction import (
    Fraction,
    require_space,
    write_controls,
    write_fields,
    write_model_record,
    write_modes,
    write_phases,
)
from motionmodel.io.labels import cycle_of
from motionmodel.model import pca
from motionmodel.motion import Motion
from motionmodel.pipeline import measuring, projections
from motionmodel.pipeline.checks import patients_in, require_own_folder
from motionmodel.pipeline.computing import computing
from motionmodel.pipeline.fingerprints import inputs_record, own_settings, patient_check, settings_record, source_paths
from motionmodel.pipeline.sampled import STATISTICS_POINTS, motion_in, trust_at
from motionmodel.registration.quality import folding, pull_back
from motionmodel.settings import BuildSettings
from motionmodel.sources import Source
from motionmodel.threads import each
from motionmodel.tissue import find_mask


def build(source: Source, out: Path, settings: BuildSettings, progress: Progress) -> Fraction:
    if source.kind == "built":
        raise InputError(f"{source.path} is a motion model already. Choose phase images or projections.")
    settings = own_settings(source, settings)
    with output_folder(out, "fraction", source_paths(source, settings)) as output:
        write_fraction(output.staging, source, settings, inputs_record(source, settings), progress)
        require_own_folder(patients_in([out]), [Fraction.open(output.staging).record["inputs"]], out)
    return Fraction.open(out)


def write_fraction(
    folder: Path, source: Source, settings: BuildSettings, inputs: dict[str, Any], progress: Progress
) -> None:
    record: dict[str, Any] = {"settings": settings_record(source, settings), "inputs": inputs, "reference_phase": 0}
    with computing(progress) as progress:
        if source.kind == "projections":
            scan = projections.prepare(source.path, settings, progress.part(0, 0.15))
            require_space(folder, scan.grid, settings.phases)
            projections.write_signal(scan, folder)
            record["reference_phase"] = settings.reference_phase or 0
            record |= measuring.notes_on(scan)
            record["inputs"] = inputs | {"patient": patient_check(scan.recording.poses.patient_id or "")}
            motion = measuring.from_projections(scan, settings, progress.part(0.15, 0.9))
            del scan
        elif source.kind == "images":
            phases, record["reference_phase"] = measuring.ordered_phases(source, settings, progress.part(0, 0.15))
            require_space(folder, phases.grid, len(phases.images))
            motion = measuring.from_images(phases, settings, progress.part(0.15, 0.9))
        else:
            motion = measuring.from_fields(source, progress.part(0, 0.5))
            require_space(folder, motion.phases.grid, len(motion.phases.labels))
        progress(0.9, "Building the model")
        anatomy, mask, record["quality"] = _anatomy_and_quality(motion, source.path)
        write_model(folder, motion, anatomy, mask, cycle_of(motion.phases.labels), record)


def write_model(
    folder: Path,
    motion: Motion,
    anatomy: np.ndarray | None,
    mask: np.ndarray,
    cycle: Sequence[float] | np.ndarray,
    record: dict[str, Any],
) -> None:
    """Fit the model within the mask, and write it with all that it rests on."""
    grid, fields, inside = motion.phases.grid, motion.fields, mask > 0
    components = pca.fit(pca.with_reference(pca.inner_products(fields, inside)))
    weights = np.vstack([np.full(len(cycle), 1 / len(cycle)), components.mode_weights])[:, 1:]
    writers = [
        partial(write_modes, folder, grid, len(components.eigenvalues), pca.combine(weights, fields, inside)),
        partial(write_fields, folder, grid, fields),
        partial(write_phases, folder, motion.phases),
        partial(write_image, folder / "mask.nrrd", mask, grid),
    ]
    each(operator.call, writers)
    if anatomy is not None:
        write_image(folder / "anatomy.nrrd", anatomy, grid)
    trust = None
    if motion.controls:
        write_controls(folder, motion.controls)
        points = grid.points_at(thinned(np.flatnonzero(inside), STATISTICS_POINTS))
        trust = trust_at(motion_in(fields, grid, points), motion.controls, points, len(fields))
    modes = {
        "phases": motion.phases.labels,
        "cycle": cycle,
        "voxels": np.count_nonzero(inside),
        "eigenvalues": components.eigenvalues,
        "explained_variance": components.explained_variance,
        "coefficients": components.coefficients,
        "reliable": trust and trust.reliable[: len(components.eigenvalues)],
    }
    write_model_record(folder, record | modes)


def _anatomy_and_quality(motion: Motion, where: Path) -> tuple[np.ndarray | None, np.ndarray, list[dict[str, Any]]]:
    phases, grid = motion.phases, motion.phases.grid
    view = np.ones(grid.shape, bool) if phases.view is None else phases.view
    anatomy, mask = None, view.astype(np.uint8)
    residuals: list[dict[str, Any]] = []
    if phases.images:
        anatomy, residuals = pull_back(phases, motion.fields, view)
        mask = find_mask(anatomy, grid, phases.view)
        if not mask.any():
            raise InputError(f"No body can be seen in {where}. Choose a scan of the chest.")
    residuals = residuals or [{"residual_before": None, "residual_after": None}] * len(motion.fields)
    folds = each(lambda field: folding(field, grid, mask), motion.fields)
    return anatomy, mask, [{"phase": n, **left, **fold} for n, (left, fold) in enumerate(zip(residuals, folds), 1)]
