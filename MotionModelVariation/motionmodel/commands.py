"""What each command does with its arguments, and what it says at the end."""

from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import motionmodel
from enginekit.command import Outcome
from enginekit.progress import Progress
from motionmodel.settings import BuildSettings, CompareSettings, settings_from

if TYPE_CHECKING:
    from motionmodel.io.course import Course
    from motionmodel.io.fraction import Fraction

SOME_FAILED = 1
NOTES = {"signal_note": "Breathing signal", "position_note": "Patient position"}


def demo(given: Namespace, progress: Progress) -> Outcome:
    course = motionmodel.demo(given.out, progress=progress, **_options(given))
    return _course_outcome(course, "The patient and the scans are simulated.")


def compare(given: Namespace, progress: Progress) -> Outcome:
    return _course_outcome(motionmodel.compare(given.paths, given.out, progress=progress, **_options(given)))


def build(given: Namespace, progress: Progress) -> Outcome:
    return _fraction_outcome(motionmodel.build(given.scan, given.out, progress=progress, **_options(given)))


def reconstruct(given: Namespace, progress: Progress) -> Outcome:
    from motionmodel.io.fraction import read_scan_record

    images = motionmodel.reconstruct(given.scan, given.out, progress=progress, **_options(given))
    lines = [
        *_notes(read_scan_record(given.out)),
        f"{len(images)} phases and their breathing signal are in {given.out}",
    ]
    return Outcome("\n".join(lines), {"out": str(given.out)})


def update(given: Namespace, progress: Progress) -> Outcome:
    fraction = motionmodel.update(given.results, given.fraction, given.out, progress=progress)
    gains = [
        "{region}, alignment {alignment}: mean error {mean_mm:.1f} mm, updated {updated_mean_mm:.1f} mm".format(**row)
        for row in motionmodel.open_course(given.results).table("errors", fraction=given.fraction)
    ]
    return _fraction_outcome(fraction, *gains)


def cohort(given: Namespace, progress: Progress) -> Outcome:
    where = {"scheduler": given.scheduler, "jobs": given.jobs}
    study = motionmodel.cohort(given.study, given.out, progress=progress, **where, **_options(given))
    total, failed = len(study.table("patients")), study.failed
    lines = [
        f"{total - len(failed)} of {total} patients were run.",
        *(f"{name} failed: {why}" for name, why in failed.items()),
    ]
    text = "\n".join([*lines, f"Report: {study.folder / 'report.html'}"])
    return Outcome(text, {"out": str(study.folder), "failed": failed}, SOME_FAILED if failed else 0)


def sample(given: Namespace, progress: Progress) -> Outcome:
    from motionmodel.pipeline.demo import write_sample

    spacing_mm = write_sample(given.out, given.images, given.small, given.seed, progress)
    text = f"A simulated course is in {given.out / 'course'}. Run it with --spacing {spacing_mm:g}."
    return Outcome(text, {"out": str(given.out), "spacing_mm": spacing_mm})


def preview(given: Namespace, progress: Progress) -> Outcome:
    from motionmodel.pipeline import discover, imaging

    source = discover.reference_of(discover.find_fractions([given.course]), given.reference_fraction)
    image = imaging.preview(source, given.out, settings_from(_options(given))[0], progress)
    return Outcome(f"{source.name} at exhale is in {image}", {"image": str(image)})


def inspect(given: Namespace, _: Progress) -> Outcome:
    from motionmodel.cbct.export import frame_count
    from motionmodel.pipeline.discover import find_fractions

    found, lines = [], []
    for source in find_fractions([Path(path).absolute() for path in given.paths]):
        frames = frame_count(source.path) if source.kind == "projections" else None
        phases = [asdict(phase) | {"files": list(map(str, phase.files))} for phase in source.phases]
        entry = {"name": source.name, "kind": source.kind, "path": str(source.path), "phases": phases, "frames": frames}
        found.append(entry | {"reference_phase": source.reference_phase})
        held = {
            "images": f"{len(phases)} phases ({', '.join(phase.label for phase in source.phases)})",
            "projections": f"{frames} projections",
            "fields": f"{len(source.fields)} displacement fields",
            "built": "a motion model",
        }
        lines.append(f"{source.name}: {held[source.kind]}")
    return Outcome("\n".join(lines), {"fractions": found})


def _options(given: Namespace) -> dict[str, Any]:
    return {one.name: getattr(given, one.name, None) for one in (*fields(BuildSettings), *fields(CompareSettings))}


def _notes(record: dict[str, Any]) -> list[str]:
    return [f"{title}: {record[key]}" for key, title in NOTES.items() if record.get(key)]


def _course_outcome(course: "Course", *notes: str) -> Outcome:
    lines = ["{fraction}: {verdict}. {reason}".format(**row) for row in course.table("verdicts")] or [course.headline]
    text = "\n".join([*notes, *lines, f"Report: {course.folder / 'report.html'}"])
    return Outcome(text, {"out": str(course.folder), "verdict": course.verdict, "headline": course.headline})


def _fraction_outcome(fraction: "Fraction", *notes: str) -> Outcome:
    record = fraction.record
    marks = [" (not reliable)" * (not reliable) for reliable in record["reliable"] or [True] * fraction.phase_count]
    shares = ", ".join(f"{share:.1%}{mark}" for share, mark in zip(record["explained_variance"][:3], marks))
    lines = [
        f"{fraction.phase_count} phases, with {record['phases'][0]} as the reference.",
        f"The first modes explain {shares} of the variance." if shares else "Nothing moves, so there are no modes.",
        *_notes(record),
    ]
    return Outcome("\n".join([*lines, *notes, f"Model: {fraction.folder}"]), {"out": str(fraction.folder)})
