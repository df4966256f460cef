"""Where the source and the panel were for each frame, in patient LPS millimetres about the isocentre.

At angle a the source is at ``sid * (sin a, -cos a, 0)``, and the panel's u and v axes are ``(cos a, sin a, 0)`` and
superior. For a head-first supine patient a is the IEC 61217 source angle. Frames are float32 [frame, u, v].
"""

from dataclasses import dataclass, replace

import numpy as np

from enginekit.grid import IDENTITY, Grid

TURN = 2 * np.pi
SHORT_SCAN_GAP_RAD = np.radians(20)
OFFSET_PANEL_SHARE = 0.1
ROLLS_DEG = {"S": 0, "DR": 90, "P": 180, "DL": 270}
"""By how a DICOM patient position ends: supine, on the right side, prone, on the left side."""


@dataclass(frozen=True)
class Sweep:
    """What the whole scan covered. One bin's frames keep it, since they alone cannot tell a gap from the arc's end."""

    start_rad: float
    length_rad: float
    """Exactly ``TURN`` for a full turn."""
    fan_rad: tuple[float, float]
    """The lowest and highest fan angles, along u, that every frame holds."""

    @property
    def is_short(self) -> bool:
        return self.length_rad < TURN

    @property
    def is_offset(self) -> bool:
        low, high = np.tan(self.fan_rad)
        return bool(abs(low + high) >= OFFSET_PANEL_SHARE * (high - low))

    @property
    def overlap_rad(self) -> float:
        """The fan angle that the panel reaches on both sides of the central ray."""
        return min(-self.fan_rad[0], self.fan_rad[1])

    @property
    def reach_rad(self) -> float:
        """The fan angle at the edge of the field of view."""
        return max(-self.fan_rad[0], self.fan_rad[1]) if self.is_offset else self.overlap_rad


