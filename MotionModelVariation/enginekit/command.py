"""The frame of a command line: progress on a terminal or as JSON lines, plain errors and exit statuses."""

import argparse
import io
import json
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from enginekit.errors import InputError, explain
from enginekit.progress import Listener, Progress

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
        help="a bar (plain lines when not on a terminal), JSON lines, or nothing (default: bar)",
    )


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> int:
    """Parse ``argv``, call ``arguments.job(arguments, progress)``, show its Outcome and return the exit status."""
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that lacks a letter must not fail a finished job.
        sys.stdout.reconfigure(errors="replace")
    as_json = arguments.progress == "json"
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _progress(arguments.progress) as progress:
            outcome: Outcome = arguments.job(arguments, progress)
    except (InputError, OSError, MemoryError) as error:
        return _fail(parser.prog, explain(error), as_json, BAD_INPUT)
    except KeyboardInterrupt:
        return _fail(parser.prog, "Interrupted. Earlier results are unchanged.", as_json, INTERRUPTED)
    finally:
        signal.signal(signal.SIGTERM, previous)
    if as_json:
        _emit(event="result", text=outcome.text, data=outcome.data)
    else:
        print(outcome.text)
    return outcome.status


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
        yield Progress(_step_printer() if style == "bar" else None)


def _step_printer() -> Listener:
    """For a log file: a line for each step, but not for each of its items."""
    seen = set()

    def show(done: float, message: str) -> None:
        if (step := re.sub(r" \(\d+ of \d+\)$", "", message)) not in seen:
            seen.add(step)
            print(f"[{done:4.0%}] {step}", flush=True)

    return show
