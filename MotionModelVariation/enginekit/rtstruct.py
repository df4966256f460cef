"""DICOM structure sets: their contours, and which points those enclose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom

from enginekit.dicom import open_dicom
from enginekit.errors import InputError

MAX_COORDINATE_MM = 10_000
MAX_CROSSINGS = 1000
SAME_PLANE_MM = 0.05
CONTOUR_TYPE, CONTOUR_DATA = pydicom.tag.Tag("ContourGeometricType"), pydicom.tag.Tag("ContourData")


@dataclass(frozen=True)
class Slabs:
    """Contours as a stack of prisms. Coordinates are along ``axes``, whose last row is the contours' normal."""

    axes: np.ndarray
    lower_mm: np.ndarray
    upper_mm: np.ndarray
    edges: np.ndarray
    """[n, 4]: x and y of the start, then of the end, of every edge, slab after slab."""
    starts: np.ndarray
    """Where in ``edges`` each slab starts, and where the last one ends."""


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
    number: int | None = None
    """The ROI number, by which a plan refers to it."""

    @cached_property
    def slabs(self) -> Slabs:
        if self.problem or not self.contours:
            raise self._error(self.problem or "has no contours")
        axes = _plane_axes(self.contours)
        # A contour that is stored twice would cancel itself.
        distinct = {contour.tobytes(): contour for contour in self.contours}.values()
        ordered = sorted(distinct, key=lambda contour: contour[0] @ axes[2])
        points, ends = np.concatenate(ordered) @ axes.T, np.cumsum([len(contour) for contour in ordered])
        firsts = np.append(0, ends[:-1])
        if _ranges(points[:, 2], firsts).max() > 10 * SAME_PLANE_MM:
            raise self._error("has contours that do not lie in parallel planes")
        following = np.arange(1, len(points) + 1)
        following[ends - 1] = firsts
        edges = np.hstack([points[:, :2], points[following, :2]])
        starts = firsts[np.diff(points[firsts, 2], prepend=-np.inf) > SAME_PLANE_MM]
        travelled = np.add.reduceat(np.abs(edges[:, 3] - edges[:, 1]), starts)
        if (travelled > MAX_CROSSINGS * _ranges(points[:, 1], starts)).any():
            raise self._error(f"has a slice whose contours go to and fro more than {MAX_CROSSINGS} times")
        return Slabs(axes, *_slab_limits(points[starts, 2], self.slice_mm), edges, np.append(starts, len(edges)))

    @cached_property
    def corners_lps(self) -> np.ndarray:
        """The corners of every slab, [n, 3]: points on the surface."""
        slabs = self.slabs
        heights = (np.repeat(z, np.diff(slabs.starts)) for z in (slabs.lower_mm, slabs.upper_mm))
        return np.concatenate([np.column_stack([slabs.edges[:, :2], z]) for z in heights]) @ slabs.axes

    @cached_property
    def bounds_lps(self) -> np.ndarray:
        """[2, 3]: the lowest and highest corner of the enclosing box."""
        return np.array([[along.min(), along.max()] for along in self.corners_lps.T]).T

    def contains(self, points_lps: np.ndarray) -> np.ndarray:
        """Which of the points, [..., 3], lie inside. A contour within another is a hole (the even-odd rule)."""
        from enginekit.prisms import even_odd  # Listing a file's structures need not wait for numba.

        slabs = self.slabs
        turned = np.reshape(points_lps, (-1, 3)) @ slabs.axes.T
        inside = even_odd(turned, slabs.lower_mm, slabs.upper_mm, slabs.edges, self._index)
        return inside.reshape(np.shape(points_lps)[:-1])

    @cached_property
    def _index(self) -> tuple:
        from enginekit.prisms import index_edges

        return index_edges(self.slabs.edges, self.slabs.starts)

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
    series_uid: str = ""
    """Of the images that it was drawn on, if it names just one series."""


def read_structure_set(path: Path) -> StructureSet:
    """Every structure of an RTSTRUCT, in the file's order. Those without a volume carry a ``problem``."""
    with open_dicom(path, "RTSTRUCT") as dataset:
        drawn: dict[int, list[pydicom.Dataset]] = {}
        for roi in dataset.ROIContourSequence:
            drawn.setdefault(int(roi.ReferencedROINumber), []).extend(roi.get("ContourSequence") or [])
        kinds = {
            seen.get("ReferencedROINumber"): str(seen.get("RTROIInterpretedType") or "")
            for seen in dataset.get("RTROIObservationsSequence") or []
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
                number=number,
            )
            for number, (contours, problem) in outlines.items()
        )
        return StructureSet(path, str(dataset.get("SOPInstanceUID", "")), structures, _series_uid(dataset))


def _series_uid(dataset: pydicom.Dataset) -> str:
    uids = {
        str(series.get("SeriesInstanceUID") or "")
        for frame in dataset.get("ReferencedFrameOfReferenceSequence") or []
        for study in frame.get("RTReferencedStudySequence") or []
        for series in study.get("RTReferencedSeriesSequence") or []
    }
    return uids.pop() if len(uids) == 1 else ""


def _closed_contours(items: Sequence[pydicom.Dataset]) -> tuple[list[np.ndarray], str]:
    """The closed contours of one structure, and what is wrong with it, if anything."""
    contours, problem = [], ""
    for item in items:
        # Straight from the bytes: pydicom would make an object of every number, which takes seconds.
        text, kind = (item.get_item(tag).value or b"" for tag in (CONTOUR_DATA, CONTOUR_TYPE))
        points = np.fromiter(map(float, text.strip(b" \0").split(b"\\") if text else ()), float).reshape(-1, 3)
        if not np.abs(points).max(initial=0) < MAX_COORDINATE_MM:
            raise ValueError("a coordinate is out of range")
        if len(points) < 3:
            continue
        if b"CLOSED" in kind or np.array_equal(points[0], points[-1]):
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


def _ranges(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)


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
