"""Our readers against RTK's on the same files, and the exports that RTK reads for us."""

import numpy as np
import pytest
import SimpleITK as sitk

from cbct import writers
from cbct.shapes import LOPSIDED, Orbit, project
from enginekit.errors import InputError
from motionmodel.cbct.export import export_files, is_export, needs_rtk
from motionmodel.cbct.fdk import rtk
from motionmodel.cbct.readers.reading import open_recording
from motionmodel.phantom.scanner import write_his

FEW = Orbit(np.linspace(-170, 170, 12), (48, 32), offset_mm=100, panel_mm=(397, 298), sid_mm=990, sdd_mm=1500)
RIGID = Orbit(**vars(FEW) | {"sag_mm": 0})
ELEKTA = Orbit(FEW.angle_deg, (48, 32))


def assert_same_geometry(found, expected):
    assert found.shape == expected.shape and found.pitch_mm == pytest.approx(expected.pitch_mm)
    assert np.exp(1j * found.angle_rad) == pytest.approx(np.exp(1j * expected.angle_rad), abs=1e-5)
    assert found.table[:, 1:] == pytest.approx(expected.table[:, 1:], abs=1e-3)


def assert_as_rtk_reads(itk, folder, files, geometry):
    reader = itk.RTK.ProjectionsReader[itk.Image[itk.F, 3]].New(FileNames=[str(path) for path in files])
    reader.Update()
    image, poses, recording = reader.GetOutput(), rtk.poses_of(folder, geometry), open_recording(folder)
    first_u_mm, first_v_mm, _ = image.TransformIndexToPhysicalPoint(image.GetLargestPossibleRegion().GetIndex())
    ours = recording.geometry()
    assert recording.load().transpose(0, 2, 1) == pytest.approx(itk.array_from_image(image), abs=1e-4)
    assert ours.pitch_mm == pytest.approx(tuple(image.GetSpacing())[:2])
    assert np.degrees(ours.angle_rad) % 360 == pytest.approx(poses.angle_deg)
    assert (
        pytest.approx(
            np.array([poses.sid_mm, poses.sdd_mm, poses.offset_u_mm + first_u_mm, poses.offset_v_mm + first_v_mm])
        )
        == ours.table[:, 1:].T
    )


def test_elekta_is_read_as_rtk_reads_it(itk, tmp_path):
    files = sorted(writers.elekta(tmp_path, project(LOPSIDED, ELEKTA), ELEKTA).glob("*.his"))
    write_his(files[3], np.resize([0, 1, 2, 65533, 65534, 65535, 30000], (32, 48)))
    reader = itk.RTK.ElektaXVI5GeometryXMLFileReader.New(Filename=str(tmp_path / "_Frames.xml"))
    reader.GenerateOutputInformation()
    assert_as_rtk_reads(itk, tmp_path, files, reader.GetGeometry())


@pytest.mark.parametrize("intensities", [False, True])
def test_a_stack_and_a_geometry_that_rtk_wrote_are_read_as_rtk_reads_them(itk, tmp_path, intensities):
    geometry, frames = itk.RTK.ThreeDCircularProjectionGeometry.New(), project(LOPSIDED, FEW)
    for angle_deg, u_mm in zip(FEW.angle_deg, FEW.centres_mm[0]):
        geometry.AddProjection(990, 1500 + u_mm / 10, angle_deg, u_mm, -3.5)
    itk.RTK.write_geometry(geometry, str(tmp_path / "geometry.xml"))
    image = writers.stack_image((5e4 * np.exp(-frames)).astype(np.uint16) if intensities else frames, FEW)
    image.SetOrigin((-150, -170, 0))
    sitk.WriteImage(image, tmp_path / "p.mha")
    assert_as_rtk_reads(itk, tmp_path, [tmp_path / "p.mha"], geometry)


@pytest.mark.parametrize(("write", "orbit"), [(writers.hnd, RIGID), (writers.xim, FEW)], ids=["hnd", "xim"])
def test_varian_exports(itk, tmp_path, write, orbit):
    frames = project(LOPSIDED, orbit)
    folder = write(tmp_path, frames, orbit)
    assert is_export(folder) and needs_rtk(folder)
    recording = open_recording(folder)
    assert recording.load().transpose(0, 2, 1) == pytest.approx(frames, abs=1e-3)
    assert_same_geometry(recording.geometry(), orbit.geometry)


def test_a_truebeam_needs_an_rtk_geometry(itk, tmp_path):
    folder = writers.xim(tmp_path, project(LOPSIDED, FEW), FEW)
    writers.edit(folder / "Scan.xml", "<SAD>", "<Machine>TrueBeam</Machine><SAD>")
    with pytest.raises(InputError, match=r"from a TrueBeam.*ProBeam only"):
        open_recording(folder)
    writers.rtk_geometry(folder / "geometry.xml", RIGID)
    assert_same_geometry(open_recording(folder).geometry(), RIGID.geometry)


def test_elektas_database(itk, tmp_path):
    frames = project(LOPSIDED, ELEKTA)
    folder = writers.elekta_database(tmp_path / "db", frames, ELEKTA)
    assert needs_rtk(folder) and tmp_path / "db" / "FRAME.DBF" in export_files(folder)
    with_xml = open_recording(writers.elekta(tmp_path / "xml", frames, ELEKTA))
    assert_same_geometry(open_recording(folder).geometry(), with_xml.geometry())
    with pytest.raises(InputError, match=r"IMAGE.DBF does not list the scan 9\.9"):
        open_recording(folder.rename(folder.with_name("img_9.9")))


@pytest.fixture
def without_rtk(monkeypatch):
    """What follows is refused before the wait for RTK."""
    monkeypatch.setattr(rtk, "find_spec", lambda name: None)


@pytest.mark.parametrize("write", [writers.hnd, writers.xim])
def test_a_cut_off_varian_frame_is_named(without_rtk, tmp_path, write):
    path = next(write(tmp_path, project(LOPSIDED, RIGID), RIGID).rglob("Proj_00005.*"))
    with pytest.raises(InputError, match="needs RTK, which is not installed"):
        open_recording(tmp_path)
    whole = path.read_bytes()
    for length in (0, 15, 200, 1100, len(whole) - 40, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"Proj_00005\.... is cut off"):
            open_recording(tmp_path)


def test_what_rtk_would_misread_is_refused(without_rtk, tmp_path):
    frames = project(LOPSIDED, RIGID)
    writers.edit(writers.hnd(tmp_path / "a", frames, RIGID) / "ProjectionInfo.xml", "DetectorPosLat", "Other")
    path = next(writers.hnd(tmp_path / "b", frames, RIGID).rglob("*.hnd"))
    path.rename(path.with_suffix(".HND"))
    path = next(writers.xim(tmp_path / "c", frames, RIGID).rglob("Proj_00002.xim"))
    path.write_bytes(path.read_bytes().replace(b"KVSourceRtn", b"MVSourceRtn"))
    scan = writers.elekta_database(tmp_path / "d", project(LOPSIDED, ELEKTA), ELEKTA)
    writers.dbase(tmp_path / "d" / "FRAME.DBF", ("IMA_DBID", "ANGLE", "U_CENTRE", "V_CENTRE"), [])
    expected = {
        "a": "has no DetectorPosLat",
        "b": r"end in \.hnd",
        "c": "has no KVSourceRtn",
        scan: "columns .*PROJ_ANG",
    }
    for folder, message in expected.items():
        with pytest.raises(InputError, match=message):
            open_recording(tmp_path / folder)
