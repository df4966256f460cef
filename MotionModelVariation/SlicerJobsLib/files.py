"""Files that a panel writes itself.

None goes through ``tempfile.mkdtemp``. On Windows that all but hangs in a read-only folder, and what is made in its
folders stays unreadable to colleagues after it is moved.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """It may hold a patient's images, so it is the user's alone, and lasts no longer than the job."""
    folder = (parent or Path(slicer.app.temporaryPath)) / f"scratch-{uuid.uuid4().hex[:8]}"
    folder.mkdir(0o700, parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def save_bytes(path: Path, data: bytes) -> None:
    """Replace the file all at once, or not at all."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.part")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        message = _("Could not write {path}: {reason}. Choose another place.")
        raise InputError(message.format(path=path, reason=error.strerror)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
