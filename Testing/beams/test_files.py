"""Files as users really have them."""

from contextlib import suppress

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from beams.shapes import STORED_MODEL, changed, image_of, sphere, write_dose, write_pixels
from enginekit.errors import InputError
from enginekit.rtstruct import read_structure_set
from srsbeams.angles import TEMPLATE
from srsbeams.case import Region
from srsbeams.io import headers, table
from srsbeams.io.beam_tables import read_beams, read_lesions, read_limits
from srsbeams.io.dicom_export import PlanExport, write_plan, write_synthetic_structures
from srsbeams.io.rtdose import read_dose
from srsbeams.io.rtplan import fields_of, read_plan
from srsbeams.io.structures import read_structures
from srsbeams.pipeline.patients import load_case
from srsbeams.settings import Patient
from srsbeams.solids import Volume

AXIAL = (1, 0, 0, 0, 1, 0)


def ramp(points):
    return 30 + points @ [0.03, -0.02, 0.05]


@pytest.fixture
def plan(tmp_path):
    write_plan(tmp_path / "RP.dcm", PlanExport("PTV", 18, np.array([1.0, 2, 3]), TEMPLATE[:3]), None)
    return tmp_path / "RP.dcm"


@pytest.mark.parametrize(
    "text",
    [
        "beam,gantry_deg,couch_deg\n1,22.5,0\n2,270,315\n",
        "\ufeffBeam;Gantry (deg);COUCH_DEG\r\n1;22,5;360\r\n;;\r\n\r\n2;270°;-45\r\n",
        'Plan for Tuesday, final\n\ncouch_deg\tgantry_deg\t\n0\t"22,5"\t\n315\t 270\t\n',
        'sep=,\ngantry_deg, couch_deg, scale\n"22,5", 0, IEC 61217\n2.7E+02, 315, IEC 61217',
    ],
)
def test_beam_tables_as_saved(tmp_path, text):
    (tmp_path / "b.CSV").write_bytes(text.encode())
    assert read_beams(tmp_path / "b.CSV").tolist() == [[22.5, 0], [270, 315]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"gantry_deg,couch_deg\n22,5,0\n", "line 2: there are more cells than columns"),
        (b"gantry_deg,couch_deg\n\n20,abc\n", "line 3: couch_deg is 'abc'"),
        (b"gantry_deg,couch_deg\n400,0\n", "not an angle"),
        (b"gantry_deg,couch_deg\n40\n", "not an angle"),
        (b"gantry_deg,couch_deg,scale\n40,0,Varian IEC\n", "on the scale 'Varian IEC'"),
        (b"gantry_deg,table\n40,0\n", "no header row with the columns couch_deg"),
        (b"gantry_deg,couch_deg,couch_deg\n", "two columns named couch_deg"),
        (b"gantry_deg,couch_deg\n", "lists 0 beams"),
        ("gantry_deg,couch_deg\n1,2".encode("utf-16"), "Save it as CSV UTF-8"),
    ],
)
def test_unclear_beam_tables_are_refused(tmp_path, data, message):
    (tmp_path / "b.csv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_beams(tmp_path / "b.csv")


def test_a_short_table_of_lesions_is_enough_and_bad_rows_are_named(tmp_path):
    header = "Patient;Dose Gy;PTV cc;ptv_x_mm;ptv_y_mm;ptv_z_mm;gantry_1;couch_1;gantry_2;couch_2\n"
    rows = [
        "Müller;18;1,5;-3;4;-5;10;0;90;270",
        "b;1800;1;0;0;0;1;2;3;4",
        "c;18;1;0;0;0;1;2;3;",
        "MÜLLER;20;2;3;4;5;1;2;3;4",
    ]
    (tmp_path / "t.csv").write_text(header + "\n".join(rows), encoding="utf-8")
    lesions, skipped = read_lesions(tmp_path / "t.csv")
    assert [(one.patient, one.inputs[2], one.inputs[11]) for one in lesions] == [(1, 1.5, 7), (1, 2, 4)]
    assert [(one.source, one.reason[:15]) for one in skipped] == [
        ("line 3", "dose_gy is 1800"),
        ("line 4", "couch_2 is '', "),
    ]


def test_limits_on_size_and_nesting(tmp_path, monkeypatch):
    (tmp_path / "big.csv").write_text("couch_from,couch_to,gantry_from,gantry_to\n" + "0,90,180,360\n" * 9)
    assert read_limits(tmp_path / "big.csv")[8] == (0, 90, 180, 360)
    monkeypatch.setattr(table, "MAX_ROWS", 8)
    with pytest.raises(InputError, match="more than 8 rows"):
        read_limits(tmp_path / "big.csv")
    (tmp_path / "huge.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n0"
    )
    with pytest.raises(InputError, match="more than 1,000,000,000 voxels"):
        read_structures([tmp_path / "huge.nrrd"])
    tmp_path.joinpath(*"d" * 34).mkdir(parents=True)
    with pytest.raises(InputError, match="more than 32 folders deep"):
        headers.find_headers([tmp_path])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ["structures", "plan", "dose", "lesions"])
