"""A course's results as scene nodes. One record node holds the numbers, and refers to all the others."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import slicer
from scipy import ndimage
from slicer.i18n import tr as _

from enginekit.grid import moved
from motionmodel.motion import BODY, LUNG
from SlicerJobsLib import meshes
from SlicerJobsLib.images import LPS_TO_RAS, Image
from SlicerJobsLib.nodes import NodeSet


class Results(NodeSet):
    parts_role = "part"

    def __init__(self, node: Any) -> None:
        super().__init__(node, node.GetParameter("key"), node.GetName())

    @cached_property
    def record(self) -> dict[str, Any]:
        """``course`` is course.json, and ``models`` lists each model.json. ``inputs`` is what the panel held."""
        return json.loads(self.node.GetParameter("record"))

    def save(self) -> None:
        self.node.SetParameter("record", json.dumps(self.record))

    @property
    def course(self) -> dict[str, Any]:
        return self.record["course"]

    @cached_property
    def days(self) -> list["Day"]:
        return [Day(self, index) for index in range(len(self.course["fractions"]))]

    @property
    def reference(self) -> "Day":
        return next(day for day in self.days if day.name == self.course["reference_fraction"])

    @property
    def whole(self) -> bool:
        """False once the user has deleted a node that the views need."""
        return all(map(self.get, self.record["roles"]))

    @property
    def tumour_centre_ras(self) -> np.ndarray | None:
        tumour = self.course["tumour"]
        return moved(LPS_TO_RAS, np.array(tumour["centre_lps"], float)) if tumour else None

    @property
    def tolerance_mm(self) -> float:
        return self.course["settings"]["tolerance_mm"]

    @cached_property
    def alignments(self) -> list[str]:
        return list(dict.fromkeys(name for day in self.days for name in day.entry["transforms"]))

    @cached_property
    def regions(self) -> list[str]:
        return list(dict.fromkeys(row["region"] for row in self.rows("metrics")))

    def rows(self, table: str, **wanted: Any) -> list[dict[str, Any]]:
        rows = self.course["tables"].get(table, [])
        return [row for row in rows if all(row[column] == value for column, value in wanted.items())]


class Day:
    """One fraction's results. Points and vectors are in its own RAS mm, and modes point as the reference's do."""

    def __init__(self, results: Results, index: int) -> None:
        self.results, self.index = results, index
        self.entry = results.course["fractions"][index]
        self.model = results.record["models"][index]
        self.name: str = self.entry["name"]

    def role(self, part: str) -> str:
        return f"fraction{self.index}{part}"

    def get(self, part: str) -> Any:
        return self.results.get(self.role(part))

    def add(self, part: str, kind: str, title: str) -> Any:
        return self.results.add(self.role(part), kind, f"{self.name} {title}")

    @property
    def mode_count(self) -> int:
        return min(len(self.model["eigenvalues"]), self.results.course["settings"]["modes"])

    @property
    def signs(self) -> np.ndarray:
        return np.array([*self.entry["mode_signs"], *[1] * self.mode_count][: self.mode_count])

    @property
    def coefficients(self) -> np.ndarray:
        """[phase, mode], in standard deviations."""
        return np.array(self.model["coefficients"], float)[:, : self.mode_count] * self.signs

    def spectrum(self, mode: int) -> dict[str, Any]:
        return next(iter(self.results.rows("spectrum", fraction=self.name, mode=mode)), {})

    def is_doubtful(self, mode: int) -> bool:
        return self.spectrum(mode).get("reliable") == "no"

    def mode_title(self, mode: int) -> str:
        return (_("Mode {n} (not reliable)") if self.is_doubtful(mode) else _("Mode {n}")).format(n=mode)

    @property
    def verdict(self) -> tuple[str, str]:
        """The word, and the line that gives it with its reason."""
        rows, course = self.results.rows("verdicts", fraction=self.name), self.results.course
        if self is self.results.reference or not rows:
            return course["verdict"], course["headline"]
        return rows[0]["verdict"], "{fraction}: {verdict}. {reason}".format(**rows[0])

    @property
    def plays(self) -> bool:
        """A fraction made from another tool's fields has no images of its phases."""
        return self.model["plays"] and self.get("Image") is not None

    @property
    def phase(self) -> int:
        """The one on show."""
        browser = self.get("Browser")
        return max(browser.GetSelectedItemNumber(), 0) if browser else 0

    @property
    def exports(self) -> list[Any]:
        """Segmentations made for the user. They outlast the results."""
        return self.results.get_all(self.role("Export"))

    @property
    def tumour_from_reference(self) -> np.ndarray:
        return self.from_reference("tumour")

    def from_reference(self, alignment: str) -> np.ndarray:
        """[4, 4]: from the reference fraction's RAS to this one's."""
        transforms = self.entry["transforms"]
        chosen = transforms.get(alignment) or next(iter(transforms.values()), np.eye(4))
        return LPS_TO_RAS @ np.array(chosen) @ LPS_TO_RAS

    @cached_property
    def mask(self) -> Image:
        return Image.of_volume(self.get("Mask"))

    @cached_property
    def organ(self) -> Image:
        """The lungs, or the body where no lung was found."""
        lung = self.mask.array == LUNG
        return Image(lung if lung.mean() > 0.01 else self.mask.array >= BODY, self.mask.ijk_to_ras)

    @cached_property
    def organ_surface(self) -> Any:
        return meshes.surface(self.organ)

    def mode(self, mode: int) -> Image:
        """One standard deviation of a mode, counted from 1."""
        return Image(slicer.util.arrayFromGridTransform(self.get(f"Mode{mode}")), self.mask.ijk_to_ras)

    def motion(self, weights: Iterable[float]) -> Image:
        """The model's displacement from exhale. Modes beyond those shown keep their exhale weights."""
        field = np.zeros((*self.mask.array.shape, 3), np.float32)
        for mode, (weight, exhale) in enumerate(zip(weights, self.coefficients[0]), 1):
            field += np.float32(weight - exhale) * self.mode(mode).array
        return Image(field.reshape(-1, 3).take(self._nearest_in_body, axis=0), self.mask.ijk_to_ras)

    @cached_property
    def _nearest_in_body(self) -> np.ndarray:
        """Modes are zero outside the body. What is drawn at its edge must move with it, and not tear."""
        outside = self.mask.array < BODY
        nearest = ndimage.distance_transform_edt(outside, return_distances=False, return_indices=True)
        return np.ravel_multi_index(nearest, outside.shape).astype(np.int32)

    def longest_mm(self, mode: int) -> float:
        """How far nearly the most mobile tissue moves in one standard deviation of a mode."""
        lengths = np.linalg.norm(self.mode(mode).array[self.organ.array], axis=-1)
        return float(np.percentile(lengths, 99)) if lengths.size else 0.0


def sample_field(field: Image, points: np.ndarray) -> np.ndarray:
    index = _indices(field, points)
    return np.stack([ndimage.map_coordinates(field.array[..., c], index, order=1, mode="nearest") for c in range(3)], 1)


def is_inside(mask: Image, points: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(mask.array, _indices(mask, points), order=0, mode="grid-constant") > 0


def _indices(image: Image, points: np.ndarray) -> np.ndarray:
    return moved(np.linalg.inv(image.ijk_to_ras), points).T[::-1]
