"""Set a model's networks beside the real plans and the baselines, on lesions that it has not seen."""

from pathlib import Path
from typing import Any

import numpy as np

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import SILENT, Progress
from srsbeams.anatomy.assembly import DENSITY_MM
from srsbeams.angles import allowed_beams
from srsbeams.case import Case
from srsbeams.comparison.summary import summarise
from srsbeams.io.model_files import read_model
from srsbeams.lesions import REGION, Lesion, Skipped
from srsbeams.networks.baselines import Baselines
from srsbeams.networks.network import Model
from srsbeams.optimiser.candidates import find_candidates
from srsbeams.optimiser.search import refine
from srsbeams.pipeline.archive import Archive
from srsbeams.pipeline.assessment import assess, beam_figures
from srsbeams.pipeline.results import Evaluation, write_evaluation
from srsbeams.settings import DEFAULTS, ORGANS, SYNTHETIC_MODEL, Settings


def evaluate(
    model: Path | str, plans: Path | str, out: Path | str, *, settings: Settings = DEFAULTS, progress: Progress = SILENT
) -> Evaluation:
    """``plans`` is a folder of DICOM-RT files; or a table, which has no anatomy, and so gives angle errors only."""
    with (
        output_folder(Path(out), "beam evaluation", [Path(model), Path(plans)]) as output,
        announcing_compilation(progress) as progress,
    ):
        evaluation = write_evaluated(output.staging, read_model(Path(model)), Path(plans), settings, progress)
    return Evaluation(output.folder, evaluation.summary, evaluation.notes)


def write_evaluated(folder: Path, model: Model, plans: Path, settings: Settings, progress: Progress) -> Evaluation:
    archive, baselines = Archive(plans, DENSITY_MM, progress), Baselines(model.lesions)
    seen = {mark for lesion in model.lesions for mark in _fingerprints(lesion)}
    lesions = []
    for lesion, case in archive:
        try:
            if seen & _fingerprints(lesion):
                raise InputError("The model was built on this lesion, or on another of this patient.")
            lesions.append(_rows(lesion, case, model, baselines, settings))
        except InputError as error:
            archive.skipped.append(Skipped(f"patient {lesion.patient}, {lesion.name}", str(error)))
    if not lesions:
        raise InputError(f"{plans} has no usable plan that is new to the model. Choose others.{archive.why_so_few()}")
    notes = [SYNTHETIC_MODEL] if model.synthetic else []
    notes.append(
        f"{model.label(model.best)} did best on the patients held out in training, and is the one that is refined."
    )
    notes += [f"{len(archive.skipped)} plans or lesions were skipped: see skipped.csv."] if archive.skipped else []
    evaluation = Evaluation(folder, summarise(lesions), notes)
    write_evaluation(folder, evaluation, lesions, "Networks against plans and baselines", archive.skipped)
    return evaluation


def _fingerprints(lesion: Lesion) -> set[bytes]:
    """The lesion's prescription, volumes and angles; and the patient's organ volumes, if enough of them are known."""
    general = np.nan_to_num(lesion.inputs[:REGION]).round(3)
    organs = general[-len(ORGANS) :]
    marks = {general.tobytes() + np.sort(lesion.beams, axis=0).tobytes()}
    return marks | {organs.tobytes()} if np.count_nonzero(organs) >= len(ORGANS) - 1 else marks


def _rows(lesion: Lesion, case: Case | None, model: Model, baselines: Baselines, settings: Settings) -> list[dict]:
    candidates = case and find_candidates(case, settings)
    allowed = candidates.beams if candidates else allowed_beams(settings.limits)
    plans = {"reference": lesion.beams}
    for name, network in model.networks.items():
        plans[model.label(name)] = network.propose(lesion.inputs, allowed, settings.beam_count)
    if candidates:
        plans["refined"] = refine(candidates, plans[model.label(model.best)], settings)
    plans |= baselines.plans(lesion, allowed)
    rows: list[dict[str, Any]]
    if case:
        rows = [plan.row for plan in assess(case, plans, settings)]
    else:
        rows = [
            {"plan": name, **beam_figures(beams, None if name == "reference" else lesion.beams, settings)}
            for name, beams in plans.items()
        ]
    return [{"patient": lesion.patient, "lesion": lesion.name, **row} for row in rows]
