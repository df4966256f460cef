"""Plans that the user gives: RTDOSE or RTPLAN files, tables of beams, or the word "template"."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from srsbeams.angles import TEMPLATE
from srsbeams.comparison.metrics import Dose
from srsbeams.io.beam_tables import read_beams
from srsbeams.io.headers import read_header
from srsbeams.io.rtdose import read_dose
from srsbeams.io.rtplan import fields_of, read_plan
from srsbeams.io.structures import require_same_frame
from srsbeams.pipeline.patients import Loaded
from srsbeams.settings import Patient, require_range

MOST_PLANS = 8
OFF_CENTRE_MM = 5


def positioned(patient: Patient, plans: Mapping[str, Path | str]) -> Patient:
    """The patient in the position that the first RTPLAN states, unless the user has stated one."""
    stated = (read_plan(Path(path)).position for path in plans.values() if _modality(path) == "RTPLAN")
    return replace(patient, position=patient.position or next(stated, None))


def read_plans(plans: Mapping[str, Path | str], loaded: Loaded, notes: list[str]) -> dict[str, np.ndarray | Dose]:
    """Each as its beams or its dose. What the user should know of how they were read is added to ``notes``."""
    require_range("The number of plans to compare", len(plans), 0, MOST_PLANS)
    return {name: _read(name, path, loaded, notes) for name, path in plans.items()}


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
