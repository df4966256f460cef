"""The job runner and the set-up of dependencies, with real worker processes and real pip."""

import os
from importlib import metadata

import psutil
import pytest

from enginekit.errors import InputError
from panel.faults import full_disk, has_ended, workers
from panel.wheels import install_only_from, write_wheel

ENGINE = """
import importlib, json, os, subprocess, sys, time

def emit(**event):
    print(json.dumps(event), flush=True)

print("a library's chatter", file=sys.stderr)
action, argument = sys.argv[1:3]
if action == "sleep":
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
if action == "delegate":
    subprocess.run([sys.executable, "-c", f"import {argument}"], check=True)
emit(event="progress", done=0.5, message=str(os.getpid()))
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
    """Returns the worker, and a process that it has started."""
    runner.start(engine.call("sleep", ""))
    app.wait(lambda: runner.step.done == 0.5)
    worker = psutil.Process(int(runner.step.message))
    [child] = worker.children()
    return worker, child


def test_arguments_reach_the_worker_as_typed_and_slicers_itk_plugins_do_not(app, runner, engine):
    text = "Día 1; $(echo) \"a\" 'b' * --help" * 2000
    assert runner.run(engine.call("echo", text)) == {"argument": text, "version": None, "itk": None}
    assert not app.user.messages


def test_the_engines_message_reaches_the_bar_as_plain_text(app, runner, engine):
    import qt

    from SlicerJobsLib.job_bar import JobBar

    bar = JobBar(runner)
    with pytest.raises(InputError, match="<b>día</b>"):
        runner.run(engine.call("refuse", "<b>día</b> is empty."))
    assert (bar.label.text, bar.label.textFormat) == ("<b>día</b> is empty.", qt.Qt.PlainText)


@pytest.mark.parametrize("how", ["cancel", "close the scene", "load a scene", "quit"])
def test_stopping_leaves_no_process(app, runner, engine, how, tmp_path):
    import slicer

    app.save_scene(tmp_path / "scene.mrb")
    worker, child = start_sleeping(app, runner, engine)
    assert worker.ppid() != os.getpid(), "the worker should sit behind a launcher, as in Slicer"
    {
        "cancel": runner.cancel,
        "close the scene": slicer.mrmlScene.Clear,
        "load a scene": lambda: app.load_scene(tmp_path / "scene.mrb"),
        "quit": app.announce_quit,
    }[how]()
    assert runner.state.name == "CANCELLED" and not worker.is_running()
    app.wait(lambda: has_ended(child), seconds=5)


def test_cancel_before_the_worker_has_started_leaves_no_process(app, runner, engine):
    runner.start(engine.call("sleep", ""))
    app.wait(workers, seconds=20)
    [worker] = workers()
    runner.cancel()
    app.wait(lambda: has_ended(worker), seconds=20)


def test_a_killed_worker_is_reported_and_the_next_job_runs(app, runner, engine):
    worker, child = start_sleeping(app, runner, engine)
    worker.kill()
    with pytest.raises(InputError, match="stopped unexpectedly"):
        runner.wait()
    app.wait(lambda: has_ended(child), seconds=5)
    assert runner.run(engine.call("echo", "again"))["argument"] == "again"


def test_a_second_job_is_refused_and_the_first_goes_on(app, runner, engine):
    worker, _ = start_sleeping(app, runner, engine)
    with pytest.raises(InputError, match="Another job"):
        runner.start(engine.call("echo", ""))
    assert runner.running and worker.is_running()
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
    assert runner.run(engine.call("delegate", "toybase")), "a worker's own workers should find it too"


@pytest.mark.parametrize("fault", ["cancel", "full disk"])
def test_an_install_that_is_cut_short_leaves_nothing(app, runner, engine, tmp_path, fault):
    from SlicerJobsLib.dependencies import data_folder

    write_wheel(tmp_path, "toyneed", "1.0")
    runner.start(engine.call("import", "toyneed", extras=["toyneed"]))
    if fault == "cancel":
        app.wait(lambda: "Installing" in runner.step.message and workers())
        runner.cancel()
    else:
        with full_disk(100), pytest.raises(InputError, match=r"Could not install toyneed.*free disk space"):
            runner.wait()
    assert not list(data_folder().iterdir()) and not workers()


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
