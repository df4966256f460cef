"""What a network has to beat."""

import zlib

import numpy as np

from srsbeams.angles import TEMPLATE, delivery_order
from srsbeams.lesions import INPUTS, Lesion, centres_of


class Baselines:
    def __init__(self, past: list[Lesion]) -> None:
        self._past, self._places = past, np.array([_place(lesion) for lesion in past])

    def plans(self, lesion: Lesion, allowed: np.ndarray) -> dict[str, np.ndarray]:
        """The template; the past plan closest in position and diameter; and as many random beams as it really had.

        Random beams are drawn from the allowed ones, so that every direction is about as likely as any other.
        """
        nearest = self._past[int(np.linalg.norm(self._places - _place(lesion), axis=1).argmin())]
        solid_angles = np.abs(np.sin(np.radians(allowed[:, 0]))) + 0.01
        rng = np.random.default_rng(zlib.crc32(np.nan_to_num(lesion.inputs).tobytes()))
        random = rng.choice(allowed, len(lesion.beams), replace=False, p=solid_angles / solid_angles.sum())
        return {"template": TEMPLATE, "nearest plan": nearest.beams, "random": delivery_order(random)}


def _place(lesion: Lesion) -> np.ndarray:
    return np.append(centres_of(lesion.inputs)[0], np.cbrt(6000 * lesion.inputs[INPUTS.index("ptv_cc")] / np.pi))
