"""Read an RTPLAN: its beams, what kind each is, and what was prescribed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom

from enginekit.rtstruct import open_dicom
from srsbeams.angles import signed

SYNTHETIC_MAKER = "srsbeams synthetic cohort"
SAME_ISOCENTRE_MM = 2.0
ARC_STEP_DEG = 10.0
LEAST_ARC_DEG = 0.5


@dataclass(frozen=True, eq=False)
class Beam:
    name: str
    kind: str
    """static, arc or set-up."""
    path: np.ndarray
    """[control point, 2]: gantry and couch, counted on past 360 or below 0 as they turn."""
    isocentre_lps: np.ndarray
    dose_gy: float
    """Over all fractions; zero where the plan does not say."""

    def fields(self) -> np.ndarray:
        """[n, 2]: the beam itself, or for an arc a static field in the middle of every 10°."""
        if self.kind != "arc":
            return self.path[:1] % 360
        turned = np.append(0, np.cumsum(np.abs(np.diff(self.path, axis=0)).max(axis=1)))
        count = max(1, round(turned[-1] / ARC_STEP_DEG))
        places = (np.arange(count) + 0.5) * turned[-1] / count
        return np.column_stack([np.interp(places, turned, angles) for angles in self.path.T]) % 360


@dataclass(frozen=True, eq=False)
class Prescription:
    name: str
    dose_gy: float
    point_lps: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Plan:
    path: Path
    frame_uid: str
    structure_set_uid: str
    position: str
    beams: tuple[Beam, ...]
    prescriptions: tuple[Prescription, ...]
    synthetic: bool
    rejected: bool

    def isocentres(self) -> list[list[Beam]]:
        """The treatment beams, grouped by their isocentre."""
        groups: list[list[Beam]] = []
        for beam in (beam for beam in self.beams if beam.kind != "set-up"):
            near = [g for g in groups if np.linalg.norm(g[0].isocentre_lps - beam.isocentre_lps) < SAME_ISOCENTRE_MM]
            if near:
                near[0].append(beam)
            else:
                groups.append([beam])
        return groups

    def dose_gy(self, target: str, beams: list[Beam]) -> float:
        """The prescription by the target's name, by position, or the only one; or else what the beams add up to."""
        named = [one for one in self.prescriptions if one.name.casefold() == target.casefold()]
        placed = [
            one
            for one in self.prescriptions
            if one.point_lps is not None and np.linalg.norm(one.point_lps - beams[0].isocentre_lps) < 10
        ]
        doses = {one.dose_gy for one in named or placed or self.prescriptions}
        return doses.pop() if len(doses) == 1 else sum(beam.dose_gy for beam in beams)


def fields_of(beams: list[Beam]) -> np.ndarray:
    """[n, 2]: the distinct static fields that stand for the beams."""
    return np.unique(np.concatenate([beam.fields() for beam in beams]).round(1) % 360, axis=0)


def read_plan(path: Path) -> Plan:
    with open_dicom(path, "RTPLAN") as dataset:
        delivered = {
            int(entry.ReferencedBeamNumber): (entry, int(group.get("NumberOfFractionsPlanned") or 1))
            for group in dataset.get("FractionGroupSequence") or []
            for entry in group.get("ReferencedBeamSequence") or []
        }
        beams = [
            _beam(item, *delivered.get(int(item.BeamNumber), (pydicom.Dataset(), 1)))
            for item in dataset.get("BeamSequence") or []
        ]
        sets, setups = dataset.get("ReferencedStructureSetSequence"), dataset.get("PatientSetupSequence")
        return Plan(
            path,
            str(dataset.get("FrameOfReferenceUID") or ""),
            str(sets[0].ReferencedSOPInstanceUID) if sets else "",
            str(setups[0].get("PatientPosition") or "HFS") if setups else "HFS",
            tuple(beams),
            tuple(
                Prescription(
                    str(item.get("DoseReferenceDescription") or ""),
                    float(item.TargetPrescriptionDose),
                    _point(item.get("DoseReferencePointCoordinates")),
                )
                for item in dataset.get("DoseReferenceSequence") or []
                if item.get("TargetPrescriptionDose")
            ),
            dataset.get("Manufacturer") == SYNTHETIC_MAKER,
            dataset.get("ApprovalStatus") == "REJECTED",
        )


def _point(values: list | None) -> np.ndarray | None:
    return np.array(values, float).reshape(3) if values else None


def _beam(item: pydicom.Dataset, delivery: pydicom.Dataset, fractions: int) -> Beam:
    """A control point states only what has changed. The direction says which way round the next angle is reached."""
    points = item.ControlPointSequence
    treats = (item.get("TreatmentDeliveryType") or "TREATMENT") in ("TREATMENT", "CONTINUATION")
    treats = treats and delivery.get("BeamMeterset") != 0
    gantry, couch = float(points[0].GantryAngle), float(points[0].get("PatientSupportAngle") or 0)
    path, direction = [], "NONE"
    for point in points:
        if (angle := point.get("GantryAngle")) is not None:
            turn = float(angle) - gantry
            short = float(signed(np.array(turn)))
            gantry += short if abs(short) < 0.01 else {"CW": turn % 360, "CC": -(-turn % 360)}.get(direction, short)
        if (angle := point.get("PatientSupportAngle")) is not None:
            couch += float(signed(np.array(float(angle) - couch)))
        direction = point.get("GantryRotationDirection") or direction
        path.append((gantry, couch))
    isocentre = _point(points[0].get("IsocenterPosition"))
    if not np.isfinite(path).all() or (isocentre is not None and not np.isfinite(isocentre).all()):
        raise ValueError("an angle or a position is not a number")
    return Beam(
        str(item.get("BeamName") or item.BeamNumber),
        "set-up" if not treats else "arc" if np.ptp(path, axis=0).max() > LEAST_ARC_DEG else "static",
        np.array(path),
        np.full(3, np.nan) if isocentre is None else isocentre,
        float(delivery.get("BeamDose") or 0) * fractions,
    )