@dataclass(frozen=True)
class Geometry:
    """One value per frame in each array. ``geometry[chosen]`` is that of some frames, by mask, indices or slice."""

    angle_rad: np.ndarray
    sid_mm: np.ndarray
    """Source to isocentre."""
    sdd_mm: np.ndarray
    """Source to panel."""
    u0_mm: np.ndarray
    v0_mm: np.ndarray
    """Where the centre of pixel [0, 0] is on the panel, from the foot of the ray through the isocentre."""
    pitch_mm: tuple[float, float]
    shape: tuple[int, int]
    """Pixels along u and v."""
    whole: Sweep | None = None
    """The scan that these frames were taken from, if they are only part of one."""

    @classmethod
    def circular(
        cls,
        angle_deg: np.ndarray,
        shape: tuple[int, int],
        pitch_mm: tuple[float, float],
        sid_mm: np.ndarray | float,
        sdd_mm: np.ndarray | float,
        centre_u_mm: np.ndarray | float = 0.0,
        centre_v_mm: np.ndarray | float = 0.0,
    ) -> "Geometry":
        """The geometry of a panel whose middle is at ``centre_u_mm``, ``centre_v_mm``."""
        each = np.zeros(len(angle_deg))
        u0_mm = each + centre_u_mm - (shape[0] - 1) / 2 * pitch_mm[0]
        v0_mm = each + centre_v_mm - (shape[1] - 1) / 2 * pitch_mm[1]
        return cls(np.radians(angle_deg), each + sid_mm, each + sdd_mm, u0_mm, v0_mm, pitch_mm, shape)

    def __len__(self) -> int:
        return len(self.angle_rad)

    def __getitem__(self, chosen: np.ndarray | slice | list[int]) -> "Geometry":
        angle, sid, sdd, u0, v0 = self.table[chosen].T
        return Geometry(angle, sid, sdd, u0, v0, self.pitch_mm, self.shape, self.sweep)

    @property
    def table(self) -> np.ndarray:
        """[frame, 5] for kernels: angle, sid, sdd, u0 and v0."""
        return np.stack([self.angle_rad, self.sid_mm, self.sdd_mm, self.u0_mm, self.v0_mm], 1)

    @property
    def u_mm(self) -> np.ndarray:
        """[frame, u]"""
        return self.u0_mm[:, None] + self.pitch_mm[0] * np.arange(self.shape[0])

    @property
    def v_mm(self) -> np.ndarray:
        """[frame, v]"""
        return self.v0_mm[:, None] + self.pitch_mm[1] * np.arange(self.shape[1])

    @property
    def magnification(self) -> float:
        """From the isocentre to the panel."""
        return float(np.mean(self.sdd_mm / self.sid_mm))

    @property
    def sweep(self) -> Sweep:
        if self.whole:
            return self.whole
        ends_mm = np.array([self.u0_mm, self.u0_mm + self.pitch_mm[0] * (self.shape[0] - 1)])
        low, high = np.arctan(ends_mm / self.sdd_mm)
        fan = (float(low.max()), float(high.min()))
        angles = np.sort(self.angle_rad % TURN)
        gaps = np.diff(angles, prepend=angles[-1] - TURN)
        if gaps.max() < SHORT_SCAN_GAP_RAD:
            return Sweep(0.0, TURN, fan)
        return Sweep(float(angles[gaps.argmax()]), float(TURN - gaps.max()), fan)

    def binned(self, factor: int) -> "Geometry":
        """The geometry of frames that went through ``bin_pixels``."""
        (du, dv), (nu, nv) = self.pitch_mm, self.shape
        return replace(
            self,
            u0_mm=self.u0_mm + du * (factor - 1) / 2,
            v0_mm=self.v0_mm + dv * (factor - 1) / 2,
            pitch_mm=(du * factor, dv * factor),
            shape=(nu // factor, nv // factor),
            whole=None if self.whole is None else self._narrowed(self.whole, factor),
        )

    def _narrowed(self, sweep: Sweep, factor: int) -> Sweep:
        low, high = np.tan(sweep.fan_rad)
        pixel = self.pitch_mm[0] / self.sdd_mm.mean()
        low, high = low + pixel * (factor - 1) / 2, high - pixel * ((factor - 1) / 2 + self.shape[0] % factor)
        return replace(sweep, fan_rad=(float(np.arctan(low)), float(np.arctan(high))))

    def cropped(self, along_u: slice, along_v: slice) -> "Geometry":
        """These frames as a scan of their own, with only the pixels from each slice's start to its stop."""
        (du, dv), shape = self.pitch_mm, (along_u.stop - along_u.start, along_v.stop - along_v.start)
        u0_mm, v0_mm = self.u0_mm + du * along_u.start, self.v0_mm + dv * along_v.start
        return replace(self, u0_mm=u0_mm, v0_mm=v0_mm, shape=shape, whole=None)

    def for_patient(self, position: str) -> "Geometry":
        """A whole scan's geometry in the room's IEC frame, seen from a patient in a position such as HFS.

        Feet first, the frames must be turned half a turn as well: see ``is_feet_first``.
        """
        roll = np.radians(ROLLS_DEG[position[2:]])
        if not is_feet_first(position):
            return replace(self, angle_rad=self.angle_rad + roll, whole=None)
        u0_mm, v0_mm = -self.u_mm[:, -1], -self.v_mm[:, -1]
        return replace(self, angle_rad=roll - self.angle_rad, u0_mm=u0_mm, v0_mm=v0_mm, whole=None)

    @property
    def view_radius_mm(self) -> float:
        return float(self.sid_mm.mean() * np.sin(self.sweep.reach_rad))

    @property
    def view_slopes(self) -> tuple[float, float]:
        """The rise per mm from the source of the lowest and highest rays that every frame holds."""
        return float((self.v0_mm / self.sdd_mm).max()), float((self.v_mm[:, -1] / self.sdd_mm).min())

    def covering_grid(self, spacing_mm: float) -> Grid:
        """The grid about the isocentre that holds the field of view."""
        half_length_mm = self.sid_mm.mean() * np.abs(self.view_slopes).max()
        across, along = (int(2 * half / spacing_mm) + 2 for half in (self.view_radius_mm, half_length_mm))
        return Grid.centred((across, across, along), spacing_mm)

    def view(self, grid: Grid) -> np.ndarray:
        """[k, j, i] bool: the field of view, a cylinder with a cone on each end."""
        left, back, up = grid_axes_mm(grid)
        radius = np.hypot(left, back[:, None])
        nearest = self.sid_mm.mean() - radius
        low, high = self.view_slopes
        up = up[:, None, None]
        return (radius <= self.view_radius_mm) & (up >= low * nearest) & (up <= high * nearest)


def is_feet_first(position: str) -> bool:
    return position.startswith("FF")


def turned_position(position: str, end_for_end: bool, rolled_over: bool) -> str:
    roll_deg = (ROLLS_DEG[position[2:]] + 180 * rolled_over) % 360
    side = next(name for name, degrees in ROLLS_DEG.items() if degrees == roll_deg)
    return ("FF" if is_feet_first(position) != end_for_end else "HF") + side


def grid_axes_mm(grid: Grid) -> list[np.ndarray]:
    """The voxel centres along L, P and S, of a grid that is aligned with them."""
    if not np.allclose(grid.direction, IDENTITY):
        raise ValueError("The projectors need a grid whose axes are L, P and S.")
    return [first + step * np.arange(n) for first, step, n in zip(grid.origin_lps, grid.spacing_mm, grid.size)]


def bin_pixels(images: np.ndarray, factor: int) -> np.ndarray:
    """float32 means of square blocks of the last two axes. Pixels left over at the high ends are dropped."""
    if factor == 1:
        return images.astype(np.float32)
    rows, columns = (n - n % factor for n in images.shape[-2:])
    # Adding slices is many times faster than numpy's reduction over a short axis.
    tall = images[..., 0:rows:factor, :].astype(np.float32)
    for row in range(1, factor):
        tall += images[..., row:rows:factor, :]
    total = tall[..., 0:columns:factor] + tall[..., 1:columns:factor]
    for column in range(2, factor):
        total += tall[..., column:columns:factor]
    total /= factor**2
    return total
