"""How well the signal in the projections follows the true motion, on real anatomy that breathes to real traces.

usage: python Testing/benchmarks/breathing_signal.py SHARED [SIMULATION...]
Given courses that the yardstick simulated, it measures their days instead.
"""

import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from enginekit.errors import InputError
from enginekit.grid import Grid
from motionmodel.cbct.breathing.finding import find_breathing, see_breathing
from motionmodel.cbct.breathing.matching import Overlay, matched
from motionmodel.cbct.breathing.sorting import find_peaks, level_exhales
from motionmodel.cbct.fdk.projector import project_columns, to_columns
from motionmodel.cbct.recording import Frames, Poses, Recording
from motionmodel.phantom.scanner import WATER_PER_MM, Protocol, irregular_breathing
from motionmodel.phantom.thorax import Thorax
from motionmodel.pipeline.projections import prepare
from motionmodel.sampling import resample, warp
from motionmodel.settings import BuildSettings

VOXEL_MM = 3.0
LEVELS = np.arange(-0.7, 2.5, 0.1)
SLOW = Protocol(frames=1320)
MINUTE = Protocol(frames=660, duration_s=60)
OFFSET = Protocol(frames=1320, start_deg=-180, arc_deg=359.7, offset_mm=115)
OFFSET_MINUTE = Protocol(frames=660, duration_s=60, start_deg=180, arc_deg=-359.5, offset_mm=150)


@dataclass(frozen=True)
class Case:
    anatomy: str
    trace: str
    protocol: Protocol = SLOW
    apex: bool = False
    """Only the rows above the diaphragm are used."""
    harsh: bool = False
    """A beating heart, 2 % flicker and a tenth of the dose."""
    label: str = field(default="", compare=False)


def cases():
    for anatomy in ("thorax-113", "popi", "phantom"):
        yield Case(anatomy, "even", label="even breaths")
        yield Case(anatomy, "marker1", label="real trace 1")
        yield Case(anatomy, "marker2", label="real trace 2")
        yield Case(anatomy, "marker2", apex=True, label="no diaphragm")
        yield Case(anatomy, "marker2", OFFSET, label="offset panel")
        yield Case(anatomy, "marker1", MINUTE, label="one minute")
        yield Case(anatomy, "even", OFFSET_MINUTE, label="one minute, offset")
        yield Case(anatomy, "even", harsh=True, label="heart, flicker, noise")
        yield Case(anatomy, "even", apex=True, harsh=True, label="those, no diaphragm")
        yield Case(anatomy, "erratic", label="erratic, with a pause")
        yield Case(anatomy, "fast", label="2 s breaths")
        yield Case(anatomy, "slow", label="9 s breaths")
        for protocol in (SLOW, OFFSET_MINUTE):
            yield Case(anatomy, "still", protocol, harsh=protocol is SLOW, label="no breathing")


def trace(shared, name, times_s):
    """About 0 at exhale and 1 at inhale."""
    rng = np.random.default_rng(5)
    if name == "still":
        return np.zeros(len(times_s))
    if name.startswith("marker"):
        lines = (shared / "data" / "breathing" / f"{name}.csv").read_text().splitlines()[1:-1]
        rows = np.array([line.replace(",", ".").split(";") for line in lines], float)
        values = np.interp(times_s, rows[:, 0] / 60, rows[:, 4])
        return (values - np.percentile(values, 5)) / np.ptp(np.percentile(values, [5, 95]))
    if name == "erratic":
        periods_s, depths = rng.uniform(2.2, 7.5, 90), rng.uniform(0.4, 1.5, 90)
        periods_s[20], depths[20] = 15, 0
        breaths = np.interp(times_s, np.cumsum(periods_s) - 8, np.arange(90))
        return depths[breaths.astype(int)] * np.sin(np.pi * breaths) ** 4
    phase, depth = irregular_breathing(times_s * {"even": 1, "fast": 1.9, "slow": 0.42}[name], rng)
    return depth * np.sin(np.pi * phase) ** 2


@cache
def breathing_volumes(shared, anatomy):
    """HU at each of LEVELS, their grid about the lower right lung, and the height of the diaphragm's top."""
    if anatomy == "phantom":
        grid = Thorax().grid(VOXEL_MM)
        return Thorax().images(grid, LEVELS[:, None] * [1, 1]), grid, -20
    if anatomy == "popi":
        (exhale, grid), (inhale, _) = (popi_phase(shared, name) for name in ("60", "00"))
        return [exhale + level * (inhale - exhale) for level in LEVELS.astype(np.float32)], grid, -25
    image = sitk.ReadImage(shared / "data" / "thorax-113.nrrd", sitk.sitkFloat32)
    hu, grid = on_voxels(image, (100, 125, 115))
    up_mm = grid.origin_lps[2] + VOXEL_MM * np.arange(grid.size[2])[:, None, None]
    body = np.stack([ndimage.binary_fill_holes(plane) for plane in hu > -400])
    lung_above = np.maximum.accumulate(ndimage.binary_opening(body & (hu < -500))[::-1])[::-1]
    pull_mm = np.zeros((*grid.shape, 3), np.float32)
    pull_mm[..., 2] = 14 * ndimage.gaussian_filter(lung_above * 1.0, 2) * np.clip((100 - up_mm) / 130, 0, 1)
    pull_mm[..., 1] = np.linspace(4, -1, grid.size[1]).clip(0)[:, None]
    return [warp(hu, grid, level * pull_mm) for level in LEVELS], grid, 10


def popi_phase(shared, name):
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(shared / "data" / "popi-4dct" / name)
    image = sitk.ReadImage(files, sitk.sitkFloat32)
    image.SetDirection(np.eye(3).ravel())
    return on_voxels(image, (36, 50, 17))


