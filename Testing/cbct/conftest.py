import shutil
import warnings

import pytest

from cbct import writers
from cbct.shapes import Orbit, breaths, chest, project
from motionmodel.cbct.fdk import rtk


@pytest.fixture(scope="session")
def itk():
    pytest.importorskip("itk", reason="needs the rtk extra")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return rtk.load()


@pytest.fixture(scope="session")
def orbit():
    return Orbit()


@pytest.fixture(scope="session")
def depth(orbit):
    return breaths(orbit.times_s)


@pytest.fixture(scope="session")
def frames(orbit, depth):
    """[frame, v, u] of a breathing chest. Tests share it, so it is read-only."""
    frames = project(chest(depth), orbit)
    frames.flags.writeable = False
    return frames


@pytest.fixture(scope="session")
def original(tmp_path_factory, frames, orbit):
    """An Elekta export that no test changes."""
    return writers.elekta(tmp_path_factory.mktemp("scan"), frames, orbit)


@pytest.fixture
def export(original, tmp_path):
    return shutil.copytree(original, tmp_path / "séance 1")
