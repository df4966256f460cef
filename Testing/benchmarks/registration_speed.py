"""Our demons against SimpleITK's, with the same levels and iterations, and our bone alignment against its rigid one.

usage: registration_speed.py [SPACING_MM...]     (default: 2 and 1, which are 135×132×135 and 270×264×270 voxels)
"""

import sys
import time

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from enginekit.grid import Grid
from motionmodel.phantom.thorax import Day, Thorax
from motionmodel.registration.demons import SIGMA_VOXELS, Level, register
from motionmodel.registration.rigid import Anatomy, align_bone
from motionmodel.tissue import find_mask

LEVELS = ((4, 100), (2, 100), (1, 50))
"""Shrink factor and iterations."""
STATES = Thorax.weights(np.array([0, 0.5]))


def timed(job, *arguments):
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def our_demons(fixed, moving, grid):
    return register(fixed, moving, grid, [Level(shrink * grid.voxel_mm, count) for shrink, count in LEVELS])


def peer_demons(fixed, moving, grid):
    field = None
    for shrink, count in LEVELS:
        f, m = (sitk.BinShrink(grid.image(image), [shrink] * 3) for image in (fixed, moving))
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(count)
        demons.SetMaximumRMSError(0)
        demons.SetStandardDeviations(SIGMA_VOXELS)
        start = [] if field is None else [sitk.Resample(field, f, useNearestNeighborExtrapolator=True)]
        field = demons.Execute(f, m, *start)
    return sitk.GetArrayFromImage(field)


def our_rigid(fixed, moving, grid):
    return align_bone(*(Anatomy(image, find_mask(image, grid), grid) for image in (fixed, moving)))


def peer_rigid(fixed, moving, grid):
    method, euler = sitk.ImageRegistrationMethod(), sitk.Euler3DTransform()
    method.SetMetricAsCorrelation()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.5, 0.1, 0.02], 1)
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([4, 2, 0])
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 100, gradientMagnitudeTolerance=1e-10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(euler)
    method.Execute(*(grid.image(np.maximum(image, 100)) for image in (fixed, moving)))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(euler.GetMatrix(), (3, 3)), euler.GetTranslation()
    return matrix


def compare(spacing_mm):
    grid = Grid.centred(tuple(round(mm / spacing_mm) for mm in (270, 264, 270)), spacing_mm)
    thorax, later, rng = Thorax(11), Thorax(11, Day((6, -5, 6), (3, -3, 2.6))), np.random.default_rng(0)
    images = *thorax.images(grid, STATES), *later.images(grid, STATES[:1])
    fixed, moving, shifted = (image + 15 * rng.standard_normal(grid.shape, np.float32) for image in images)
    lung = thorax.lung(grid, STATES[0])
    true = thorax.displacement(grid.points(lung)[::101], *STATES)
    print(" × ".join(map(str, grid.size)))

    (ours, our_s), (theirs, their_s) = (timed(job, fixed, moving, grid) for job in (our_demons, peer_demons))
    errors = [np.linalg.norm(field[lung][::101] - true, axis=1).mean() for field in (ours, theirs)]
    print(f"  demons: {our_s:.2f} s against {their_s:.1f} s, {their_s / our_s:.1f}×", end="; ")
    print("lung error {:.2f} against {:.2f} mm".format(*errors))

    (ours, our_s), (theirs, their_s) = (timed(job, fixed, shifted, grid) for job in (our_rigid, peer_rigid))
    print(f"  bone alignment: {our_s:.2f} s against {their_s:.1f} s, {their_s / our_s:.1f}×", end="; error ")
    misfits = [np.linalg.inv(later.day.setup) @ found for found in (ours, theirs)]
    sizes = [(np.linalg.norm(m[:3, 3]), np.degrees(Rotation.from_matrix(m[:3, :3]).magnitude())) for m in misfits]
    print(" against ".join(f"{mm:.2f} mm and {degrees:.2f}°" for mm, degrees in sizes), flush=True)


if __name__ == "__main__":
    small = Thorax().phases(Thorax().grid(10.0), 2)
    our_demons(*small.images, small.grid)
    for spacing in map(float, sys.argv[1:] or (2, 1)):
        compare(spacing)
