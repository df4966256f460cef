"""Write an unapproved RTPLAN, and the structure sets of synthetic patients. No name is ever written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from enginekit import NOTICE, VERSION
from enginekit.rtstruct import Structure
from srsbeams.io.headers import Header
from srsbeams.io.rtplan import SYNTHETIC_MAKER

CONTOUR_DATA = 0x30060050
UNKNOWN = (
    *("PatientName", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID", "AccessionNumber"),
    *("ReferringPhysicianName", "OperatorsName", "SeriesNumber", "PositionReferenceIndicator"),
)
"""Attributes that must be there, and may be empty."""


@dataclass(frozen=True)
class PlanExport:
    target: str
    dose_gy: float
    isocentre_lps: np.ndarray
    beams: np.ndarray
    position: str = "HFS"
    jaws_mm: np.ndarray | None = None
    """[beam, X or Y, 2]. None: 20 mm squares."""
    source: str = "optimiser"
    """Where the beams come from, for the plan's description."""
    synthetic: bool = False


def write_plan(path: Path, plan: PlanExport, based_on: Header | None) -> None:
    """Angles, isocentre and jaws only. With no leaves and no monitor units, it cannot be delivered as it is."""
    dataset = _object(uid.RTPlanStorage, "RTPLAN", based_on, plan.synthetic)
    on_structures = based_on is not None and based_on.modality == "RTSTRUCT"
    jaws = np.tile([-10.0, 10.0], (len(plan.beams), 2, 1)) if plan.jaws_mm is None else plan.jaws_mm
    numbers = range(1, len(plan.beams) + 1)
    dataset.update(
        _item(
            RTPlanLabel="RESEARCH ONLY",
            RTPlanDescription=f"Beam angles only, not for treatment. Source: {plan.source}. {NOTICE}",
            RTPlanDate="",
            RTPlanTime="",
            PlanIntent="RESEARCH",
            RTPlanGeometry="PATIENT" if on_structures else "TREATMENT_DEVICE",
            ApprovalStatus="UNAPPROVED",
            DoseReferenceSequence=[
                _item(
                    DoseReferenceNumber=1,
                    DoseReferenceStructureType="SITE",
                    DoseReferenceDescription=_long_string(plan.target),
                    DoseReferenceType="TARGET",
                    TargetPrescriptionDose=f"{plan.dose_gy:.6g}",
                )
            ],
            PatientSetupSequence=[_item(PatientSetupNumber=1, PatientPosition=plan.position)],
            FractionGroupSequence=[
                _item(
                    FractionGroupNumber=1,
                    NumberOfFractionsPlanned=1,
                    NumberOfBeams=len(numbers),
                    NumberOfBrachyApplicationSetups=0,
                    ReferencedBeamSequence=[_item(ReferencedBeamNumber=number) for number in numbers],
                )
            ],
            BeamSequence=[_beam(*each, plan.isocentre_lps) for each in zip(numbers, plan.beams, jaws)],
        )
    )
    if based_on and on_structures:
        reference = _item(ReferencedSOPClassUID=uid.RTStructureSetStorage, ReferencedSOPInstanceUID=based_on.uid)
        dataset.ReferencedStructureSetSequence = [reference]
    dataset.save_as(path, enforce_file_format=True)


def write_synthetic_structures(path: Path, structures: Sequence[Structure], patient_id: str) -> Header:
    study, frame = uid.generate_uid(None), uid.generate_uid(None)
    dataset = _object(uid.RTStructureSetStorage, "RTSTRUCT", Header(path, "", "", patient_id, study, frame), True)
    numbered = list(enumerate(structures, 1))
    dataset.update(
        _item(
            StructureSetLabel="SYNTHETIC",
            StructureSetDate="",
            StructureSetTime="",
            ReferencedFrameOfReferenceSequence=[_item(FrameOfReferenceUID=frame)],
            StructureSetROISequence=[
                _item(ROINumber=n, ReferencedFrameOfReferenceUID=frame, ROIName=one.name, ROIGenerationAlgorithm="")
                for n, one in numbered
            ],
            ROIContourSequence=[
                _item(ReferencedROINumber=n, ContourSequence=list(map(_contour, one.contours))) for n, one in numbered
            ],
            RTROIObservationsSequence=[
                _item(ObservationNumber=n, ReferencedROINumber=n, RTROIInterpretedType=one.kind, ROIInterpreter="")
                for n, one in numbered
            ],
        )
    )
    dataset.save_as(path, enforce_file_format=True)
    return Header(path, "RTSTRUCT", dataset.SOPInstanceUID, patient_id, study, frame)


