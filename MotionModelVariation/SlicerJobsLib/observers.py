"""Observers of scene nodes that are removed together."""

from collections.abc import Callable
from typing import Any


class Observers:
    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add(self, node: Any, callback: Callable[[], None], *events: int | str) -> None:
        """Call ``callback``, with no arguments, on each of ``events``, or whenever the node is modified."""
        for event in events or ["ModifiedEvent"]:
            self._tags.append((node, node.AddObserver(event, lambda *args: callback())))

    def clear(self) -> None:
        while self._tags:
            node, tag = self._tags.pop()
            node.RemoveObserver(tag)
