"""An engine's command line, as jobs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from SlicerJobsLib import dependencies
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.process import Command

ENGINEKIT_FOLDER = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Engine:
    package: str
    folder: Path
    """The folder that holds the package."""
    requirements: Path

    def call(self, *arguments: object, extras: Sequence[str] = ()) -> Job:
        """Set up the dependencies, ``extras`` among them, run one command, and return its result data."""
        yield from dependencies.ensure([*dependencies.read_requirements(self.requirements), *extras])
        data = dependencies.data_folder()
        caches = {"NUMBA_CACHE_DIR": data / "kernels", "MPLCONFIGDIR": data / "fonts"}
        command = Command(
            self.package,
            [*map(str, arguments), "--progress", "json"],
            [*dependencies.package_folders(), *dict.fromkeys([self.folder, ENGINEKIT_FOLDER])],
            {name: os.environ.get(name, str(folder)) for name, folder in caches.items()},
        )
        return (yield command)
