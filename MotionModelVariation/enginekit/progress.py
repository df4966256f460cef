"""Progress that a long job reports, and that its steps share out among themselves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[float, str], None]


@dataclass(frozen=True)
class Progress:
    """Passes ``(share of the whole job done, message)`` to a listener. Without one it is silent."""

    listener: Listener | None = None
    start: float = 0.0
    stop: float = 1.0
    prefix: str = ""

    def __call__(self, done: float, message: str) -> None:
        """Report that ``done``, from 0 to 1, of this step is finished, and what happens next."""
        if self.listener:
            self.listener(self._overall(done), self.prefix + message)

    def part(self, start: float, stop: float, label: str = "") -> "Progress":
        """The progress of a step that spans ``start`` to ``stop`` of this one. ``label`` leads its messages."""
        prefix = f"{self.prefix}{label}: " if label else self.prefix
        return Progress(self.listener, self._overall(start), self._overall(stop), prefix)

    def each(self, items: Sequence[T], message: str) -> Iterator[T]:
        """Yield the items, reporting before each."""
        for i, item in enumerate(items):
            self(i / len(items), f"{message} ({i + 1} of {len(items)})")
            yield item

    def _overall(self, done: float) -> float:
        return self.start + done * (self.stop - self.start)


SILENT = Progress()
