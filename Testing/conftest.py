import ctypes
import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and peer scripts that sits beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def unprivileged():
    """A ``preexec_fn`` under which permission bits bind the child, though an administrator runs the tests."""
    prctl, drop_capability, override_permissions = getattr(ctypes.CDLL(None), "prctl", None), 24, (1, 2)

    def give_up_overrides():
        for capability in override_permissions if os.geteuid() == 0 else ():
            prctl(drop_capability, capability, 0, 0, 0)

    return give_up_overrides


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share slow fixtures, so one worker runs them all."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skips_in_ci((yield))


def fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr}"
    return report
