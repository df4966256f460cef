"""From a patient's files to the case of one lesion."""

from dataclasses import dataclass, replace
from pathlib import Path

from enginekit.errors import InputError
from enginekit.room import require_memory
from srsbeams.anatomy import names
from srsbeams.anatomy.assembly import DENSITY_MM, Anatomy
from srsbeams.anatomy.head import head_box
from srsbeams.case import CASE_BYTES, Case
from srsbeams.io.headers import Header, read_header
from srsbeams.io.structures import frame_of, read_structures, require_same_frame
from srsbeams.settings import POSITIONS, Patient
from srsbeams.solids import Solid, Volume


@dataclass(frozen=True)
class Loaded:
    case: Case
    solids: list[Solid]
    based_on: Header | None
    """The DICOM object that an exported plan belongs with."""


def load_case(patient: Patient, target: str | None, dose_gy: float) -> Loaded:
    """With no ``target``, the only one that there is."""
    require_memory(CASE_BYTES, "Planning", "Try another computer")
    solids = read_structures(patient.structures)
    chosen = _only_target(solids) if target is None else names.find(solids, target)
    # The target's own structure set, or else another that it was drawn beside.
    framed = frame_of([chosen, *solids])
    frame_uid, header = (framed.frame_uid, read_header(Path(framed.source))) if framed else ("", None)
    based_on = header and replace(header, frame_uid=frame_uid)
    hounsfield = None
    if patient.ct:
        from srsbeams.io.ct import read_ct

        scan = read_ct(patient.ct, frame_uid)
        require_same_frame(solids, scan.header.frame_uid if scan.header else "", patient.ct)
        hounsfield = scan.on(Volume.covering(head_box(scan.bounds_lps), DENSITY_MM))
        patient, based_on = replace(patient, position=patient.position or scan.position), based_on or scan.header
    if patient.position and patient.position not in POSITIONS:
        raise InputError(f"The patient's position is {patient.position}. Only {', '.join(POSITIONS)} can be planned.")
    return Loaded(Anatomy(solids, patient, hounsfield).case(chosen, dose_gy), solids, based_on)


def _only_target(solids: list[Solid]) -> Solid:
    found = names.targets(solids)
    found = [solid for solid in found if names.target_kind(solid) == names.target_kind(found[0])]
    if len(found) == 1:
        return found[0]
    problem = "there are several targets" if found else "no structure is typed or named as a target"
    choices = dict.fromkeys(solid.name for solid in found or solids if not solid.problem)
    raise InputError(f"{solids[0].source}: {problem}. Name one with --target: {', '.join(choices)}.")
