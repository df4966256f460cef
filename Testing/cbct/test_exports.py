"""Exports as they reach a user's disk, and the messages for those that cannot be used."""

import re
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cbct import writers
from cbct.shapes import Orbit, chest, project
from enginekit.errors import InputError
from motionmodel.cbct import export as exports
from motionmodel.cbct import recording
from motionmodel.cbct.readers import xmlfile
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.pipeline import projections
from motionmodel.pipeline.projections import prepare
from motionmodel.settings import BuildSettings

COARSE = BuildSettings(phases=4, spacing_mm=5)
FIFTH = f"00005.{writers.UID}.his"


def refused(folder, message, **changes):
    with pytest.raises(InputError, match=message) as caught:
        prepare(folder, replace(COARSE, **changes))
    assert str(folder) in str(caught.value)


def assert_same(folder, original):
    found, expected = open_recording(folder), open_recording(original)
    assert found.geometry().table == pytest.approx(expected.geometry().table)
    assert np.array_equal(found.load(), expected.load()) and np.array_equal(found.times_s, expected.times_s)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("GantryAngle", "antryAngle").replace("UCentre", "Uentre").encode(),
        lambda text: text.replace("GantryAngle", "Gantryngle").replace("VCentre", "Ventre").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("utf-8", "utf-16").encode("utf-16"),
        lambda text: text.replace("<ProjectionSet>", '<ProjectionSet xmlns="urn:xvi">').lower().encode(),
        lambda text: re.sub(r"\.(\d+<)", r",\1", text).encode(),
    ],
    ids=["anonymised", "anonymised otherwise", "Windows", "UTF-16", "namespace and case", "decimal commas"],
)
def test_frames_xml_as_it_gets_saved(export, original, change):
    path = export / "_Frames.xml"
    path.write_bytes(change(path.read_text()))
    assert_same(export, original)


def test_upper_case_unpadded_names_and_litter(export, original):
    for path in list(export.iterdir()):
        path.rename(export / path.name.lstrip("0").upper())
    for name in ("._00001.his", "Thumbs.db", "notes.xml"):
        (export / name).write_text("litter")
    (export / "Reconstruction").mkdir()
    assert_same(export, original)
    assert exports.is_export(export) and exports.frame_count(export) == 200


def test_reading_elekta_and_stacks_does_not_import_itk(original, tmp_path, frames, orbit):
    script = (
        "import sys, pathlib; from motionmodel.cbct.readers.reading import open_recording as read;"
        "[read(pathlib.Path(folder)).load() for folder in sys.argv[1:]]; sys.exit('itk' in sys.modules)"
    )
    package = Path(exports.__file__).parents[2]
    command = [sys.executable, "-c", script, original, writers.stack(tmp_path, frames, orbit)]
    subprocess.run(command, cwd=package, check=True)


@pytest.mark.parametrize("name", ["p.mha", "p.mhd", "packed.mha", "p.nrrd", "p.nii", "p.nii.gz", "flipped.mha", "each"])
def test_stacks_in_any_file(tmp_path, frames, orbit, name):
    writers.rtk_geometry(tmp_path / "geometry", orbit)
    image = writers.stack_image(frames, orbit)
    if name == "each":
        for number in range(len(frames)):
            sitk.WriteImage(image[:, :, number], tmp_path / f"frame{number}.mha")
    else:
        sitk.WriteImage(image[::-1, ::-1] if name == "flipped.mha" else image, tmp_path / name, name == "packed.mha")
        sitk.WriteImage(image[:, :, :30], tmp_path / "reconstruction.mha")
    assert set(exports.export_files(tmp_path)) == set(tmp_path.iterdir())
    found = open_recording(tmp_path)
    assert np.array_equal(found.load(), frames.transpose(0, 2, 1)) and exports.frame_count(tmp_path) == 200
    assert found.geometry().table[:, 1:] == pytest.approx(orbit.geometry.table[:, 1:], abs=1e-3)


