import numpy as np
import pytest
import SimpleITK as sitk

from enginekit.errors import InputError
from srsbeams.io.images import read_masks


@pytest.mark.parametrize("name", ["ptv.nii", "ptv.nii.gz"])
def test_a_cut_off_nifti_mask_is_refused_and_not_read_as_a_smaller_target(tmp_path, name):
    path, inside = tmp_path / name, np.random.default_rng(0).integers(0, 2, (20, 20, 20), np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(inside), path)
    assert len(read_masks(path)) == 1
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut off"):
        read_masks(path)
