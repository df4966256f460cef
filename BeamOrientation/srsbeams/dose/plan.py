"""The dose of a set of conformal fields, scaled so that every plan covers its target alike."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from srsbeams.angles import beam_axes
from srsbeams.case import Case
from srsbeams.dose.field import Aperture, Field, offsets_from
from srsbeams.dose.kernels import beams_eye_view
from srsbeams.dose.machine import load_machine
from srsbeams.settings import Settings

COVERED_PERCENT = 99.0
COVERING_ISODOSE = 0.95
CHUNK = 32_768


def field_bytes(case: Case) -> float:
    """About what one field's tables take, from the target's width."""
    return 100 * (80 + float(np.ptp(case.target.solid.bounds_lps, axis=0).max())) ** 2


class PlanDose:
    """Each field gives the target the same mean dose, and 95 % of the prescription covers 99 % of the target."""

    def __init__(self, case: Case, beams: np.ndarray, settings: Settings) -> None:
        self._isocentre = case.isocentre_lps
        outline = offsets_from(self._isocentre, case.target.with_surface_lps)
        count, machine = len(case.target.points_lps), load_machine(settings.machine)
        self._fields, total = [], np.zeros(count)
        for axes in beam_axes(beams, case.head.position):
            aperture = Aperture.around(beams_eye_view(outline, axes)[:2], settings.margin_mm)
            field, dose = Field(case.head, self._isocentre, axes, aperture, machine), np.zeros(count, np.float32)
            field.add_to(dose, outline)
            field.scale(weight := 1 / dose.mean())
            total += weight * dose
            self._fields.append(field)
        self._gy = float(COVERING_ISODOSE * case.dose_gy / np.percentile(total, 100 - COVERED_PERCENT))

    def at(self, points_lps: np.ndarray) -> np.ndarray:
        """The dose in Gy at points [..., 3]."""
        points = points_lps.reshape(-1, 3)
        dose, starts = np.zeros(len(points), np.float32), range(0, len(points), CHUNK)

        def fill(start: int) -> None:
            offsets = offsets_from(self._isocentre, points[start : start + CHUNK])
            for field in self._fields:
                field.add_to(dose[start : start + CHUNK], offsets)

        # Plain threads: numba's own spin while they wait, which is slow on a busy computer.
        with ThreadPoolExecutor(count := numba.config.NUMBA_NUM_THREADS) as threads:
            list((threads.map if min(count, len(starts)) > 1 else map)(fill, starts))
        return (dose * self._gy).reshape(points_lps.shape[:-1])
