"""Beam angles for intracranial radiosurgery. Each call is imported when it is first used."""

from importlib import import_module
from typing import Any

from enginekit.errors import InputError
from srsbeams.settings import Patient, Sector, Settings, Training

__all__ = ["InputError", "Patient", "Sector", "Settings", "Training"]
_JOBS = ("suggest", "compare", "pool", "train", "evaluate", "demo", "inspect", "sample")
"""Each is the function of that name in the module of that name in ``pipeline``."""


def __getattr__(name: str) -> Any:
    if name not in _JOBS:
        raise AttributeError(f"module 'srsbeams' has no attribute '{name}'")
    return getattr(import_module(f"srsbeams.pipeline.{name}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_JOBS]
