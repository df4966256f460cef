"""The frame of a command line: progress on a terminal or as JSON lines, plain errors and exit statuses."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from enginekit.errors import InputError
from enginekit.progress import Progress

BAD_INPUT = 2
INTERRUPTED = 130


@dataclass(frozen=True)
class Outcome:
    """What a command ends with: ``text`` for a person, ``data`` for a program, and the exit status."""

    text: str
    data: dict[str, Any] = field(default_factory=dict)
    status: int = 0


def add_progress_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--progress",
        choices=["bar", "json", "none"],
        default="bar",
        help="a bar on standard error, JSON lines on standard output, or nothing (default: bar)",
    )


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> int:
    """Parse ``argv``, call ``arguments.job(arguments, progress)``, show its Outcome and return the exit status."""
    arguments = parser.parse_args(argv)
    as_json = arguments.progress == "json"
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _progress(arguments.progress) as progress:
            outcome: Outcome = arguments.job(arguments, progress)
    except (InputError, OSError) as error:
        return _fail(parser.prog, _explain(error), as_json, BAD_INPUT)
    except MemoryError:
        return _fail(parser.prog, "Out of memory. Close other programs, or use a coarser grid.", as_json, BAD_INPUT)
    except KeyboardInterrupt:
        return _fail(parser.prog, "Interrupted. Earlier results are unchanged.", as_json, INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, previous)
    if as_json:
        _emit(event="result", text=outcome.text, data=outcome.data)
    else:
        print(outcome.text)
    return outcome.status


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Check the path, its permissions and the free disk space."
    return str(error)


def _fail(program: str, message: str, as_json: bool, status: int) -> int:
    if as_json:
        _emit(event="error", message=message)
    print(f"{program}: {message}", file=sys.stderr)
    return status


def _emit(**record: Any) -> None:
    print(json.dumps(record), flush=True)


@contextmanager
def _progress(style: str) -> Iterator[Progress]:
    if style == "json":
        yield Progress(lambda done, message: _emit(event="progress", done=round(done, 4), message=message))
    elif style == "bar" and sys.stderr.isatty():
        from rich import console, progress

        columns = (
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
        )
        with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Starting", total=1)
            yield Progress(lambda done, message: bar.update(task, completed=done, description=message))
    else:
        yield Progress()
