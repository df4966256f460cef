"""Read an RTPLAN: its beams, what kind each is, and what was prescribed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from enginekit.dicom import open_dicom
from enginekit.errors import InputError
from enginekit.rtstruct import Structure
from srsbeams.io.rtbeam import Beam, read_beam

SYNTHETIC_MAKER = "srsbeams synthetic cohort"
MAX_PLAN_BEAMS = 1000
SAME_ISOCENTRE_MM = 2.0
NEAR_ISOCENTRE_MM = 10.0
NOT_FOR_A_PATIENT = ("VERIFICATION", "MACHINE_QA", "SERVICE")


@dataclass(frozen=True, eq=False)
class Prescription:
    dose_gy: float
    """Over all fractions."""
    name: str
    roi_number: int | None
    point_lps: np.ndarray | None

    def structure(self, structures: Sequence[Structure]) -> Structure | None:
        numbered = [one for one in structures if self.roi_number is not None and one.number == self.roi_number]
        named = [one for one in structures if one.name.casefold() == self.name.casefold()]
        return next((one for one in numbered or named if not one.problem), None)

    def reaches(self, isocentre_lps: np.ndarray, structures: Sequence[Structure]) -> bool | None:
        """Whether its point or its structure is at the isocentre. None if it has neither."""
        if self.point_lps is not None:
            return bool(np.linalg.norm(self.point_lps - isocentre_lps) < NEAR_ISOCENTRE_MM)
        if structure := self.structure(structures):
            nearest = np.clip(isocentre_lps, *structure.bounds_lps)
            return bool(np.linalg.norm(nearest - isocentre_lps) < NEAR_ISOCENTRE_MM)
        return None


@dataclass(frozen=True, eq=False)
class Plan:
    path: Path
    frame_uid: str
    structure_set_uid: str
    position: str
    """Empty where the plan does not say."""
    beams: tuple[Beam, ...]
    prescriptions: tuple[Prescription, ...]
    synthetic: bool
    problem: str
    """Why its angles cannot be used, if they cannot, as in "has no treatment beams"."""
    unused: str
    """Why no patient was treated with it, if the plan says so."""

    def isocentres(self) -> list[list[Beam]]:
        """The treatment beams, grouped by their isocentre."""
        groups: list[list[Beam]] = []
        for beam in (beam for beam in self.beams if beam.kind != "set-up" and not beam.problem):
            near = (g for g in groups if np.linalg.norm(g[0].isocentre_lps - beam.isocentre_lps) < SAME_ISOCENTRE_MM)
            if group := next(near, None):
                group.append(beam)
            else:
                groups.append([beam])
        return groups

    def dose_gy(self, target: str, beams: list[Beam], structures: Sequence[Structure]) -> float:
        """The prescription that fits the target best, if just one dose does; or else what the beams add up to."""
        reaching = [(one, one.reaches(beams[0].isocentre_lps, structures)) for one in self.prescriptions]
        fitting = (
            [one for one in self.prescriptions if (own := one.structure(structures)) and own.name == target]
            or [one for one, reaches in reaching if reaches]
            or [one for one, reaches in reaching if reaches is None or len(self.isocentres()) == 1]
        )
        doses = {one.dose_gy for one in fitting}
        return doses.pop() if len(doses) == 1 else sum(beam.dose_gy for beam in beams)


def fields_of(beams: list[Beam]) -> np.ndarray:
    """[n, 2]: the distinct static fields that stand for the beams."""
    return np.unique(np.concatenate([beam.fields() for beam in beams]).round(1) % 360, axis=0)


def read_plan(path: Path) -> Plan:
    with open_dicom(path, "RTPLAN") as dataset:
        items = dataset.get("BeamSequence") or []
        if len(items) > MAX_PLAN_BEAMS:
            raise InputError(f"{path} has more than {MAX_PLAN_BEAMS:,} beams. Choose another plan.")
        doses = _delivered_gy(dataset)
        beams = tuple(read_beam(item, doses.get(int(item.BeamNumber)) if doses else 0.0) for item in items)
        positions = _positions(dataset, [item for item, beam in zip(items, beams) if beam.kind != "set-up"])
        sets = dataset.get("ReferencedStructureSetSequence")
        return Plan(
            path,
            str(dataset.get("FrameOfReferenceUID") or ""),
            str(sets[0].ReferencedSOPInstanceUID) if sets else "",
            min(positions, default=""),
            beams,
            _prescriptions(dataset),
            dataset.get("Manufacturer") == SYNTHETIC_MAKER,
            _problem(dataset, beams, positions),
            _unused(dataset),
        )


def _delivered_gy(dataset: Dataset) -> dict[int, float]:
    """By beam number, the dose over all fraction groups: zero where it is not stated. Other beams are not delivered.

    Some planning systems list set-up fields as treatment beams, and tell them apart only by their lack of a meterset.
    """
    entries = [
        (entry, int(group.get("NumberOfFractionsPlanned") or 1))
        for group in dataset.get("FractionGroupSequence") or []
        for entry in group.get("ReferencedBeamSequence") or []
    ]
    metered = [(entry, fractions) for entry, fractions in entries if entry.get("BeamMeterset")]
    doses: dict[int, float] = defaultdict(float)
    for entry, fractions in metered or entries:
        doses[int(entry.ReferencedBeamNumber)] += float(entry.get("BeamDose") or 0) * fractions
    return doses


def _positions(dataset: Dataset, treating: list[Dataset]) -> set[str]:
    """How the patient lies for these beams. Each may name a set-up of its own."""
    setups = {
        setup.get("PatientSetupNumber"): str(
            setup.get("PatientPosition") or setup.get("PatientAdditionalPosition") or ""
        )
        for setup in dataset.get("PatientSetupSequence") or []
    }
    used = {item.get("ReferencedPatientSetupNumber") for item in treating} & setups.keys()
    return {setups[number] for number in used or setups} - {""}


def _prescriptions(dataset: Dataset) -> tuple[Prescription, ...]:
    """A target's dose stands in the plan as a whole, or in each fraction group."""
    in_groups: dict[int, float] = defaultdict(float)
    for group in dataset.get("FractionGroupSequence") or []:
        for entry in group.get("ReferencedDoseReferenceSequence") or []:
            in_groups[entry.get("ReferencedDoseReferenceNumber")] += float(entry.get("TargetPrescriptionDose") or 0)
    found = []
    for item in dataset.get("DoseReferenceSequence") or []:
        dose_gy = float(item.get("TargetPrescriptionDose") or in_groups[item.get("DoseReferenceNumber")])
        if dose_gy and item.get("DoseReferenceType") != "ORGAN_AT_RISK":
            point, name = item.get("DoseReferencePointCoordinates"), str(item.get("DoseReferenceDescription") or "")
            point_lps = np.array(point, float).reshape(3) if point else None
            found.append(Prescription(dose_gy, name, item.get("ReferencedROINumber"), point_lps))
    return tuple(found)


def _problem(dataset: Dataset, beams: Sequence[Beam], positions: set[str]) -> str:
    treating = [beam for beam in beams if beam.kind != "set-up"]
    if not treating:
        return "is a plan for ion beams" if "IonBeamSequence" in dataset else "has no treatment beams"
    if len(positions) > 1:
        return f"has beams for several positions of the patient: {', '.join(sorted(positions))}"
    return next((f"has a beam, '{beam.name}', that {beam.problem}" for beam in treating if beam.problem), "")


def _unused(dataset: Dataset) -> str:
    if dataset.get("ApprovalStatus") == "REJECTED":
        return "was rejected"
    return "is for quality assurance, not for a patient" if dataset.get("PlanIntent") in NOT_FOR_A_PATIENT else ""
