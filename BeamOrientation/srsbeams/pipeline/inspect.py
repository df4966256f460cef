"""Say what is in a patient's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from enginekit.errors import InputError
from srsbeams.anatomy import names
from srsbeams.io.headers import find_headers
from srsbeams.io.rtplan import Plan, read_plan
from srsbeams.io.structures import is_image, read_structures
from srsbeams.settings import ROLES


def inspect(paths: Sequence[Path | str]) -> dict[str, Any]:
    """The structures, targets and matched organs of all the structure files together, and each plan's beams."""
    images = [path for path in map(Path, paths) if is_image(path)]
    headers = find_headers([path for path in map(Path, paths) if path not in images], ("RTSTRUCT", "RTPLAN", "RTDOSE"))
    sets = [*(header.path for header in headers if header.modality == "RTSTRUCT"), *images]
    plans = [_describe(read_plan(header.path)) for header in headers if header.modality == "RTPLAN"]
    doses = [str(header.path) for header in headers if header.modality == "RTDOSE"]
    if not (sets or plans or doses):
        raise InputError(f"{', '.join(map(str, paths))}: no DICOM-RT file or segmentation was found. Choose another.")
    solids = read_structures(sets) if sets else []
    try:
        matching = names.match(solids, {})
    except InputError as error:
        matching = names.match([solid for solid in solids if not solid.problem], {})
        matching.notes.insert(0, str(error))
    return {
        "structures": list(dict.fromkeys(solid.name for solid in solids if not solid.problem)),
        "unusable": {solid.name: solid.problem for solid in solids if solid.problem},
        "targets": [solid.name for solid in names.targets(solids)],
        "organs": {role: matching.roles[role].name if role in matching.roles else "" for role in ROLES},
        "notes": matching.notes if solids else [],
        "plans": plans,
        "doses": doses,
    }


def _describe(plan: Plan) -> dict[str, Any]:
    beams = [
        {
            "name": beam.name,
            "kind": beam.kind,
            "gantry_deg": round(float(beam.path[0, 0]) % 360, 1),
            "gantry_stop_deg": round(float(beam.path[-1, 0]) % 360, 1),
            "couch_deg": round(float(beam.path[0, 1]) % 360, 1),
        }
        for beam in plan.beams
    ]
    return {
        "path": str(plan.path),
        "position": plan.position or "HFS",
        "isocentres": len(plan.isocentres()),
        "beams": beams,
        "problem": plan.problem or plan.unused,
    }
