"""Phases side by side, one to a thread."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")
MAX_THREADS = 6
"""Each thread holds a few volumes of its own."""


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """``work`` of every item, in order. It pays where ``work`` spends its time in numpy or in kernels without the GIL."""
    with ThreadPoolExecutor(min(numba.get_num_threads(), MAX_THREADS)) as pool:
        return list(pool.map(work, items))
