"""Checking how the patient lay against the anatomy, since few exports say.

The breathing shows which end is the head. The ribs, which fall from the spine toward the front, then show which side
is the back. The couch would not, since it is underneath either way.
"""

import numpy as np
from scipy import ndimage

from enginekit.errors import InputError
from enginekit.grid import Grid
from motionmodel.cbct.fdk.feldkamp import fdk, ramp_for
from motionmodel.cbct.fdk.hounsfield import water_per_mm
from motionmodel.cbct.geometry import Geometry, bin_pixels, turned_position
from motionmodel.cbct.recording import Recording

VOXEL_MM, MOST_VOXELS_ACROSS, MOST_FRAMES = 4.0, 128, 400
RIB_PITCH_VOXELS, BLOCK_VOXELS = 7, 5
BONE_EXCESS = (0.04, 0.19)
"""Over the soft tissue around it, as shares of water's attenuation. The upper limit keeps metal from deciding."""
LEAST_BONE_CC = 4.0
CLEAR_SLANT = 2.0
"""In standard errors."""
AGREEMENT = {
    (True, True): "Confirmed by the breathing and the ribs.",
    (True, False): "The breathing agrees, but the scan does not show which side is the back.",
    (False, True): "The ribs agree, but the scan does not show which end is the head.",
    (False, False): "The scan does not show it.",
}


def check_position(recording: Recording, frames: np.ndarray, geometry: Geometry, upright: bool | None) -> str:
    """A note for the user. Only the user's own word may stand against the anatomy."""
    slant = rib_slant(frames, geometry)
    # Turned end for end, the ribs slant the other way too.
    back_behind = None if abs(slant) < CLEAR_SLANT else (slant > 0) == (upright is not False)
    origin = "as set" if recording.set_position else "as the export says" if recording.poses.position else "assumed"
    note = f"{recording.position}, {origin}."
    if False not in (upright, back_behind):
        return f"{note} {AGREEMENT[bool(upright), bool(back_behind)]}"
    found = {"the diaphragm would be above the lungs": upright, "the ribs would rise toward the front": back_behind}
    clash = " and ".join(words for words, agrees in found.items() if agrees is False)
    if recording.set_position:
        return f"{note} The anatomy disagrees: {clash}."
    likely = turned_position(recording.position, upright is False, back_behind is False)
    stated = "the patient position {}, but" if recording.poses.position else "no patient position, and if it were {}"
    raise InputError(
        f"{recording.poses.source} gives {stated.format(recording.position)} {clash}. "
        f"It looks like {likely}. Set the patient position to how the patient lay."
    )


def rib_slant(frames: np.ndarray, geometry: Geometry) -> float:
    """How consistently thin bone rises toward P, in standard errors. About 0 where there is none."""
    volume, view = _rough_volume(frames, geometry)
    if not view[::2, ::2, ::2].any() or not (water := water_per_mm(volume, view)) > 0:
        return 0.0
    dense = np.maximum(volume / water, 1)
    excess = dense - ndimage.grey_opening(dense, (RIB_PITCH_VOXELS, 1, 1))
    bone = (np.clip(excess, *BONE_EXCESS) - BONE_EXCESS[0]) * view
    if bone.sum() * VOXEL_MM**3 / 1000 < LEAST_BONE_CC:
        return 0.0
    # Across a rod that rises toward P, the slopes along S and along P have opposite signs.
    along_s, along_p = np.gradient(ndimage.gaussian_filter(bone, 0.8), axis=(0, 1))
    votes = -along_s * along_p
    for axis, length in enumerate(votes.shape):
        votes = np.add.reduceat(votes, np.arange(0, length, BLOCK_VOXELS), axis)
    votes = np.sign(votes) * np.sqrt(np.abs(votes))
    return float(votes.sum() / max(np.linalg.norm(votes), 1e-12))


def _rough_volume(frames: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """FDK of all phases together, and its field of view without the rim."""
    step = -(-len(frames) // MOST_FRAMES)
    binning = max(int(0.7 * VOXEL_MM * geometry.magnification / max(geometry.pitch_mm)), 1)
    binning = min(binning, max(min(geometry.shape) // 16, 1))
    geometry = geometry.binned(binning)[::step]
    size = np.clip(geometry.covering_grid(VOXEL_MM).size, 2, MOST_VOXELS_ACROSS)
    grid = Grid.centred(tuple(size.tolist()), VOXEL_MM)
    volume = fdk(bin_pixels(frames[::step], binning), geometry, grid, ramp_for(geometry, grid), geometry.view_radius_mm)
    return volume, ndimage.binary_erosion(geometry.view(grid), iterations=2)
