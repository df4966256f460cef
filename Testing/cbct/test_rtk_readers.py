"""Our readers against RTK's on the same files."""

import numpy as np
import pytest
import SimpleITK as sitk

from cbct import writers
from cbct.shapes import LOPSIDED, Orbit, project
from enginekit.errors import InputError
from motionmodel.cbct.export import export_files, is_export
from motionmodel.cbct.readers.exposure import calibrated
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
    image, recording = reader.GetOutput(), open_recording(folder)
    first_u_mm, first_v_mm, _ = image.TransformIndexToPhysicalPoint(image.GetLargestPossibleRegion().GetIndex())
    ours = recording.geometry()
    assert recording.load().transpose(0, 2, 1) == pytest.approx(itk.array_from_image(image), abs=1e-4)
    assert ours.pitch_mm == pytest.approx(tuple(image.GetSpacing())[:2])
    assert np.exp(1j * ours.angle_rad) == pytest.approx(np.exp(1j * np.array(geometry.GetGantryAngles())), abs=1e-6)
    distances_mm = geometry.GetSourceToIsocenterDistances(), geometry.GetSourceToDetectorDistances()
    offsets_mm = (
        np.add(geometry.GetProjectionOffsetsX(), first_u_mm),
        np.add(geometry.GetProjectionOffsetsY(), first_v_mm),
    )
    assert pytest.approx(np.array([*distances_mm, *offsets_mm])) == ours.table[:, 1:].T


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


def test_pixels_behind_rtks_jaws_are_left_out(itk, tmp_path):
    """Only some frames have jaws, so RTK writes its mark for an open one in the others."""
    orbit, geometry = Orbit(FEW.angle_deg, (48, 40), sag_mm=0), itk.RTK.ThreeDCircularProjectionGeometry.New()
    for number, angle_deg in enumerate(orbit.angle_deg):
        geometry.AddProjection(1000, 1536, angle_deg, 10, -20)
        if number:
            geometry.SetCollimationOfLastProjection(110, 120, 90, 60)
    itk.RTK.write_geometry(geometry, str(tmp_path / "geometry.xml"))
    sitk.WriteImage(writers.stack_image(project(LOPSIDED, orbit) + 1, orbit), tmp_path / "p.mha")
    masking = itk.RTK.MaskCollimationImageFilter[itk.Image[itk.F, 3], itk.Image[itk.F, 3]].New(Geometry=geometry)
    masking.SetInput(itk.imread(tmp_path / "p.mha"))
    masking.Update()
    masked = itk.array_from_image(masking.GetOutput())
    sitk.WriteImage(writers.stack_image(masked, orbit), tmp_path / "p.mha")
    recording = calibrated(open_recording(tmp_path))
    assert recording.geometry().shape == (masked[1].any(0).sum(), masked[1].any(1).sum()) != orbit.shape
    assert recording.air == pytest.approx(1) and recording.load().min() > -1e-3


@pytest.mark.parametrize(("write", "orbit"), [(writers.hnd, RIGID), (writers.xim, FEW)], ids=["hnd", "xim"])
def test_varian_exports_are_read_as_rtk_reads_them(itk, tmp_path, write, orbit):
    """The noise calls for differences of every length, and leaves some pixels dead."""
    frames = project(LOPSIDED, orbit) + np.random.default_rng(0).choice([0, 0, 0, 0, 1e-3, 30], (12, 32, 48))
    folder = write(tmp_path, frames, orbit)
    files = sorted(folder.rglob("Proj_*"))[-12:]
    reader = (itk.RTK.VarianObiGeometryReader if write is writers.hnd else itk.RTK.VarianProBeamGeometryReader).New()
    reader.SetXMLFileName(str(next(folder.glob("*.xml"))))
    reader.SetProjectionsFileNames([str(path) for path in files])
    reader.UpdateOutputData()
    assert_as_rtk_reads(itk, folder, files, reader.GetGeometry())


