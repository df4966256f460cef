"""DICOM structure sets: their contours, and which points those enclose."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError

from enginekit.errors import InputError

MAX_FILE_BYTES = 1 << 30
MAX_COORDINATE_MM = 10_000
MAX_CROSSINGS = 1000
SAME_PLANE_MM = 0.05
UNDEFINED_LENGTH = 0xFFFFFFFF
DAMAGE = (
    *(InvalidDicomError, BytesLengthException, EOFError, OSError, struct.error, zlib.error, RecursionError),
    *(AttributeError, LookupError, NotImplementedError, OverflowError, TypeError, ValueError),
)
"""What pydicom raises, at once or when an element is first used, for a file that is not what it should be."""


@dataclass(frozen=True)
class Slabs:
    """Contours as a stack of prisms. Coordinates are along ``axes``, whose last row is the contours' normal."""

    axes: np.ndarray
    lower_mm: np.ndarray
    upper_mm: np.ndarray
    edges: list[np.ndarray]
    """For each slab, [n, 4]: x and y of the start, then of the end, of every edge."""


@dataclass(frozen=True, eq=False)
class Structure:
    """One named region. Each contour stands for a slab that reaches half way to the next slice."""

    name: str
    contours: Sequence[np.ndarray] = field(repr=False)
    """Closed planar polygons, each [n, 3] in LPS mm."""
    kind: str = ""
    """DICOM's interpreted type, such as PTV, ORGAN or EXTERNAL."""
    frame_uid: str = ""
    source: str = ""
    slice_mm: float = 1.0
    """The thickness to assume where the contours themselves do not show one."""
    problem: str = ""
    """Why it encloses no volume, if it does not. Using such a structure raises InputError."""

    @cached_property
    def slabs(self) -> Slabs:
        if self.problem or not self.contours:
            raise self._error(self.problem or "has no contours")
        axes = _plane_axes(self.contours)
        turned = sorted((contour @ axes.T for contour in self.contours), key=lambda contour: contour[0, 2])
        if any(np.ptp(contour[:, 2]) > 10 * SAME_PLANE_MM for contour in turned):
            raise self._error("has contours that do not lie in parallel planes")
        heights = np.array([contour[0, 2] for contour in turned])
        starts = np.flatnonzero(np.diff(heights, prepend=-np.inf) > SAME_PLANE_MM)
        edges = [_edges(turned[a:b]) for a, b in zip(starts, [*starts[1:], len(turned)])]
        if any(np.abs(some[:, 3] - some[:, 1]).sum() > MAX_CROSSINGS * np.ptp(some[:, 1]) for some in edges):
            raise self._error(f"has a slice whose contours go to and fro more than {MAX_CROSSINGS} times")
        return Slabs(axes, *_slab_limits(heights[starts], self.slice_mm), edges)

    @cached_property
    def corners_lps(self) -> np.ndarray:
        """The corners of every slab, [n, 3]: points on the surface."""
        slabs = self.slabs
        xy = np.concatenate([edges[:, :2] for edges in slabs.edges])
        counts = [len(edges) for edges in slabs.edges]
        faces = [np.column_stack([xy, np.repeat(z, counts)]) for z in (slabs.lower_mm, slabs.upper_mm)]
        return np.concatenate(faces) @ slabs.axes

    @cached_property
    def bounds_lps(self) -> np.ndarray:
        """[2, 3]: the lowest and highest corner of the enclosing box."""
        return np.array([self.corners_lps.min(axis=0), self.corners_lps.max(axis=0)])

    def contains(self, points_lps: np.ndarray) -> np.ndarray:
        """Which of the points, [..., 3], lie inside. A contour within another is a hole (the even-odd rule)."""
        slabs = self.slabs
        x, y, z = slabs.axes @ np.reshape(points_lps, (-1, 3)).T
        order = np.argsort(z, kind="stable")
        firsts, lasts = np.searchsorted(z[order], [slabs.lower_mm, slabs.upper_mm])
        inside = np.zeros(len(z), bool)
        for edges, first, last in zip(slabs.edges, firsts, lasts):
            if last > first:
                chosen = order[first:last]
                inside[chosen] = _even_odd(edges, x[chosen], y[chosen])
        return inside.reshape(np.shape(points_lps)[:-1])

    def _error(self, problem: str) -> InputError:
        return InputError(
            f"{self.source}: the structure '{self.name}' {problem}. "
            "Choose another, or draw it as closed contours and export it again."
        )


@dataclass(frozen=True)
class StructureSet:
    path: Path
    uid: str
    structures: tuple[Structure, ...]


