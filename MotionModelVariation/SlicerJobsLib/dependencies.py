"""Install what an engine needs into private folders, which only workers see. Slicer's own packages never change."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

import qt
import slicer
from packaging.requirements import Requirement
from slicer.i18n import tr as _

from enginekit.errors import InputError, explain
from SlicerJobsLib.files import scratch_folder
from SlicerJobsLib.jobs import Job, Step, WorkerDied
from SlicerJobsLib.process import Command

PIP_INSTALL = ("install", "--only-binary=:all:", "--disable-pip-version-check", "--no-input", "--progress-bar=off")


def data_folder() -> Path:
    """A writable place for packages and compiled kernels. Slicer's own folder may be read-only."""
    base = qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation)
    return Path(base) / "SlicerMotionModelVariation" / str(sys.implementation.cache_tag)


def package_folders() -> list[Path]:
    """One folder for each finished installation, the newest first."""
    return sorted(data_folder().glob("packages-*"), reverse=True)


def read_requirements(path: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in path.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line]


def missing(requirements: Iterable[str]) -> list[str]:
    """The names of the packages, required or needed by those required, that a worker would not find in order."""
    path = [*map(str, package_folders()), *sys.path]
    waiting, seen, names = [(text, "") for text in requirements], set(), []
    for text, extra in waiting:
        requirement = Requirement(text)
        if (text, extra) in seen or (requirement.marker and not requirement.marker.evaluate({"extra": extra})):
            continue
        seen.add((text, extra))
        found = next(iter(metadata.distributions(name=requirement.name, path=path)), None)
        if found and requirement.specifier.contains(found.version, prereleases=True):
            waiting += [(needed, part) for needed in found.requires or [] for part in ("", *requirement.extras)]
        else:
            names.append(requirement.name)
    return list(dict.fromkeys(names))


def ensure(requirements: Sequence[str]) -> Job:
    """Ask, then install whatever is missing."""
    names = missing(requirements)
    if not names:
        return
    question = _(
        "This needs Python packages that are not installed yet: {names}.\n\n"
        "Download them now? It takes a few minutes, once. They go into {folder}. Slicer's own packages do not change."
    )
    listed = ", ".join(names)
    if not slicer.util.confirmOkCancelDisplay(question.format(names=listed, folder=data_folder())):
        raise InputError(_("This needs {names}. Try again, and agree to install them.").format(names=listed))
    try:
        yield from _install(requirements)
    except (WorkerDied, OSError) as error:
        lines = error.log if isinstance(error, WorkerDied) else [explain(error)]
        reason = next((line for line in reversed(lines) if line.startswith("ERROR")), "".join(lines[-1:]))
        message = _("Could not install {names}. Check the network and the free disk space, then try again. {reason}")
        raise InputError(message.format(names=listed, reason=reason)) from None


def _install(requirements: Sequence[str]) -> Job:
    """pip's ``--target`` ignores what is installed, so a dry run first finds what Slicer lacks."""
    with scratch_folder(data_folder()) as draft:
        report, target = draft / "report.json", draft / "packages"
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(draft))
        yield Step(_("Finding and downloading packages"))
        plan = (*PIP_INSTALL, "--dry-run", f"--report={report}", *requirements)
        yield Command("pip", plan, package_folders(), temporary)
        chosen = [item["metadata"] for item in json.loads(report.read_bytes())["install"]]
        if chosen:
            yield Step(_("Installing {count} packages").format(count=len(chosen)))
            pins = (f"{package['name']}=={package['version']}" for package in chosen)
            yield Command("pip", (*PIP_INSTALL, "--no-deps", "--no-user", f"--target={target}", *pins), (), temporary)
            target.rename(data_folder() / f"packages-{time.time_ns()}")
