"""The conditions under which the stages run."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from enginekit.compiling import announcing_compilation
from enginekit.progress import Progress


@contextmanager
def computing(progress: Progress) -> Iterator[Progress]:
    """Use the progress that this yields. The stages have threads of their own, so BLAS gets only one."""
    with announcing_compilation(progress) as announcing, threadpool_limits(1, "blas"):
        yield announcing
