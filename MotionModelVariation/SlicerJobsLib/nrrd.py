"""Reading the engines' NRRD files. From an uncompressed one, only the slices that are wanted are read."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from slicer.i18n import tr as _

from enginekit.errors import InputError
from enginekit.nrrd import plain_offset


class Nrrd:
    """``shape`` is [k, j, i], with a last axis for a field's components. A picture is one slice."""

    def __init__(self, path: Path) -> None:
        self._path, self._reader = path, sitk.ImageFileReader()
        reader = self._reader
        reader.SetImageIO("NrrdImageIO")
        reader.SetFileName(str(path))
        try:
            reader.ReadImageInformation()
        except RuntimeError:
            raise self._damaged() from None
        n, components = reader.GetDimension(), reader.GetNumberOfComponents()
        self.ijk_to_lps = np.eye(4)
        self.ijk_to_lps[:n, :n] = np.reshape(reader.GetDirection(), (n, n)) * reader.GetSpacing()
        self.ijk_to_lps[:n, 3] = reader.GetOrigin()
        self.shape = (*reader.GetSize(), 1)[2::-1] + ((components,) if components > 1 else ())
        self.dtype = sitk.GetArrayFromImage(sitk.Image(1, 1, reader.GetPixelID())).dtype

    def read(self, steps: Sequence[int] = (1, 1, 1), out: np.ndarray | None = None) -> np.ndarray:
        """Every n-th voxel along k, j and i."""
        if out is None:
            sizes = [-(-size // step) for size, step in zip(self.shape, steps)]
            out = np.empty((*sizes, *self.shape[3:]), self.dtype)
        k, j, i = steps
        offset = plain_offset(self._path, math.prod(self.shape) * self.dtype.itemsize)
        if offset is None:
            out[:] = self._decoded()[::k, ::j, ::i]
            return out
        plane = np.empty(self.shape[1:], self.dtype)
        with self._path.open("rb") as file:
            for n, wanted in enumerate(out):
                file.seek(offset + n * k * plane.nbytes)
                if j == i == 1:
                    file.readinto(wanted.data)
                else:
                    file.readinto(plane.data)
                    wanted[:] = plane[::j, ::i]
        return out

    def _decoded(self) -> np.ndarray:
        try:
            return sitk.GetArrayFromImage(self._reader.Execute()).reshape(self.shape)
        except RuntimeError:
            raise self._damaged() from None

    def _damaged(self) -> InputError:
        return InputError(_("{path} is missing or damaged. Compute it again.").format(path=self._path))
