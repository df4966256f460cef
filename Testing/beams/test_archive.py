"""A clinic's folder of past plans."""

import os
import shutil
import tracemalloc

import pydicom
import pytest

from beams.shapes import changed, item
from srsbeams.pipeline import archive
from srsbeams.pipeline.archive import read_archive


@pytest.fixture
def source(demo):
    return min((demo / "held-out").iterdir())


def read(folder):
    return read_archive(folder, 4.0, lambda lesion, case: (lesion, set(case.head.organs)))


def variant(source, path, change=lambda dataset: None):
    return changed(
        source, path, lambda dataset: (change(dataset), setattr(dataset, "SOPInstanceUID", pydicom.uid.generate_uid()))
    )


def arc(dataset):
    dataset.BeamSequence[0].ControlPointSequence[1].GantryAngle = 181


def elsewhere(dataset):
    for beam in dataset.BeamSequence:
        beam.ControlPointSequence[0].IsocenterPosition = [0, 0, 900]


def test_it_says_what_it_skips_and_why(refused, source, tmp_path):
    plan, folder = source / "plan-PTV_1.dcm", tmp_path / "2019" / "é x"
    folder.mkdir(parents=True)
    changed(source / "structures.dcm", folder / "RS", lambda dataset: dataset.StructureSetROISequence.pop(1))
    variant(source / "structures.dcm", folder / "organs")
    for name in ("0", "0 copy", "._0"):
        shutil.copy(plan, folder / name)
    (folder / "DICOMDIR").write_bytes(b"\0" * 128 + b"DICM")
    (folder / "empty").touch()
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to(tmp_path)
    changes = {
        "same beams": lambda dataset: dataset.add_new(0x00091001, "UN", b"\xff\xfe\0\1"),
        "1 arcs": arc,
        "in no PTV": elsewhere,
        "frames of": lambda dataset: setattr(dataset, "FrameOfReferenceUID", "1.2.3"),
        "neither a prescription": lambda dataset: delattr(dataset, "DoseReferenceSequence"),
        "not in the folder": lambda dataset: delattr(dataset, "ReferencedStructureSetSequence"),
        "lies HFP": lambda dataset: setattr(dataset.PatientSetupSequence[0], "PatientPosition", "HFP"),
        "quality assurance": lambda dataset: setattr(dataset, "PlanIntent", "VERIFICATION"),
        "rejected": lambda dataset: setattr(dataset, "ApprovalStatus", "REJECTED"),
        "damaged": lambda dataset: dataset.BeamSequence.append(item()),
    }
    for number, change in enumerate(changes.values(), 1):
        variant(plan, folder / f"plan {number}", change)
    [(lesion, organs)], skipped = read(tmp_path)
    assert lesion.synthetic and "brainstem" in organs
    assert [part for part, one in zip(changes, skipped, strict=True) if part not in one.reason] == []
    message = refused("train", tmp_path, "--out", tmp_path / "model")
    assert "too few plans: 1 usable lesions" in message and "1 arcs" in message


def test_the_patients_name_and_id_are_blanked_out_of_paths(source, tmp_path):
    def change(dataset):
        dataset.PatientName, dataset.PatientID, dataset.ApprovalStatus = "Phantöm^Al", "A-17", "REJECTED"

    variant(source / "plan-PTV_1.dcm", tmp_path / "RP.PHANTO\u0308M_Al.a-17.final.dcm", change)
    assert [one.source for one in read(tmp_path).skipped] == ["RP.…_….….final.dcm"]


def test_patients_whose_files_share_their_uids_stay_apart(source, tmp_path):
    for patient in "AB":
        for name in ("structures.dcm", "plan-PTV_1.dcm"):
            changed(source / name, tmp_path / f"{patient}{name}", lambda one, p=patient: setattr(one, "PatientID", p))
    assert [lesion.patient for lesion, _ in read(tmp_path).used] == [1, 2]


def test_many_scans_under_one_id_are_not_all_kept_in_memory(source, tmp_path, monkeypatch):
    def peak_after_adding(numbers):
        for number in numbers:
            for name in ("structures.dcm", "plan-PTV_1.dcm"):
                data = (source / name).read_bytes().replace(b"2.25.", b"2.%d." % number)
                (tmp_path / f"{number}{name}").write_bytes(data.replace(b"OpticChiasm", b"Nothing_yet"))
        tracemalloc.start()
        assert len(read(tmp_path).used) == numbers.stop - 10
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    monkeypatch.setattr(archive, "SETS_IN_MEMORY", 2)
    read(source)
    few = peak_after_adding(range(10, 13))
    assert peak_after_adding(range(13, 19)) < 1.2 * few
