"""A study: every patient's course, on this computer or on a Dask cluster, and the averages across them."""

import json
import os
import threading
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil

from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import Progress
from motionmodel.io.cohort import RECORD, Cohort, write_cohort
from motionmodel.io.course import Course
from motionmodel.io.names import entries
from motionmodel.pipeline.patient import run_patient
from motionmodel.report.page import cohort_page
from motionmodel.settings import settings_from
from motionmodel.variation.averages import cohort_averages

BYTES_PER_PATIENT = 4e9
CORES_PER_PATIENT = 2

Endings = Generator[tuple[str, str | None], None, None]


def run_cohort(
    study: Path,
    out: Path,
    options: Mapping[str, Any],
    scheduler: str | None,
    jobs: int | None,
    progress: Progress,
) -> Cohort:
    study, out = study.resolve(), out.resolve()
    # Each patient has a tumour file of their own, which is not known yet.
    build, _ = settings_from({**options, "tumour": None if options.get("tumour_sphere") else "tumour"})
    if build.signal:
        raise InputError(f"{build.signal} cannot be the signal of a whole study. Run those patients one by one.")
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    folders = [path for path in entries(study) if path.is_dir() and not out.is_relative_to(path)]
    folders = [path for path in folders if not (path / RECORD).exists()]
    if not folders or out == study:
        raise InputError(f"{study} needs one sub-folder per patient, and the results need a folder of their own.")
    work = {folder.name: _job(folder, out / "patients" / folder.name, options) for folder in folders}
    with output_folder(out, "cohort") as output:
        # While this exists, the folder counts as ours, even if no table has been written yet.
        (output.scratch / "started").touch()
        problems: dict[str, str | None] = {}
        progress(0, f"Running {len(work)} patients")
        with closing(_on_cluster(work, scheduler) if scheduler else _locally(work, jobs)) as endings:
            for name, problem in endings:
                problems[name] = problem and problem.replace(f"{study}{os.sep}", "")
                progress(len(problems) / len(work), f"{name}: {'failed' if problem else 'done'}")
        if all(problems.values()):
            raise InputError(f"No patient of {study} could be run. {folders[0].name}: {problems[folders[0].name]}")
        write_cohort(output.staging, {"tables": _tables(out, {name: problems[name] for name in work})})
        page = cohort_page(Cohort.open(output.staging).record)
        (output.staging / "report.html").write_text(page, encoding="utf-8")
    return Cohort.open(out)


def _job(folder: Path, out: Path, options: Mapping[str, Any]) -> str:
    """The tumour's file is each patient's own: the one named, or else one called tumour."""
    marked = [
        path for path in entries(folder) if path.name.lower().startswith(("tumour.", "tumor.")) and path.is_file()
    ]
    tumour = marked[0] if marked and not options.get("tumour_sphere") else None
    if named := options.get("tumour"):
        tumour = folder / named
    return json.dumps({"course": folder, "out": out, "options": {**options, "tumour": tumour}}, default=str)


def _locally(work: Mapping[str, str], jobs: int | None) -> Endings:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    room = min(cores // CORES_PER_PATIENT, int(psutil.virtual_memory().available / BYTES_PER_PATIENT))
    jobs, stop = min(jobs or max(room, 1), len(work)), threading.Event()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            names = {pool.submit(run_patient, job, max(cores // jobs, 1), stop): name for name, job in work.items()}
            yield from ((names[future], future.result()) for future in as_completed(names))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stop.set()


def _on_cluster(work: Mapping[str, str], scheduler: str) -> Endings:
    """Dask gives a stopped worker's patient to another, which picks up the fractions that were finished."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask. Install this package with its 'dask' extra.") from None
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Start it, or check the address.") from error
    with client:
        names = {client.submit(run_patient, job, pure=False): name for name, job in work.items()}
        for future in distributed.as_completed(names):
            if future.status == "cancelled":
                raise InputError(f"The Dask scheduler at {scheduler} was lost. Run again to go on from here.")
            lost = future.exception()
            yield names[future], f"The cluster could not run it: {lost}" if lost else future.result()


def _tables(out: Path, problems: Mapping[str, str | None]) -> dict[str, list[dict[str, Any]]]:
    patients, metrics, verdicts = [], [], []
    for name, problem in problems.items():
        row: dict[str, Any] = {"patient": name, "status": "failed", "message": problem}
        if not problem:
            course = Course.open(out / "patients" / name)
            row |= {
                "status": "done",
                "fractions": len(course.names),
                "verdict": course.verdict,
                "message": course.headline,
            }
            metrics += [{"patient": name, **one} for one in course.table("metrics")]
            verdicts += [{"patient": name, **one} for one in course.table("verdicts")]
        patients.append(row)
    each, overall = cohort_averages(metrics)
    return {"patients": patients, "averages": overall, "patient_averages": each, "verdicts": verdicts}
