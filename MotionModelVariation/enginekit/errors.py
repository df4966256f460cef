"""The one exception that users are meant to see."""


class InputError(Exception):
    """Something that the user can put right. The message names the file, the cause and the remedy."""


def explain(error: Exception) -> str:
    """One plain message."""
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or use a coarser grid."
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Check the path, its permissions and the free disk space."
    return str(error) or type(error).__name__
