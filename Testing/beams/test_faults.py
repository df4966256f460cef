"""Cancelling, killing, full and read-only disks, limits, and damaged files."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import srsbeams
from beams.shapes import AXIAL, ENVIRONMENT, LESION, STORED_MODEL, contents, ramp, sphere, write_dose
from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import SILENT
from srsbeams import workers
from srsbeams.angles import allowed_beams
from srsbeams.case import Region
from srsbeams.io import headers, rtplan, table
from srsbeams.io.beam_tables import read_beams, read_lesions, read_limits
from srsbeams.io.dicom_export import write_synthetic_structures
from srsbeams.io.model_files import read_model
from srsbeams.io.rtdose import read_dose
from srsbeams.io.rtplan import fields_of, read_plan
from srsbeams.io.structures import read_structures
from srsbeams.pipeline import pool
from srsbeams.settings import USUAL_LIMITS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 100))
WITH_WORKERS = """
import sys
from srsbeams import cli, workers
workers.WORTH_STARTING_S, workers._room = 0, lambda: 2
sys.exit(cli.main())
"""


def start(*arguments, **options):
    command = [sys.executable, "-c", WITH_WORKERS, *map(str, arguments), "--progress=json"]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT, **options)


def running(processes):
    """Those that have not ended within 20 s."""
    for _ in range(200):
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        if not alive:
            break
        time.sleep(0.1)
    return alive


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setattr(workers, "WORTH_STARTING_S", 0)
    monkeypatch.setattr(workers, "_room", lambda: 2)


@pytest.fixture
def jobs(rtstruct, demo, suggested):
    """Each command that writes a folder: what it calls the folder, and its arguments."""
    return {
        "beam suggestion": ("suggest", rtstruct, *LESION),
        "plan comparison": ("compare", rtstruct, *LESION, "--reference=template"),
        "pooled comparison": ("pool", suggested.folder),
        "beam model": ("train", demo / "plans.csv", "--network=ann2"),
        "beam evaluation": ("evaluate", STORED_MODEL, demo / "plans.csv"),
        "beam demo": ("demo", "--lesions=20", "--held-out=1"),
        "sample patient": ("sample",),
    }


def test_no_command_writes_beside_another_run_or_among_other_files(refused, jobs, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "report.html").write_text("mine")
    for kind, arguments in jobs.items():
        assert "holds other files" in refused(*arguments, "--out", tmp_path / "theirs")
        with output_folder(tmp_path / kind, kind):
            assert "Another run is writing" in refused(*arguments, "--out", tmp_path / kind)
    assert list(contents(tmp_path / "theirs").values()) == [b"mine"]


def test_a_full_disk_leaves_earlier_results_whole(refused, jobs, tmp_path):
    """No file may grow beyond 500 bytes, so every library meets a real failure to write."""
    limits, before = resource.getrlimit(resource.RLIMIT_FSIZE), {}
    for kind in jobs:
        with output_folder(tmp_path / kind, kind) as output:
            (output.staging / "report.html").write_text("earlier")
        before |= contents(tmp_path)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        messages = [refused(*arguments, "--out", tmp_path / kind) for kind, arguments in jobs.items()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("disk" in message for message in messages) and contents(tmp_path) == before


def test_a_read_only_folder_is_named_and_results_never_replace_an_input(
    refused, jobs, suggested, tmp_path, unprivileged
):
    out = shutil.copytree(suggested.folder, tmp_path / "out")
    before = contents(out)
    assert "replace the input" in refused(*jobs["beam suggestion"], "--edited", out / "beams.csv", "--out", out)
    out.chmod(0o555)
    with start("sample", "--out", out / "new", preexec_fn=unprivileged) as job:
        assert f"{out / 'new'}: Permission denied" in job.communicate()[1] and job.returncode == 2
    assert contents(out) == before


def test_workers_give_the_same_results_and_do_not_stay(demo, tmp_path, two_workers, monkeypatch):
    earlier = set(psutil.Process().children())
    shared_out = srsbeams.evaluate(STORED_MODEL, demo / "plans.csv", tmp_path / "a").folder
    assert not running(
        [one for one in set(psutil.Process().children()) - earlier if "tracker" not in str(one.cmdline())]
    )
    monkeypatch.undo()
    assert contents(shared_out) == contents(srsbeams.evaluate(STORED_MODEL, demo / "plans.csv", tmp_path / "b").folder)


def test_a_killed_worker_is_named(two_workers):
    with pytest.raises(InputError, match="A worker process ended early"):
        workers.share_out(lambda item: item < 2 or os.kill(os.getpid(), signal.SIGKILL), range(5), SILENT, "")


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_stopped_run_keeps_the_earlier_model_and_leaves_no_process(run, demo, tmp_path, stop, status):
    arguments = "train", demo / "plans.csv", "--out", tmp_path
    with output_folder(tmp_path, "beam model") as output:
        (output.staging / "weights.npz").write_bytes(before := b"earlier")
    # A shell's background job ignores Ctrl-C, and its children inherit that.
    with start(
        *arguments, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as job:
        next(line for line in job.stdout if "nets (4 of" in line)
        children = job.children(recursive=True)
        # A terminal sends its Ctrl-C to the workers too.
        (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
        said = job.communicate()[1]
    assert job.returncode == status and len(children) >= 2 and not running(children)
    assert stop == signal.SIGKILL or said.splitlines() == ["srsbeams: Interrupted. Earlier results are unchanged."]
    assert (tmp_path / "weights.npz").read_bytes() == before
    assert "The best network is ann3 (synthetic)" in run(*arguments, "--network=ann3")


def test_an_interrupt_inside_a_net_stops_training_and_writes_nothing(demo, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        srsbeams.train(demo / "plans.csv", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_limits_are_refused_before_the_work(refused, jobs, plan, tmp_path, monkeypatch):
    (tmp_path / "big.csv").write_text("couch_from,couch_to,gantry_from,gantry_to\n" + "0,90,180,360\n" * 9)
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n0"
    )
    for name, size in (("huge.csv", 65 << 20), ("huge.dcm", 1025 << 20)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    tmp_path.joinpath(*"d" * 34).mkdir(parents=True)
    dose = write_dose(tmp_path / "RD", ramp, np.zeros(3), AXIAL, [0, 2], Rows=20_000, Columns=20_000)
    monkeypatch.setattr(table, "MAX_ROWS", 8)
    monkeypatch.setattr(rtplan, "MAX_PLAN_BEAMS", 2)
    suggest = jobs["beam suggestion"]
    for message, arguments in {
        "more than 8 rows": (*suggest, "--limits", tmp_path / "big.csv"),
        "larger than 64 MiB": ("train", tmp_path / "huge.csv"),
        "voxels": ("suggest", tmp_path / "huge.nrrd", *LESION),
        "larger than 1 GiB": ("suggest", tmp_path / "huge.dcm", *LESION),
        "32 folders deep": ("train", tmp_path / "d"),
        "300,000,000 voxels": (*suggest, "--plan", dose),
        "more than 2 beams": (*suggest, "--plan", plan),
        "plans to compare is 9": (*suggest, *["--plan=template"] * 9),
    }.items():
        assert message in refused(*arguments, "--out", tmp_path / "out")


def test_a_job_that_would_not_fit_in_memory_is_refused(refused, jobs, tmp_path, monkeypatch):
    short = psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: short)
    for kind in ("beam suggestion", "plan comparison", "beam model", "beam evaluation"):
        assert "GB of memory" in refused(*jobs[kind], "--out", tmp_path / kind)


def damaged(whole, rng):
    data = np.frombuffer(whole, np.uint8).copy()
    places = rng.integers(0, [min(len(data), 1200), len(data), len(data)])[rng.integers(3) :]
    data[places] = rng.choice([0, 255, *b'0-9e\\",\n.'], len(places))
    return data[: rng.choice([len(data), places[-1]], p=[0.8, 0.2])].tobytes()


def mistyped(whole, rng):
    """Valid JSON with one value, at any depth, replaced by one of another kind."""
    holder = record = json.loads(whole)
    while True:
        key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.integers(len(holder))
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.8):
            holder[key] = [None, "x", -1, 10**400, float("inf"), [], {}, [[1]], True][rng.integers(9)]
            return json.dumps(record).encode()
        holder = holder[key]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *((name, damaged) for name in ("RS", "RP.dcm", "RD", "beams.csv", "limits.csv", "lesions.csv")),
        *((f"model/{name}", damaged) for name in ("model.json", "plans.csv", "weights.npz")),
        ("model/model.json", mistyped),
        ("result.json", mistyped),
    ],
)
def test_damaged_files_give_a_result_or_a_message(tmp_path, plan, suggested, name, damage):
    write_synthetic_structures(tmp_path / "RS", [sphere("PTV", (0, 0, 0), 5, 3)], "1")
    write_dose(tmp_path / "RD", ramp, np.zeros(3), AXIAL, [0, 2])
    shutil.copytree(STORED_MODEL, tmp_path / "model")
    shutil.copy(STORED_MODEL / "plans.csv", tmp_path / "lesions.csv")
    shutil.copy(suggested.folder / "beams.csv", tmp_path)
    (tmp_path / "limits.csv").write_text("couch_from,couch_to,gantry_from,gantry_to\n" + "10,90,180,360\n" * 9)
    record = json.loads((suggested.folder / "result.json").read_bytes())
    (tmp_path / "result.json").write_text(
        json.dumps({key: record[key] for key in ("format_version", "target", "comparison")})
    )

    def use_model(path):
        model = read_model(path)
        model.networks[model.best].propose(model.lesions[0].inputs, allowed)
        model.networks[model.best].beyond_training(model.lesions[0].inputs)

    read = {
        "RS": lambda path: [Region.of(one, 50) for one in read_structures([path])],
        "RP.dcm": lambda path: [
            (fields_of(g), one.dose_gy("", g, [])) for one in [read_plan(path)] for g in one.isocentres()
        ],
        "RD": lambda path: read_dose(path).at(np.ones((1, 3))),
        "beams.csv": read_beams,
        "limits.csv": read_limits,
        "lesions.csv": read_lesions,
        "result.json": lambda path: pool.summarise([pool._rows(path.parent, 1)]),
    }.get(name, use_model)
    path, allowed, rng, refusals = tmp_path / name, allowed_beams(USUAL_LIMITS), np.random.default_rng(0), 0
    read(path)
    whole = path.read_bytes()
    for _ in range(ROUNDS):
        path.write_bytes(damage(whole, rng))
        headers.read_header(path)
        try:
            read(path)
        except InputError:
            refusals += 1
    assert refusals
