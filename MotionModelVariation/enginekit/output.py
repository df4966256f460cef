"""Result folders that change all at once or not at all, and never at the cost of someone else's files."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from enginekit.errors import InputError, require_unicode

CONTENTS = ".contents.json"
JOURNAL = ".replacing.json"
LOCK = ".lock"
WORK = ".work"
DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class FolderBusyError(InputError):
    """Another job is writing to the folder."""


class Output:
    """The next contents of a result folder. Write below ``staging``; nothing shows until the job succeeds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.staging = folder / WORK / "staging"
        self.scratch = folder / WORK / "scratch"
        """Outlives a failed or killed job, so that the next one can pick up finished steps."""
        self._moves: dict[str, str] = {}

    def include(self, source: Path, name: str) -> None:
        """Publish ``source``, a folder somewhere inside the result folder, as ``name``. It may already be there."""
        for file in _files(source):
            target = (Path(name) / file.relative_to(source)).as_posix()
            self._moves[target] = file.relative_to(self.folder).as_posix()

    def keep_earlier(self) -> bool:
        """Keep the folder's results as they are, if none of their files is missing."""
        files = _contents(self.folder)["files"]
        if whole := all((self.folder / name).is_file() for name in files):
            self._moves |= {name: name for name in files}
        return whole


@contextmanager
def output_folder(folder: Path, kind: str, inputs: Iterable[Path] = ()) -> Iterator[Output]:
    """Replace the results in ``folder`` when the block ends without an error.

    The folder must be new, empty, or hold earlier results of the same ``kind``. Files that the user has added to it
    stay. None of ``inputs`` is replaced or removed.
    """
    # Slicer lacks filelock, and reads result folders through this module.
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    existed = folder.exists()
    require_unicode(folder)
    _check_owner(folder, kind)
    folder.mkdir(parents=True, exist_ok=True)
    output, lock = Output(folder), FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise FolderBusyError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None
    try:
        _finish_replacing(folder)
        _check_inputs(folder, inputs)
        shutil.rmtree(output.staging, ignore_errors=True)
        output.staging.mkdir(parents=True)
        output.scratch.mkdir(exist_ok=True)
        yield output
        output.include(output.staging, "")
        _start_replacing(folder, kind, output._moves)
        _finish_replacing(folder)
        shutil.rmtree(folder / WORK, ignore_errors=True)
    finally:
        if not (folder / JOURNAL).exists():
            shutil.rmtree(output.staging, ignore_errors=True)
        # A job that produced nothing leaves no trace. While the lock is held, no other job can be using these.
        _remove_if_empty(output.scratch, folder / WORK)
        with suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()
        if not existed:
            _remove_if_empty(folder)


def is_output(folder: Path) -> bool:
    """Whether ``folder`` was made by ``output_folder``."""
    return any((folder / name).exists() for name in (CONTENTS, JOURNAL, f"{WORK}/scratch"))


def require_whole(folder: Path) -> None:
    """Refuse to read a folder whose files were being replaced when its job died."""
    if (folder / JOURNAL).exists():
        raise InputError(f"Saving to {folder} was cut short. Run the same job again to complete it.")


def _files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


def _contents(folder: Path) -> dict:
    path = folder / CONTENTS
    if not path.exists():
        return {"kind": None, "files": []}
    try:
        contents = json.loads(path.read_bytes())
        # The list decides what gets deleted, so a damaged one must not reach outside the folder.
        files = [name for name in contents["files"] if (folder / name).resolve().is_relative_to(folder)]
        return {"kind": contents["kind"], "files": files}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Choose another folder for the results.") from None


def _check_owner(folder: Path, kind: str) -> None:
    if folder.exists() and not is_output(folder):
        foreign = sorted({path.name for path in folder.iterdir()} - DESKTOP_LITTER - {LOCK, WORK})
        if foreign:
            raise InputError(f"{folder} holds other files, such as {foreign[0]}. Choose a new or empty folder.")
    if (held := _contents(folder)["kind"]) not in (None, kind):
        raise InputError(f"{folder} holds the results of a {held}, not of a {kind}. Choose another folder.")


def _check_inputs(folder: Path, inputs: Iterable[Path]) -> None:
    ours = {folder / name for name in _contents(folder)["files"]}
    for path in map(Path.resolve, inputs):
        if path.is_relative_to(folder) and any(file.is_relative_to(path) for file in ours):
            raise InputError(f"The results would replace the input {path}. Choose another folder for them.")


def _start_replacing(folder: Path, kind: str, moves: dict[str, str]) -> None:
    """Record every move first. Once the journal exists, this run or the next completes the change."""
    ours = set(_contents(folder)["files"])
    moves = {target: source for target, source in moves.items() if target != source or target in ours}
    for target in moves.keys() - ours:
        if (folder / target).exists():
            raise InputError(f"{folder / target} was not written by this software. Move it away and run again.")
    _write_json(folder / JOURNAL, {"kind": kind, "moves": moves})


def _finish_replacing(folder: Path) -> None:
    if not (folder / JOURNAL).exists():
        return
    journal = json.loads((folder / JOURNAL).read_bytes())
    for name in set(_contents(folder)["files"]) - journal["moves"].keys():
        (folder / name).unlink(missing_ok=True)
        _remove_if_empty(*(folder / parent for parent in Path(name).parents[:-1]))
    for target, source in journal["moves"].items():
        if target != source and (folder / source).exists():
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).replace(folder / target)
    _write_json(folder / CONTENTS, {"kind": journal["kind"], "files": sorted(journal["moves"])})
    (folder / JOURNAL).unlink()


def _write_json(path: Path, record: dict) -> None:
    draft = path.parent / WORK / path.name
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(json.dumps(record, indent=1), encoding="utf-8")
    draft.replace(path)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
