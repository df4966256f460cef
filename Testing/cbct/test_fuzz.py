"""A damaged file is either read or refused with a message. Nothing else may come of it, not even a warning."""

import re
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbct import writers
from cbct.quick import QUICK
from cbct.shapes import Orbit, breaths, chest, project
from enginekit.errors import InputError
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.pipeline.projections import prepare
from motionmodel.settings import BuildSettings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TINY = Orbit(np.linspace(-90, 110, 60), (32, 32), frame_s=0.5)
SETTINGS = BuildSettings(phases=2, spacing_mm=10)
ODD = [
    b"",
    b"0",
    b"-1",
    b"1e14",
    b"-1e300",
    b"1e-300",
    b"nan",
    b"inf",
    b"1,5",
    b"99999",
    b"\xff\xfe",
    b"\0",
    b'"',
    b"\n",
]
NUMBER = re.compile(rb"-?\d+(\.\d+)?")


@st.composite
def damaged(draw, data, first=None):
    """``data`` cut off, or with some of its numbers or of its ``first`` bytes changed."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, first or len(data)))
        how, new = (
            draw(st.sampled_from(["cut", "bytes", "bytes", "number", "number", "all"])),
            draw(st.sampled_from(ODD)),
        )
        if how == "cut":
            data = data[:at]
        elif how == "bytes":
            new = draw(st.binary(min_size=1, max_size=4))
            data = data[:at] + new + data[at + len(new) :]
        elif how == "number":
            data = data[:at] + NUMBER.sub(lambda _, new=new: new, data[at:], 1)
        elif found := re.compile(rb"([A-Za-z]+>|,)-?[\d.]+").search(data, at):
            data = re.sub(re.escape(found[1]) + NUMBER.pattern, lambda _, text=found[1] + new: text, data)
    return data


@contextmanager
def damaging(path, draws, first=None):
    whole = path.read_bytes()
    path.write_bytes(draws.draw(damaged(whole, first)))
    try:
        with suppress(InputError):
            yield
    finally:
        path.write_bytes(whole)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, depth = tmp_path_factory.mktemp("fuzz"), breaths(TINY.times_s)
    frames = project(chest(depth), TINY)
    for write in (writers.elekta, writers.stack, writers.hnd, writers.xim):
        write(root / write.__name__, frames, TINY)
    writers.elekta_database(root, frames, TINY)
    np.savetxt(root / "signal.csv", np.c_[TINY.times_s, depth], "%.3f", ",", header="time,amplitude", comments="")
    np.savetxt(root / "marker.csv", np.c_[1000 * TINY.times_s, depth, 2 * depth], "%.3f", ",")
    for folder in ("elekta", "stack"):
        assert len(prepare(root / folder, SETTINGS).bins) == 60
    return root


def assert_sound(scan):
    assert np.isfinite(scan.held).all() and np.isfinite(scan.cycles.amplitude).all() and set(scan.bins) == {0, 1}


@pytest.mark.parametrize(
    ("name", "first"),
    [("elekta/_Frames.xml", None), (f"elekta/00001.{writers.UID}.his", 34), ("stack/geometry.xml", 600)],
)
@QUICK
@given(st.data())
def test_exports(root, name, first, draws):
    with damaging(root / name, draws, first):
        assert_sound(prepare((root / name).parent, SETTINGS))


@pytest.mark.parametrize("name", ["signal.csv", "marker.csv"])
@QUICK
@given(st.data())
def test_signals(root, name, draws):
    with damaging(root / name, draws):
        assert_sound(prepare(root / "elekta", replace(SETTINGS, signal=root / name)))


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("hnd/Scan0/Proj_00000.hnd", 1400),
        ("hnd/ProjectionInfo.xml", None),
        ("xim/Acquisitions/4711/Proj_00001.xim", None),
        ("xim/Scan.xml", None),
        ("FRAME.DBF", 600),
        ("IMAGE.DBF", None),
    ],
)
@QUICK
@given(st.data())
def test_other_vendors_files(root, name, first, draws):
    folder = next(root.rglob("img_*")) if name.endswith("DBF") else root / name.partition("/")[0]
    with damaging(root / name, draws, first):
        recording = open_recording(folder)
        assert np.isfinite(recording.load(1, [0])).all() and np.isfinite(recording.geometry().table).all()
