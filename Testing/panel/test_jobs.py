"""The job runner and the set-up of dependencies, with real worker processes and real pip."""

import os
import signal
from importlib import metadata

import psutil
import pytest

from enginekit.errors import InputError
from panel.wheels import install_only_from, write_wheel

ENGINE = """
import importlib, json, os, sys, time

def emit(**event):
    print(json.dumps(event), flush=True)

print("a library's chatter", file=sys.stderr)
emit(event="progress", done=0.5, message=str(os.getpid()))
action, argument = sys.argv[1:3]
if action == "sleep":
    time.sleep(60)
if action == "refuse":
    emit(event="error", message=argument)
    sys.exit(2)
version = importlib.import_module(argument).__version__ if action == "import" else None
emit(event="result", data={"argument": argument, "version": version, "itk": os.environ.get("ITK_AUTOLOAD_PATH")})
"""


@pytest.fixture
def runner(app):
    from SlicerJobsLib.jobs import JobRunner

    return JobRunner()


@pytest.fixture
def engine(app, tmp_path, monkeypatch):
    from SlicerJobsLib.engine import Engine

    (tmp_path / "toy.py").write_text(ENGINE)
    (tmp_path / "requirements.txt").write_text("# A comment\nnumpy\n")
    app.user.data_folder = str(tmp_path / "data")
    install_only_from(tmp_path, monkeypatch)
    return Engine("toy", tmp_path, tmp_path / "requirements.txt")


def start_sleeping(app, runner, engine):
    runner.start(engine.call("sleep", ""))
    app.wait(lambda: runner.step.done == 0.5)
    return int(runner.step.message)


def test_arguments_reach_the_worker_as_typed_and_slicers_itk_plugins_do_not(app, runner, engine):
    text = "Día 1; $(echo) \"a\" 'b' *"
    assert runner.run(engine.call("echo", text)) == {"argument": text, "version": None, "itk": None}
    assert not app.user.messages


def test_the_engines_message_reaches_the_bar_as_plain_text(app, runner, engine):
    import qt

    from SlicerJobsLib.job_bar import JobBar

    bar = JobBar(runner)
    with pytest.raises(InputError, match="<b>día</b>"):
        runner.run(engine.call("refuse", "<b>día</b> is empty."))
    assert (bar.label.text, bar.label.textFormat) == ("<b>día</b> is empty.", qt.Qt.PlainText)


@pytest.mark.parametrize("how", ["cancel", "close the scene", "quit"])
def test_stopping_leaves_no_process(app, runner, engine, how):
    import slicer

    pid = start_sleeping(app, runner, engine)
    assert psutil.Process(pid).ppid() != os.getpid(), "the worker should sit behind a launcher, as in Slicer"
    {"cancel": runner.cancel, "close the scene": slicer.mrmlScene.Clear, "quit": app.announce_quit}[how]()
    assert runner.state.name == "CANCELLED"
    assert not psutil.pid_exists(pid)


def test_cancel_before_the_worker_has_started_leaves_no_process(app, runner, engine):
    def workers():
        found = psutil.process_iter(["cmdline"])
        return [one for one in found if str(engine.folder) in (one.info["cmdline"] or [])]

    runner.start(engine.call("sleep", ""))
    app.wait(workers)
    runner.cancel()
    app.wait(lambda: not workers(), seconds=20)


def test_a_killed_worker_is_reported_and_the_next_job_runs(app, runner, engine):
    os.kill(start_sleeping(app, runner, engine), signal.SIGKILL)
    with pytest.raises(InputError, match="stopped unexpectedly"):
        runner.wait()
    assert runner.run(engine.call("echo", "again"))["argument"] == "again"


def test_a_second_job_is_refused_and_the_first_goes_on(app, runner, engine):
    pid = start_sleeping(app, runner, engine)
    with pytest.raises(InputError, match="Another job"):
        runner.start(engine.call("echo", ""))
    assert runner.running and psutil.pid_exists(pid)
    runner.cancel()


def test_nothing_is_installed_without_consent(app, runner, engine, tmp_path):
    write_wheel(tmp_path, "toyneed", "1.0")
    app.user.agrees = False
    with pytest.raises(InputError, match="This needs toyneed"):
        runner.run(engine.call("import", "toyneed", extras=["toyneed"]))
    assert not (tmp_path / "data").exists()


def test_a_failed_install_leaves_nothing_and_can_be_tried_again(app, runner, engine, tmp_path):
    from SlicerJobsLib.dependencies import data_folder

    write_wheel(tmp_path, "toyneed", "1.0", ["toybase"])
    with pytest.raises(InputError, match=r"Could not install toyneed.*toybase"):
        runner.run(engine.call("import", "toyneed", extras=["toyneed"]))
    assert not list(data_folder().iterdir())

    write_wheel(tmp_path, "toybase", "2.0")
    for _ in range(2):
        assert runner.run(engine.call("import", "toybase", extras=["toyneed"]))["version"] == "2.0"
    assert len(app.user.messages) == 2, "once installed, it should not ask again"


def test_a_package_that_slicer_ships_is_overridden_for_the_worker_alone(app, runner, engine, tmp_path):
    """As on Intel macOS, where numba needs an older numpy than Slicer's."""
    own = metadata.version("pydicom")
    write_wheel(tmp_path, "pydicom", "0.1")
    write_wheel(tmp_path, "toyneed", "1.0", ["pydicom<1"])
    assert runner.run(engine.call("import", "pydicom", extras=["toyneed"]))["version"] == "0.1"
    assert metadata.version("pydicom") == own


def test_a_worker_that_cannot_start_is_reported(app, runner, engine, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="stopped unexpectedly"):
        runner.run(engine.call("echo", ""))
