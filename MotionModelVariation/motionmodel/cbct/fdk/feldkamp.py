"""Feldkamp-Davis-Kress reconstruction: weight, filter and backproject."""

from dataclasses import replace

import numpy as np

from enginekit.grid import Grid
from motionmodel.cbct.fdk.projector import MAX_THREADS, backproject, from_columns
from motionmodel.cbct.fdk.ramp import Ramp, ramp_matrix
from motionmodel.cbct.fdk.weights import arc_shares, redundancy
from motionmodel.cbct.geometry import Geometry
from motionmodel.threads import batches, each

DEFAULT_RAMP = Ramp()
BATCH_PIXELS = 2**24


def ramp_for(geometry: Geometry, grid: Grid) -> Ramp:
    """The ramp that ends at the grid's Nyquist frequency. Finer streaks would fold back into the image."""
    return Ramp(hann_cut=min(geometry.pitch_mm[0] / geometry.magnification / grid.spacing_mm[0], 1.0))


def fdk(
    frames: np.ndarray, geometry: Geometry, grid: Grid, ramp: Ramp = DEFAULT_RAMP, radius_mm: float = np.inf
) -> np.ndarray:
    """[k, j, i] attenuation per mm from [frame, u, v] line integrals. Voxels past ``radius_mm`` of the axis stay 0."""
    ni, nj, nk = grid.size
    columns = np.zeros((nj, ni, nk), np.float32)
    shares = arc_shares(geometry)
    for batch in batches(len(frames), max(BATCH_PIXELS // frames[0].size, 1)):
        backproject(*filter_frames(frames[batch], geometry[batch], shares[batch], ramp), grid, columns, radius_mm)
    return from_columns(columns)


def filter_frames(
    frames: np.ndarray, geometry: Geometry, shares_rad: np.ndarray, ramp: Ramp = DEFAULT_RAMP
) -> tuple[np.ndarray, Geometry]:
    """Weighted and filtered frames that are ready to backproject, and their geometry.

    An offset panel's frames come back wider, because the filter spreads them over the side that was not measured.
    """
    (du, _), (nu, nv), sweep = geometry.pitch_mm, geometry.shape, geometry.sweep
    added = nu if sweep.is_offset else 0
    before = added if sum(sweep.fan_rad) > 0 else 0
    matrix = ramp_matrix(ramp, nu, before, added - before)

    sdd = geometry.sdd_mm[:, None]
    by_u = (redundancy(geometry) * sdd * (shares_rad / geometry.sid_mm / du)[:, None]).astype(np.float32)
    u_squared = (1 + (geometry.u_mm / sdd) ** 2).astype(np.float32)
    v_squared = ((geometry.v_mm / sdd) ** 2).astype(np.float32)
    filtered = np.empty((len(frames), nu + added, nv), np.float32)

    def filter_frame(n: int) -> None:
        weighted = u_squared[n, :, None] + v_squared[n]
        np.divide(by_u[n, :, None], np.sqrt(weighted, out=weighted), out=weighted)
        np.matmul(matrix, np.multiply(weighted, frames[n], out=weighted), out=filtered[n])

    each(filter_frame, range(len(frames)), MAX_THREADS)
    return filtered, replace(geometry, u0_mm=geometry.u0_mm - before * du, shape=(nu + added, nv), whole=sweep)
