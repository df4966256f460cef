"""What users have stored must open whole in every later release. Never regenerate stored/."""

import csv
from pathlib import Path

import numpy as np
import pytest

import motionmodel

STORED = Path(__file__).parent / "stored" / "course-1"


def test_a_course_of_format_1_opens_whole():
    course = motionmodel.open_course(STORED)
    assert (course.names, course.record["format_version"]) == (["day1", "day3"], 1)
    for name, rows in course.record["tables"].items():
        with (STORED / f"{name}.csv").open(encoding="utf-8") as file:
            assert [list(row) for row in csv.DictReader(file)] == [list(row) for row in rows]
    for fraction in map(course.fraction, course.names):
        model, inside = fraction.model(), fraction.mask() > 0
        assert fraction.phase(2).shape == fraction.anatomy().shape == fraction.controls().grid.shape == inside.shape
        for n in range(1, fraction.phase_count):
            assert np.allclose(model.field(model.coefficients[n])[inside], fraction.field(n)[inside], atol=1e-3)


def test_its_fractions_can_be_compared_and_updated_again(tmp_path):
    stored = motionmodel.open_course(STORED)
    again = motionmodel.compare([STORED], tmp_path / "again", tumour=STORED / "tumour.nrrd")
    for column in ("dot", "emn", "dot_floor"):
        then, now = (
            one.table("metrics", alignment="bone", region="field", mode=1)[0][column] for one in (stored, again)
        )
        assert now == pytest.approx(then, abs=0.02)
    assert motionmodel.update(STORED, "day3", tmp_path / "updated").phase_count == 5
