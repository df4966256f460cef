"""RTK's FDK, from the optional itk-rtk package. It is the reference for ours.

Importing it takes many seconds, so that happens only when it is used.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from motionmodel.cbct.fdk.ramp import Ramp
from motionmodel.cbct.geometry import Geometry


def require_rtk() -> None:
    itk = find_spec("itk")
    if not (
        itk
        and any(Path(place, "Configuration", "RTKConfig.py").exists() for place in itk.submodule_search_locations or [])
    ):
        raise InputError("The rtk reconstructor needs RTK, which is not installed. Run: pip install itk-rtk")


def load() -> Any:
    """The itk package, with RTK in it."""
    import itk

    itk.RTK.ThreeDCircularProjectionGeometry.New()
    return itk


def rtk_fdk(frames: np.ndarray, geometry: Geometry, grid: Grid, ramp: Ramp) -> np.ndarray:
    """``feldkamp.fdk`` by RTK's own filters and weights."""
    itk = load()
    image_type = itk.Image[itk.F, 3]
    sweep, table = geometry.sweep, geometry.table
    if sweep.is_short:
        # RTK takes the arc from the frames that it is given. Two blank ones tell it where the whole scan's ends are.
        ends = table[:1].repeat(2, 0)
        ends[:, 0] = sweep.start_rad - 1e-9, sweep.start_rad + sweep.length_rad + 1e-9
        table, frames = np.concatenate([table, ends]), np.pad(frames, ((0, 2), (0, 0), (0, 0)))
    poses = itk.RTK.ThreeDCircularProjectionGeometry.New()
    for angle_rad, sid_mm, sdd_mm, u0_mm, v0_mm in table.tolist():
        poses.AddProjection(sid_mm, sdd_mm, np.degrees(angle_rad), u0_mm, v0_mm)
    stack = itk.image_from_array(np.ascontiguousarray(frames.transpose(0, 2, 1), np.float32))
    stack.SetSpacing([*geometry.pitch_mm, 1.0])

    # Left to choose, RTK would take a gap between two breaths of one bin for the end of a short scan.
    if sweep.is_short:
        weighted = itk.RTK.ParkerShortScanImageFilter[image_type].New(Input=stack, Geometry=poses, InPlace=False)
        weighted.SetAngularGapThreshold(0.0)
    else:
        weighted = itk.RTK.DisplacedDetectorImageFilter[image_type].New(Input=stack, Geometry=poses)

    # The geometry is that of a patient who lies head first and supine, so IEC (X, Y, Z) is (L, S, -P).
    (ni, nj, nk), (di, dj, dk), (left, back, up) = grid.size, grid.spacing_mm, grid.origin_lps
    empty = itk.RTK.ConstantImageSource[image_type].New(
        Size=[ni, nk, nj], Spacing=[di, dk, dj], Origin=[left, up, -back - (nj - 1) * dj]
    )
    fdk = itk.RTK.FDKConeBeamReconstructionFilter[image_type].New(Geometry=poses)
    fdk.SetInput(0, empty.GetOutput())
    fdk.SetInput(1, weighted.GetOutput())
    fdk.GetRampFilter().SetTruncationCorrection(ramp.truncation)
    fdk.GetRampFilter().SetHannCutFrequency(ramp.hann_cut)
    fdk.Update()
    return np.ascontiguousarray(itk.array_from_image(fdk.GetOutput()).transpose(1, 0, 2)[:, ::-1])
