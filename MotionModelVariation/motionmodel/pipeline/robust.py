"""The robust method: motion that is fitted to the projections, or to all phase images at once."""

from dataclasses import replace

import numpy as np

from enginekit.grid import Grid
from enginekit.progress import SILENT, Progress
from motionmodel.cbct.fit import slabs
from motionmodel.cbct.fit.outline import Outline, find_outline
from motionmodel.cbct.fit.views import Views, merge, split_bins
from motionmodel.cbct.geometry import grid_axes_mm
from motionmodel.cbct.sizes import PITCH_VOXELS, view_pitch_mm
from motionmodel.motion import Controls, Motion, Phases
from motionmodel.pipeline.projections import SortedScan, as_phases, reconstruct
from motionmodel.pipeline.robust_fit import Fit, Level, fit_views
from motionmodel.pipeline.robust_images import register_cycle
from motionmodel.registration.lattice import Box
from motionmodel.settings import BuildSettings
from motionmodel.threads import batches, each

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
    views, outline, fit = _fitted(scan, progress.part(0, 0.7))
    progress(0.7, "Reconstructing phases")
    views, unexplained = views.unsplit().with_pitch(*CONTROL_LEVELS[-1].voxel_mm), _unexplained(views, fit, scan.grid)
    fit = _by_bin(fit, unexplained)
    phases = _phases(scan, fit, unexplained, settings)
    controls = _controls(views, unexplained, outline, fit, scan.grid, progress.part(0.8, 1))
    return Motion(phases, _fields(fit, scan.grid), controls)


def reconstruct_phases(scan: SortedScan, settings: BuildSettings, progress: Progress = SILENT) -> Phases:
    """The phases alone."""
    views, _, fit = _fitted(scan, progress.part(0, 0.9))
    progress(0.9, "Reconstructing phases")
    views = _unexplained(views, fit, scan.grid)
    return _phases(scan, _by_bin(fit, views), views, settings)


def from_images(phases: Phases, progress: Progress = SILENT) -> Motion:
    """Phase images allow no controls."""
    return Motion(phases, register_cycle(phases, progress))


def _fitted(scan: SortedScan, progress: Progress) -> tuple[Views, Outline, Fit]:
    progress(0, "Finding the patient's outline")
    spacing_mm = scan.grid.spacing_mm[0]
    states = split_bins(scan.bins, scan.cycles.amplitude)
    views = merge(scan.frames, scan.geometry, scan.bins, states, view_pitch_mm(scan.grid))
    outline = find_outline(views)
    levels = [*LEVELS[:2], *(level for level in LEVELS[2:] if level.voxel_mm[0] >= 0.9 * spacing_mm)]
    return views, outline, fit_views(views, outline, levels, progress.part(0.04, 1))


def _unexplained(views: Views, fit: Fit, grid: Grid) -> Views:
    """The views less what the fit makes of them."""
    pitch_mm = min(PITCH_VOXELS * grid.spacing_mm[0], 4)
    rest = views.with_pitch(pitch_mm, pitch_mm)

    def subtract(state: int) -> None:
        rest.frames[rest.states == state] -= fit.project(state, rest.geometry[rest.states == state])

    each(subtract, range(rest.states.max() + 1))
    return rest


def _by_bin(fit: Fit, views: Views) -> Fit:
    """With each bin at the mean position of its states."""
    return replace(fit, cycle=fit.cycle.pooled(views.bins[np.unique(views.states, return_index=True)[1]]))


def _phases(scan: SortedScan, fit: Fit, unexplained: Views, settings: BuildSettings) -> Phases:
    """The template in each phase, plus FDK of what that leaves unexplained, so that a bad fit still shows."""
    images = []
    for phase in range(len(scan.labels)):
        rest = unexplained[unexplained.bins == phase]
        images.append(reconstruct(rest.frames, rest.geometry, scan.grid, settings))
        images[-1] += fit.cycle.to_phase(phase, fit.template, fit.box, _box(scan.grid)).transpose(2, 0, 1)
    return as_phases(images, scan)


def _controls(
    views: Views, unexplained: Views, outline: Outline, fit: Fit, grid: Grid, progress: Progress
) -> Controls | None:
    """Each control is fitted afresh, from no motion. None where a bin was visited only once."""
    halves = [views[views.visit % 2 == turn] for turn in (0, 1)]
    if set(halves[1].bins) != set(views.bins):
        return None
    scans = [*halves, _held_still(fit, unexplained).unsplit().with_pitch(*CONTROL_LEVELS[-1].voxel_mm)]
    coarse = grid.with_spacing(max(CONTROL_SPACING_MM, grid.spacing_mm[0]))
    even, odd, still = (
        np.array(_fields(fit_views(one, outline, CONTROL_LEVELS), coarse))
        for one in progress.each(scans, "Measuring the noise floor")
    )
    return Controls(coarse, (even, odd), still)


def _held_still(fit: Fit, unexplained: Views) -> Views:
    """Views of the motionless template. Takes over the frames of ``unexplained``."""
    frames = unexplained.frames
    # The scan's own residuals stand in for its noise. Random signs rid them of any motion that the fit missed.
    frames *= np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(frames), 1, 1))

    def add(part: slice) -> None:
        frames[part] += slabs.project(fit.template, fit.box.axes, fit.support, unexplained.geometry[part])

    each(add, batches(len(frames), 32))
    return unexplained


def _fields(fit: Fit, grid: Grid) -> list[np.ndarray]:
    def field(phase: int) -> np.ndarray:
        back, left, up = fit.cycle.from_first(phase, _box(grid)).transpose(0, 3, 1, 2)
        return np.stack([left, back, up], -1, out=np.empty((*grid.shape, 3), np.float32))

    return each(field, range(1, len(fit.cycle.forward)))


def _box(grid: Grid) -> Box:
    left, back, up = grid_axes_mm(grid)
    return Box.of_axes((back, left, up))
