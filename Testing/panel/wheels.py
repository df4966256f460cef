"""Wheels in a local folder, so that pip really installs and nothing is downloaded."""

import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def write_wheel(folder, name, version, requires=()):
    """A package of one module, which knows its version."""
    info = f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"__version__ = {version!r}")
        wheel.writestr(f"{info}/METADATA", "\n".join(lines + [f"Requires-Dist: {one}" for one in requires]))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any")
        wheel.writestr(f"{info}/RECORD", "")


def installed(requirements):
    """This environment's distributions that meet the requirements, with all that they need, by name."""
    found, waiting = {}, list(requirements)
    for requirement in map(Requirement, waiting):
        name = canonicalize_name(requirement.name)
        if name not in found and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found[name] = metadata.distribution(name)
            waiting += found[name].requires or []
    return found


def repack(distribution, folder):
    """Make an installed distribution a wheel again."""
    tag = next(line[5:] for line in distribution.read_text("WHEEL").splitlines() if line.startswith("Tag: "))
    name = canonicalize_name(distribution.name).replace("-", "_")
    with zipfile.ZipFile(folder / f"{name}-{distribution.version}-{tag}.whl", "w") as wheel:
        for file in distribution.files:
            if file.parts[0] != ".." and not {"__pycache__", "INSTALLER", "REQUESTED"} & set(file.parts):
                wheel.write(file.locate(), str(file))


def install_only_from(folder, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
