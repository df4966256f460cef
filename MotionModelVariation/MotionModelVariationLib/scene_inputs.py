"""Fractions that are sequences and volumes in the scene, and the course file that hands all fractions to the engine."""

import hashlib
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
from MotionModelVariationLib.results import OWNED
from MotionModelVariationLib.state import State
from SlicerJobsLib.jobs import Job, Step
from SlicerJobsLib.nodes import Image

VOLUME = "vtkMRMLScalarVolumeNode"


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
    """Each sequence is a fraction. The volumes together are one more."""
    fractions, phases = [], []
    for node in nodes:
        role = f"input{uuid.uuid4().hex}"
        state.refer(role, node)
        if node.IsA(VOLUME):
            phases.append(Phase(node.GetName(), role=role))
        else:
            frames = range(node.GetNumberOfDataNodes())
            listed = tuple(Phase(node.GetNthIndexValue(n), volume=n, role=role) for n in frames)
            fractions.append(Fraction(node.GetName(), "images", phases=listed))
    if phases:
        name = _("Fraction {number}").format(number=len(state.fractions) + len(fractions) + 1)
        fractions.append(Fraction(name, "images", phases=tuple(phases)))
    return fractions


def write_course(state: State, fractions: Sequence[Fraction], folder: Path) -> Job:
    """Write what the scene holds to ``folder``, and return the course file that lists it all."""
    entries = []
    for fraction in fractions:
        entry: dict[str, Any] = {"name": fraction.name, "reference_phase": fraction.reference_phase}
        if fraction.kind == "images":
            entry["phases"] = []
            for phase in fraction.used_phases:
                files, volume = phase.files, phase.volume
                if phase.role:
                    yield Step(_("{name}: saving the phases for the engine").format(name=fraction.name))
                    files, volume = [str(_export(state, fraction, phase, folder))], None
                entry["phases"].append({"label": phase.label, "files": files, "volume": volume})
        else:
            entry |= {"path": fraction.path, "signal": fraction.signal or None}
        entries.append(entry)
    path = folder / "course.json"
    path.write_text(json.dumps({"fractions": entries}), encoding="utf-8")
    return path


def _export(state: State, fraction: Fraction, phase: Phase, folder: Path) -> Path:
    node = volume = placed = state.reference(phase.role)
    if node and phase.volume is not None:
        present = phase.volume < node.GetNumberOfDataNodes()
        volume, placed = node.GetNthDataNode(phase.volume) if present else None, _proxy(node)
    if not volume or not volume.GetImageData():
        message = _("{name}: phase {label} is no longer in the scene. Remove the fraction, and add it again.")
        raise InputError(message.format(name=fraction.name, label=phase.label))
    image = Image.of_volume(volume, placed.GetParentTransformNode() if placed else None)
    # Named by content, so that the engine reuses a fraction exactly when its images are unchanged.
    digest = hashlib.sha256(image.ijk_to_ras.tobytes())
    digest.update(image.array.data)
    path = folder / f"{digest.hexdigest()[:24]}.nrrd"
    image.write(path)
    return path


def _proxy(sequence: Any) -> Any:
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForSequenceNode(sequence)
    return browser.GetProxyNode(sequence) if browser else None


def _natural(node: Any) -> list[int | str]:
    parts = re.split(r"([0-9]+)", (node.GetName() or "").casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]
