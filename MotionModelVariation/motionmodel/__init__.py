"""Day-to-day variation of PCA lung motion models, from 4D cone-beam CT.

Each call writes a result folder and returns it, opened. Keyword options are the fields of ``settings.BuildSettings``
and ``settings.CompareSettings``. ``progress`` is called with the share done and a message. Bad input raises InputError.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enginekit import VERSION
from enginekit.errors import InputError
from enginekit.progress import Listener, Progress
from motionmodel.settings import settings_from

# The engine takes a second to import, so each call imports what it needs.
if TYPE_CHECKING:
    from motionmodel.io.cohort import Cohort
    from motionmodel.io.course import Course
    from motionmodel.io.fraction import Fraction

__version__ = VERSION
__all__ = [
    "InputError",
    "build",
    "cohort",
    "compare",
    "demo",
    "open_cohort",
    "open_course",
    "open_fraction",
    "reconstruct",
    "run",
    "update",
]


def demo(out: Path | str, *, progress: Listener | None = None, **options: Any) -> Course:
    """Scan the built-in phantom on three days, and run that course."""
    from motionmodel.pipeline.demo import run_demo

    return run_demo(Path(out), options, Progress(progress))


def run(course: Path | str, out: Path | str, *, progress: Listener | None = None, **options: Any) -> Course:
    """Build each fraction of a course and compare them. Fractions that ``out`` holds unchanged are reused."""
    return compare([course], out, progress=progress, **options)


def compare(
    folders: Sequence[Path | str], out: Path | str, *, progress: Listener | None = None, **options: Any
) -> Course:
    """Compare built fractions, folders of ``dvf_*`` fields from any tool, or scans, in the order given."""
    from motionmodel.pipeline.discover import find_fractions

    settings = settings_from(options)
    sources = find_fractions([Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders)))
    from motionmodel.pipeline.course import run_course

    return run_course(sources, Path(out), *settings, Progress(progress))


def build(scan: Path | str, out: Path | str, *, progress: Listener | None = None, **options: Any) -> Fraction:
    """Build one fraction's motion model from phase images or projections."""
    from motionmodel.pipeline.discover import find_scan

    settings, source = settings_from(options)[0], find_scan(Path(scan))
    from motionmodel.pipeline.fraction import build

    return build(source, Path(out), settings, Progress(progress))


def reconstruct(scan: Path | str, out: Path | str, *, progress: Listener | None = None, **options: Any) -> list[Path]:
    """Reconstruct each breathing phase of a scan's projections, by FDK unless ``method`` is "robust".

    Returns the images' files, exhale first.
    """
    from motionmodel.pipeline.discover import find_scan
    from motionmodel.pipeline.imaging import reconstruct

    settings = settings_from(options | {"method": options.get("method") or "paper"})[0]
    return reconstruct(find_scan(Path(scan)), Path(out), settings, Progress(progress))


def update(results: Path | str, fraction: str, out: Path | str, *, progress: Listener | None = None) -> Fraction:
    """Add a later fraction's motion to a course's reference model. The result can be another course's reference."""
    from motionmodel.pipeline.update import update

    return update(open_course(results), fraction, Path(out), Progress(progress))


def cohort(
    study: Path | str,
    out: Path | str,
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    progress: Listener | None = None,
    **options: Any,
) -> Cohort:
    """Run each patient's sub-folder, ``jobs`` at a time or on a Dask ``scheduler``, and average across them."""
    from motionmodel.pipeline.cohort import run_cohort

    return run_cohort(Path(study), Path(out), options, scheduler, jobs, Progress(progress))


def open_fraction(folder: Path | str) -> Fraction:
    from motionmodel.io.fraction import Fraction

    return Fraction.open(folder)


def open_course(folder: Path | str) -> Course:
    from motionmodel.io.course import Course

    return Course.open(folder)


def open_cohort(folder: Path | str) -> Cohort:
    from motionmodel.io.cohort import Cohort

    return Cohort.open(folder)
