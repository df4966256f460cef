"""Image files through SimpleITK: segmentations and masks in, volumes out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from enginekit.errors import InputError
from enginekit.memory import require_memory
from enginekit.nifti import require_whole_nifti
from srsbeams.solids import Mask, Volume

MAX_VOXELS = 1_000_000_000
BYTES_PER_VOXEL = 6


def read_image(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    # ITK goes by the ending, in lower case only.
    kinds = {"nrrd": "NrrdImageIO", "nhdr": "NrrdImageIO", "mha": "MetaImageIO", "mhd": "MetaImageIO"}
    reader.SetImageIO(kinds.get(path.suffix.lower()[1:], ""))
    try:
        reader.ReadImageInformation()
        require_size(path, [*reader.GetSize(), reader.GetNumberOfComponents()])
        require_whole_nifti(path, reader)
        image = reader.Execute()
    except RuntimeError:
        raise InputError(f"{path} is damaged, or is not an image. Save it again as NRRD or NIfTI.") from None
    if image.GetDimension() != 3:
        raise InputError(f"{path} has {image.GetDimension()} dimensions. Save one 3D volume.")
    return image


def require_size(path: Path, size: Sequence[int]) -> None:
    voxels = float(np.prod(size, dtype=float))
    if voxels > MAX_VOXELS:
        raise InputError(f"{path} has more than {MAX_VOXELS:,} voxels. Crop it to the head.")
    require_memory(BYTES_PER_VOXEL * voxels, f"Reading {path}", "Crop it to the head")


def ijk_to_lps(image: sitk.Image) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    matrix[:3, 3] = image.GetOrigin()
    return matrix


def read_masks(path: Path) -> list[Mask]:
    """The segments of a Slicer segmentation, or a plain mask under the name of its file."""
    image = read_image(path)
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    facts = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if "Segment0_Name" not in facts:
        inside = layers[..., 0] != 0
        if layers.shape[3] > 1 or (inside.any() and np.ptp(layers[inside]) != 0):
            raise InputError(f"{path} holds several values but no names. Save it from Slicer as a .seg.nrrd file.")
        return [_cropped(path.name.split(".")[0], inside, image, path)]
    masks: list[Mask] = []
    while name := facts.get(f"Segment{len(masks)}_Name"):
        try:
            layer = int(facts.get(f"Segment{len(masks)}_Layer", len(masks)))
            inside = layers[..., layer] == int(facts.get(f"Segment{len(masks)}_LabelValue", 1))
        except (ValueError, IndexError):
            raise InputError(f"{path}: the segment '{name}' is damaged. Save it again from Slicer.") from None
        masks.append(_cropped(name.encode(errors="replace").decode(), inside, image, path))
    return masks


def write_volume(path: Path, volume: Volume) -> None:
    image = sitk.GetImageFromArray(volume.array)
    image.SetSpacing([volume.spacing_mm] * 3)
    image.SetOrigin(volume.origin_lps.tolist())
    try:
        sitk.WriteImage(image, str(path), useCompression=volume.array.itemsize == 1, compressionLevel=1)
    except RuntimeError:
        raise InputError(f"Could not write {path}. Check the free disk space.") from None


def _cropped(name: str, inside: np.ndarray, image: sitk.Image, path: Path) -> Mask:
    used = [np.flatnonzero(inside.any(axis=axes)) for axes in ((1, 2), (0, 2), (0, 1))]
    box = tuple(slice(some[0], some[-1] + 1) if len(some) else slice(0, 1) for some in used)
    matrix = ijk_to_lps(image)
    matrix[:3, 3] += matrix[:3, :3] @ [part.start for part in box[::-1]]
    return Mask(name, inside[box].copy(), matrix, str(path))
