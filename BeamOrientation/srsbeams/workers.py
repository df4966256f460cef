"""Share a long list of jobs out among processes. A short list is done here, sooner than they could start."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar

import psutil

from enginekit.errors import InputError
from enginekit.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_STARTING_S = 4.0
WORKER_BYTES = 600e6
ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_job: Callable[[Any], Any]
"""In a worker: what it does with each item."""


def share_out(job: Callable[[Item], Result], items: Sequence[Item], progress: Progress, message: str) -> list[Result]:
    """``job(item)`` for each item, in order. No worker outlives the call, or this process."""
    with closing(_results(job, items)) as results:
        return [next(results) for _ in progress.each(items, message)]


def _results(job: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
    start = 0.0
    for done, item in enumerate(items, 1):
        yield job(item)
        # The first item is not timed: it may have waited for imports and compiling.
        start, left = start or time.perf_counter(), len(items) - done
        remaining_s = (time.perf_counter() - start) / max(done - 1, 1) * left
        if done > 1 and remaining_s > WORTH_STARTING_S and (count := min(_room(), left)) > 1:
            yield from _in_workers(job, items[done:], count)
            return


def _room() -> int:
    from joblib import cpu_count

    return min(cpu_count(), int(psutil.virtual_memory().available / WORKER_BYTES))


def _in_workers(job: Callable[[Item], Result], items: Sequence[Item], count: int) -> Iterator[Result]:
    # Unlike the standard library's, this pool does not run the user's script again in each worker.
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, initializer=_start, initargs=(job, os.getpid()), env=ONE_THREAD)
    try:
        futures = [pool.submit(_work, item) for item in items][::-1]
        while futures:
            yield futures.pop().result()
    except BrokenProcessPool:
        raise InputError(
            "A worker process ended early, perhaps for lack of memory. Close other programs, and run it again."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _start(job: Callable[[Any], Any], parent: int) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


def _work(item: Any) -> Any:
    return _job(item)
