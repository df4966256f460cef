"""Hard scans with known motion, in the layout that the yardstick's score.py reads.

usage: python Testing/benchmarks/robust_cases.py SHARED OUT [CASE...]

Anatomy is warped and projected by the yardstick's kernels, which share nothing with the engine's.
"""

import importlib
import os
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, signal
from scipy.cluster.vq import kmeans2
from scipy.interpolate import CubicSpline

from enginekit.grid import Grid
from motionmodel.phantom.scanner import Protocol, irregular_breathing, write_frames_xml, write_his

VOXEL_MM = 2.0
POSES = 120
"""The chest is shown in this many states, which are then the truth. A warp for each frame would take minutes."""
CLINICAL = Protocol(frames=660, pixels=256, photons_per_mm2=9.4e4)
"""The yardstick's dose and duration, in half the frames."""


@dataclass(frozen=True)
class Case:
    motion: str = "two patterns"
    protocol: Protocol = CLINICAL
    scatter: float = 0.004
    """As a share of the open beam."""
    lag: float = 0.0
    """The share of each frame that is left over from those before it."""


CASES = {
    "plain": Case(),
    "quarter-dose": Case(protocol=replace(CLINICAL, photons_per_mm2=CLINICAL.photons_per_mm2 / 4)),
    "scatter-lag": Case(scatter=0.03, lag=0.08),
    "four-patterns": Case("four patterns"),
    "popi": Case("popi"),
    "real-trace": Case("real trace"),
    "drift": Case("drift"),
    "one-minute": Case(protocol=replace(CLINICAL, frames=330, duration_s=60, photons_per_mm2=4.7e4)),
    "offset-panel": Case(protocol=replace(CLINICAL, start_deg=180, arc_deg=-359.7, offset_mm=115)),
    "motionless": Case("none"),
}


def yardstick(shared, name):
    """One of the yardstick's scripts as a module. Nothing is written beside it."""
    sys.dont_write_bytecode = True
    os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(tempfile.gettempdir()) / "yardstick-kernels"))
    importlib.import_module("numba").core.config.reload_config()
    sys.path.append(str(shared / "yardstick"))
    return importlib.import_module(name)


def isotropic(image, spacing_mm):
    grid = Grid.of(image).with_spacing(spacing_mm)
    return sitk.Resample(image, grid.image(np.zeros(grid.shape, "f4")), sitk.Transform(), sitk.sitkBSpline, -1000,
                         sitk.sitkFloat32, True)  # fmt: skip


def popi_phases(shared):
    """The ten phases from exhale on. Their SpacingBetweenSlices would turn them upside down."""
    for percent in np.roll(np.arange(0, 100, 10), -5):
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(shared / f"data/popi-4dct/{percent:02d}"))
        image.SetDirection(np.eye(3).ravel())
        yield sitk.Cast(sitk.Maximum(image[8:-8, 6:-25], -1000), sitk.sitkFloat32)


@cache
def anatomy(shared, popi):
    """HU with a tumour at the origin, the lung, and the first voxel's place."""
    image = next(popi_phases(shared)) if popi else sitk.ReadImage(shared / "data/thorax-113.nrrd")
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteImage(isotropic(image, VOXEL_MM), Path(folder) / "ct.nrrd")
        hu, lung, _, _, origin = yardstick(shared, "simulate").anatomy(Path(folder) / "ct.nrrd")
    return hu, lung, origin


def popi_motion(shared):
    """The four main patterns of the 4DCT's own motion, by SimpleITK's demons, and their weights at a phase."""
    exhale, *others = (isotropic(image, 4.0) for image in popi_phases(shared))
    demons = yardstick(shared, "stock").demons
    fields = [demons(image, exhale, 1.5, ((2, 60), (1, 40))) for image in others]
    flat = np.array([sitk.GetArrayFromImage(field).ravel() for field in fields], "f4")
    weights, sizes, patterns = np.linalg.svd(flat, full_matrices=False)
    onto, basis = isotropic(next(popi_phases(shared)), VOXEL_MM), []
    for pattern in sizes[:4, None] * patterns[:4]:
        field = Grid.of(exhale).image(pattern.reshape(*exhale.GetSize()[::-1], 3))
        basis.append(
            np.moveaxis(sitk.GetArrayFromImage(sitk.Resample(field, onto, useNearestNeighborExtrapolator=True)), -1, 0)
        )
    cycle = np.pad(weights[:, :4], ((1, 1), (0, 0)))
    return np.array(basis), CubicSpline(np.linspace(0, 1, 11), cycle, bc_type="periodic")


def marker_trace(shared, times_s):
    """A volunteer's chest marker with its sighs and drift, about 0 at exhale and 1 at inhale."""
    lines = (shared / "data/breathing/marker2.csv").read_text().replace(",", ".").splitlines()[1:-1]
    rows = np.loadtxt(lines, delimiter=";")
    height = np.interp(times_s + 2, rows[:, 0] / 60, rows[:, 4])
    low, high = np.percentile(height, [10, 95])
    return (height - low) / (high - low)