def _item(**attributes: Any) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _object(sop_class: uid.UID, modality: str, like: Header | None, synthetic: bool) -> Dataset:
    dataset = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(None),
        Modality=modality,
        Manufacturer=SYNTHETIC_MAKER if synthetic else "srsbeams",
        SoftwareVersions=VERSION,
        PatientID=like.patient_id if like else "",
        StudyInstanceUID=(like and like.study_uid) or uid.generate_uid(None),
        SeriesInstanceUID=uid.generate_uid(None),
        FrameOfReferenceUID=(like and like.frame_uid) or uid.generate_uid(None),
        **dict.fromkeys(UNKNOWN, ""),
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def _long_string(text: str) -> str:
    """No backslash or control character, and at most 64 bytes: DICOM counts characters, but many programs do not."""
    return (
        re.sub(r"[\x00-\x1f\x7f]", " ", text.replace("\\", "/")).encode(errors="replace")[:64].decode(errors="ignore")
    )


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.2f}" for value in values.ravel().tolist()]


def _contour(points: np.ndarray) -> Dataset:
    item = _item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points))
    # As bytes, which implicit VR cannot tell from decimal strings: pydicom would make an object of every number.
    text = "\\".join(_decimals(points))
    item.add_new(CONTOUR_DATA, "OB", (text + " " * (len(text) % 2)).encode())
    return item


def _beam(number: int, angles: np.ndarray, jaws_mm: np.ndarray, isocentre_lps: np.ndarray) -> Dataset:
    gantry, couch = _decimals(angles)
    first = _item(
        ControlPointIndex=0,
        CumulativeMetersetWeight=0,
        NominalBeamEnergy=6,
        BeamLimitingDevicePositionSequence=[
            _item(RTBeamLimitingDeviceType=name, LeafJawPositions=_decimals(edges))
            for name, edges in zip(("ASYMX", "ASYMY"), jaws_mm)
        ],
        GantryAngle=gantry,
        PatientSupportAngle=couch,
        BeamLimitingDeviceAngle=0,
        TableTopEccentricAngle=0,
        IsocenterPosition=_decimals(isocentre_lps),
        **{f"{part}RotationDirection": "NONE" for part in ("Gantry", "PatientSupport", "BeamLimitingDevice")},
        TableTopEccentricRotationDirection="NONE",
        **{f"TableTop{axis}Position": None for axis in ("Vertical", "Longitudinal", "Lateral")},
    )
    return _item(
        BeamNumber=number,
        BeamName=f"G{angles[0]:g} C{angles[1]:g}",
        BeamType="STATIC",
        RadiationType="PHOTON",
        TreatmentDeliveryType="TREATMENT",
        TreatmentMachineName="",
        SourceAxisDistance=1000,
        BeamLimitingDeviceSequence=[
            _item(RTBeamLimitingDeviceType=name, NumberOfLeafJawPairs=1) for name in ("ASYMX", "ASYMY")
        ],
        ReferencedPatientSetupNumber=1,
        **{f"NumberOf{part}": 0 for part in ("Wedges", "Compensators", "Boli", "Blocks")},
        FinalCumulativeMetersetWeight=1,
        NumberOfControlPoints=2,
        ControlPointSequence=[first, _item(ControlPointIndex=1, CumulativeMetersetWeight=1)],
    )
