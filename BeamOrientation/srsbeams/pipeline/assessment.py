"""Set plans for one lesion beside a reference plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from enginekit.progress import SILENT, Progress
from srsbeams.angles import angle_error_deg, matched_rms_percent, within_limits
from srsbeams.case import Case
from srsbeams.comparison import gamma
from srsbeams.comparison.metrics import Dose, Histogram, histograms, plan_figures
from srsbeams.dose.plan import PlanDose
from srsbeams.figures import FIGURES
from srsbeams.optimiser.candidates import usable
from srsbeams.settings import Settings


@dataclass(frozen=True)
class Assessed:
    name: str
    beams: np.ndarray | None
    """None for a planning system's dose."""
    dose: Dose
    dvhs: dict[str, Histogram]
    figures: dict[str, float]
    """By the keys of ``FIGURES``; NaN where one does not apply."""

    @property
    def row(self) -> dict[str, Any]:
        return {"plan": self.name, **self.figures}


def assess(
    case: Case, plans: Mapping[str, np.ndarray | Dose], settings: Settings, progress: Progress = SILENT
) -> list[Assessed]:
    """Each plan is its beams, whose dose is then modelled, or a dose. The first is the reference."""
    assessed: list[Assessed] = []
    slices = []
    for name in progress.each(list(plans), "Computing doses"):
        plan = plans[name]
        beams, dose = (plan, PlanDose(case, plan, settings)) if isinstance(plan, np.ndarray) else (None, plan)
        dvhs = histograms(case, dose)
        figures = dict.fromkeys(FIGURES, np.nan) | plan_figures(case, dose, dvhs)
        slices.append(gamma.axial_slice(case, dose))
        if beams is not None:
            figures |= beam_figures(beams, assessed[0].beams if assessed else None, settings, case)
        if assessed:
            rates = gamma.pass_rates(slices[0], slices[-1])
            figures |= {f"gamma_{level}_percent": rate for level, rate in rates.items()}
        assessed.append(Assessed(name, beams, dose, dvhs, figures))
    return assessed


def beyond_grid(case: Case, plans: list[Assessed]) -> list[str]:
    """A note for each structure that a planning system's dose does not cover."""
    return [
        f"{plan.name}: {share:.0f} % of '{region.name}' lies outside the dose grid, and counts as zero dose."
        for plan in plans
        for key, region in case.spared.items()
        if (share := plan.dvhs[key].unknown_percent)
    ]


def beam_figures(
    beams: np.ndarray, reference: np.ndarray | None, settings: Settings, case: Case | None = None
) -> dict[str, float]:
    """What the angles alone tell. Without a case, the cut end of the scan is not known."""
    clear = usable(case, beams, settings) if case else within_limits(beams, settings.limits)
    figures: dict[str, float] = {
        "beams": len(beams),
        "couch_positions": len(np.unique(beams[:, 1])),
        "colliding_beams": int(np.count_nonzero(~clear)),
    }
    if reference is not None:
        figures["angle_error_deg"] = angle_error_deg(beams, reference)
        figures["gantry_rms_percent"], figures["couch_rms_percent"] = matched_rms_percent(beams, reference)
    return figures
