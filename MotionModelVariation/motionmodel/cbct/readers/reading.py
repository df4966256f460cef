"""Opening a scanner export with the readers that its files call for."""

from dataclasses import replace
from pathlib import Path

from enginekit.errors import InputError
from motionmodel.cbct.export import Export, companions, find_export, named
from motionmodel.cbct.readers import elekta, stack, varian
from motionmodel.cbct.readers.elekta_database import read_database
from motionmodel.cbct.recording import Frames, Poses, Recording, check_frame_count
from motionmodel.settings import POSITIONS

VARIAN_XML = {"hnd": "ProjectionInfo.xml", "xim": "Scan.xml"}


def open_recording(folder: Path, position: str | None = None) -> Recording:
    """Read the geometry and check the frames. ``position`` overrides the one that the export states."""
    export = find_export(folder)
    check_frame_count(export.folder, len(export.frames))
    poses, frames = {"his": _elekta, "stack": _stack}.get(export.kind, _varian)(folder, export)
    recording = Recording(poses, frames, position)
    if recording.position not in POSITIONS:
        raise InputError(
            f"{poses.source} gives the patient position {recording.position[:30]!r}. "
            f"Set the patient position to one of {', '.join(POSITIONS)}."
        )
    return recording


def _elekta(folder: Path, export: Export) -> tuple[Poses, Frames]:
    frames, beside = elekta.open_his(export.frames), companions(folder, export, (".xml", ".dbf"))
    image_dbf, frame_dbf = named(beside, "IMAGE.DBF"), named(beside, "FRAME.DBF")
    # _Frames.xml comes first, since a geometry converted from it has lost the times and the unexposed frames.
    if xml := named(beside, "_Frames.xml"):
        return elekta.read_frames_xml(xml), frames
    if export.rtk_geometry:
        return stack.read_geometry_xml(export.rtk_geometry), frames
    if image_dbf and frame_dbf:
        return read_database(image_dbf, frame_dbf, export.frames[0]), frames
    raise InputError(
        f"{folder} holds .his files but no geometry. "
        "Put the scan's _Frames.xml, or IMAGE.DBF and FRAME.DBF, beside them."
    )


def _stack(folder: Path, export: Export) -> tuple[Poses, Frames]:
    assert export.rtk_geometry
    poses = stack.read_geometry_xml(export.rtk_geometry)
    return poses, stack.open_stack(export.frames, len(poses.angle_deg))


def _varian(folder: Path, export: Export) -> tuple[Poses, Frames]:
    headers, name = varian.read_headers(export.frames), VARIAN_XML[export.kind]
    if export.rtk_geometry:
        poses = stack.read_geometry_xml(export.rtk_geometry)
    elif xml := named(companions(folder, export, (".xml",)), name):
        poses = varian.read_geometry(xml, headers)
    else:
        raise InputError(
            f"{folder} holds .{export.kind} files but no geometry. Choose the folder that has the scan's {name}."
        )
    return replace(poses, patient_id=headers[0].patient_id, maybe_upturned=True), varian.open_frames(headers)
