"""Refusing a job that would not fit in memory, before it starts."""

import psutil

from enginekit.errors import InputError


def require_memory(needed_bytes: float, what: str, remedy: str = "Choose a larger spacing") -> None:
    if needed_bytes > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} needs about {needed_bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            f"{remedy}, or close other programs."
        )
