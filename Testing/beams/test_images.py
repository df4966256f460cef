import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.uid import RLELossless

from engine.making import save_datasets, slice_datasets, write_images
from enginekit.errors import InputError
from enginekit.grid import Grid
from srsbeams.io.ct import read_ct
from srsbeams.io.images import read_masks


@pytest.mark.parametrize("name", ["ptv.nii", "ptv.nii.gz"])
def test_a_cut_off_nifti_mask_is_refused_and_not_read_as_a_smaller_target(tmp_path, name):
    path, inside = tmp_path / name, np.random.default_rng(0).integers(0, 2, (20, 20, 20), np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(inside), path)
    assert len(read_masks(path)) == 1
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut off"):
        read_masks(path)


GRID = Grid((12, 10, 11), (2.0, 3.0, 2.5), (-10.0, 20.0, -300.0))
HEAD = np.random.default_rng(0).integers(-1000, 1000, GRID.shape).astype(np.float32)


def assert_head(scan):
    assert scan.grid.matches(GRID)
    assert np.array_equal(scan.hounsfield, HEAD)


@pytest.mark.parametrize("name", ["ct.nrrd", "Schädel CT.NII.GZ", "CT.MHA"])
def test_a_ct_from_an_image_file(tmp_path, name):
    assert_head(read_ct(write_images(tmp_path, [HEAD.astype(np.int16)], GRID, name) / name))


def test_the_ct_of_the_structures_frame_is_picked_from_an_export(tmp_path):
    own = {"FrameOfReferenceUID": "1.2.3", "PatientPosition": "FFS", "SeriesInstanceUID": "1.2.4"}
    slices = list(slice_datasets(HEAD, GRID, "Head", **own))
    for dataset in slices[::2]:
        dataset.compress(RLELossless)
    save_datasets(tmp_path / "a" / "b", slices)
    save_datasets(tmp_path / "again", slices[:3])
    save_datasets(tmp_path, slice_datasets(HEAD[:1] + 1, GRID, "Scout", ImageType=["ORIGINAL", "LOCALIZER"], **own))
    save_datasets(tmp_path, slice_datasets(np.tile(HEAD, (2, 1, 1)), GRID, "Other", FrameOfReferenceUID="1.2.5"))
    (tmp_path / "notes.txt").write_text("exported")
    scan = read_ct(tmp_path, "1.2.3")
    assert_head(scan)
    assert (scan.position, scan.header.frame_uid) == ("FFS", "1.2.3")


def test_a_ct_with_a_missing_slice_is_refused(tmp_path):
    save_datasets(tmp_path, slice_datasets(HEAD, GRID, "Head"))[4].unlink()
    with pytest.raises(InputError, match="a gap of 5 mm"):
        read_ct(tmp_path)


def test_a_real_ct_is_read_as_simpleitk_reads_it(shared):
    folder = shared / "data" / "4dlung-113" / "CT"
    scan, image = read_ct(folder), sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert scan.grid.matches(Grid.of(image))
    assert np.array_equal(scan.hounsfield, sitk.GetArrayViewFromImage(image))