def test_a_geometry_saved_as_utf_16(tmp_path, frames, orbit):
    path = writers.stack(tmp_path, frames, orbit) / "geometry.xml"
    path.write_text(path.read_text(), encoding="utf-16")
    assert exports.frame_count(tmp_path) == len(open_recording(tmp_path).geometry()) == 200


def test_images_alone_are_no_export(tmp_path, frames, orbit):
    sitk.WriteImage(writers.stack_image(frames, orbit), tmp_path / "phase_0.mha")
    assert not exports.is_export(tmp_path)
    refused(tmp_path, "holds no projections")


@pytest.fixture
def unread(monkeypatch):
    """What follows is refused before the frames are loaded."""
    monkeypatch.setattr(recording.Recording, "load", lambda *_, **__: pytest.fail("The frames were loaded."))


@pytest.mark.parametrize("length", [0, 30, 5000])
def test_a_cut_off_frame(unread, export, length):
    (export / FIFTH).write_bytes((export / FIFTH).read_bytes()[:length])
    refused(export, f"{FIFTH} is cut off")


def test_counts_that_differ_are_both_named(unread, export):
    (export / FIFTH).unlink()
    refused(export, r"_Frames.xml lists 200 frames, but .* holds 199")


def test_counts_that_differ_in_a_stack(unread, tmp_path, frames, orbit):
    refused(writers.stack(tmp_path, frames[:150], orbit), r"geometry.xml lists 200 frames, but .*\.mha holds 150")


@pytest.mark.parametrize("name", ["p.mha", "p.nii", "p.nii.gz", "p.nrrd", "p.raw"])
@pytest.mark.parametrize("lost", [100, 50_000])
def test_a_cut_off_stack(unread, tmp_path, frames, orbit, name, lost):
    path = writers.stack(tmp_path, frames, orbit, name.replace("raw", "mhd")) / name
    path.write_bytes(path.read_bytes()[:-lost])
    refused(tmp_path, r"p\.[a-z.]+ is cut off")


@pytest.mark.parametrize("name", ["P.MHA", "P.NRRD", "P.NII"])
def test_a_stack_named_in_upper_case(tmp_path, frames, orbit, name):
    (writers.stack(tmp_path, frames, orbit, name.lower()) / name.lower()).rename(tmp_path / name)
    assert np.array_equal(open_recording(tmp_path).load(), frames.transpose(0, 2, 1))


def test_a_stack_of_transmissions(unread, tmp_path, frames, orbit):
    refused(writers.stack(tmp_path, np.exp(-frames), orbit), "the share of the beam that got through")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"angle_deg": np.linspace(0, 150, 200)}, r"too short: it covers 150.0°, and this panel needs 19\d"),
        ({"angle_deg": np.linspace(0, 3.5, 200)}, "angles in degrees"),
        ({"angle_deg": np.zeros(200)}, "covers 0.0°"),
        ({"offset_mm": 115}, "an offset panel needs 360°"),
        ({"offset_mm": 300}, "misses the ray through the isocentre"),
        ({"angle_deg": np.r_[0:100, 130:230]}, "a gap of 31°"),
        ({"sid_mm": 10, "sdd_mm": 15}, "must be in mm"),
        ({"sid_mm": 1536, "sdd_mm": 1000}, "source distances"),
    ],
)
def test_a_hopeless_geometry(unread, tmp_path, frames, changes, message):
    refused(writers.stack(tmp_path, frames, Orbit(**changes)), message)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</ProjectionSet>", "", "damaged or cut off"),
        ("GantryAngle", "Gantry", "frame 1, has no GantryAngle"),
        ("<UCentre>", "<UCentre>x", "for UCentre, which is not a number"),
        ("<Exposed>True", "<Exposed>False", "marks every frame as unexposed"),
        ("<MVOn>False", "<MVOn>Perhaps", "not True or False"),
        ("<DeltaMs>800<", "<DeltaMs>100<", "runs backward at frame 3"),
        ("<Frames>", "<PatientPosition>SITTING</PatientPosition><Frames>", "patient position 'SITTING'"),
    ],
)
def test_a_damaged_frames_xml(unread, export, old, new, message):
    writers.edit(export / "_Frames.xml", old, new)
    refused(export, message)


