"""A study: every patient's course, on this computer or on a Dask cluster, and the averages across them."""

import json
import os
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import psutil

from enginekit.errors import InputError
from enginekit.folders import entries, files_below
from enginekit.output import output_folder
from enginekit.progress import Progress
from enginekit.slices import Slice, slices_in
from motionmodel.io.cohort import RECORD, Cohort, write_cohort
from motionmodel.io.course import Course
from motionmodel.io.dicom import identity
from motionmodel.io.names import without_person
from motionmodel.limits import MAX_FILES
from motionmodel.pipeline.fingerprints import patient_check
from motionmodel.pipeline.patient import run_patient
from motionmodel.report.page import cohort_page
from motionmodel.settings import settings_from
from motionmodel.sources import free_name
from motionmodel.variation.averages import cohort_averages

BYTES_PER_PATIENT = 4e9
CORES_PER_PATIENT = 2
FILES_TRIED = 50
"""In each folder, for a patient's name. A scanner's thousands of frames are not DICOM."""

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
    patients = _by_code(folders)
    work = {
        name: json.dumps({"course": folder, "out": out / "patients" / name, "options": options}, default=str)
        for name, folder in patients.items()
    }
    with output_folder(out, "cohort") as output:
        # While this exists, the folder counts as ours, even if no table has been written yet.
        (output.scratch / "started").touch()
        problems: dict[str, str | None] = {}
        progress(0, f"Running {len(work)} patients")
        with closing(_on_cluster(work, scheduler) if scheduler else _locally(work, jobs)) as endings:
            for name, problem in endings:
                problems[name] = problem and _without_path(problem, patients[name], name)
                progress(len(problems) / len(work), f"{name}: {'failed' if problem else 'done'}")
        if all(problems.values()):
            first = next(iter(work))
            raise InputError(f"No patient of {study} could be run. {first}: {problems[first]}")
        write_cohort(output.staging, {"tables": _tables(out, {name: problems[name] for name in work})})
        page = cohort_page(Cohort.open(output.staging).record)
        (output.staging / "report.html").write_text(page, encoding="utf-8")
    return Cohort.open(out)


def _by_code(folders: Sequence[Path]) -> dict[str, Path]:
    """Each folder by its name, less the patient's name where an archive has put that in it."""
    coded: dict[str, Path] = {}
    for folder in folders:
        header = _header_in(folder)
        code = header and (without_person(folder.name, header.person) or f"patient {patient_check(identity(header))}")
        coded[free_name(code or folder.name, coded)] = folder
    return coded


def _header_in(folder: Path) -> Slice | None:
    """A fault in the folder is left for the patient's own process to report."""
    with suppress(InputError, OSError):
        for _, files in groupby(files_below(folder, MAX_FILES), lambda file: file.parent):
            for file in islice(files, FILES_TRIED):
                with suppress(InputError, OSError):
                    for one in slices_in(file):
                        return one
    return None


def _without_path(message: str, folder: Path, code: str) -> str:
    header, short = _header_in(folder), message.replace(str(folder), code)
    return without_person(short, header.person) if header else short


def _locally(work: Mapping[str, str], jobs: int | None) -> Endings:
    """A patient who runs out of memory beside others is run again at the end, alone."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    room = min(cores // CORES_PER_PATIENT, int(psutil.virtual_memory().available / BYTES_PER_PATIENT))
    jobs, stop = min(jobs or max(room, 1), len(work)), threading.Event()
    crowded_out = {}
    with ThreadPoolExecutor(jobs) as pool:
        try:
            names = {pool.submit(run_patient, job, max(cores // jobs, 1), stop): name for name, job in work.items()}
            for future in as_completed(names):
                name, problem = names[future], future.result()
                if jobs > 1 and "memory" in (problem or ""):
                    crowded_out[name] = work[name]
                else:
                    yield name, problem
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            stop.set()
    if crowded_out:
        yield from _locally(crowded_out, 1)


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