def on_voxels(image, isocentre_ijk):
    source = replace(Grid.of(image), origin_lps=tuple(-np.multiply(isocentre_ijk, image.GetSpacing())))
    grid = source.with_spacing(VOXEL_MM)
    return resample(ndimage.gaussian_filter(sitk.GetArrayFromImage(image), 0.5), source, grid), grid


def simulate(shared, case, isocentre_lps=(0, 0, 0)):
    """Line integrals, their geometry, the times and the true motion."""
    volumes, grid, dome_mm = breathing_volumes(shared, case.anatomy)
    grid = replace(grid, origin_lps=tuple(np.subtract(grid.origin_lps, isocentre_lps)))
    times_s, geometry, rng = case.protocol.times_s, case.protocol.geometry, np.random.default_rng(1)
    if case.apex:
        geometry = replace(geometry, v0_mm=np.full(len(times_s), 1.6 * (dome_mm + 10)), shape=(128, 64))
    truth = trace(shared, case.trace, times_s)
    frames = np.zeros((len(times_s), *geometry.shape), np.float32)
    for level, hu in zip(LEVELS, volumes):
        share = np.maximum(1 - 10 * np.abs(truth - level), 0)
        if (chosen := np.flatnonzero(share > 1e-6)).size:
            columns = to_columns(np.maximum(hu + 1000, 0) * WATER_PER_MM / 1000)
            frames[chosen] += share[chosen, None, None] * project_columns(columns, grid, geometry[chosen])
    if case.harsh:
        frames += heartbeat(geometry, times_s) + rng.normal(0, 0.02, (len(times_s), 1, 1))
    photons = case.protocol.photons_per_mm2 * np.prod(geometry.pitch_mm) / (10 if case.harsh else 1)
    frames += np.sqrt(np.exp(frames) / photons) * rng.standard_normal(frames.shape, np.float32)
    return frames, geometry, times_s, truth


def heartbeat(geometry, times_s):
    """The change in the shadow of a ball whose radius of 45 mm swings by 2 mm, 70 times a minute."""
    across_mm = 70 * np.cos(geometry.angle_rad) - 35 * np.sin(geometry.angle_rad)
    u_mm, v_mm = geometry.u_mm / geometry.magnification - across_mm[:, None], geometry.v_mm / geometry.magnification
    squared = u_mm[:, :, None] ** 2 + v_mm[:, None] ** 2
    radius_mm = 45 + 2 * np.sin(2 * np.pi * times_s * 70 / 60)[:, None, None]
    return WATER_PER_MM * (np.sqrt(np.maximum(radius_mm**2 - squared, 0)) - np.sqrt(np.maximum(45**2 - squared, 0)))


def miscounted(true_signal, signal):
    """The true breaths, and how many were missed or made up: each must hold one peak between its two exhales."""
    peaks, found = find_peaks(true_signal), find_peaks(signal)
    troughs = [first + true_signal[first:last].argmin() for first, last in pairwise(peaks)]
    counts = np.histogram(found, troughs)[0]
    return len(counts), int(np.sum(counts == 0)), int(np.sum(np.maximum(counts - 1, 0)))


def recording_of(frames, geometry, times_s):
    source, zeros = Path("the scan"), np.zeros(len(frames))
    poses = Poses(source, np.degrees(geometry.angle_rad), 1000.0, 1536.0, zeros, zeros, times_s=times_s)
    return Recording(poses, Frames(source, len(frames), geometry.shape, geometry.pitch_mm, (0, 0), None))


def signal_in(frames, geometry, times_s):
    recording = recording_of(frames, geometry, times_s)
    return find_breathing(recording, see_breathing(recording, frames, geometry), None)[0].amplitude


def judge(frames, geometry, times_s, truth):
    """Correlation and breath counts, or the start of the refusal."""
    try:
        signal = signal_in(frames, geometry, times_s)
    except InputError as error:
        return f"refused: {str(error).partition('.')[0]}"
    return f"{compared(signal, truth)} | {accepted(signal, times_s, truth)}" if truth.any() else "FALSE BREATHING"


def accepted(signal, times_s, truth):
    """Whether the true trace passes, noisy, upside down and started early. And how many of 20 other days' do."""
    rng, rows_s = np.random.default_rng(2), np.arange(0, times_s[-1] + 60, 0.04)

    def accepts(values):
        with suppress(InputError):
            return bool(matched(Overlay(Path(), rows_s, values, times_s, "s", 0.75), signal, Path()))
        return False

    right = rng.normal(0, 0.05, len(rows_s)) - np.interp(rows_s - 21.7, times_s, truth)
    others = (irregular_breathing(rows_s, rng) for _ in range(20))
    return f"{accepts(right)} | {sum(accepts(depth * np.sin(np.pi * phase) ** 2) for phase, depth in others)}"


def compared(signal, truth):
    correlations = (f"{np.corrcoef(signal, true)[0, 1]:.3f}" for true in (truth, level_exhales(truth)))
    return " | ".join([*correlations, *map(str, miscounted(truth, signal))])


def main(shared, *simulations):
    print("Anatomy | Case | Correlation | Without the drift | Breaths | Missed | Made up | Own trace | Others")
    for day in (day for simulation in simulations for day in sorted(simulation.glob("course/day*"))):
        scan, truth = prepare(day, BuildSettings()), np.load(day.parents[1] / "truth" / f"{day.name}.npz")
        print(
            day.parents[1].name,
            day.name,
            compared(scan.cycles.amplitude, truth["weights"][:, 0]),
            sep=" | ",
            flush=True,
        )
    for case in [] if simulations else cases():
        print(case.anatomy, case.label, judge(*simulate(shared, case)), sep=" | ", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
