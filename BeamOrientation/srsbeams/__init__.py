"""Beam angles for intracranial radiosurgery. Each call is imported when it is first used."""

from importlib import import_module
from typing import Any

from enginekit.errors import InputError
from srsbeams.settings import Patient, Sector, Settings, Training

__all__ = ["InputError", "Patient", "Sector", "Settings", "Training"]
_JOBS = {
    "suggest": "suggest",
    "compare": "compare",
    "pool": "compare",
    "train": "train",
    "evaluate": "evaluate",
    "demo": "demo",
    "inspect": "inspect",
    "sample": "inspect",
}


def __getattr__(name: str) -> Any:
    if name not in _JOBS:
        raise AttributeError(f"module 'srsbeams' has no attribute '{name}'")
    return getattr(import_module(f"srsbeams.pipeline.{_JOBS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_JOBS]
