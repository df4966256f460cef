"""A scan whose geometry is known and whose frames are still on disk. Each reader supplies one of its two halves."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.progress import SILENT, Progress
from motionmodel.cbct.geometry import Geometry, is_feet_first, turned_position
from motionmodel.threads import batches, each

MAX_FRAMES = 20_000
MIN_PIXELS, MAX_PIXELS = 24, 4096
MAX_READERS = 4
USUAL_POSITION = "HFS"


@dataclass(frozen=True)
class Poses:
    """What a geometry file says of every frame that it lists, in RTK's terms and the room's IEC frame."""

    source: Path
    angle_deg: np.ndarray
    sid_mm: np.ndarray | float
    sdd_mm: np.ndarray | float
    offset_u_mm: np.ndarray
    offset_v_mm: np.ndarray
    """Where the origin of the image is on the panel, from the foot of the ray through the isocentre."""
    usable: np.ndarray | None = None
    times_s: np.ndarray | None = None
    position: str | None = None
    patient_id: str | None = None
    jaws_mm: np.ndarray | None = None
    """[4, frame]: how far the beam reaches from the isocentre toward low u, high u, low v and high v."""
    maybe_upturned: bool = False
    """The frame may be the room's turned half a turn about X, as RTK's is for the files of a Varian machine."""


@dataclass(frozen=True)
class Frames:
    """Projection images that have been checked but not loaded. Pairs are (u, v)."""

    source: Path
    count: int
    shape: tuple[int, int]
    pitch_mm: tuple[float, float]
    centre_mm: tuple[float, float]
    """Where the middle of the image is, from its origin."""
    read: Callable[[int, int], np.ndarray]
    """(frame, binning) to float32 [v, u] line integrals. Several threads call it at once."""


@dataclass(frozen=True)
class Recording:
    poses: Poses
    frames: Frames
    set_position: str | None = None
    """How the patient lay, by the user's word."""
    upturned: bool = False
    """The anatomy has shown that ``poses.maybe_upturned`` is so."""
    shadow: tuple[tuple[int, int], ...] = ((0, 0), (0, 0))
    """How many pixels are left out at the low and high ends of u and of v, as they are on disk."""
    air: float = 0.0
    """What the files hold for a ray that meets nothing."""

    def __post_init__(self) -> None:
        source, listed = self.poses.source, len(self.poses.angle_deg)
        if listed != self.frames.count:
            raise InputError(
                f"{source} lists {listed} frames, but {self.frames.source} holds {self.frames.count}. "
                "Export the scan again, whole, into a folder of its own."
            )
        if not self.usable.any():
            raise InputError(f"{source} marks every frame as unexposed, inactive or taken with the MV beam on.")
        if not np.all(np.abs([self.poses.angle_deg, self.poses.offset_u_mm, self.poses.offset_v_mm]) < 1e6):
            raise InputError(f"The scan of {source} has an angle or an offset that is damaged. Export it again.")
        if not all(0.01 < pitch_mm < 100 for pitch_mm in self.frames.pitch_mm):
            raise InputError(f"{self.frames.source} gives a pixel size that no panel has. It must be in mm.")
        if not np.all(
            (self.poses.sid_mm >= 100) & (self.poses.sdd_mm >= self.poses.sid_mm) & (self.poses.sdd_mm < 1e4)
        ):
            raise InputError(f"{source} has source distances that no cone-beam scanner has. They must be in mm.")

    @property
    def usable(self) -> np.ndarray:
        """[listed frame] bool"""
        return np.ones(self.frames.count, bool) if self.poses.usable is None else self.poses.usable

    @property
    def position(self) -> str:
        return self.set_position or self.poses.position or USUAL_POSITION

    @property
    def _position_in_poses(self) -> str:
        return turned_position(self.position, self.upturned, self.upturned)

    @property
    def times_s(self) -> np.ndarray | None:
        """[usable frame]"""
        return None if self.poses.times_s is None else self.poses.times_s[self.usable]

    def room_geometry(self) -> Geometry:
        """The geometry of the usable frames as they are on disk."""
        poses, frames = self.poses, self.frames
        centre_mm = poses.offset_u_mm + frames.centre_mm[0], poses.offset_v_mm + frames.centre_mm[1]
        room = Geometry.circular(poses.angle_deg, frames.shape, frames.pitch_mm, poses.sid_mm, poses.sdd_mm, *centre_mm)
        return room[self.usable]

    def geometry(self, binning: int = 1) -> Geometry:
        """The geometry of the usable frames as they are loaded, in the patient's frame."""
        return self.room_geometry().binned(binning).cropped(*self.lit(binning)).for_patient(self._position_in_poses)

    def lit(self, binning: int) -> tuple[slice, ...]:
        """The binned pixels along u and v that are wholly out of the shadow."""
        ends = zip(self.shadow, self.frames.shape)
        return tuple(slice(-(-low // binning), (count - high) // binning) for (low, high), count in ends)

    def load(
        self, binning: int = 1, chosen: np.ndarray | slice = slice(None), progress: Progress = SILENT
    ) -> np.ndarray:
        """float32 [frame, u, v] line integrals to go with ``geometry(binning)[chosen]``."""
        numbers = np.flatnonzero(self.usable)[chosen]
        lit = self.lit(binning)
        loaded = np.empty((len(numbers), *(side.stop - side.start for side in lit)), np.float32)
        step = -1 if is_feet_first(self._position_in_poses) else 1

        def load(slots: slice) -> None:
            for number, slot in zip(numbers[slots], loaded[slots]):
                np.subtract(self.frames.read(number, binning).T[lit][::step, ::step], np.float32(self.air), out=slot)

        parts = batches(len(numbers), 16)
        for some in batches(len(parts), 16):
            progress(some.start / len(parts), f"Reading {len(numbers)} projections")
            each(load, parts[some], MAX_READERS)
        return loaded


def check_frame_size(source: Path, width: int, height: int) -> None:
    if not (MIN_PIXELS <= width <= MAX_PIXELS and MIN_PIXELS <= height <= MAX_PIXELS):
        raise InputError(
            f"{source} says that a frame is {width} × {height} pixels; a side may have {MIN_PIXELS} to {MAX_PIXELS}. "
            "Export the scan again."
        )


def check_frame_count(source: Path, count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"{source} has {count} frames; a scan may have up to {MAX_FRAMES}. Export one scan alone.")
