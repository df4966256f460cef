import numpy as np
import pytest

import srsbeams
from beams.shapes import STORED_MODEL, changed
from host.fixtures import app  # noqa: F401
from srsbeams.anatomy.assembly import Anatomy
from srsbeams.anatomy.names import find
from srsbeams.angles import TEMPLATE
from srsbeams.cli import main
from srsbeams.io.dicom_export import PlanExport, write_plan, write_synthetic_structures
from srsbeams.pipeline.sample import SAMPLE_PATIENT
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


@pytest.fixture(scope="session")
def suggested(rtstruct, tmp_path_factory):
    def name(dataset):
        dataset.PatientName = "Secret^Name"
        dataset.StructureSetROISequence[7].ROIName = "=<b>$x^$"

    folder = tmp_path_factory.mktemp("suggestion")
    named = changed(rtstruct, folder / "RS.dcm", name)
    return srsbeams.suggest(srsbeams.Patient(named), "=<b>$x^$", 18, folder / "out", model=STORED_MODEL)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return srsbeams.demo(tmp_path_factory.mktemp("demo"), lesions=24, held_out=2).folder.parent


@pytest.fixture
def plan(tmp_path):
    write_plan(tmp_path / "RP.dcm", PlanExport("PTV", 18, np.array([1.0, 2, 3]), TEMPLATE[:3]), None)
    return tmp_path / "RP.dcm"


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
