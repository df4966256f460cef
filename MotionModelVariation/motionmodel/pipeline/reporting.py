"""A course's report: cuts through its volumes, handed to the page with its records."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from enginekit.grid import Grid
from enginekit.images import read_volume
from motionmodel.io.course import Course
from motionmodel.io.fraction import Fraction
from motionmodel.motion import LUNG
from motionmodel.report.cuts import Cut
from motionmodel.report.page import course_page
from motionmodel.sampling import resample

PIXELS = 220
SHOWN_MODES = 3


def write_report(course: Course, fractions: Mapping[str, Fraction]) -> None:
    reference = fractions[course.record["reference_fraction"]]
    grid, mask = reference.grid, reference.mask()
    organ = mask == LUNG if (mask == LUNG).any() else mask > 0
    centre = np.array(course.record["tumour"]["centre_lps"]) if course.record["tumour"] else _middle(organ, grid)
    box = Grid.around(grid.corners_lps, float(np.ptp(grid.corners_lps, axis=0).max()) / PIXELS)
    planes = [_plane(box, normal, centre) for normal in (1, 0)]

    def cut(array: np.ndarray) -> list[np.ndarray]:
        return [resample(array, grid, plane).squeeze() for plane in planes]

    inside = [(part > 0.5) & grid.covers(plane).squeeze() for part, plane in zip(cut(mask > 0), planes)]
    anatomy = cut(reference.anatomy() if reference.has_images else np.zeros(grid.shape))
    modes = [cut(reference.mode(n + 1)) for n in range(len(reference.record["eigenvalues"][:SHOWN_MODES]))]
    latest = [course.folder / "maps" / row["fraction"] / "unexplained.nrrd" for row in course.table("verdicts")[-1:]]
    unexplained = cut(read_volume(latest[0])[0]) if latest else [None, None]
    cuts = [
        Cut(n, plane.corners_lps, centre, anatomy[n], inside[n], [mode[n] for mode in modes], unexplained[n])
        for n, plane in enumerate(planes)
    ]
    page = course_page(course.record, {name: one.record for name, one in fractions.items()}, cuts)
    (course.folder / "report.html").write_text(page, encoding="utf-8")


def _middle(organ: np.ndarray, grid: Grid) -> np.ndarray:
    """In the middle of the patient's right half of the organ, so that a sagittal cut misses the mediastinum."""
    points = grid.points_at(np.flatnonzero(organ))
    return np.median(points[points[:, 0] <= points[:, 0].mean()], axis=0)


def _plane(box: Grid, normal: int, through_lps: np.ndarray) -> Grid:
    size, origin = list(box.size), list(box.origin_lps)
    size[normal], origin[normal] = 1, float(through_lps[normal])
    return replace(box, size=tuple(size), origin_lps=tuple(origin))