@contextmanager
def open_dicom(path: Path, modality: str) -> Iterator[pydicom.Dataset]:
    """Read a DICOM object of the given modality. Damage that is met inside the block becomes an InputError."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 1 GiB. Export a smaller {modality}.")
    with path.open("rb") as file:
        try:
            dataset = pydicom.dcmread(file, force=True)
            if dataset.get("Modality") != modality:
                raise InputError(f"{path} is not a DICOM {modality}. Choose the {modality} file of the export.")
            if any(map(_cut_short, dataset.elements())):
                raise EOFError
            yield dataset
        except DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not a complete {modality}. Export it again.") from error


def read_structure_set(path: Path) -> StructureSet:
    """Every structure of an RTSTRUCT, in the file's order. Those without a volume carry a ``problem``."""
    with open_dicom(path, "RTSTRUCT") as dataset:
        drawn = {int(roi.ReferencedROINumber): roi.get("ContourSequence") or [] for roi in dataset.ROIContourSequence}
        kinds = {
            int(seen.ReferencedROINumber): str(seen.get("RTROIInterpretedType") or "")
            for seen in dataset.get("RTROIObservationsSequence", [])
        }
        rois = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
        outlines = {number: _closed_contours(drawn.get(number, [])) for number in rois}
        slice_mm = _usual_gap([contours for contours, _ in outlines.values()])
        structures = tuple(
            Structure(
                name=str(rois[number].get("ROIName") or f"ROI {number}").strip(),
                contours=contours,
                kind=kinds.get(number, ""),
                frame_uid=str(rois[number].get("ReferencedFrameOfReferenceUID") or ""),
                source=str(path),
                slice_mm=slice_mm,
                problem=problem,
            )
            for number, (contours, problem) in outlines.items()
        )
        return StructureSet(path, str(dataset.get("SOPInstanceUID", "")), structures)


def _cut_short(element: object) -> bool:
    if not isinstance(element, RawDataElement) or element.length == UNDEFINED_LENGTH:
        return False
    return len(element.value or b"") < element.length


def _closed_contours(items: Sequence[pydicom.Dataset]) -> tuple[list[np.ndarray], str]:
    """The closed contours of one structure, and what is wrong with it, if anything."""
    contours, problem = [], ""
    for item in items:
        # Straight from the bytes: pydicom would make an object of every number, which takes seconds.
        text = item.get_item("ContourData").value
        points = np.array(text.strip(b" \0").split(b"\\") if text else [], float).reshape(-1, 3)
        if not (np.abs(points) < MAX_COORDINATE_MM).all():
            raise ValueError("a coordinate is out of range")
        if len(points) < 3:
            continue
        if item.ContourGeometricType.startswith("CLOSED") or np.array_equal(points[0], points[-1]):
            contours.append(points)
        else:
            problem = f"has an open contour at z = {points[0, 2]:g} mm"
    return contours, problem or ("" if contours else "has no closed contours")


def _usual_gap(outlines: list[list[np.ndarray]]) -> float:
    gaps = [
        np.diff(np.sort(np.array([contour[0] for contour in contours]) @ _plane_axes(contours)[2]))
        for contours in outlines
        if contours
    ]
    steps = [gap for some in gaps for gap in some if gap > SAME_PLANE_MM]
    return float(np.median(steps)) if steps else 1.0


def _plane_axes(contours: Sequence[np.ndarray]) -> np.ndarray:
    longest = max(contours, key=len)
    if np.ptp(longest[:, 2]) < SAME_PLANE_MM:
        return np.eye(3)
    return np.linalg.svd(longest - longest.mean(axis=0), full_matrices=False)[2]


def _edges(contours: list[np.ndarray]) -> np.ndarray:
    # A contour that is stored twice would cancel itself.
    distinct = {contour.tobytes(): contour[:, :2] for contour in contours}.values()
    return np.concatenate([np.hstack([xy, np.concatenate([xy[1:], xy[:1]])]) for xy in distinct])


def _slab_limits(heights: np.ndarray, slice_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Neighbouring slabs meet half way, unless the gap is much wider than those around it: that is a break."""
    gaps = np.diff(heights)
    if len(gaps) < 3:
        usual = np.full(len(gaps), slice_mm)
    else:
        usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 2, "reflect"), 5), axis=1)
    joined = gaps < 1.5 * usual
    reach = np.where(joined, gaps, usual) / 2
    ends = reach[[0, -1]] if len(gaps) else np.full(2, slice_mm / 2)
    lower, upper = heights - np.append(ends[0], reach), heights + np.append(reach, ends[1])
    upper[:-1][joined] = lower[1:][joined]
    return lower, upper


def _even_odd(edges: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Scan-line test: whether an odd number of edges cross each point's row to its left."""
    rows, row = np.unique(y, return_inverse=True)
    x0, y0, x1, y1 = edges.T
    first, last = np.searchsorted(rows, [np.minimum(y0, y1), np.maximum(y0, y1)])
    counts = last - first
    edge = np.repeat(np.arange(len(edges)), counts)
    crossed = np.arange(len(edge)) + (last - np.cumsum(counts))[edge]
    crossing_x = x0[edge] + (rows[crossed] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    # Every row is crossed an even number of times, so the rows can be laid end to end and searched as one.
    reach = 2.0 * MAX_COORDINATE_MM
    crossings = np.sort(crossed * 4 * reach + crossing_x)
    return np.searchsorted(crossings, row * 4 * reach + np.clip(x, -reach, reach), side="right") % 2 == 1
