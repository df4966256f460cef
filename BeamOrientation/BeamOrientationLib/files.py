"""Scratch folders, and files that are saved whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def save_bytes(path: Path, data: bytes) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (Path(folder) / path.name).write_bytes(data)
            (Path(folder) / path.name).replace(path)
    except OSError as error:
        message = _("Could not write {path}: {reason}. Choose another place.")
        raise InputError(message.format(path=path, reason=error.strerror)) from None
