"""Files that a panel writes itself."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It may hold a patient's images, so it lasts no longer than the job."""
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def save_bytes(path: Path, data: bytes) -> None:
    """Replace the file all at once, or not at all."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            draft.write_bytes(data)
            draft.replace(path)
    except OSError as error:
        message = _("Could not write {path}: {reason}. Choose another place.")
        raise InputError(message.format(path=path, reason=error.strerror)) from None
