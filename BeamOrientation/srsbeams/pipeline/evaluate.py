"""Set a model's networks beside the real plans and the baselines, on lesions that it has not seen."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import SILENT, Progress
from srsbeams.anatomy.assembly import COARSE_DENSITY_MM, DENSITY_MM
from srsbeams.angles import allowed_beams
from srsbeams.case import Case
from srsbeams.comparison.summary import summarise
from srsbeams.io.model_files import read_model
from srsbeams.lesions import REGION, Lesion, Skipped
from srsbeams.networks.baselines import Baselines
from srsbeams.networks.network import Model
from srsbeams.optimiser.candidates import find_candidates
from srsbeams.optimiser.search import refine
from srsbeams.pipeline.archive import read_archive
from srsbeams.pipeline.assessment import assess, beam_figures
from srsbeams.pipeline.cohort_results import Evaluation, write_evaluation
from srsbeams.settings import DEFAULTS, ORGANS, SYNTHETIC_MODEL, Settings


def evaluate(
    model: Path | str,
    plans: Path | str,
    out: Path | str,
    *,
    doses: bool = True,
    settings: Settings = DEFAULTS,
    progress: Progress = SILENT,
) -> Evaluation:
    """``plans`` is a folder of DICOM-RT files, or a table. A table, or ``doses=False``, gives angle errors only."""
    with (
        output_folder(Path(out), "beam evaluation", [Path(model), Path(plans)]) as output,
        announcing_compilation(progress) as progress,
    ):
        evaluation = write_evaluated(output.staging, read_model(Path(model)), Path(plans), doses, settings, progress)
    return replace(evaluation, folder=output.folder)


def write_evaluated(
    folder: Path, model: Model, plans: Path, doses: bool, settings: Settings, progress: Progress
) -> Evaluation:
    judge = _Judge(model, settings)
    if doses:
        archive = read_archive(plans, DENSITY_MM, judge, progress)
    else:
        archive = read_archive(plans, COARSE_DENSITY_MM, lambda lesion, _: judge(lesion, None), progress)
    if not (lesions := archive.used):
        raise InputError(f"{plans} has no usable plan that is new to the model. Choose others.{archive.why_so_few()}")
    notes = [SYNTHETIC_MODEL] if model.synthetic else []
    refined = ", and is the one that is refined" if any(row["plan"] == "refined" for row in lesions[0]) else ""
    notes.append(f"{model.label(model.best)} did best on the patients held out in training{refined}.")
    notes += [f"{len(archive.skipped)} plans or lesions were skipped: see skipped.csv."] if archive.skipped else []
    evaluation = Evaluation(folder, summarise(lesions), notes)
    write_evaluation(folder, evaluation, lesions, "Networks against plans and baselines", archive.skipped)
    return evaluation


class _Judge:
    """Gives one lesion's rows of ``comparison.csv``."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings, self._baselines = model, settings, Baselines(model.lesions)
        self._allowed = allowed_beams(settings.limits)
        self._seen = {mark for lesion in model.lesions for mark in _fingerprints(lesion)}

    def __call__(self, lesion: Lesion, case: Case | None) -> list[dict[str, Any]] | Skipped:
        try:
            if self._seen & _fingerprints(lesion):
                raise InputError("The model was built on this lesion, or on another of this patient.")
            return [{"patient": lesion.patient, "lesion": lesion.name, **row} for row in self._rows(lesion, case)]
        except InputError as error:
            return Skipped(f"patient {lesion.patient}, {lesion.name}", str(error))

    def _rows(self, lesion: Lesion, case: Case | None) -> list[dict[str, Any]]:
        model, settings = self._model, self._settings
        candidates = case and find_candidates(case, settings)
        allowed = candidates.beams if candidates else self._allowed
        plans = {"reference": lesion.beams}
        for name, network in model.networks.items():
            plans[model.label(name)] = network.propose(lesion.inputs, allowed, settings.beam_count)
        if candidates:
            plans["refined"] = refine(candidates, plans[model.label(model.best)], settings)
        plans |= self._baselines.plans(lesion, allowed)
        if case:
            return [plan.row for plan in assess(case, plans, settings)]
        return [
            {"plan": name, **beam_figures(beams, None if name == "reference" else lesion.beams, settings)}
            for name, beams in plans.items()
        ]


def _fingerprints(lesion: Lesion) -> set[bytes]:
    """The lesion's prescription, volumes and angles; and the patient's organ volumes, if enough of them are known."""
    general = np.nan_to_num(lesion.inputs[:REGION]).round(3)
    organs = general[-len(ORGANS) :]
    marks = {general.tobytes() + np.sort(lesion.beams, axis=0).tobytes()}
    return marks | {organs.tobytes()} if np.count_nonzero(organs) >= len(ORGANS) - 1 else marks
