"""Fractions that are sequences and volumes in the scene, and the course file that hands all fractions to the engine."""

import json
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from enginekit.errors import InputError
from MotionModelVariationLib.fractions import Fraction, Phase
from MotionModelVariationLib.state import State
from SlicerJobsLib import stamps
from SlicerJobsLib.images import Image
from SlicerJobsLib.jobs import Job, Step
from SlicerJobsLib.nodes import OWNED, VOLUME


def candidates() -> list[Any]:
    """The sequences of volumes, then the volumes that are not merely a sequence's current frame."""
    sequences = [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLSequenceNode")
        if node.GetNumberOfDataNodes() and node.GetNthDataNode(0).GetClassName() == VOLUME
    ]
    proxies = [_proxy(sequence) for sequence in sequences]
    volumes = [node for node in slicer.util.getNodesByClass(VOLUME) if node.GetClassName() == VOLUME]
    nodes = sorted(sequences, key=_natural) + sorted((node for node in volumes if node not in proxies), key=_natural)
    return [node for node in nodes if not node.GetHideFromEditors() and not node.GetAttribute(OWNED)]


def from_nodes(state: State, nodes: Sequence[Any]) -> list[Fraction]:
    """Each sequence is a fraction, and the volumes together are one more.

    They are numbered, because a node is often named after the patient, and a fraction's name goes into the results.
    """
    cycles, loose = [], []
    for node in nodes:
        role = f"input{uuid.uuid4().hex}"
        state.refer(role, node)
        if node.IsA(VOLUME):
            loose.append(Phase(node.GetName(), role=role))
        else:
            frames = range(node.GetNumberOfDataNodes())
            cycles.append([Phase(node.GetNthIndexValue(n), volume=n, role=role) for n in frames])
    numbered = enumerate(filter(None, [*cycles, loose]), len(state.fractions) + 1)
    return [Fraction(_("Fraction {number}").format(number=n), "images", phases=tuple(one)) for n, one in numbered]


def stamp(state: State, fraction: Fraction) -> stamps.Stamp:
    """What changes when a fraction's files or voxels do."""
    if fraction.kind == "built":
        return stamps.of_files([str(Path(fraction.path) / "model.json")])
    if fraction.kind != "images":
        return stamps.of_files(filter(None, [fraction.path, fraction.signal]))
    if not any(phase.role for phase in fraction.phases):
        return stamps.of_files(file for phase in fraction.used_phases for file in phase.files)
    each = [stamps.of_volume(*_volume(state, phase)) for phase in fraction.used_phases]
    return [number for one in each for number in one or []] if all(each) else None


def write_course(state: State, fractions: Sequence[Fraction], folder: Path) -> Job:
    """Write what the scene holds to ``folder``, and return the course file that lists it all."""
    entries = []
    for fraction in fractions:
        entry: dict[str, Any] = {"name": fraction.name, "reference_phase": fraction.reference_phase}
        if fraction.kind == "images":
            entry["phases"] = []
            for number, phase in enumerate(fraction.used_phases, 1):
                listed = {"label": phase.label, "files": phase.files, "volume": phase.volume}
                if phase.role:
                    yield Step(_("{name}: saving the phases for the engine").format(name=fraction.name))
                    # A loose volume's label is its node's name.
                    label = f"volume {number}" if phase.volume is None else phase.label
                    listed = {"label": label, "files": [str(_export(state, fraction, phase, folder))]}
                entry["phases"].append(listed)
        else:
            entry |= {"path": fraction.path, "signal": fraction.signal or None}
        entries.append(entry)
    path = folder / "course.json"
    path.write_text(json.dumps({"fractions": entries}), encoding="utf-8")
    return path


def _volume(state: State, phase: Phase) -> tuple[Any, Any]:
    """A phase's volume node and the transform node that it lies under. Either may be None."""
    node = volume = placed = state.reference(phase.role)
    if node and phase.volume is not None:
        present = phase.volume < node.GetNumberOfDataNodes()
        volume, placed = node.GetNthDataNode(phase.volume) if present else None, _proxy(node)
    return volume, placed.GetParentTransformNode() if placed else None


def _export(state: State, fraction: Fraction, phase: Phase, folder: Path) -> Path:
    volume, transform = _volume(state, phase)
    if not volume or not volume.GetImageData():
        message = _("{name}: phase {label} is no longer in the scene. Remove the fraction, and add it again.")
        raise InputError(message.format(name=fraction.name, label=phase.label))
    path = folder / f"{uuid.uuid4().hex[:8]}.nrrd"
    Image.of_volume(volume, transform).write(path)
    return path


def _proxy(sequence: Any) -> Any:
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)
    return browser.GetProxyNode(sequence) if browser else None


def _natural(node: Any) -> list[int | str]:
    parts = re.split(r"([0-9]+)", (node.GetName() or "").casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]
