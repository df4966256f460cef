"""Finding peak exhale in phase images."""

import numpy as np

from motionmodel.motion import LUNG, Phases
from motionmodel.registration.demons import Level, default_levels, register
from motionmodel.tissue import coarsened, find_mask

ROUGH_VOXELS = 120_000


def find_exhale(phases: Phases) -> int:
    """The phase in which the lung sits most superior, by a rough registration.

    Lung volume would say the same of a whole chest, but nothing of a crop around a tumour.
    """
    rough = coarsened(phases, ROUGH_VOXELS)
    images, grid, view = rough.images, rough.grid, rough.view
    mask = find_mask(images[0], grid, view)
    inside = mask == LUNG if (mask == LUNG).any() else mask > 0
    levels = [Level(level.spacing_mm, 40) for level in default_levels(grid)]
    heights = [register(images[0], image, grid, levels, view=view)[inside, 2].mean() for image in images[1:]]
    return int(np.argmax([0.0, *heights]))
