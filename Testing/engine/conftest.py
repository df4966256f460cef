import numpy as np
import pytest

import motionmodel
from motionmodel.cli import main
from motionmodel.phantom.thorax import Thorax

SPHERE = (0, 0, 0, Thorax.tumour_radius_mm)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The simulated course, as coarse phase images."""
    folder = tmp_path_factory.mktemp("sample")
    assert main(["sample", "--images", "--small", f"--out={folder}", "--progress=none"]) == 0
    return folder


@pytest.fixture(scope="session")
def course(sample, tmp_path_factory):
    return motionmodel.run(sample / "course", tmp_path_factory.mktemp("results"), tumour_sphere=SPHERE)


@pytest.fixture(scope="session")
def tiny_phases():
    """Four very coarse phases, in whole HU so that every file format can hold them."""
    thorax = Thorax()
    phases = thorax.phases(thorax.grid(12.0), count=4, noise_hu=10)
    for image in phases.images:
        np.rint(image, out=image)
    return phases


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail on its input, and returns the message."""

    def run(*arguments):
        assert main([*map(str, arguments), "--progress=none"]) == 2
        message = capsys.readouterr().err
        assert message.count("\n") == 1
        return message

    return run
