"""The dose of a set of conformal fields, scaled so that every plan covers its target alike."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from srsbeams.angles import beam_axes
from srsbeams.case import Case
from srsbeams.dose.field import Aperture, Field, beams_eye_view
from srsbeams.dose.machine import load_machine
from srsbeams.settings import Settings

COVERED_PERCENT = 99.0
COVERING_ISODOSE = 0.95
CHUNK = 16_384


class PlanDose:
    """Each field gives the target the same mean dose, and 95 % of the prescription covers 99 % of the target."""

    def __init__(self, case: Case, beams: np.ndarray, settings: Settings) -> None:
        self._isocentre = case.isocentre_lps
        outline, inner = case.target.with_surface_lps - self._isocentre, self._offsets(case.target.points_lps)
        machine, total = load_machine(settings.machine), np.zeros(len(inner))
        self._fields = []
        for axes in beam_axes(beams, case.head.position):
            aperture = Aperture.around(beams_eye_view(outline, axes)[:, :2], settings.margin_mm)
            field, dose = Field(case.head, self._isocentre, axes, aperture, machine), np.zeros(len(inner), np.float32)
            field.add_to(dose, inner)
            field.scale(1 / dose.mean())
            total += dose / dose.mean()
            self._fields.append(field)
        self._gy = float(COVERING_ISODOSE * case.dose_gy / np.percentile(total, 100 - COVERED_PERCENT))

    def at(self, points_lps: np.ndarray) -> np.ndarray:
        """The dose in Gy at points [..., 3]."""
        offsets = self._offsets(points_lps)
        dose = np.zeros(len(offsets), np.float32)

        def fill(start: int) -> None:
            for field in self._fields:
                field.add_to(dose[start : start + CHUNK], offsets[start : start + CHUNK])

        # Plain threads: numba's own spin while they wait, which is slow on a busy computer.
        with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:
            list(threads.map(fill, range(0, len(offsets), CHUNK)))
        return (dose * self._gy).reshape(points_lps.shape[:-1])

    def _offsets(self, points_lps: np.ndarray) -> np.ndarray:
        return np.subtract(points_lps.reshape(-1, 3), self._isocentre, dtype=np.float32, order="C")
