import json

import pytest

from host.fixtures import app  # noqa: F401
from panel.user import User, motionmodel


@pytest.fixture
def user(app):  # noqa: F811
    return User(app)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The small phantom as phase images: course/day1 to day3, tumour.mrk.json and truth.json."""
    folder = tmp_path_factory.mktemp("sample")
    motionmodel("sample", "--images", "--small", "--out", folder)
    return folder


@pytest.fixture(scope="session")
def truth(sample):
    return json.loads((sample / "truth.json").read_bytes())["days"]


@pytest.fixture(scope="session")
def computed(sample, tmp_path_factory):
    """The sample's results, from the command line. Tests only read them."""
    folder = tmp_path_factory.mktemp("results")
    motionmodel("run", sample / "course", "--tumour", sample / "tumour.mrk.json", "--out", folder)
    return folder


@pytest.fixture
def viewer(user, computed):
    """A user who has those results on show."""
    user.press("open", computed)
    return user
