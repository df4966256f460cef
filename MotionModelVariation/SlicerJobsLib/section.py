"""A part of a panel: it connects its controls to a logic that has a ``runner``, and redraws them from the scene."""

from collections.abc import Callable, Mapping
from typing import Any

from enginekit.errors import InputError, explain
from SlicerJobsLib.job_bar import JobBar

CLICKED, CHOSEN = "clicked()", "activated(int)"


class Section:
    def __init__(self, ui: Any, logic: Any, bar: JobBar) -> None:
        self.ui, self.logic, self.bar = ui, logic, bar
        self._refreshing = False
        self.connect()

    def connect(self) -> None:
        raise NotImplementedError

    def draw(self) -> None:
        """Make the controls show what the scene holds."""
        raise NotImplementedError

    def refresh(self) -> None:
        if self._refreshing:
            return
        self._refreshing = True
        try:
            self.draw()
        finally:
            self._refreshing = False

    def on(self, widget: Any, signal: str, action: Callable[[], object]) -> None:
        """Act on what the user does, not on what ``draw`` does. What they can put right goes to the message line."""

        def slot() -> None:
            if not self._refreshing:
                if not self.logic.runner.running:
                    self.bar.say("")
                try:
                    action()
                except (InputError, OSError) as error:
                    self.refresh()
                    self.bar.say(explain(error), error=True)

        widget.connect(signal, slot)

    def on_choice(self, box: Any, change: Callable[..., None], name: str) -> None:
        self.on(box, CHOSEN, lambda: change(**{name: box.itemData(box.currentIndex)}))

    def on_path(self, edit: Any, action: Callable[[str], object]) -> None:
        """A path edit does not count being emptied as a change of path, only as one of validity."""
        for signal in ("currentPathChanged(QString)", "validInputChanged(bool)"):
            self.on(edit, signal, lambda: action(edit.currentPath))


def offer(box: Any, choices: Mapping[Any, str], chosen: Any) -> None:
    """Fill a combo box with titles by value. One that is up to date is left alone, since it may be open."""
    if [(box.itemData(n), box.itemText(n)) for n in range(box.count)] != list(choices.items()):
        box.clear()
        for value, title in choices.items():
            box.addItem(title, value)
    box.currentIndex = list(choices).index(chosen) if chosen in choices else -1
    box.enabled = len(choices) > 1 or box.currentIndex < 0 < len(choices)


def say(label: Any, text: str) -> None:
    label.text, label.visible = text, bool(text)


def show_path(edit: Any, path: str) -> None:
    """Setting the same text again would move the cursor of a user who is typing."""
    if edit.currentPath != path:
        edit.currentPath = path
