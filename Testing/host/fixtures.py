"""Import ``app`` into a conftest.py to test a panel."""

import sys

import pytest

import host


@pytest.fixture
def app(monkeypatch):
    """The application with an empty scene. A test fails if a slot raised or VTK logged an error."""
    pytest.importorskip("slicer")
    application = host.start()
    monkeypatch.setattr(sys, "excepthook", application.record_exception)
    # Empty is numba's default place, so that workers share the kernels that the engine's tests have compiled.
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    application.problems.clear()
    yield application
    application.reset()
    assert not application.problems, "\n".join(application.problems)
