"""Whatever happens to a job, earlier results stay whole and nobody else's files are lost."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import motionmodel
from engine.making import contents, patterns, write_fields, write_images
from enginekit.errors import InputError
from enginekit.output import output_folder, require_whole


@pytest.fixture
def days(tmp_path):
    return [write_fields(tmp_path / "in" / name, patterns(2, seed), (5, 2)) for seed, name in enumerate("abc")]


@pytest.fixture
def earlier(days, tmp_path):
    return motionmodel.compare(days[:2], tmp_path / "out").folder


def visible(folder):
    return {path: data for path, data in contents(folder).items() if path.parts[0] not in (".work", ".lock")}


def start(*arguments, **options):
    command = [sys.executable, "-m", "motionmodel", *map(str, arguments), "--progress=json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_a_stopped_job_keeps_earlier_results_and_its_finished_fractions(days, earlier, how, status):
    before = visible(earlier)
    with start("compare", *days, "--out", earlier) as job:
        next(line for line in job.stdout if "Writing the report" in line)
        job.send_signal(how)
        assert job.wait() == status
    assert visible(earlier) == before
    messages = []
    assert motionmodel.compare(days, earlier, progress=lambda _, text: messages.append(text)).names == ["a", "b", "c"]
    assert "c: Unchanged" in messages
    assert not (earlier / ".work").exists()


def test_a_full_disk_is_named_and_loses_nothing(days, earlier):
    before = visible(earlier)
    with start(
        "compare", *days, "--out", earlier, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000,) * 2)
    ) as job:
        assert job.wait() == 2
        assert "free disk space" in job.stderr.read()
    assert contents(earlier) == before


def test_too_little_disk_is_found_before_registering(tiny_phases, days, earlier, tmp_path, refused, monkeypatch):
    folder, before = write_images(tmp_path / "images", tiny_phases.images, tiny_phases.grid), contents(earlier)
    needed = sum(map(len, contents(motionmodel.build(folder, tmp_path / "built", method="paper").folder).values()))
    usage, messages = shutil.disk_usage(tmp_path), []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0.9 * needed))
    with pytest.raises(InputError, match="GB more in"):
        motionmodel.build(folder, tmp_path / "again", method="paper", progress=lambda _, text: messages.append(text))
    assert not [text for text in messages if "Registering" in text]
    assert "GB more in" in refused("compare", tmp_path / "built", days[0], "--out", earlier)
    assert contents(earlier) == before
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1.3 * needed))
    motionmodel.build(folder, tmp_path / "again", method="paper")


def test_read_only_inputs_are_read_and_a_read_only_folder_is_named(days, earlier, tmp_path, unprivileged):
    before = contents(earlier)
    for path in (earlier, *(tmp_path / "in").rglob("*")):
        path.chmod(0o555)
    for out, status in ((earlier, 2), (earlier / "new", 2), (tmp_path / "new", 0)):
        with start("build" if out != earlier else "run", days[0], "--out", out, preexec_fn=unprivileged) as job:
            assert (f"{out}: Permission denied" in job.communicate()[1]) == bool(status)
            assert job.returncode == status
    assert contents(earlier) == before


def test_a_second_run_on_one_folder_is_refused(days, earlier, refused):
    before = contents(earlier)
    with pytest.raises(KeyboardInterrupt), output_folder(earlier, "course"):
        assert "Another run" in refused("compare", *days, "--out", earlier)
        raise KeyboardInterrupt
    assert contents(earlier) == before


def test_other_peoples_files_are_never_replaced(days, earlier, tmp_path, refused):
    inputs = contents(tmp_path / "in")
    assert "holds other files" in refused("build", days[0], "--out", days[1])
    assert "holds other files" in refused("run", tmp_path / "in", "--out", tmp_path / "in")
    assert "results of a course" in refused("build", days[0], "--out", earlier)
    assert "replace the input" in refused("compare", earlier / "fractions" / "b", days[2], "--out", earlier)
    assert contents(tmp_path / "in") == inputs

    notes = earlier / "notes.txt", earlier / "fractions" / "b" / "notes.txt"
    for path in notes:
        path.write_text("mine")
    motionmodel.compare(days[::2], earlier)
    assert [path.read_text() for path in notes] == ["mine"] * 2
    assert not (earlier / "fractions" / "b" / "model.json").exists()


def test_results_inside_the_course_are_not_taken_for_a_fraction(days):
    for _ in range(2):
        assert motionmodel.run(days[0].parent, days[0].parent / "results").names == ["a", "b", "c"]


@pytest.mark.parametrize("moves", range(1, 6))
def test_a_job_that_dies_while_saving_never_leaves_a_mixture(tmp_path, monkeypatch, moves):
    def save(text):
        with output_folder(tmp_path, "test") as output:
            for name in "xyz":
                (output.staging / name).write_text(text)

    def dying(source, target, left=[moves]):  # noqa: B006
        left[0] -= 1
        if not left[0]:
            raise KeyboardInterrupt
        return os.replace(source, target)  # noqa: PTH105

    save("old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        save("new")
    if moves > 1:
        with pytest.raises(InputError, match="cut short"):
            require_whole(tmp_path)
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path, "test"):
        raise KeyboardInterrupt
    require_whole(tmp_path)
    assert {(tmp_path / name).read_text() for name in "xyz"} == {"new" if moves > 1 else "old"}


def test_damaged_and_newer_results_are_named(earlier, tmp_path, refused):
    path = earlier / "fractions" / "b" / "model.json"
    record = json.loads(path.read_text())
    for text, words in (
        (json.dumps(record | {"format_version": 99}), "Update this software"),
        (json.dumps(record)[:-9], "model.json is damaged"),
        (json.dumps(record | {"files": ["../a/mask.nrrd"]}), "is missing"),
    ):
        path.write_text(text)
        assert words in refused("compare", earlier, "--out", tmp_path / "again")


def test_help_imports_nothing_heavy():
    code = "import sys, motionmodel.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "motionmodel.commands" in loaded
    assert not {"numpy", "SimpleITK", "rich"} & set(loaded)