@pytest.mark.parametrize(("write", "orbit"), [(writers.hnd, RIGID), (writers.xim, FEW)], ids=["hnd", "xim"])
def test_varian_exports_with_decimal_commas_and_upper_case_endings(tmp_path, write, orbit):
    orbit = Orbit(**vars(orbit) | {"sdd_mm": 1500.5})
    folder = write(tmp_path, frames := project(LOPSIDED, orbit), orbit)
    writers.edit(next(folder.glob("*.xml")), "1500.5", "1500,5")
    for path in list(folder.rglob("Proj_*")):
        path.rename(path.with_name(path.name.upper()))
    assert is_export(folder)
    recording = open_recording(folder)
    assert recording.load().transpose(0, 2, 1) == pytest.approx(frames, abs=1e-3)
    assert_same_geometry(recording.geometry(), orbit.geometry)
    assert recording.poses.patient_id == ("P 17" if write is writers.hnd else None)


def test_a_truebeam_needs_an_rtk_geometry(tmp_path):
    folder = writers.xim(tmp_path, project(LOPSIDED, FEW), FEW)
    writers.edit(folder / "Scan.xml", "<SAD>", "<Machine>TrueBeam</Machine><SAD>")
    with pytest.raises(InputError, match=r"from a TrueBeam.*ProBeam only"):
        open_recording(folder)
    writers.rtk_geometry(folder / "geometry.xml", RIGID)
    assert_same_geometry(open_recording(folder).geometry(), RIGID.geometry)


def test_elektas_database(itk, tmp_path):
    frames = project(LOPSIDED, ELEKTA)
    folder = writers.elekta_database(tmp_path / "db", frames, ELEKTA)
    assert tmp_path / "db" / "FRAME.DBF" in export_files(folder)
    reader = itk.RTK.ElektaSynergyGeometryReader.New(DicomUID=writers.UID)
    reader.SetImageDbfFileName(str(tmp_path / "db" / "IMAGE.DBF"))
    reader.SetFrameDbfFileName(str(tmp_path / "db" / "FRAME.DBF"))
    reader.UpdateOutputData()
    assert_as_rtk_reads(itk, folder, sorted(folder.iterdir()), reader.GetGeometry())
    with pytest.raises(InputError, match=r"IMAGE.DBF does not list the scan 9\.9"):
        open_recording(folder.rename(folder.with_name("img_9.9")))


@pytest.mark.parametrize("write", [writers.hnd, writers.xim])
def test_a_cut_off_varian_frame_is_named(tmp_path, write):
    path = next(write(tmp_path, project(LOPSIDED, RIGID), RIGID).rglob("Proj_00005.*"))
    whole = path.read_bytes()
    for length in (0, 15, 200, 1100, len(whole) - 40, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"Proj_00005\.... is cut off"):
            open_recording(tmp_path).load()


def test_what_rtk_would_misread_is_refused(tmp_path):
    frames = project(LOPSIDED, RIGID)
    writers.edit(writers.hnd(tmp_path / "a", frames, RIGID) / "ProjectionInfo.xml", "DetectorPosLat", "Other")
    writers.hnd(tmp_path / "b", frames, Orbit(**vars(RIGID) | {"panel_mm": (0, 0)}))
    path = next(writers.xim(tmp_path / "c", frames, RIGID).rglob("Proj_00002.xim"))
    path.write_bytes(path.read_bytes().replace(b"KVSourceRtn", b"MVSourceRtn"))
    scan = writers.elekta_database(tmp_path / "d", project(LOPSIDED, ELEKTA), ELEKTA)
    writers.dbase(tmp_path / "d" / "FRAME.DBF", ("IMA_DBID", "ANGLE", "U_CENTRE", "V_CENTRE"), [])
    writers.edit(writers.hnd(tmp_path / "e", frames, RIGID) / "ProjectionInfo.xml", "HalfFan", "Offset")
    expected = {
        "e": "no FanType of HalfFan or FullFan",
        "a": "has no DetectorPosLat",
        "b": "pixel size that no panel has",
        "c": "has no KVSourceRtn",
        scan: "columns .*PROJ_ANG",
    }
    for folder, message in expected.items():
        with pytest.raises(InputError, match=message):
            open_recording(tmp_path / folder)
