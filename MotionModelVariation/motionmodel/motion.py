"""What passes from stage to stage: a fraction's phase images, and the motion measured in them."""

from dataclasses import dataclass

import numpy as np

from motionmodel.grid import Grid


@dataclass(frozen=True)
class Phases:
    """One breathing cycle, in breathing order, as float32 [k, j, i] images on one grid."""

    grid: Grid
    images: list[np.ndarray]
    labels: list[str]
    view: np.ndarray | None = None
    """[k, j, i] bool: the voxels that the scanner saw. None where that is not known."""


@dataclass(frozen=True)
class Controls:
    """Repeat measurements that show how much of the motion is noise or artefact.

    Each is [phase - 1, k, j, i, 3] in LPS mm, like ``Motion.fields``, on a grid that may be coarser.
    """

    grid: Grid
    halves: tuple[np.ndarray, np.ndarray]
    """The motion measured from every other breath, and from the breaths between them."""
    still: np.ndarray
    """The motion measured in a motionless volume that was scanned and sorted alike. All of it is false."""


@dataclass(frozen=True)
class Motion:
    """A fraction's phases, the reference first, and where the reference's tissue is in each of the others."""

    phases: Phases
    fields: list[np.ndarray]
    """float32 [k, j, i, 3] in LPS mm. The tissue at x in phase 0 is at x + fields[n - 1](x) in phase n."""
    controls: Controls | None = None
