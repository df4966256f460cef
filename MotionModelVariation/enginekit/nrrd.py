"""NRRD voxels straight to and from an array. SimpleITK copies them twice more, which takes most of its time."""

import gzip
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from enginekit.grid import Grid

HEADER_BYTES = 4096
TYPES = {
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "float32": "float",
    "float64": "double",
}
ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": " "})
PLAIN_LINES = {b"space: left-posterior-superior", b"endian: little", b"encoding: raw"}
PLAIN_KINDS = {b"kinds: domain domain domain", b"kinds: vector domain domain domain"}


@contextmanager
def writing_nrrd(
    path: Path, grid: Grid, dtype: np.dtype | type, components: int = 1, tags: Mapping[str, str] | None = None
) -> Iterator[io.BufferedIOBase]:
    """Write C-ordered [k, j, i] or [k, j, i, component] values to the file that this yields, in as many parts as suit.

    Masks are compressed. Noisy floats barely shrink, and compressing them takes longer than computing them.
    """
    compressed, vector = np.dtype(dtype).itemsize == 1, components > 1
    fields = {
        "type": TYPES[np.dtype(dtype).name],
        "dimension": 3 + vector,
        "space": "left-posterior-superior",
        "sizes": f"{components} " * vector + " ".join(map(str, grid.size)),
        "space directions": "none " * vector + " ".join(map(_vector, grid.axes.T)),
        "kinds": "vector " * vector + "domain domain domain",
        "endian": "little",
        "encoding": "gzip" if compressed else "raw",
        "space origin": _vector(np.array(grid.origin_lps, float)),
    }
    lines = ["NRRD0004", *(f"{key}: {value}" for key, value in fields.items())]
    lines += [f"{key}:={value.translate(ESCAPES)}" for key, value in (tags or {}).items()]
    try:
        with path.open("wb") as file:
            file.write("\n".join([*lines, "", ""]).encode(errors="replace"))
            with gzip.GzipFile("", "wb", 1, file, mtime=0) if compressed else file as data:
                yield data
    except OSError as error:
        # A failed write does not say of which file.
        error.filename = error.filename or str(path)
        raise


def plain_offset(path: Path, data_bytes: int) -> int | None:
    """Where the voxels start in a whole, uncompressed file like those that we write. None for any other file."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES).partition(b"\n\n")[0]
    lines, offset = set(header.split(b"\n")), len(header) + 2
    return (
        offset if lines >= PLAIN_LINES and lines & PLAIN_KINDS and path.stat().st_size == offset + data_bytes else None
    )


def _vector(numbers: np.ndarray) -> str:
    return f"({','.join(map(repr, numbers.tolist()))})"
