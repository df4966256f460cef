"""Register phase images as one cycle."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from enginekit.progress import SILENT, Progress
from motionmodel.motion import Phases
from motionmodel.registration.cycle import Cycle, Tuning
from motionmodel.registration.lattice import Box, resample, warp
from motionmodel.threads import each

f4 = np.float32
COARSEST_MM = 8.0
MAX_SAMPLES = 40e6
"""Over all phases, at the finest level. Larger images are registered at a coarser spacing than their own."""
STIFFNESS = 10.0
"""For voxels of 1 mm. It grows with their size, since fewer of them then vouch for each part of the field."""
LEAST_NOISE = 0.012
"""As a share of the range from air to soft tissue."""
LOCKING_STRETCH = 0.35
ITERATIONS = (6, 10, 12)
"""From the finest level up. Coarser ones take the last."""
NODE_VOXELS = 2


def register_cycle(phases: Phases, progress: Progress = SILENT) -> list[np.ndarray]:
    """The [k, j, i, 3] fields in LPS mm from the first phase to each of the others."""
    grid, phases = phases.grid, _continued(phases)
    full = Box(grid.shape, grid.spacing_mm[::-1], (0.0, 0.0, 0.0))
    spacings = _spacings_mm(full, len(phases.images))
    cycle = Cycle.at_rest(len(phases.images), full.with_spacing(NODE_VOXELS * spacings[-1]))
    for level in progress.each(range(len(spacings))[::-1], "Registering the phases, coarse to fine"):
        box = full.with_spacing(np.maximum(spacings[level], full.spacing_mm))
        cycle = cycle.on(full.with_spacing(np.maximum(NODE_VOXELS * spacings[level], full.spacing_mm)))
        _iterate(cycle, phases, full, box, ITERATIONS[min(level, len(ITERATIONS) - 1)])
    cycle.finish()
    to_lps = np.reshape(grid.direction, (3, 3)).T[::-1].astype(f4)
    return each(lambda n: np.tensordot(cycle.from_first(n, full), to_lps, (0, 0)), range(1, len(phases.images)))


def _continued(phases: Phases) -> Phases:
    """With the nearest seen value outside the view, whose motionless rim would otherwise be the strongest edge."""
    if phases.view is None:
        return phases
    nearest = ndimage.distance_transform_edt(~phases.view, return_distances=False, return_indices=True)
    return replace(phases, images=[image[tuple(nearest)] for image in phases.images])


def _spacings_mm(full: Box, phases: int) -> list[float]:
    """Each level's, from the finest up."""
    finest = min(full.spacing_mm)
    while phases * np.prod(full.with_spacing(np.maximum(finest, full.spacing_mm)).shape) > MAX_SAMPLES:
        finest *= 1.1
    return [finest * 2**n for n in range(max(int(np.ceil(np.log2(COARSEST_MM / finest))), 1) + 1)]


def _iterate(cycle: Cycle, phases: Phases, full: Box, box: Box, iterations: int) -> None:
    images = each(lambda image: resample(image, full, box), phases.images)
    dark, bright = np.percentile(images[0][::2, ::2, ::2], [2, 98])
    tuning = Tuning(STIFFNESS * phases.grid.voxel_mm**0.7, LEAST_NOISE * (bright - dark or 1), LOCKING_STRETCH)
    view = np.ones(box.shape, f4) if phases.view is None else (resample(phases.view, full, box) > 0.99).astype(f4)
    view, rimmed = np.pad(view, 1), box.padded()
    for _ in range(iterations):
        residuals = each(lambda n: cycle.to_template(n, images[n], box), range(len(images)))
        # Tissue that has left the view in a phase has nothing to match there.
        seen = each(lambda field: warp(view, rimmed, field, cycle.lattice, box) > 0.5, cycle.forward)
        weights = [inside + f4(1e-3) for inside in seen]
        total = sum(weights[1:], weights[0])
        template = sum(map(np.multiply, weights, residuals)) / total
        for residual, inside in zip(residuals, seen):
            residual -= template
            residual *= inside
        partners = np.maximum(total - 1, f4(1e-3)) / (len(images) - 1)
        trust = resample(partners, box, cycle.lattice)
        cycle.improve(template, residuals, box, trust, tuning)
