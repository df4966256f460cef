"""A fraction's result folder."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.images import open_image, read_volume, write_image
from enginekit.nrrd import writing_nrrd
from enginekit.output import require_whole
from enginekit.records import read_record, software_versions, write_record
from enginekit.room import require_disk
from motionmodel.io.fields import read_field
from motionmodel.motion import Controls, MotionModel, Phases

FORMAT_VERSION = 1
RECORD, SCAN_RECORD = "model.json", "scan.json"
LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "SimpleITK", "pydicom")
CONTROLS = ("half_a", "half_b", "still")
KEYS = (
    *("settings", "inputs", "phases", "reference_phase", "cycle", "voxels", "quality", "files"),
    *("eigenvalues", "explained_variance", "coefficients", "reliable"),
)


@dataclass(frozen=True)
class Fraction:
    """A built fraction. Each method reads from ``folder``; arrays are [k, j, i] on ``grid``, and vectors LPS mm."""

    folder: Path
    record: dict[str, Any]
    """The contents of ``model.json``."""

    @classmethod
    def open(cls, folder: Path | str) -> "Fraction":
        folder = Path(folder)
        require_whole(folder)
        fraction = cls(folder, read_record(folder / RECORD, FORMAT_VERSION, KEYS))
        for path in fraction.files:
            if ".." in path.parts[len(folder.parts) :] or not path.is_relative_to(folder) or not path.is_file():
                raise InputError(f"{path} is missing. Restore it from a backup, or build the fraction again.")
        return fraction

    @cached_property
    def grid(self) -> Grid:
        with open_image(self.folder / "mask.nrrd") as reader:
            return Grid.of(reader)

    @property
    def has_images(self) -> bool:
        return (self.folder / "anatomy.nrrd").exists()

    @property
    def phase_count(self) -> int:
        return len(self.record["phases"])

    @property
    def files(self) -> list[Path]:
        """What the fraction consists of, without anything that a user has put beside it."""
        return [self.folder / name for name in self.record["files"]]

    @property
    def intact(self) -> bool:
        """Whether its files are still the size that they were written at."""
        return self.record.get("bytes") == sum(path.stat().st_size for path in self.files if path.name != RECORD)

    def mask(self) -> np.ndarray:
        """uint8: 0 outside the body or the field of view, 1 body, 2 lung."""
        return read_volume(self.folder / "mask.nrrd", np.uint8)[0]

    def anatomy(self) -> np.ndarray:
        """The mean of the phases, each pulled back onto the reference."""
        return read_volume(self.folder / "anatomy.nrrd")[0]

    def phase(self, n: int) -> np.ndarray:
        return read_volume(self.folder / f"phase_{n}.nrrd")[0]

    def field(self, n: int) -> np.ndarray:
        """[k, j, i, 3]: where the reference's tissue is in phase ``n``, from 1."""
        return self._on_grid(f"dvf_{n}.nrrd")

    def mode(self, n: int) -> np.ndarray:
        """[k, j, i, 3]: one standard deviation of mode ``n``, from 1."""
        return self._on_grid(f"mode_{n}.nrrd")

    def model(self) -> MotionModel:
        eigenvalues = np.array(self.record["eigenvalues"], float)
        return MotionModel(
            self.grid,
            self._on_grid("mean.nrrd"),
            [self.mode(n + 1) for n in range(len(eigenvalues))],
            eigenvalues,
            np.array(self.record["explained_variance"], float),
            np.array(self.record["coefficients"], float),
        )

    def controls(self) -> Controls | None:
        if not (self.folder / "controls").is_dir():
            return None
        phases = range(1, self.phase_count)
        read = [[read_field(self.folder / "controls" / f"{kind}_{n}.nrrd") for n in phases] for kind in CONTROLS]
        first, second, still = (np.array([field for field, _ in some]) for some in read)
        return Controls(read[0][0][1], (first, second), still)

    def _on_grid(self, name: str) -> np.ndarray:
        field, grid = read_field(self.folder / name)
        if not grid.matches(self.grid):
            raise InputError(
                f"{self.folder / name} has been changed: it is on another grid than the mask. Build it again."
            )
        return field


def require_space(folder: Path, grid: Grid, phases: int) -> None:
    """For as many images, fields and modes as there are phases."""
    require_disk(math.prod(grid.size) * (4 + 12 + 12) * phases, folder)


def write_phases(folder: Path, phases: Phases) -> None:
    for n, image in enumerate(phases.images):
        write_image(folder / f"phase_{n}.nrrd", image, phases.grid)


def write_modes(folder: Path, grid: Grid, count: int, slices: Iterable[np.ndarray]) -> None:
    """The mean and ``count`` modes, from each slice of all of them in turn, so that none is ever whole in memory."""
    names = ["mean", *(f"mode_{n + 1}" for n in range(count))]
    with ExitStack() as stack:
        files = [stack.enter_context(writing_nrrd(folder / f"{name}.nrrd", grid, np.float32, 3)) for name in names]
        for planes in slices:
            for file, plane in zip(files, planes):
                file.write(plane.data)


def write_fields(folder: Path, grid: Grid, fields: Iterable[np.ndarray]) -> None:
    for n, field in enumerate(fields, 1):
        write_image(folder / f"dvf_{n}.nrrd", field, grid)


def write_controls(folder: Path, controls: Controls) -> None:
    (folder / "controls").mkdir()
    for kind, fields in zip(CONTROLS, (*controls.halves, controls.still)):
        for n, field in enumerate(fields, 1):
            write_image(folder / "controls" / f"{kind}_{n}.nrrd", field, controls.grid)


def write_model_record(folder: Path, record: dict[str, Any]) -> None:
    """Written last: a folder without it is not a result."""
    paths = sorted(folder.rglob("*.*"))
    files = {
        "files": [*(path.relative_to(folder).as_posix() for path in paths), RECORD],
        "bytes": sum(path.stat().st_size for path in paths),
    }
    write_record(folder / RECORD, FORMAT_VERSION, {"software": software_versions(*LIBRARIES), **record, **files})


def write_scan_record(folder: Path, record: dict[str, Any]) -> None:
    """For phase images that were reconstructed, and not modelled."""
    write_record(folder / SCAN_RECORD, FORMAT_VERSION, {"software": software_versions(*LIBRARIES), **record})


def read_scan_record(folder: Path) -> dict[str, Any]:
    return read_record(folder / SCAN_RECORD, FORMAT_VERSION)


def is_fraction(folder: Path) -> bool:
    return (folder / RECORD).is_file() and (folder / "mean.nrrd").is_file()
