"""The package as users get it, away from the checkout. Its dependencies are those of the environment under test."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("MotionModelVariation/enginekit", "MotionModelVariation/motionmodel", "BeamOrientation/srsbeams")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def sources(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("needs git")
    folder = tmp_path_factory.mktemp("repository")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--message=test")
    return folder


def test_a_wheel_and_a_git_url_install_the_same_working_demo(repository, tmp_path):
    run(*PIP, "install", *OFFLINE, "--target", tmp_path / "site", f"git+{repository.as_uri()}")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    for package in map(Path, PACKAGES):
        for name in sources(ROOT / package):
            assert wheel.read(f"{package.name}/{name}") == (tmp_path / "site" / package.name / name).read_bytes()

    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in run(sys.executable, "-c", "import motionmodel; print(motionmodel.__file__)", **installed)
    said = run(tmp_path / "site" / "bin" / "motionmodel", "demo", "--method=paper", "--spacing=5", **installed)
    assert "Compiling for this computer" in said
    assert "day3: update" in said
    assert (tmp_path / "demo-results" / "report.html").is_file()
    assert "suggest" in run(tmp_path / "site" / "bin" / "srsbeams", "--help", **installed)
