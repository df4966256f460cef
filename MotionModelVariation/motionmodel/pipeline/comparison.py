"""Built fractions, compared with the reference. Only the reference and one other day are in memory at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.grid import Grid
from enginekit.images import write_image
from enginekit.progress import Progress
from motionmodel.io.course import Row
from motionmodel.io.fraction import Fraction
from motionmodel.model.pca import matching_signs
from motionmodel.motion import Tumour
from motionmodel.pipeline import rows
from motionmodel.pipeline.alignment import align, chosen_alignments
from motionmodel.pipeline.regions import Shared
from motionmodel.settings import CompareSettings
from motionmodel.variation.envelope import envelope
from motionmodel.variation.verdict import Measure


class Comparison:
    """``run`` writes the maps below ``folder``, and returns the course's record."""

    def __init__(
        self,
        folder: Path,
        fractions: Mapping[str, Fraction],
        reference: str,
        tumour: Tumour | None,
        settings: CompareSettings,
    ) -> None:
        self.folder, self.fractions, self.reference = folder, fractions, reference
        self.tumour, self.settings = tumour, settings
        self.alignments = chosen_alignments(fractions, tumour, settings)
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self.lung_errors: dict[str, Measure] = {}
        self.tumour_errors: dict[str, Measure] = {}

    def run(self, progress: Progress) -> dict[str, Any]:
        self.placed = align(self.fractions, self.reference, self.tumour, self.alignments, progress.part(0, 0.3))
        ends = np.linspace(0.3, 1, len(self.alignments) + 1)
        for alignment, start, stop in zip(self.alignments, ends, ends[1:]):
            self._compare_under(alignment, progress.part(start, stop))
        for name, fraction in self.fractions.items():
            self._add("spectrum", rows.spectrum(fraction), fraction=name)
            if name != self.reference:
                measures = (
                    self.lung_errors[name],
                    self.tumour_errors.get(name),
                    self.placed[name].baseline_shift_lps(self.tumour),
                )
                self._add("verdicts", [rows.verdict(*measures, self.settings.tolerance_mm)], fraction=name)
        if self.tumour:
            write_image(self.folder / "tumour.nrrd", self.tumour.mask.astype(np.uint8), self.tumour.grid)
        return self._record()

    def _compare_under(self, alignment: str, progress: Progress) -> None:
        """The verdict takes the lung under the first alignment, and the tumour under its own if there is one."""
        transforms = {name: own.transforms[alignment] for name, own in self.placed.items()}
        progress(0, f"Comparing the models, alignment {alignment}")
        shared = Shared(self.fractions, self.reference, transforms, self.tumour, self.settings.modes)
        for_tumour = alignment == ("tumour" if "tumour" in self.alignments else self.alignments[0])
        for name in progress.each(list(self.fractions), f"Comparing the models, alignment {alignment}"):
            day, transform = self.fractions[name], transforms[name]
            motion = shared.motion if name == self.reference else shared.motion_of(day, transform)
            if self.tumour and for_tumour:
                self._follow_tumour(
                    name, self.tumour, shared.path_of(motion), self.placed[name].transforms.get("tumour", transform)
                )
            if name == self.reference:
                continue
            findings, weights = shared.compare(day, motion, transform)
            for region, found in findings.items():
                for table in (rows.metrics, rows.subspaces, rows.errors):
                    self._add(table.__name__, table(found), fraction=name, alignment=alignment, region=region)
            if alignment == self.alignments[0]:
                self.lung_errors[name] = rows.lung_error(findings)
                self._write_map(name, "unexplained", shared.unexplained(motion, weights), shared.reference.grid)
            if self.tumour and for_tumour:
                self.tumour_errors[name] = rows.tumour_error(findings["tumour"])

    def _follow_tumour(self, name: str, tumour: Tumour, path_lps: np.ndarray, transform: np.ndarray) -> None:
        day = self.fractions[name]
        self._add("trajectories", rows.trajectories(path_lps), fraction=name)
        self._add("amplitudes", rows.amplitudes(path_lps), fraction=name)
        swept = envelope(tumour, path_lps, day.record["cycle"], transform, day.grid)
        self._write_map(name, "envelope", swept.astype(np.uint8), day.grid)

    def _add(self, table: str, new: Iterable[Row], **keys: str) -> None:
        self.tables[table] += [keys | row for row in new]

    def _write_map(self, name: str, kind: str, array: np.ndarray, grid: Grid) -> None:
        (self.folder / "maps" / name).mkdir(parents=True, exist_ok=True)
        write_image(self.folder / "maps" / name / f"{kind}.nrrd", array, grid)

    def _record(self) -> dict[str, Any]:
        order = {name: n for n, name in enumerate(self.fractions)}
        for table in self.tables.values():
            table.sort(key=lambda row: order[row["fraction"]])
        verdict, headline = None, f"{self.reference} is the only fraction. Add another to compare it with."
        if latest := self.tables["verdicts"][-1:]:
            verdict, headline = latest[0]["verdict"], "{fraction}: {verdict}. {reason}".format(**latest[0])
        settings = asdict(self.settings) | {"alignments": self.alignments, "reference_fraction": self.reference}
        # A path can hold a patient's name.
        del settings["tumour"]
        return {
            "settings": settings,
            "reference_fraction": self.reference,
            "headline": headline,
            "verdict": verdict,
            "tumour": self.tumour and {key: getattr(self.tumour, key) for key in ("centre_lps", "volume_cc", "kind")},
            "fractions": [self._entry(name) for name in self.fractions],
            "tables": self.tables,
        }

    def _entry(self, name: str) -> dict[str, Any]:
        records = self.fractions[self.reference].record, self.fractions[name].record
        reference, day = (np.array(record["coefficients"]) for record in records)
        return {
            "name": name,
            **asdict(self.placed[name]),
            "mode_signs": matching_signs(reference, day, [record["cycle"] for record in records]).astype(int),
        }
