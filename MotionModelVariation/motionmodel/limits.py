"""The sizes past which an input is refused at once. All are well above what a clinic produces."""

from enginekit.errors import InputError

MAX_VOXELS = 1024**3
MAX_PHASES = 100
MAX_FRACTIONS = 200
MAX_FILES = 200_000
MAX_FOLDER_DEPTH = 16
MAX_TEXT_BYTES = 50_000_000
MIN_VOXELS_PER_AXIS = 4


def require_memory(needed_bytes: float, what: str) -> None:
    import psutil

    if needed_bytes > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} needs about {needed_bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Choose a larger spacing, or close other programs."
        )
