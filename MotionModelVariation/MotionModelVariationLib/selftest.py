"""The self-test: the phantom's course through the real worker, checked against the answers that are known for it."""

import json
from typing import Any

import numpy as np

from enginekit.grid import moved
from MotionModelVariationLib.logic import MotionModelVariationLogic
from MotionModelVariationLib.results import Day, sample_field
from SlicerJobsLib.files import scratch_folder
from SlicerJobsLib.images import LPS_TO_RAS

TOLERANCE_MM = 1.0
"""A fifth of one of the small phantom's voxels."""


def check_phantom(test: Any) -> None:
    logic = MotionModelVariationLogic()
    test.delayDisplay("Simulating three days")
    folder = logic.wait(logic.load_sample("--images", "--small"))
    truth = json.loads((folder / "truth.json").read_bytes())["days"]
    test.delayDisplay("Modelling and comparing them")
    with scratch_folder() as fresh:
        logic.state.folder = str(fresh)
        results = logic.wait(logic.run())
    logic.state.folder = ""
    test.assertEqual([day.name for day in results.days], list(truth))
    for day in results.days:
        _check_day(test, day, truth[day.name])
    test.delayDisplay("The verdicts, set-up errors and motion are the known ones")


def _check_day(test: Any, day: Day, truth: dict[str, Any]) -> None:
    if truth["verdict"]:
        test.assertEqual(day.verdict[0], truth["verdict"], day.verdict[1])

    tumour = day.results.tumour_centre_ras
    assert tumour is not None
    setup = LPS_TO_RAS @ np.array(truth["setup"]) @ LPS_TO_RAS
    missed_mm = np.linalg.norm(moved(day.from_reference("bone"), tumour) - moved(setup, tumour))
    test.assertLess(missed_mm, TOLERANCE_MM, f"{day.name}: set-up error")

    [amplitude] = day.results.rows("amplitudes", fraction=day.name)
    test.assertAlmostEqual(amplitude["s_mm"], truth["amplitude_lps"][2], None, f"{day.name}: amplitude", TOLERANCE_MM)

    [arrow] = sample_field(day.mode(1), moved(day.tumour_from_reference, tumour[None]))
    test.assertLess(arrow[2], -0.7 * np.linalg.norm(arrow), f"{day.name}: mode 1 should point down, toward inhale")
