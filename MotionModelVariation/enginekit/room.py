"""Refusing a job that would not fit in memory or on disk, before it starts."""

import shutil
from pathlib import Path

import psutil

from enginekit.errors import InputError


def require_memory(needed_bytes: float, what: str, remedy: str = "Choose a larger spacing") -> None:
    if needed_bytes > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} needs about {needed_bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            f"{remedy}, or close other programs."
        )


def require_disk(needed_bytes: float, folder: Path, remedy: str = "Choose a larger spacing") -> None:
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The results need about {needed_bytes / 1e9:.1f} GB more in {folder}, "
            f"and its disk has {free / 1e9:.1f} GB free. {remedy}, or make room."
        )