@cache
def motion(shared, name, frames, duration_s):
    """Pull-back patterns [pattern, 3, S, P, L], their [frame, pattern] weights, and each frame's phase."""
    times_s = np.arange(frames) * duration_s / frames
    phase, depth = irregular_breathing(times_s, np.random.default_rng(len(name)))
    if name == "popi":
        basis, cycle = popi_motion(shared)
        return basis, posed(depth[:, None] * cycle(phase)), phase
    _, lung, origin = anatomy(shared, popi=False)
    basis = yardstick(shared, "simulate").motion_basis(lung, VOXEL_MM, origin)
    weights = [depth * np.sin(np.pi * (phase - lag)) ** 4 for lag in (0, 0.1)]
    if name == "four patterns":
        # The front of the lung also sways twice a breath, and the tumour's surroundings swing early.
        front = np.linspace(1, 0, lung.shape[1])[:, None]
        basis[3] = 0
        basis[3, 0] = 0.4 * front * basis[0, 2]
        weights += [0.7 * depth * np.sin(np.pi * (phase + 0.2)) ** 2, np.sin(2 * np.pi * phase) ** 2]
    elif name == "real trace":
        weights = [marker_trace(shared, times_s - lag_s) for lag_s in (0, 0.5)]
        exhales = signal.find_peaks(-ndimage.gaussian_filter1d(weights[0], 3), prominence=0.2)[0]
        phase = np.interp(np.arange(frames), exhales, np.arange(len(exhales))) % 1
    elif name == "drift":
        weights[0] = weights[0] + 0.3 * (0.5 - times_s / duration_s)
    return basis[: len(weights)], posed(np.stack(weights, 1)) * (name != "none"), phase


def posed(weights):
    states, shown = kmeans2(weights, POSES, minit="++", seed=0)
    return states[shown]


@cache
def transmission(shared, name, protocol):
    """[frame, v, u]: the share of the beam that passes straight through."""
    simulate, geometry = yardstick(shared, "simulate"), protocol.geometry
    hu, _, origin = anatomy(shared, popi=name == "popi")
    basis, weights, _ = motion(shared, name, protocol.frames, protocol.duration_s)
    mu = np.ascontiguousarray(np.maximum(hu + 1000, 0).transpose(1, 2, 0) * 1.7e-5, "f4")
    steps = np.ascontiguousarray(basis[:, [1, 0, 2]].transpose(0, 1, 3, 4, 2) / VOXEL_MM, "f4")
    # Real lung thins as it fills. The yardstick's does not, so the 4DCT's motion is given that too.
    swelling = np.array([sum(np.gradient(pattern[axis], axis=axis) for axis in range(3)) for pattern in steps])
    moved, frames = np.empty_like(mu), np.empty((protocol.frames, *geometry.shape), "f4")
    poses = np.column_stack([geometry.angle_rad, geometry.u_mm.mean(1), geometry.v_mm.mean(1)])
    for state in np.unique(weights, axis=0):
        simulate.warp(mu, steps, state.astype("f4"), moved)
        if name == "popi":
            moved *= 1 + (moved < 0.009) * np.tensordot(state.astype("f4"), swelling, 1)
        for frame in np.flatnonzero((weights == state).all(1)):
            frames[frame] = np.exp(-simulate.project(moved, origin, VOXEL_MM, *poses[frame], protocol.pixels).T)
    return frames


def write_scan(shared, case, folder):
    folder.mkdir(parents=True, exist_ok=True)
    protocol, rng = case.protocol, np.random.default_rng(0)
    photons, afterglow = protocol.photons_per_mm2 * np.prod(protocol.geometry.pitch_mm), None
    for number, primary in enumerate(transmission(shared, case.motion, replace(protocol, photons_per_mm2=0)), 1):
        haze = case.scatter * (0.7 + ndimage.uniform_filter(primary, protocol.pixels // 2))
        seen = rng.poisson(photons * (primary + haze)) / photons
        afterglow = seen if afterglow is None else afterglow
        counts = 60000 * ((1 - case.lag) * seen + case.lag * afterglow)
        afterglow = 0.7 * afterglow + 0.3 * seen
        write_his(folder / f"{number:05d}.case.his", 65536 - np.rint(counts).clip(2, 65535))
    write_frames_xml(folder / "_Frames.xml", protocol.geometry, protocol.times_s)


def write_truth(shared, case, folder):
    folder.mkdir(parents=True, exist_ok=True)
    _, lung, origin = anatomy(shared, popi=case.motion == "popi")
    basis, weights, phase = motion(shared, case.motion, case.protocol.frames, case.protocol.duration_s)
    points = np.argwhere(ndimage.binary_closing(lung, iterations=2)[::2, ::2, ::2])[:, ::-1] * 2 * VOXEL_MM + origin
    points = np.vstack([[0, 0, 0], points[(np.hypot(*points.T[:2]) < 115) & (np.abs(points[:, 2]) < 100)]])
    np.savez(folder / "motion.npz", basis=basis.astype("f2"), origin=origin, spacing=VOXEL_MM, points=points)
    bins = np.rint(6 * phase).astype(int) % 6
    np.savez(folder / "day1.npz", weights=weights, bins=bins, turn=np.eye(3), shift=np.zeros(3))
    trace = np.column_stack([case.protocol.times_s, np.sin(np.pi * phase) ** 2])
    np.savetxt(folder / "signal.csv", trace, "%.4f", ",", header="time_s,amplitude", comments="")


def make(shared, name, out):
    """The folder of a case, which is simulated unless it is there already."""
    if not (out / name / "course/day1/_Frames.xml").exists():
        write_truth(shared, CASES[name], out / name / "truth")
        write_scan(shared, CASES[name], out / name / "course/day1")
    return out / name


if __name__ == "__main__":
    for wanted in sys.argv[3:] or CASES:
        print(make(Path(sys.argv[1]), wanted, Path(sys.argv[2])), flush=True)
