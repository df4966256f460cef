"""Structures and CT scans as users really have them."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from beams.shapes import changed, image_of, write_pixels
from enginekit.errors import InputError
from enginekit.rtstruct import read_structure_set
from srsbeams.case import Region
from srsbeams.io.structures import read_structures
from srsbeams.pipeline.patients import load_case
from srsbeams.settings import Patient
from srsbeams.solids import Volume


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
            "missing or unevenly spaced slices": self.series(tmp_path / "gap", scan, "1.2.3", skip=20),
            "does not fit": tmp_path / "moved.nrrd",
            "Hounsfield": tmp_path / "mr.nrrd",
        }
        for message, ct in wrong.items():
            with pytest.raises(InputError, match=message):
                load_case(Patient(rtstruct, ct), "PTV_1", 18)
