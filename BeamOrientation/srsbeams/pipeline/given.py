"""Plans that the user gives: RTDOSE or RTPLAN files, tables of beams, or the word "template"."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from enginekit.errors import InputError
from enginekit.room import require_memory
from srsbeams.angles import TEMPLATE
from srsbeams.case import CASE_BYTES, Case
from srsbeams.comparison.metrics import Dose
from srsbeams.dose.plan import field_bytes
from srsbeams.io.beam_tables import read_beams
from srsbeams.io.headers import read_header
from srsbeams.io.rtdose import GridDose, read_dose
from srsbeams.io.rtplan import Plan, fields_of, read_plan
from srsbeams.io.structures import require_same_frame
from srsbeams.pipeline.patients import Loaded
from srsbeams.settings import Patient, require_range

MOST_PLANS = 8
MOST_ARC_FIELDS = 1000
OFF_CENTRE_MM = 5
OFF_PRESCRIPTION = 0.25


class GivenPlans:
    """Read before the patient, since an RTPLAN says how the patient lies."""

    def __init__(self, sources: Mapping[str, Path | str]) -> None:
        require_range("The number of plans to compare", len(sources), 0, MOST_PLANS)
        self._sources, self._plans = sources, {name: _read(source) for name, source in sources.items()}

    def positioned(self, patient: Patient) -> Patient:
        """The patient in the first position that an RTPLAN states, unless the user has stated one."""
        stated = (plan.position for plan in self._plans.values() if isinstance(plan, Plan) and plan.position)
        return replace(patient, position=patient.position or next(stated, None))

    def for_lesion(self, loaded: Loaded, notes: list[str]) -> dict[str, np.ndarray | Dose]:
        """Each as its beams or its dose. What the user should know of how they are used is added to ``notes``."""
        fitted: dict[str, np.ndarray | Dose] = {}
        case = loaded.case
        for (name, plan), path in zip(self._plans.items(), self._sources.values()):
            if not isinstance(plan, np.ndarray):
                require_same_frame(loaded.solids, plan.frame_uid, path)
            if isinstance(plan, GridDose):
                notes += _check_dose(name, path, plan, case)
            fitted[name] = _fields(name, plan, case, notes) if isinstance(plan, Plan) else plan
        fields = sum(len(plan) for plan in fitted.values() if isinstance(plan, np.ndarray))
        require_memory(CASE_BYTES + fields * field_bytes(case), f"Modelling {fields} fields", "Compare fewer plans")
        return fitted


def _read(source: Path | str) -> np.ndarray | GridDose | Plan:
    if source == "template":
        return TEMPLATE
    if (path := Path(source)).is_dir():
        raise InputError(f"{path} is a folder. Choose an RTDOSE, an RTPLAN or a table of beams in it.")
    if not (header := read_header(path)):
        return read_beams(path)
    if header.modality == "RTDOSE":
        return read_dose(path)
    if (plan := read_plan(path)).problem:
        raise InputError(f"{path} {plan.problem}. Choose its RTDOSE instead, or another plan.")
    return plan


def _check_dose(name: str, path: Path | str, dose: GridDose, case: Case) -> list[str]:
    if not ((in_target := dose.at(case.target.with_surface_lps)) > 0).all():
        raise InputError(f"{path} has no dose in part of '{case.target.name}'. Export a grid that covers it.")
    notes = [f"{name} is a planning system's {dose.content}, as it was exported: it is not scaled."]
    covering_gy = np.percentile(in_target[: len(case.target.points_lps)], 1)
    if abs(covering_gy / case.dose_gy - 1) > OFF_PRESCRIPTION:
        notes.append(
            f"{name} covers the target with {covering_gy:.1f} Gy, not {case.dose_gy:g} Gy. "
            "Check the prescription, which is the total over all fractions."
        )
    return notes


def _fields(name: str, plan: Plan, case: Case, notes: list[str]) -> np.ndarray:
    """The fields at the isocentre that is nearest the target."""
    if plan.position not in (case.head.position, ""):
        raise InputError(
            f"{plan.path} is for the position {plan.position}, not {case.head.position}. Compare like with like."
        )
    groups = plan.isocentres()
    distances = [np.linalg.norm(group[0].isocentre_lps - case.isocentre_lps) for group in groups]
    beams = groups[int(np.argmin(distances))]
    notes.append(f"{name}: only its angles are used, as conformal fields that are aimed at the target's centre.")
    if min(distances) > OFF_CENTRE_MM:
        notes.append(f"{name}: its nearest isocentre is {min(distances):.0f} mm from the target's centre.")
    if arcs := sum(beam.kind == "arc" for beam in beams):
        notes.append(f"{name}: {arcs} of its beams are arcs, which are modelled as a static field every 10°.")
    fields = fields_of(beams)
    require_range(f"{plan.path}: the number of fields at one isocentre", len(fields), 1, MOST_ARC_FIELDS)
    return fields
