"""Projections condensed for an iterative fit: neighbouring frames of one state merged, and larger pixels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from motionmodel.cbct.geometry import Geometry
from motionmodel.threads import batches, each

MERGED_ARC_RAD = np.radians(0.8)
"""Frames up to this far apart are merged. At 130 mm from the axis that smears by ±0.9 mm."""
STATE_SPREAD = 0.09
"""A bin is split until its amplitudes would spread by about this standard deviation, as a share of a breath."""
MOST_STATES, LEAST_FRAMES = 3, 40
"""Per bin, and per state."""
BATCH = 16


@dataclass(frozen=True)
class Views:
    """One value per view in each array."""

    frames: np.ndarray
    """float32 [view, u, v] line integrals."""
    geometry: Geometry
    bins: np.ndarray
    visit: np.ndarray
    """How many times the breathing had been in this view's bin before."""
    states: np.ndarray
    """A finer sorting. Each state lies within one bin."""

    def __getitem__(self, chosen: np.ndarray) -> "Views":
        labels = self.bins[chosen], self.visit[chosen], self.states[chosen]
        return Views(self.frames[chosen], self.geometry[chosen], *labels)

    def unsplit(self) -> "Views":
        """With one state to a bin."""
        return replace(self, states=self.bins)

    def with_pitch(self, across_mm: float, along_mm: float) -> "Views":
        """A copy of these views with pixels of about that size at the isocentre, unless theirs are larger already."""
        geometry, reduced = _reducer(self.geometry, across_mm, along_mm)
        frames = np.empty((len(geometry), *geometry.shape), np.float32)
        each(lambda part: np.copyto(frames[part], reduced(self.frames[part])), batches(len(frames), BATCH))
        return replace(self, frames=frames, geometry=geometry)


def split_bins(bins: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """[frame] states: each bin in equal parts by amplitude. Blur that differs between bins would pass for motion."""
    states, first = np.empty_like(bins), 0
    for number in range(bins.max() + 1):
        own = amplitude[bins == number]
        parts = max(min(int(np.ceil(own.std() / STATE_SPREAD)), MOST_STATES, len(own) // LEAST_FRAMES), 1)
        states[bins == number] = first + np.argsort(np.argsort(own)) * parts // len(own)
        first += parts
    return states


def merge(
    read: Callable[[slice], np.ndarray], geometry: Geometry, bins: np.ndarray, states: np.ndarray, pitch_mm: float
) -> Views:
    """One view for each run of consecutive frames in one state, or several where the gantry turned far meanwhile.

    ``read`` gives some of the frames. Pixels that are finer than ``pitch_mm`` at the isocentre become that large.
    """
    angles = np.unwrap(geometry.angle_rad)
    groups = []
    for run in np.split(np.arange(len(states)), np.flatnonzero(np.diff(states)) + 1):
        groups += np.array_split(run, min(int(np.ptp(angles[run]) / MERGED_ARC_RAD) + 1, len(run)))
    table = np.column_stack([angles, geometry.table[:, 1:]])
    angle, sid, sdd, u0, v0 = np.array([table[group].mean(0) for group in groups]).T
    poses = Geometry(angle, sid, sdd, u0, v0, geometry.pitch_mm, geometry.shape, geometry.sweep)
    poses, reduced = _reducer(poses, pitch_mm, pitch_mm)
    merged = np.empty((len(groups), *poses.shape), np.float32)
    runs = [slice(group[0], group[-1] + 1) for group in groups]
    each(lambda n: np.copyto(merged[n], reduced(read(runs[n]).mean(0))), range(len(runs)))
    firsts = [group[0] for group in groups]
    entries = np.cumsum((np.diff(bins, prepend=-1) != 0)[:, None] & (bins[:, None] == np.arange(bins.max() + 1)), 0)
    return Views(merged, poses, bins[firsts], entries[firsts, bins[firsts]] - 1, states[firsts])


def _reducer(old: Geometry, across_mm: float, along_mm: float) -> tuple[Geometry, Callable[[np.ndarray], np.ndarray]]:
    """The geometry with larger pixels, and what takes [..., u, v] frames to it."""
    (by_u, du), (by_v, dv) = (
        _reduction(count, max(wanted * old.magnification / pitch, 1))
        for count, pitch, wanted in zip(old.shape, old.pitch_mm, (across_mm, along_mm))
    )
    geometry = replace(
        old,
        u0_mm=old.u0_mm + old.pitch_mm[0] * (du - 1) / 2,
        v0_mm=old.v0_mm + old.pitch_mm[1] * (dv - 1) / 2,
        pitch_mm=(old.pitch_mm[0] * du, old.pitch_mm[1] * dv),
        shape=(len(by_u), len(by_v)),
        whole=old.sweep,
    )
    return geometry, lambda frames: frames if du == dv == 1 else by_u @ frames @ by_v.T


def _reduction(count: int, factor: float) -> tuple[np.ndarray, float]:
    """The [fewer, count] matrix of means under a tent, which keeps aliasing out, and its exact factor."""
    fewer = max(round(count / factor), 2)
    factor = count / fewer
    centres = (np.arange(fewer) + 0.5) * factor - 0.5
    weights = np.maximum(factor - np.abs(np.arange(count) - centres[:, None]), 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32), factor
