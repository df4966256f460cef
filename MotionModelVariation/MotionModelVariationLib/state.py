"""All that the panel shows, kept in the scene's parameter node so that a saved scene restores it."""

import json
from dataclasses import asdict, dataclass, fields, replace
from functools import lru_cache
from typing import Any

from motionmodel.settings import BuildSettings, CompareSettings
from MotionModelVariationLib.fractions import Fraction, Phase
from SlicerJobsLib.logic import SceneState


@dataclass(frozen=True)
class Settings:
    """The options of ``motionmodel run``. Empty text and 0 leave the choice to the engine."""

    reference_fraction: str = ""
    tolerance: float = CompareSettings.tolerance_mm
    modes: int = CompareSettings.modes
    alignment: str = ""
    method: str = BuildSettings.method
    spacing: float = 0.0
    phases: int = BuildSettings.phases
    sorting: str = BuildSettings.sorting
    reconstructor: str = BuildSettings.reconstructor
    patient_position: str = ""

    def arguments(self) -> list[str]:
        return [f"--{name.replace('_', '-')}={value}" for name, value in asdict(self).items() if value]


@dataclass(frozen=True)
class View:
    """What is on show. ``fraction`` and ``beside`` count from 0, and ``mode`` from 1."""

    fraction: int = 0
    beside: int = 0
    mode: int = 1
    plot: str = "errors"
    table: str = "verdicts"
    alignment: str = "bone"
    region: str = "lung"
    arrows: bool = True
    unexplained: bool = False
    weights: list[float] | None = None
    """The mode sliders, in standard deviations. None shows the measured phases."""


class State(SceneState):
    format_version = 1

    @property
    def fractions(self) -> tuple[Fraction, ...]:
        return _parse_fractions(self.node.GetParameter("fractions") or "[]")

    @fractions.setter
    def fractions(self, fractions: tuple[Fraction, ...]) -> None:
        self._write("fractions", [asdict(fraction) for fraction in fractions])

    @property
    def settings(self) -> Settings:
        return Settings(**self._read("settings", {}))

    def change_settings(self, **changes: Any) -> None:
        self._write("settings", asdict(replace(self.settings, **changes)))

    @property
    def view(self) -> View:
        return View(**self._read("view", {}))

    def change_view(self, **changes: Any) -> None:
        self._write("view", asdict(replace(self.view, **changes)))

    @property
    def folder(self) -> str:
        """Where results are written. Empty until the first run, which picks a new folder."""
        return self._read("folder", "")

    @folder.setter
    def folder(self, folder: str) -> None:
        self._write("folder", str(folder))

    @property
    def tumour(self) -> Any:
        """A markups ROI, a segmentation, or None."""
        return self.reference("tumour")

    @tumour.setter
    def tumour(self, node: Any) -> None:
        self.refer("tumour", node)
        self.confirm_tumour()

    @property
    def marked_on(self) -> str:
        """The name of the fraction on which the user last saw the tumour."""
        return self._read("marked_on", "")

    def confirm_tumour(self) -> None:
        self._write("marked_on", self.reference_fraction.name if self.reference_fraction else "")

    @property
    def segment_id(self) -> str:
        return self._read("segment", "")

    @segment_id.setter
    def segment_id(self, segment_id: str) -> None:
        self._write("segment", segment_id)

    @property
    def reference_fraction(self) -> Fraction | None:
        wanted = self.settings.reference_fraction
        return next((fraction for fraction in self.fractions if wanted in ("", fraction.name)), None)


@lru_cache(maxsize=1)
def _parse_fractions(text: str) -> tuple[Fraction, ...]:
    """Cached, since a course of DICOM files lists many thousands. A saved scene may hold more keys than are used."""
    return tuple(
        replace(
            Fraction(**{field.name: record[field.name] for field in fields(Fraction)}),
            phases=tuple(Phase(**phase) for phase in record["phases"]),
        )
        for record in json.loads(text)
    )
