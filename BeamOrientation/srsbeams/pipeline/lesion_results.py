"""The result folder of one lesion's plans."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from enginekit.records import software_versions, write_record
from enginekit.tables import write_table
from srsbeams.case import Case
from srsbeams.comparison.summary import SUMMARY_COLUMNS, summarise
from srsbeams.figures import FIGURES, FIGURES_NOTE, side_by_side
from srsbeams.io.beam_tables import SCALE
from srsbeams.io.images import write_volume
from srsbeams.lesions import REGION_NAMES, region_of
from srsbeams.optimiser.pieces import pieces_of
from srsbeams.pipeline.assessment import Assessed
from srsbeams.report import charts
from srsbeams.report.page import Section, write_page
from srsbeams.settings import ORGANS, RESULT_VERSION, Settings
from srsbeams.solids import Volume

DOSE_MM = 1.5
BELOW_ISOCENTRE_MM = 80
DVH_POINTS = 281

Curves = dict[str, dict[str, np.ndarray]]
"""By plan, then by structure: the percentage of its volume that gets each level of dose."""


@dataclass(frozen=True)
class Comparison:
    """Plans for one lesion. The first is the suggested plan, or the reference."""

    folder: Path
    case: Case
    plans: list[Assessed]
    notes: list[str]

    @property
    def beams(self) -> np.ndarray | None:
        return self.plans[0].beams


def write_comparison(
    folder: Path, comparison: Comparison, settings: Settings, title: str, sections: Sequence[Section] = ()
) -> None:
    case, plans = comparison.case, comparison.plans
    # The dose kernel releases the interpreter, so the volumes are computed while the charts are drawn.
    with ThreadPoolExecutor(1) as beside:
        volumes = beside.submit(_write_volumes, folder, case, plans)
        top = max(plan.dvhs["target"].highest_gy for plan in plans)
        levels = 1.02 * top * np.linspace(0, 1, DVH_POINTS) ** 2  # Closer where the organs are, at low doses.
        curves = {plan.name: {key: dvh.volume_percent(levels) for key, dvh in plan.dvhs.items()} for plan in plans}
        _write_tables(folder, comparison, levels, curves)
        _write_record(folder, comparison, settings, levels, curves)
        write_page(
            folder / "report.html",
            title,
            _lead(case),
            comparison.notes,
            [*sections, *_sections(comparison, levels, curves)],
        )
        volumes.result()


def _write_tables(folder: Path, comparison: Comparison, levels_gy: np.ndarray, curves: Curves) -> None:
    rows, titles = [plan.row for plan in comparison.plans], comparison.case.titles
    write_table(folder / "comparison.csv", ("plan", *FIGURES), rows)
    write_table(folder / "summary.csv", SUMMARY_COLUMNS, summarise([rows]))
    columns = ("plan", "structure", "dose_gy", "volume_percent")
    points = (
        dict(zip(columns, (plan, titles[key], *point)))
        for plan, some in curves.items()
        for key, curve in some.items()
        for point in zip(levels_gy.tolist(), curve.tolist())
    )
    write_table(folder / "dvh.csv", columns, points)


def _write_record(
    folder: Path, comparison: Comparison, settings: Settings, levels_gy: np.ndarray, curves: Curves
) -> None:
    case = comparison.case
    record = {
        "software": software_versions("numba", "numpy", "pydicom"),
        "settings": asdict(settings),
        "target": {"name": case.target.name, "volume_cc": case.target.volume_cc, "region": _region(case)},
        "dose_gy": case.dose_gy,
        "isocentre_lps": case.isocentre_lps,
        "position": case.head.position,
        "structures": case.titles,
        "organs": {key: one.name for key, one in case.head.organs.items()},
        "notes": comparison.notes,
        "scale": SCALE,
        "plans": [{"name": plan.name, "beams": plan.beams} for plan in comparison.plans],
        "comparison": [plan.row for plan in comparison.plans],
        "dvh": {"dose_gy": levels_gy, "volume_percent": curves},
    }
    write_record(folder / "result.json", RESULT_VERSION, record)


def _region(case: Case) -> int:
    return region_of(case.isocentre_lps - case.head.centre_lps)


def _lead(case: Case) -> str:
    isocentre = ", ".join(f"{along:.1f}" for along in case.isocentre_lps)
    return (
        f"{case.target.name}: {case.target.volume_cc:.2f} cc, {case.dose_gy:g} Gy, region R{_region(case)} "
        f"({REGION_NAMES[_region(case) - 1]}), position {case.head.position}, isocentre ({isocentre}) mm in LPS."
    )


def _sections(comparison: Comparison, levels_gy: np.ndarray, curves: Curves) -> list[Section]:
    case, first = comparison.case, comparison.plans[0]
    matched = [["Organ", "Structure", "Volume (cc)"]]
    matched += [[ORGANS.get(key, "Also spared"), one.name, f"{one.volume_cc:.2f}"] for key, one in case.spared.items()]
    largest, *others = sorted(pieces_of(case.target), key=lambda piece: -piece.volume_cc)
    through = f"the largest of the target's {1 + len(others)} parts" if others else "the isocentre"
    planes = charts.isodoses(case, largest.centre_lps, first.dose.at)
    return [
        Section("Plans side by side", FIGURES_NOTE, side_by_side([plan.row for plan in comparison.plans])),
        Section("Dose-volume histograms", picture=charts.histograms(levels_gy, curves, case.titles)),
        Section(f"Isodoses: {first.name}", f"In percent of the prescription, through {through}.", picture=planes),
        Section("Structures", table=matched),
    ]


def _write_volumes(folder: Path, case: Case, plans: list[Assessed]) -> None:
    density, skin = case.head.density, case.head.skin_lps
    write_volume(folder / "density.nrrd", density)
    (folder / "structures").mkdir()
    for key, region in case.regions.items():
        bounds = region.solid.bounds_lps
        grid = Volume.covering(bounds, max(0.4, np.prod(np.ptp(bounds, axis=0)) ** (1 / 3) / 50))
        mask = region.solid.contains(grid.points()).astype(np.uint8)
        write_volume(folder / "structures" / f"{key}.nrrd", grid.holding(mask))
    box = np.array([skin.min(axis=0), skin.max(axis=0)])
    lowest = min(region.solid.bounds_lps[0, 2] for region in case.regions.values())
    box[0, 2] = max(box[0, 2], min(lowest, case.isocentre_lps[2] - BELOW_ISOCENTRE_MM))
    grid = Volume.covering(box, DOSE_MM)
    inside = density.nearest_on(grid) > 0
    points = grid.points()[inside]
    for number, plan in enumerate(plans, 1):
        grid.array[inside] = np.nan_to_num(plan.dose.at(points))
        write_volume(folder / f"dose_{number}.nrrd", grid)
