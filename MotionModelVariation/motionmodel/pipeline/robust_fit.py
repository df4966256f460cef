"""Fit one motion-free volume, and its way into every state of breathing, to the projections themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from enginekit.progress import SILENT, Progress
from motionmodel.cbct.fit import slabs
from motionmodel.cbct.fit.misfit import Misfit
from motionmodel.cbct.fit.outline import Outline
from motionmodel.cbct.fit.views import Views
from motionmodel.cbct.geometry import Geometry
from motionmodel.registration.cycle import Cycle, Tuning
from motionmodel.registration.lattice import Box, resample
from motionmodel.threads import each

f4 = np.float32
TEMPLATE_MOMENTUM = 0.4
LEAST_NOISE = 0.001
"""As a share of soft tissue's attenuation."""
LOCKING_STRETCH = 0.6
TRUST_OUTSIDE = 0.3
"""Beside the field of view, tissue is seen from some directions only."""


@dataclass(frozen=True)
class Level:
    """Spacings are across and along the axis of rotation. Streaks lie across it, and so do the steps of sliding."""

    voxel_mm: tuple[float, float]
    lattice_mm: tuple[float, float]
    iterations: int
    stiffness: float

    @property
    def cost(self) -> float:
        return self.iterations / (self.voxel_mm[0] ** 2 * self.voxel_mm[1])


@dataclass
class Fit:
    """Volumes are [j, i, k], and the fields' components run along P, L and S."""

    template: np.ndarray
    """Attenuation per mm at the mean position."""
    box: Box
    support: np.ndarray
    cycle: Cycle
    """Its phases are the views' states."""

    def project(self, state: int, geometry: Geometry) -> np.ndarray:
        """What the scanner would see of that state."""
        return slabs.project(self.cycle.to_phase(state, self.template, self.box), self.box.axes, self.support, geometry)


def fit_views(views: Views, outline: Outline, levels: Sequence[Level], progress: Progress = SILENT) -> Fit:
    """Coarse to fine, from no motion."""
    whole = Box.of_axes(outline.axes)
    fit = Fit(outline.volume, whole, outline.support, Cycle.at_rest(views.states.max() + 1, whole))
    shares = np.cumsum([0] + [level.cost for level in levels]) / sum(level.cost for level in levels)
    for level, start, stop in zip(levels, shares, shares[1:]):
        box, lattice = (whole.with_spacing((a, a, b)) for a, b in (level.voxel_mm, level.lattice_mm))
        support = resample(np.broadcast_to(outline.support[..., None], whole.shape), whole, box)[..., 0] > 0.5
        fit = Fit(resample(fit.template, fit.box, box), box, support, fit.cycle.on(lattice))
        misfits = Misfit.per_state(views.with_pitch(*level.voxel_mm))
        trust = _trust(lattice, views.geometry)
        tuning = Tuning(level.stiffness, LEAST_NOISE * outline.tissue_per_mm, LOCKING_STRETCH)
        change = np.zeros_like(fit.template)
        # The outline is too rough to register to, so the template gets two rounds' start.
        for iteration in range(-2 if start == 0 else 0, level.iterations):
            progress.part(start, stop)(max(iteration, 0) / level.iterations, "Fitting the motion to the projections")
            residuals, common = _residuals(fit, misfits)
            change = common + f4(TEMPLATE_MOMENTUM) * change
            fit.template = np.maximum(fit.template + change, 0)
            if iteration >= 0:
                fit.cycle.improve(fit.template, residuals, box, trust, tuning)
    fit.cycle.finish()
    return fit


def _residuals(fit: Fit, misfits: list[Misfit]) -> tuple[list[np.ndarray], np.ndarray]:
    """On the template: what each state lacks that the others do not, which is motion, and what all lack."""

    def lacking(state: int) -> np.ndarray:
        volume = fit.cycle.to_phase(state, fit.template, fit.box)
        return fit.cycle.to_template(state, misfits[state].of(volume, fit.box.axes, fit.support), fit.box)

    residuals = each(lacking, range(len(misfits)))
    common = sum(residuals[1:], residuals[0]) / f4(len(residuals))
    for residual in residuals:
        residual -= common
    return residuals, common


def _trust(lattice: Box, geometry: Geometry) -> np.ndarray:
    """1 within the field of view, fading over 20 mm at its side and its ends."""
    back, left, up = lattice.axes
    low, high = np.multiply(geometry.view_slopes, geometry.sid_mm.mean())
    across = np.clip(0.5 + (geometry.view_radius_mm - np.hypot(back[:, None], left)) / 20, TRUST_OUTSIDE, 1)
    return (across[..., None] * np.clip(np.minimum(high - up, up - low) / 20, 0, 1)).astype(f4)
