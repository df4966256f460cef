import re
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import motionmodel
from engine.making import contents, patterns, write_dicom, write_fields
from enginekit.errors import explain
from motionmodel.cli import main
from motionmodel.pipeline.fingerprints import patient_check
from motionmodel.pipeline.patient import run_patient

DOTS = {"P1": [0.8, 0.6], "P2": [0.28]}


@pytest.fixture
def study(tmp_path):
    first, second, other = patterns(3)
    for patient, dots in DOTS.items():
        for day, dot in enumerate([1, *dots], 1):
            basis = np.array([dot * first + np.sqrt(1 - dot**2) * other, second])
            write_fields(tmp_path / "study" / patient / f"day{day}", basis, (5, 2))
    return tmp_path / "study"


def test_a_cohort_resumes_and_carries_on_past_a_bad_patient(study, tmp_path, capsys):
    (study / "P0").mkdir()
    out = tmp_path / "out"

    def interrupt(_, message):
        if message == "P1: done":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        motionmodel.cohort(study, out, jobs=1, progress=interrupt)
    assert not [child for child in psutil.Process().children() if "motionmodel.pipeline.patient" in child.cmdline()]
    assert not (out / "averages.csv").exists()
    finished = (out / "patients" / "P1" / "report.html").stat().st_mtime_ns

    assert main(["cohort", str(study), f"--out={out}", "--jobs=2"]) == 1
    assert "P0 failed: P0 holds no scan" in capsys.readouterr().out
    assert (out / "patients" / "P1" / "report.html").stat().st_mtime_ns == finished
    cohort = motionmodel.open_cohort(out)
    assert list(cohort.failed) == ["P0"]
    assert [row["dot"] for row in cohort.table("patient_averages", mode=1)] == pytest.approx([0.7, 0.28])
    assert cohort.table("averages", mode=1)[0]["dot"] == pytest.approx(0.49)
    assert "0.490" in (out / "report.html").read_text(encoding="utf-8")
    assert cohort.patient("P2").verdict == "update"


def test_a_cluster_finishes_though_one_of_two_workers_is_killed(study, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    killed = []

    def kill_one_at_work():
        victim = psutil.Process(workers[0].pid)
        while workers[0].poll() is None and not victim.children():
            time.sleep(0.02)
        killed.extend(victim.children())
        victim.kill()

    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1", f"--local-directory={tmp_path}"]
        workers = [subprocess.Popen(command + options, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(cluster) as client:
                client.wait_for_workers(2, timeout=120)
            threading.Thread(target=kill_one_at_work, daemon=True).start()
            cohort = motionmodel.cohort(study, tmp_path / "out", scheduler=cluster.scheduler_address)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert killed
    assert all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in killed)
    assert not cohort.failed
    assert cohort.table("averages", mode=1)[0]["dot"] == pytest.approx(0.49)


def test_each_patient_has_a_tumour_file_of_their_own(sample, study, tmp_path):
    (study / "P1" / "tumour.mrk.json").write_bytes((sample / "tumour.mrk.json").read_bytes())
    cohort = motionmodel.cohort(study, tmp_path / "out", jobs=2)
    assert {(row["patient"], row["tumour_error_mm"] is None) for row in cohort.table("verdicts")} == {
        ("P1", False),
        ("P2", True),
    }


def test_folders_named_after_their_patients_become_codes(study, tiny_phases, tmp_path, capsys):
    for name, person in (("SAMPLE_MADEUP_0042", "Sample^Madeup"), ("Unreal Fictive", "FICTIVE^UNREAL")):
        write_dicom(study / name / name, tiny_phases, PatientName=person)
    (study / "P2" / "tumour.nrrd").touch()
    (study / "P2" / "tumour.mrk.json").touch()
    assert main(["cohort", str(study), f"--out={tmp_path / 'out'}", "--jobs=2"]) == 1
    failed = motionmodel.open_cohort(tmp_path / "out").failed
    assert list(failed) == ["P2", "0042", f"patient {patient_check('PHANTOM-0001')}"]
    assert "both tumour.mrk.json and tumour.nrrd" in failed["P2"]
    assert failed["0042"].startswith("0042 holds only one fraction")
    written = b"".join(contents(tmp_path / "out").values()) + capsys.readouterr().out.encode()
    assert not re.search(b"madeup|fictive", written, re.IGNORECASE)


def test_a_patient_who_lacks_memory_beside_others_is_run_again_alone(study, tmp_path, monkeypatch):
    tried = []

    def crowded_at_first(job, *arguments):
        tried.append(job)
        return explain(MemoryError()) if "P2" in job and tried.count(job) == 1 else run_patient(job, *arguments)

    monkeypatch.setattr("motionmodel.pipeline.cohort.run_patient", crowded_at_first)
    assert not motionmodel.cohort(study, tmp_path / "out", jobs=2).failed
    assert len(tried) == 3