def test_missing_and_foreign_files(unread, export):
    writers.write_his(export / FIFTH, np.zeros((32, 32)))
    refused(export, f"{FIFTH} is 32 × 32 pixels, but")
    (export / FIFTH).write_bytes((export / FIFTH).read_bytes() + bytes(2048))
    refused(export, f"{FIFTH} has more than 16 bits")
    (export / FIFTH).write_text("A note")
    refused(export, f"{FIFTH} is not an Elekta")
    (export / FIFTH).unlink()
    (export / "_Frames.xml").unlink()
    refused(export, "but no geometry")


def test_what_rtk_can_describe_and_we_cannot(unread, tmp_path, frames, orbit):
    path = writers.stack(tmp_path, frames, orbit) / "geometry.xml"
    writers.edit(path, "<Projection>", "<InPlaneAngle>359.99</InPlaneAngle><Projection>", 1)
    assert len(open_recording(tmp_path).geometry()) == 200
    writers.edit(path, "359.99", "90")
    refused(tmp_path, "InPlaneAngle of 90")


@pytest.mark.parametrize("value", [np.nan, np.inf, 30_000])
def test_a_stack_that_holds_no_line_integrals(tmp_path, frames, orbit, value):
    spoiled = frames.copy()
    spoiled[77, 5, 5] = value
    refused(writers.stack(tmp_path, spoiled, orbit), "frame 78, holds NaN, infinite or very large")


def test_limits(unread, export, monkeypatch):
    refused(export, "GB of memory", spacing_mm=0.02)
    refused(export, "Use a finer spacing", spacing_mm=50)
    refused(export, "200 usable frames, so with 40 phases some bins would be empty", phases=40)
    monkeypatch.setattr(xmlfile, "MAX_TAGS", 1000)
    refused(export, "over 1,000 tags")
    monkeypatch.setattr(xmlfile, "MAX_BYTES", 1000)
    refused(export, "is larger than")
    (export / FIFTH).write_bytes(b"\0\x70\x44\0".ljust(10) + struct.pack("<6H", 0, 1, 1, 60000, 60000, 1).ljust(99))
    refused(export, "60000 × 60000 pixels; a side may have 24 to 4096")
    monkeypatch.setattr(recording, "MAX_FRAMES", 199)
    refused(export, "has 200 frames; a scan may have up to 199")


def test_the_memory_that_is_asked_for_depends_on_the_job(original, monkeypatch):
    asked = []
    monkeypatch.setattr(projections, "require_memory", lambda needed_bytes, _: asked.append(needed_bytes))
    for method, motion in (("paper", False), ("paper", True), ("robust", True)):
        scan = prepare(original, replace(COARSE, method=method, spacing_mm=2), motion=motion)
    image_bytes = 4 * np.prod(scan.grid.size)
    assert asked[0] > 4 * image_bytes and min(asked[1:]) > asked[0] + 3 * 3 * image_bytes


def test_an_empty_bin(tmp_path, orbit):
    """Each breath lasts exactly eight frames, so that most of sixteen phases never meet one."""
    depth = np.sin(np.pi * np.arange(200) / 8) ** 2
    refused(writers.elekta(tmp_path, project(chest(depth), orbit), orbit), r"bin \d+ of 16 (is empty|has)", phases=16)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_no_breathing(tmp_path, orbit, noise):
    still = project(chest(np.zeros(200)), orbit) + np.random.default_rng(0).normal(0, noise, (200, 64, 64))
    refused(writers.elekta(tmp_path, still, orbit), "No breathing can be detected")


def test_blank_frames(tmp_path, frames, orbit):
    refused(writers.elekta(tmp_path, 0 * frames, orbit), "are blank")
