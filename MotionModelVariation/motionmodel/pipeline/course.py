"""A course, from its sources to its result folder. A fraction that the folder already holds is not built again."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from enginekit.errors import InputError
from enginekit.output import Output, output_folder
from enginekit.progress import Progress
from enginekit.room import require_disk
from motionmodel.io.course import Course, write_course
from motionmodel.io.fraction import Fraction
from motionmodel.io.tumour import read_tumour
from motionmodel.pipeline.checks import patients_in, require_all_phases, require_one_patient, require_own_folder
from motionmodel.pipeline.comparison import Comparison
from motionmodel.pipeline.computing import computing
from motionmodel.pipeline.discover import reference_of
from motionmodel.pipeline.fingerprints import (
    course_fingerprint,
    inputs_record,
    is_result_of,
    own_settings,
    source_paths,
)
from motionmodel.pipeline.fraction import write_fraction
from motionmodel.pipeline.reporting import write_report
from motionmodel.pipeline.tumour import at_exhale, require_same_frame
from motionmodel.settings import BuildSettings, CompareSettings
from motionmodel.sources import Source


def run_course(
    sources: Sequence[Source], out: Path, build: BuildSettings, compare: CompareSettings, progress: Progress
) -> Course:
    reference, tumour = reference_of(sources, compare.reference_fraction), read_tumour(compare)
    require_all_phases(sources)
    if tumour:
        require_same_frame(tumour, reference)
    if build.signal and sum(one.kind == "projections" and not one.signal for one in sources) > 1:
        raise InputError(f"{build.signal} cannot be the signal of several scans. Give each its own in a course file.")
    paths = [path for one in sources for path in source_paths(one, own_settings(one, build))]
    with output_folder(out, "course", [*paths, *filter(None, [compare.tumour])]) as output:
        checking = progress.part(0, 0.03).each(sources, "Checking the inputs")
        inputs = {one.name: inputs_record(one, own_settings(one, build)) for one in checking}
        sources = [one for one in sources if one is reference or not is_result_of(one, sources, inputs)]
        inputs = {one.name: inputs[one.name] for one in sources}
        held = patients_in(output.folder.glob("fractions/*/"))
        _require_patient(inputs, held, output.folder)
        fingerprint = course_fingerprint(sources, inputs, tumour, compare)
        if fingerprint and _is_finished(out, fingerprint) and output.keep_earlier():
            return Course.open(out)
        built, share = {}, 0.8 / len(sources)
        # The reference comes first, so that a misplaced tumour is found early.
        for n, source in enumerate(sorted(sources, key=lambda one: one is not reference)):
            name = source.name
            part = progress.part(0.03 + n * share, 0.03 + (n + 1) * share, name)
            built[name] = _fraction(output, source, own_settings(source, build), inputs[name], part)
            # A scanner's ID comes out only when its projections are read.
            inputs[name] = built[name].record["inputs"]
            _require_patient(inputs, held, output.folder)
            if tumour and source is reference:
                tumour = at_exhale(tumour, source, built[name])
        fractions = {one.name: built[one.name] for one in sources}
        with computing(progress.part(0.83, 0.96)) as part:
            record = Comparison(output.staging, fractions, reference.name, tumour, compare).run(part)
        write_course(output.staging, record | {"fingerprint": fingerprint})
        progress(0.96, "Writing the report")
        write_report(Course.open(output.staging), fractions)
        for name, fraction in fractions.items():
            output.include(fraction.folder, f"fractions/{name}")
    return Course.open(out)


def _require_patient(inputs: Mapping[str, dict[str, Any]], held: Mapping[str, set[str]], out: Path) -> None:
    require_one_patient(inputs.items())
    require_own_folder(held, inputs.values(), out)


def _is_finished(out: Path, fingerprint: str) -> bool:
    with suppress(InputError):
        course = Course.open(out)
        return course.record.get("fingerprint") == fingerprint and all(
            course.fraction(one).intact for one in course.names
        )
    return False


def _fraction(
    output: Output, source: Source, settings: BuildSettings, inputs: dict[str, Any], progress: Progress
) -> Fraction:
    """In the folder that it will be published from: its final one, or one in scratch that outlives a failed run."""
    final, kept = output.folder / "fractions" / source.name, output.scratch / source.name
    earlier = Fraction.open(source.path) if source.kind == "built" else _earlier(output, [final, kept], inputs)
    if earlier and source.kind != "built" and earlier.folder in (final, kept):
        progress(0, "Unchanged")
        return earlier
    with _draft(kept) as draft:
        if earlier:
            progress(0, "Copying")
            require_disk(sum(path.stat().st_size for path in earlier.files), draft, "Choose another disk")
            for path in earlier.files:
                copy = draft / path.relative_to(earlier.folder)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy)
        else:
            write_fraction(draft, source, settings, inputs, progress)
    return Fraction.open(kept)


def _earlier(output: Output, likely: list[Path], inputs: dict[str, Any]) -> Fraction | None:
    """A whole fraction from the same inputs and settings, under any name."""
    for folder in [*likely, *output.folder.glob("fractions/*/"), *output.scratch.glob("[!.]*/")]:
        with suppress(InputError, OSError):
            fraction = Fraction.open(folder)
            if fraction.record["inputs"].get("fingerprint") == inputs["fingerprint"] and fraction.intact:
                return fraction
    return None


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    draft = folder.with_name(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        yield draft
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
