"""Custom view layouts. Register them when Slicer starts, so that a saved scene finds its own."""

from collections.abc import Mapping

import slicer

SLICE_VIEW, SPACE_VIEW = "vtkMRMLSliceNode", "vtkMRMLViewNode"
PLOT_VIEW, TABLE_VIEW = "vtkMRMLPlotViewNode", "vtkMRMLTableViewNode"


def view(kind: str, name: str, **properties: object) -> str:
    """A view of the class ``kind``, with defaults such as ``orientation``, ``viewlabel`` and ``viewcolor``."""
    defaults = "".join(
        f'<property name="{key}" action="default">{value}</property>' for key, value in properties.items()
    )
    return f'<view class="{kind}" singletontag="{name}">{defaults}</view>'


def row(*parts: str, sizes: tuple[int, ...] = ()) -> str:
    return _split("horizontal", parts, sizes)


def column(*parts: str, sizes: tuple[int, ...] = ()) -> str:
    return _split("vertical", parts, sizes)


def register(layouts: Mapping[int, str]) -> None:
    if manager := slicer.app.layoutManager():
        for number, description in layouts.items():
            manager.layoutLogic().GetLayoutNode().AddLayoutDescription(number, description)


def current() -> int | None:
    """None where Slicer runs without its main window."""
    manager = slicer.app.layoutManager()
    return manager.layout if manager else None


def show(layout: int) -> None:
    if manager := slicer.app.layoutManager():
        manager.setLayout(layout)


def _split(direction: str, parts: tuple[str, ...], sizes: tuple[int, ...]) -> str:
    items = "".join(f'<item splitSize="{size}">{part}</item>' for part, size in zip(parts, sizes or [500] * len(parts)))
    return f'<layout type="{direction}" split="true">{items}</layout>'