def test_damaged_files_give_a_result_or_a_message(tmp_path, plan, kind):
    write_synthetic_structures(tmp_path / "RS", [sphere("PTV", (0, 0, 0), 5, 3)], "1")
    write_dose(tmp_path / "RD", ramp, np.zeros(3), AXIAL, [0, 2])
    source, read = {
        "structures": (tmp_path / "RS", lambda path: [Region.of(one, 50) for one in read_structures([path])]),
        "plan": (plan, lambda path: [fields_of(group) for group in read_plan(path).isocentres()]),
        "dose": (tmp_path / "RD", lambda path: read_dose(path).at(np.ones((1, 3)))),
        "lesions": (STORED_MODEL / "plans.csv", read_lesions),
    }[kind]
    whole, rng, refusals = source.read_bytes(), np.random.default_rng(0), 0
    for _ in range(120):
        data = np.frombuffer(whole, np.uint8).copy()
        places = rng.integers(0, [min(len(data), 1200), len(data), len(data)])
        data[places] = rng.choice([0, 255, *b'0-9e\\",\n.'], 3)
        (tmp_path / "damaged").write_bytes(data[: rng.choice([len(data), places[1]], p=[0.8, 0.2])].tobytes())
        headers.read_header(tmp_path / "damaged")
        refusals += 1
        with suppress(InputError):
            read(tmp_path / "damaged")
            refusals -= 1
    assert 0 < refusals < 120


def test_a_structure_set_without_preamble_and_with_a_broken_private_tag(tmp_path, rtstruct):
    def strip(dataset):
        dataset.add_new(0x00091001, "UN", b"\xff\xfe\x00\x01")
        dataset.preamble, dataset.file_meta = None, pydicom.dataset.FileMetaDataset()

    dataset = pydicom.dcmread(rtstruct)
    strip(dataset)
    dataset.save_as(tmp_path / "1", implicit_vr=True)
    (tmp_path / "notes.txt").write_text("stray")
    assert [one.name for one in read_structures([tmp_path])] == [
        one.name for one in read_structure_set(rtstruct).structures
    ]


@pytest.mark.parametrize(
    ("orientation", "offsets", "absolute"),
    [
        (AXIAL, [0, 3, 6, 12, 30], False),
        (AXIAL, [0, 5, 10, 30], True),
        ((-1, 0, 0, 0, -1, 0), [0, 10, 30], False),
        ((-1, 0, 0, 0, 1, 0), [0, -10, -30], False),
        ((0, 1, 0, -1, 0, 0), [0, 15, 30], False),
    ],
)
def test_dose_grids_of_any_orientation(tmp_path, orientation, offsets, absolute):
    origin = np.array([5.0, -8.0, -40.0])
    dose = read_dose(write_dose(tmp_path / "RD", ramp, origin, orientation, offsets, absolute))
    points = origin + np.random.default_rng(0).uniform(1, 29, (50, 3)) @ [orientation[:3], orientation[3:], (0, 0, 1)]
    assert dose.at(points) == pytest.approx(ramp(points), abs=0.002)
    assert np.isnan(dose.at(points + np.array([0, 0, 31]))).all()


@pytest.mark.parametrize(
    ("attribute", "message"),
    [({"DoseUnits": "RELATIVE"}, "relative dose"), ({"DoseSummationType": "BEAM"}, "one beam")],
)
def test_doses_that_cannot_be_compared(tmp_path, attribute, message):
    with pytest.raises(InputError, match=message):
        read_dose(write_dose(tmp_path / "RD", ramp, np.zeros(3), AXIAL, [0, 2], **attribute))


def test_arcs_set_up_beams_and_prescriptions(tmp_path, plan):
    def edit(dataset):
        first, last = dataset.BeamSequence[0].ControlPointSequence
        first.GantryAngle, first.GantryRotationDirection, last.GantryAngle = 10, "CC", 340
        dataset.BeamSequence[1].TreatmentDeliveryType = "SETUP"
        del dataset.DoseReferenceSequence
        dataset.FractionGroupSequence[0].NumberOfFractionsPlanned = 3
        for entry in dataset.FractionGroupSequence[0].ReferencedBeamSequence:
            entry.BeamDose = 4

    read = read_plan(changed(plan, tmp_path / "arcs", edit))
    [group] = read.isocentres()
    assert [beam.kind for beam in read.beams] == ["arc", "set-up", "static"]
    assert fields_of(group)[:, 0].tolist() == [5, 330, 345, 355]
    assert (read.dose_gy("PTV", group), read_plan(plan).dose_gy("other", group)) == (24, 18)


