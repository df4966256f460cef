"""Work side by side in threads. Kernels that release the GIL compile in half the time of numba's parallel loops."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")


def each(work: Callable[[T], R], items: Iterable[T], most: int = 6) -> list[R]:
    """``work`` of every item, in order. ``most`` limits the threads, for work that holds a few volumes of its own."""
    with ThreadPoolExecutor(min(numba.get_num_threads(), most)) as pool:
        return list(pool.map(work, items))


def batches(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
