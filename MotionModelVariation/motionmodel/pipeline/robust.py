"""The robust method: motion that is fitted to the projections, or to all phase images at once."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from enginekit.grid import Grid
from enginekit.progress import SILENT, Progress
from motionmodel.cbct.fdk import rtk
from motionmodel.cbct.fdk.feldkamp import DEFAULT_RAMP, fdk
from motionmodel.cbct.fdk.hounsfield import to_hu, water_per_mm
from motionmodel.cbct.fit import slabs
from motionmodel.cbct.fit.outline import Outline, find_outline
from motionmodel.cbct.fit.views import Views, merge, split_bins
from motionmodel.cbct.geometry import grid_axes_mm
from motionmodel.motion import Controls, Motion, Phases
from motionmodel.pipeline.projections import SortedScan
from motionmodel.pipeline.robust_fit import Fit, Level, fit_views
from motionmodel.pipeline.robust_images import register_cycle
from motionmodel.registration.lattice import Box
from motionmodel.settings import BuildSettings
from motionmodel.threads import each

LEVELS = (
    Level((8, 6), (16, 16), 4, 60),
    Level((4, 4), (8, 12), 7, 160),
    Level((3, 2), (6, 10), 5, 130),
    Level((2, 2), (6, 10), 3, 110),
)
CONTROL_LEVELS = LEVELS[:2]
CONTROL_SPACING_MM = 6.0


def from_projections(scan: SortedScan, settings: BuildSettings, progress: Progress = SILENT) -> Motion:
    """The phases, their motion, and the controls that say how much of it to believe."""
    progress(0, "Finding the patient's outline")
    spacing_mm = scan.grid.spacing_mm[0]
    levels = [*LEVELS[:2], *(level for level in LEVELS[2:] if level.voxel_mm[0] >= 0.9 * spacing_mm)]
    # The phases run in threads of their own, which BLAS's would only fight.
    with threadpool_limits(1, "blas"):
        states = split_bins(scan.bins, scan.amplitude)
        views = merge(scan.frames, scan.geometry, scan.bins, states)
        outline = find_outline(views)
        fit = fit_views(views, outline, levels, progress.part(0.03, 0.6))
        progress(0.6, "Reconstructing phases")
        pitch_mm = min(0.75 * spacing_mm, 4)
        views = views.with_pitch(pitch_mm, pitch_mm)
        unexplained = _unexplained(views, fit)
        fit.cycle = fit.cycle.pooled(scan.bins[np.unique(states, return_index=True)[1]])
        phases = _phases(scan, fit, unexplained, settings)
        controls = _controls(views.unsplit(), unexplained, outline, fit, scan.grid, progress.part(0.7, 1))
        return Motion(phases, _fields(fit, scan.grid), controls)


def from_images(phases: Phases, progress: Progress = SILENT) -> Motion:
    """Phase images allow no controls."""
    with threadpool_limits(1, "blas"):
        return Motion(phases, register_cycle(phases, progress))


def _unexplained(views: Views, fit: Fit) -> Views:
    """The views less what the fit makes of them."""
    frames = views.frames.copy()

    def subtract(state: int) -> None:
        frames[views.states == state] -= fit.project(state, views.geometry[views.states == state])

    each(subtract, range(views.states.max() + 1))
    return replace(views, frames=frames)


def _phases(scan: SortedScan, fit: Fit, unexplained: Views, settings: BuildSettings) -> Phases:
    """The template in each phase, plus FDK of what that leaves unexplained, so that a bad fit still shows."""
    grid, view, images = scan.grid, scan.geometry.view(scan.grid), []
    for phase in range(len(scan.labels)):
        rest = unexplained[unexplained.bins == phase]
        if settings.reconstructor == "rtk":
            image = rtk.rtk_fdk(rest.frames, rest.geometry, grid, DEFAULT_RAMP)
        else:
            image = fdk(rest.frames, rest.geometry, grid, radius_mm=scan.geometry.view_radius_mm)
        images.append(image + fit.cycle.to_phase(phase, fit.template, fit.box, _box(grid)).transpose(2, 0, 1))
    water = water_per_mm(sum(images[1:], images[0]), view) / len(images)
    return Phases(grid, [np.ascontiguousarray(to_hu(image, water, view)) for image in images], scan.labels, view)


def _controls(
    views: Views, unexplained: Views, outline: Outline, fit: Fit, grid: Grid, progress: Progress
) -> Controls | None:
    """Each control is fitted afresh, from no motion. None where a bin was visited only once."""
    halves = [views[views.visit % 2 == turn] for turn in (0, 1)]
    if set(halves[1].bins) != set(views.bins):
        return None
    # The scan's own residuals stand in for its noise. Random signs rid them of any motion that the fit missed.
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(views.bins), 1, 1))
    frames = slabs.project(fit.template, fit.box.axes, fit.support, views.geometry) + signs * unexplained.frames
    scans = [*halves, replace(views, frames=frames)]
    coarse = grid.with_spacing(max(CONTROL_SPACING_MM, grid.spacing_mm[0]))
    even, odd, still = (
        np.array(_fields(fit_views(one, outline, CONTROL_LEVELS), coarse))
        for one in progress.each(scans, "Measuring the noise floor")
    )
    return Controls(coarse, (even, odd), still)


def _fields(fit: Fit, grid: Grid) -> list[np.ndarray]:
    def field(phase: int) -> np.ndarray:
        back, left, up = fit.cycle.from_first(phase, _box(grid)).transpose(0, 3, 1, 2)
        return np.stack([left, back, up], -1, out=np.empty((*grid.shape, 3), np.float32))

    return each(field, range(1, len(fit.cycle.forward)))


def _box(grid: Grid) -> Box:
    left, back, up = grid_axes_mm(grid)
    return Box.of_axes((back, left, up))
