"""The self-test: the sample patient through the real worker, checked against what must hold for it."""

from typing import Any

import numpy as np
import slicer

from BeamOrientationLib.logic import BeamOrientationLogic


def check_sample(test: Any) -> None:
    logic = BeamOrientationLogic()
    test.delayDisplay("Suggesting beams for a synthetic patient")
    logic.wait(logic.load_sample())
    results = logic.wait(logic.suggest())
    suggested, template = results.record["comparison"]
    gantry, couch = results.beams().T
    test.assertEqual(len(gantry), 12)
    test.assertLessEqual(len(set(couch)), 4)
    test.assertFalse(((couch >= 10) & (couch <= 90) & (gantry > 0) & (gantry < 180)).any(), "a beam collides")
    test.assertFalse(((couch >= 270) & (couch <= 350) & (gantry > 180)).any(), "a beam collides")
    test.assertGreaterEqual(suggested["v95_percent"], 98.5)
    test.assertLess(suggested["brainstem_max_percent"], template["brainstem_max_percent"] / 2)

    # The template's beam 11 is gantry 90°, couch 270°: from the vertex. Its beam 2, gantry 270°, is from the right.
    logic.show(1)
    ends = slicer.util.arrayFromMarkupsControlPoints(results.get("labels")) - results.isocentre_ras
    np.testing.assert_allclose(ends[[10, 1]], [[0, 0, 150], [150, 0, 0]], atol=1e-3)
    prescription_isodose = slicer.util.arrayFromModelPoints(results.get("isodose100"))
    target = slicer.util.arrayFromModelPoints(results.get("target"))
    np.testing.assert_allclose(prescription_isodose.mean(axis=0), target.mean(axis=0), atol=1.5)
    test.delayDisplay("The beams are free of collisions, cover the target, spare the brain stem and are drawn right")
