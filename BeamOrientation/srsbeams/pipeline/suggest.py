"""Suggest beams for one lesion."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import SILENT, Progress
from enginekit.tables import write_table
from srsbeams.angles import TEMPLATE, beam_axes
from srsbeams.case import Case
from srsbeams.dose.field import offsets_from
from srsbeams.dose.kernels import beams_eye_view
from srsbeams.io.beam_tables import SCALE, read_beams, write_beams
from srsbeams.io.dicom_export import PlanExport, write_plan
from srsbeams.io.model_files import read_model
from srsbeams.lesions import in_words, inputs_of
from srsbeams.networks.network import Model
from srsbeams.optimiser.candidates import Candidates, find_candidates, usable
from srsbeams.optimiser.search import optimise, refine
from srsbeams.pipeline.assessment import assess, beyond_grid
from srsbeams.pipeline.given import GivenPlans
from srsbeams.pipeline.lesion_results import Comparison, write_comparison
from srsbeams.pipeline.patients import Loaded, load_case
from srsbeams.report import charts
from srsbeams.report.page import Section
from srsbeams.settings import DEFAULTS, SYNTHETIC_MODEL, USUAL_BEAMS, Patient, Settings


def suggest(
    patient: Patient,
    target: str | None,
    dose_gy: float,
    out: Path | str,
    *,
    model: Path | str | None = None,
    network: str | None = None,
    edited: Path | str | None = None,
    others: Mapping[str, Path | str] | None = None,
    settings: Settings = DEFAULTS,
    progress: Progress = SILENT,
) -> Comparison:
    """Choose beams, set them beside the template, and write the results to ``out``.

    With a ``model``, its best network, or the one named, proposes beams, which the optimiser then refines.
    ``edited`` is a table of the user's own beams, which are compared with the suggestion, and exported in its place.
    ``others`` are further plans to set beside it, as ``compare`` takes them.
    """
    others = others or {}
    inputs = [Path(path) for path in (*patient.structures, patient.ct, model, edited, *others.values()) if path]
    with output_folder(Path(out), "beam suggestion", inputs) as output, announcing_compilation(progress) as progress:
        progress(0, "Reading the structures")
        trained = read_model(Path(model)) if model else None
        given = GivenPlans(others)
        loaded = load_case(given.positioned(patient), target, dose_gy)
        case, notes = loaded.case, list(loaded.case.notes)
        own = {"edited": _edited_beams(Path(edited), case, settings)} if edited else {}
        beside = {"template": TEMPLATE} | given.for_lesion(loaded, notes)

        progress(0.25, "Choosing beams")
        candidates = find_candidates(case, settings)
        if proposed := trained and _propose(trained, network or trained.best, case, candidates, settings, notes):
            label, proposal = proposed
            write_beams(output.staging / "proposal.csv", proposal, label)
            plans = own | {"refined": refine(candidates, proposal, settings), label: proposal}
            source = f"{label}, refined"
        else:
            plans = own | {"optimiser": optimise(candidates, settings.beam_count or USUAL_BEAMS, settings)}
            source = "optimiser"
        if taken := plans.keys() & beside.keys():
            raise InputError(f"The name '{min(taken)}' is that of a suggested plan. Give your own plan another.")
        assessed = assess(case, {**plans, **beside}, settings, progress.part(0.35, 0.6))

        progress(0.6, "Writing the results")
        _export(output.staging, loaded, next(iter(plans.values())), "edited" if own else source, settings)
        comparison = Comparison(output.folder, case, assessed, notes + beyond_grid(case, assessed))
        sections = _write_costs(output.staging, candidates, plans)
        write_comparison(output.staging, comparison, settings, "Suggested beams", sections)
    return comparison


def _propose(
    model: Model, name: str, case: Case, candidates: Candidates, settings: Settings, notes: list[str]
) -> tuple[str, np.ndarray] | None:
    """The network's label and its beams."""
    if case.head.position != "HFS":
        notes.append("The networks know only head-first supine patients, so the optimiser chose alone.")
        return None
    if name not in model.networks:
        raise InputError(f"The model has no network {name}. Choose one of: {', '.join(model.networks)}.")
    inputs = inputs_of(case)
    if model.synthetic:
        notes.append(SYNTHETIC_MODEL)
    if beyond := model.networks[name].beyond_training(inputs):
        unusual = ", ".join(dict.fromkeys(map(in_words, beyond)))
        notes.append(f"This case lies outside what the network was trained on in: {unusual}.")
    return model.label(name), model.networks[name].propose(inputs, candidates.beams, settings.beam_count)


def _edited_beams(path: Path, case: Case, settings: Settings) -> np.ndarray:
    beams = read_beams(path)
    for index in np.flatnonzero(~usable(case, beams, settings)):
        raise InputError(
            f"{path.name}: beam {index + 1} (gantry {beams[index, 0]:g}°, couch {beams[index, 1]:g}°) lies outside the "
            "collision limits, or enters through the cut end of the scan. Change it, or the limits."
        )
    return beams


def _export(folder: Path, loaded: Loaded, beams: np.ndarray, source: str, settings: Settings) -> None:
    case, jaws = loaded.case, _jaws_mm(loaded.case, beams, settings)
    plan = PlanExport(case.target.name, case.dose_gy, case.isocentre_lps, beams, case.head.position, jaws, source)
    write_beams(folder / "beams.csv", beams, source)
    write_plan(folder / "plan.dcm", plan, loaded.based_on)


def _jaws_mm(case: Case, beams: np.ndarray, settings: Settings) -> np.ndarray:
    offsets, axes = offsets_from(case.isocentre_lps, case.target.with_surface_lps), beam_axes(beams, case.head.position)
    views = np.array([beams_eye_view(offsets, one)[:2] for one in axes], float)
    return np.stack([views.min(axis=2) - settings.margin_mm, views.max(axis=2) + settings.margin_mm], axis=2).round(1)


def _write_costs(folder: Path, candidates: Candidates, plans: dict[str, np.ndarray]) -> list[Section]:
    costs = candidates.organ_costs()
    columns = ("gantry_deg", "couch_deg", "organ_cost_percent", "depth_mm", "scale")
    rows = np.column_stack([candidates.beams, costs, candidates.depths_mm]).round(2).tolist()
    write_table(folder / "costs.csv", columns, (dict(zip(columns, [*row, SCALE])) for row in rows))
    picture = charts.cost_map(candidates.beams, costs, plans)
    (folder / "cost_map.png").write_bytes(picture)
    name, beams = next(iter(plans.items()))
    table = [["Beam", *map(str, range(1, len(beams) + 1))]]
    table += [
        [title, *(f"{angle:g}" for angle in angles)] for title, angles in zip(("Gantry (°)", "Couch (°)"), beams.T)
    ]
    explained = (
        "The colour is the dose that one beam alone gives the organs: the weighted sum of their maxima, in percent of "
        "its dose at the isocentre. Grey beams collide, or enter through the cut end of the scan."
    )
    return [Section(f"Beams: {name} ({SCALE})", table=table), Section("Cost of each beam", explained, picture=picture)]
