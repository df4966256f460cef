"""Compare given plans for one lesion, and pool such comparisons over lesions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.output import output_folder, require_whole
from enginekit.progress import SILENT, Progress
from enginekit.records import read_record
from srsbeams.angles import TEMPLATE
from srsbeams.comparison.metrics import Dose
from srsbeams.comparison.summary import summarise
from srsbeams.io.beam_tables import read_beams
from srsbeams.io.headers import read_header
from srsbeams.io.rtdose import read_dose
from srsbeams.io.rtplan import fields_of, read_plan
from srsbeams.io.structures import require_same_frame
from srsbeams.pipeline.assessment import assess
from srsbeams.pipeline.patients import Loaded, load_case
from srsbeams.pipeline.results import FORMAT_VERSION, Comparison, Evaluation, write_comparison, write_evaluation
from srsbeams.settings import DEFAULTS, Patient, Settings, require_range

MOST_PLANS = 8
OFF_CENTRE_MM = 5


def compare(
    patient: Patient,
    target: str | None,
    dose_gy: float,
    plans: Mapping[str, Path | str],
    out: Path | str,
    *,
    settings: Settings = DEFAULTS,
    progress: Progress = SILENT,
) -> Comparison:
    """``plans`` maps names to RTDOSE or RTPLAN files, tables of beams, or "template". The first is the reference."""
    require_range("The number of plans", len(plans), 1, MOST_PLANS)
    given = [Path(path) for path in (*patient.structures, patient.ct, *plans.values()) if path]
    with output_folder(Path(out), "plan comparison", given) as output:
        progress(0, "Reading the structures")
        stated = (read_plan(Path(path)).position for path in plans.values() if _modality(path) == "RTPLAN")
        loaded = load_case(replace(patient, position=patient.position or next(stated, None)), target, dose_gy)
        notes = list(loaded.case.notes)
        read = {name: _read(name, path, loaded, notes) for name, path in plans.items()}
        assessed = assess(loaded.case, read, settings, progress.part(0.25, 0.7))
        for plan in assessed:
            notes += [
                f"{plan.name}: {dvh.unknown_percent:.0f} % of '{loaded.case.spared[key].name}' lies outside the dose "
                "grid, and counts as zero dose."
                for key, dvh in plan.dvhs.items()
                if dvh.unknown_percent
            ]
        progress(0.7, "Writing the results")
        comparison = Comparison(output.folder, loaded.case, assessed, notes)
        write_comparison(output.staging, comparison, settings, "Plan comparison")
    return comparison


def pool(folders: Sequence[Path | str], out: Path | str) -> Evaluation:
    """Means and RMS differences over the results of ``compare`` or ``suggest``. Plans of one name go together."""
    with output_folder(Path(out), "pooled comparison", map(Path, folders)) as output:
        lesions: list[list[dict]] = []
        for number, folder in enumerate(map(Path, folders), 1):
            require_whole(folder)
            record = read_record(folder / "result.json", FORMAT_VERSION)
            try:
                rows = [{"patient": number, "lesion": record["target"]["name"], **row} for row in record["comparison"]]
                summarise([rows])
                lesions.append(rows)
                names = rows[0]["plan"], lesions[0][0]["plan"]
            except (LookupError, TypeError, ValueError):
                raise InputError(f"{folder / 'result.json'} is damaged. Compute it again.") from None
            if names[0] != names[1]:
                raise InputError(f"{folder} has '{names[0]}' as its reference, not '{names[1]}'. Name the plans alike.")
        evaluation = Evaluation(output.folder, summarise(lesions), [])
        write_evaluation(output.staging, evaluation, lesions, "Plan comparison over lesions")
    return evaluation


def _modality(path: Path | str) -> str:
    header = None if path == "template" else read_header(Path(path))
    return header.modality if header else ""


def _read(name: str, source: Path | str, loaded: Loaded, notes: list[str]) -> np.ndarray | Dose:
    case, path, modality = loaded.case, Path(source), _modality(source)
    if not modality:
        return TEMPLATE if source == "template" else read_beams(path)
    if modality == "RTDOSE":
        dose = read_dose(path)
        require_same_frame(loaded.solids, dose.frame_uid, path)
        if not (dose.at(case.target.with_surface_lps) > 0).all():
            raise InputError(f"{path} has no dose in part of '{case.target.name}'. Export a grid that covers it.")
        notes.append(f"{name} is a planning system's dose, as it was exported: it is not scaled.")
        return dose
    plan = read_plan(path)
    require_same_frame(loaded.solids, plan.frame_uid, path)
    if plan.position != case.head.position:
        raise InputError(
            f"{path} is for the position {plan.position}, not {case.head.position}. Compare like with like."
        )
    groups = [group for group in plan.isocentres() if np.isfinite(group[0].isocentre_lps).all()]
    if not groups:
        raise InputError(f"{path} has no treatment beams with an isocentre. Choose another plan.")
    distances = [np.linalg.norm(group[0].isocentre_lps - case.isocentre_lps) for group in groups]
    beams = groups[int(np.argmin(distances))]
    notes.append(f"{name}: only its angles are used, as conformal fields that are aimed at the target's centre.")
    if min(distances) > OFF_CENTRE_MM:
        notes.append(f"{name}: its nearest isocentre is {min(distances):.0f} mm from the target's centre.")
    if arcs := sum(beam.kind == "arc" for beam in beams):
        notes.append(f"{name}: {arcs} of its beams are arcs, which are modelled as a static field every 10°.")
    return fields_of(beams)