def test_a_segmentation_with_layers_on_an_oblique_grid(tmp_path):
    layers = np.zeros((20, 20, 20, 2), np.uint8)
    layers[2:12, 3:8, 4:8, 0], layers[14:, :5, :5, 0], layers[:6, :6, :6, 1] = 1, 2, 1
    image = sitk.GetImageFromArray(layers, isVector=True)
    image.SetSpacing((0.5, 1, 2))
    image.SetDirection((0.6, -0.8, 0, 0.8, 0.6, 0, 0, 0, 1))
    for index, (name, layer, label) in enumerate([("Läsion", 0, 1), ("b", 0, 2), ("c", 1, 1), ("empty", 1, 5)]):
        for key, value in (("Name", name), ("Layer", layer), ("LabelValue", label)):
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    sitk.WriteImage(image, tmp_path / "s.seg.nrrd")
    *solids, empty = read_structures([(tmp_path / "s.seg.nrrd").rename(tmp_path / "S.SEG.NRRD")])
    regions = list(map(Region.of, solids))
    assert [region.volume_cc for region in regions] == pytest.approx([0.2, 0.15, 0.216], rel=0.01)
    assert regions[0].centre_lps == pytest.approx(
        image.TransformContinuousIndexToPhysicalPoint((5.5, 5, 6.5)), abs=0.05
    )
    assert (solids[0].name, empty.problem) == ("Läsion", "is empty")


class TestCt:
    @pytest.fixture
    def scan(self, structures):
        grid = Volume.covering(structures[0].bounds_lps + np.array([[-8], [8]]), 5.0)
        return grid, np.where(structures[0].contains(grid.points()), 1000, -1000).astype(np.int16)

    def series(self, folder, scan, frame, skip=None):
        """Prone, in nested folders, with no endings, in no order, with a scout, one slice twice and one compressed."""
        (grid, hounsfield), (series, scout) = scan, (uid.generate_uid(), uid.generate_uid())
        (folder / "a" / "b").mkdir(parents=True)
        order = np.random.default_rng(0).permutation([*range(len(hounsfield)), 7, 8])
        for number, k in enumerate(k for k in order if k != skip):
            write_pixels(
                folder / "a" / "b" / str(number),
                uid.CTImageStorage,
                hounsfield[k, ::-1, ::-1].copy(),
                Modality="CT",
                SeriesInstanceUID=scout if number == list(order).index(8) else series,
                FrameOfReferenceUID=frame,
                PatientPosition="HFP",
                ImageOrientationPatient=[-1, 0, 0, 0, -1, 0],
                ImagePositionPatient=[f"{x:.3f}" for x in grid.points()[k, -1, -1]],
                PixelSpacing=[5, 5],
            )
        changed(folder / "a" / "b" / "3", folder / "a" / "b" / "3", lambda one: one.compress(uid.RLELossless))
        return folder

    def test_a_dicom_series_gives_density_and_position(self, tmp_path, scan, rtstruct, case):
        folder = self.series(tmp_path, scan, read_structures([rtstruct])[0].frame_uid)
        head = load_case(Patient(rtstruct, folder), "PTV_1", 18).case.head
        assert head.position == "HFP" and np.median(head.density.array[head.inside]) == pytest.approx(1.55)
        assert np.mean(head.density.array[head.inside] > 1) > 0.97
        assert head.centre_lps == pytest.approx(case.head.centre_lps, abs=1.5)

    def test_one_file_of_many_frames(self, tmp_path, scan, rtstruct, case):
        image = image_of(*scan)
        frame = read_structures([rtstruct])[0].frame_uid
        for tag, value in {"0008|0060": "CT", "0008|0016": uid.EnhancedCTImageStorage, "0020|0052": frame}.items():
            image.SetMetaData(tag, value)
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetFileName(tmp_path / "ct.dcm")
        writer.Execute(image)
        assert "PerFrameFunctionalGroupsSequence" in pydicom.dcmread(tmp_path / "ct.dcm")
        head = load_case(Patient(rtstruct, tmp_path, {"body": ""}), "PTV_1", 18).case.head
        assert head.centre_lps == pytest.approx(case.head.centre_lps, abs=2)

    def test_the_body_is_found_in_an_image_file(self, tmp_path, scan, rtstruct, case):
        sitk.WriteImage(image_of(*scan), tmp_path / "ct.nii.gz")
        head = load_case(Patient(rtstruct, tmp_path / "ct.nii.gz", {"body": ""}), "PTV_1", 18).case.head
        assert head.centre_lps == pytest.approx(case.head.centre_lps, abs=2)

    def test_a_ct_that_does_not_belong_is_refused(self, tmp_path, scan, rtstruct):
        grid, hounsfield = scan
        sitk.WriteImage(image_of(Volume(grid.array, grid.origin_lps + 90, 5.0), hounsfield), tmp_path / "moved.nrrd")
        sitk.WriteImage(image_of(grid, hounsfield + 1000), tmp_path / "mr.nrrd")
        wrong = {
            "different frames of reference": self.series(tmp_path / "other", scan, "1.2.3"),
            "no slice missing": self.series(tmp_path / "gap", scan, "1.2.3", skip=20),
            "does not fit": tmp_path / "moved.nrrd",
            "Hounsfield": tmp_path / "mr.nrrd",
        }
        for message, ct in wrong.items():
            with pytest.raises(InputError, match=message):
                load_case(Patient(rtstruct, ct), "PTV_1", 18)
