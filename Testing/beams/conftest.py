import pytest

from host.fixtures import app  # noqa: F401
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.anatomy.names import find
from srsbeams.cli import main
from srsbeams.io.dicom_export import write_synthetic_structures
from srsbeams.pipeline.inspect import SAMPLE_PATIENT
from srsbeams.settings import Patient
from srsbeams.synthetic.heads import make_patient


@pytest.fixture(scope="session")
def structures():
    return make_patient(*SAMPLE_PATIENT).structures


@pytest.fixture(scope="session")
def case(structures):
    return Anatomy(structures, Patient(())).case(find(structures, "PTV_1"), 18)


@pytest.fixture(scope="session")
def rtstruct(structures, tmp_path_factory):
    path = tmp_path_factory.mktemp("patient é 1") / "RS.dcm"
    write_synthetic_structures(path, structures, "TEST-1")
    return path


@pytest.fixture
def run(capsys):
    """Run a command that must succeed, and return what it prints."""

    def call(*arguments):
        status = main([*map(str, arguments), "--progress=none"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return call


@pytest.fixture
def refused(capsys):
    """Run a command that must be refused, and return its message."""

    def call(*arguments):
        assert main([*map(str, arguments), "--progress=none"]) == 2
        return capsys.readouterr().err

    return call
