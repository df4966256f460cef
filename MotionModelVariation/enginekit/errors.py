"""The one exception that users are meant to see."""

from pathlib import Path


class InputError(Exception):
    """Something that the user can put right. The message names the file, the cause and the remedy."""


def require_unicode(path: Path) -> None:
    """SimpleITK aborts the process on a name that is not Unicode, as old archives unpack to."""
    if (shown := str(path).encode(errors="replace").decode()) != str(path):
        raise InputError(f"{shown} has a letter in an old encoding in its path. Rename that file or folder.")


def explain(error: Exception) -> str:
    """One plain message."""
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or use a coarser grid."
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Check the path, its permissions and the free disk space."
    return str(error) or type(error).__name__
