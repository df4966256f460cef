"""The extension as the Extensions Manager would build, list and install it."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

from panel.user import MODULE, ROOT
from panel.wheels import install_only_from, installed, repack

MODULES = ("MotionModelVariation", "BeamOrientation")
SHIPPED = "numpy packaging pillow pip pydicom pyparsing python-dateutil scipy simpleitk typing_extensions"
"""Those of Slicer 5.12's own packages that this environment has too."""
HOST = "vtk slicer-core lazy-importer PySide6_Essentials shiboken6"


def requirements(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The folder of modules that the real CMake files install."""
    if not shutil.which("cmake"):
        pytest.skip("needs cmake")
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("Extensions with späces")
    subprocess.run(["cmake", "-S", ROOT, "-B", build, f"-DSlicer_DIR={ROOT}/Testing/host/cmake"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    return prefix / "lib" / "Slicer-5.12" / "qt-scripted-modules"


def bare_python(folder):
    """An interpreter with Slicer's packages and the host's, and nothing else."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for distribution in [*installed(SHIPPED.split()).values(), *map(metadata.distribution, HOST.split())]:
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    return folder / "bin" / "python"


def test_every_file_is_installed_and_none_overwrites_another(package):
    sources = [
        path.relative_to(ROOT / name)
        for name in MODULES
        for path in (ROOT / name).rglob("*")
        if path.suffix in (".py", ".ui", ".png", ".svg", ".json", ".jinja", ".css", ".txt")
        and path.name != "CMakeLists.txt"
        and ".egg-info" not in str(path)
    ]
    assert len(set(sources)) == len(sources), "both modules install into one folder"
    assert [path for path in sources if not (package / path).is_file()] == []
    assert sorted(path.stem for path in package.glob("*.py")) == sorted(MODULES), "Slicer loads each as a module"
    assert all((package / "Resources" / "Icons" / f"{name}.png").exists() for name in MODULES)


def test_the_installed_modules_set_up_their_dependencies_and_pass_their_self_tests(package, tmp_path, monkeypatch):
    pytest.importorskip("slicer")
    python = bare_python(tmp_path / "python")
    assert subprocess.run([python, "-c", "import numba"], capture_output=True).returncode
    needed = [one for path in package.glob("Resources/*requirements.txt") for one in requirements(path)]
    for name in installed(needed).keys() - installed(SHIPPED.split()).keys():
        repack(metadata.distribution(name), tmp_path)
    install_only_from(tmp_path, monkeypatch)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    before = set(package.rglob("*.*"))

    environment = os.environ | {"PYTHONPATH": str(ROOT / "Testing"), "PIP_COMPILE": "0"}
    command = [python, "-m", "host.selftests", package]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"{name} passed" in done.stdout for name in MODULES)
    assert re.search(r"not installed yet: [^.]*numba", done.stdout)
    assert not re.search(r"not installed yet: [^.]*(numpy|scipy|SimpleITK)", done.stdout)
    assert {path.suffix for path in set(package.rglob("*.*")) - before} <= {".pyc"}, "that folder may be read-only"


def test_the_panel_asks_for_what_the_engine_declares():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {"": project["dependencies"], "-rtk": project["optional-dependencies"]["rtk"]}
    for suffix, wanted in declared.items():
        listed = requirements(MODULE.parent / "Resources" / f"requirements{suffix}.txt")
        assert set(map(Requirement, listed)) == set(map(Requirement, wanted))


def test_the_catalogue_entry_and_the_metadata_agree_and_name_real_files():
    entry = json.loads((ROOT / "Resources" / "MotionModelVariation.json").read_bytes())
    fields = dict(re.findall(r'^set\(EXTENSION_(\w+) "(.*)"\)$', (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE))
    assert entry["scm_url"] == fields["HOMEPAGE"] + ".git" and entry["category"] == "Radiotherapy"
    assert entry["scm_url"].endswith("/SlicerMotionModelVariation.git") and "v1.0.2" in entry["$schema"]
    for url in [fields["ICONURL"], *fields["SCREENSHOTURLS"].split()]:
        assert (ROOT / url.partition(f"/{entry['scm_revision']}/")[2]).is_file(), url


@pytest.mark.parametrize("name", MODULES)
def test_every_label_that_is_filled_later_shows_plain_text(name):
    labels = ElementTree.parse(ROOT / name / "Resources" / "UI" / f"{name}.ui").iterfind(".//widget[@class='QLabel']")
    empty = [label for label in labels if not label.findtext("property[@name='text']/string")]
    rich = {label.get("name") for label in empty if label.findtext("*[@name='textFormat']/enum") != "Qt::PlainText"}
    assert len(empty) > 4 and rich <= {"isodoseLabel", "costMap"}, "only these two hold nothing of the user's"


def test_the_sample_is_registered_and_starts_from_sample_data(user, monkeypatch):
    import slicer

    monkeypatch.setattr(slicer.util, "selectModule", lambda name: user.app.open(slicer.util.modulePath(name)))
    monkeypatch.setattr(slicer.util, "getModuleWidget", lambda name: getattr(slicer.modules, f"{name}Widget"))
    source = slicer.modules.sampleDataSources["MotionModelVariation"][0]
    assert Path(source.thumbnailFileName).is_file()
    source.customDownloader(source)
    user.app.wait(lambda: "sample course" in user.message)
    assert user.logic.runner.running
