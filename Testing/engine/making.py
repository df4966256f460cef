"""Inputs for the engine's tests, written as other software writes them."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from enginekit.grid import Grid

GRID = Grid.centred((12, 10, 14), 8.0)


def write_images(folder, images, grid, name="phase_{}.nrrd", first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for n, image in enumerate(images, first):
        path = folder / name.format(n)
        sitk.WriteImage(grid.image(image), folder / path.name.lower())
        (folder / path.name.lower()).rename(path)
    return folder


def patterns(count, seed=0, grid=GRID):
    """Orthogonal fields with a root-mean-square length of 1 mm."""
    flat = np.linalg.qr(np.random.default_rng(seed).normal(size=(3 * np.prod(grid.size), count)))[0].T
    return flat.reshape(count, *grid.shape, 3) * np.sqrt(np.prod(grid.size))


def write_fields(folder, basis, amplitudes_mm, phases=6, grid=GRID):
    """A cycle whose modes are exactly ``basis``: its waves are uncorrelated, and all are zero at exhale."""
    angle = 2 * np.pi * np.arange(1, phases) / phases
    waves = np.array([1 - np.cos(angle), np.sin(angle), 1 - np.cos(2 * angle)])[: len(basis)].T
    fields = np.tensordot(waves * amplitudes_mm, basis, 1).astype(np.float32)
    return write_images(folder, fields, grid, "dvf_{}.nrrd", first=1)


def slice_datasets(image, grid, description, date="20240301", **tags):
    series = generate_uid()
    for k, plane in enumerate(image):
        dataset = pydicom.Dataset()
        dataset.file_meta = pydicom.dataset.FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.set_pixel_data((plane + 2048).astype(np.uint16), "MONOCHROME2", 16)
        values = {
            "SOPClassUID": CTImageStorage,
            "SOPInstanceUID": generate_uid(),
            "SeriesInstanceUID": series,
            "StudyInstanceUID": generate_uid(entropy_srcs=[date]),
            "Modality": "CT",
            "PatientName": "Phantom^Thorax",
            "PatientID": "PHANTOM-0001",
            "StudyDate": date,
            "SeriesDescription": description,
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "ImagePositionPatient": np.round(grid.to_lps(np.array([0, 0, k])), 4).tolist(),
            "ImageOrientationPatient": np.reshape(grid.direction, (3, 3)).T[:2].ravel().tolist(),
            "PixelSpacing": list(grid.spacing_mm[1::-1]),
            "SliceThickness": 1.0,
            "RescaleSlope": 1,
            "RescaleIntercept": -2048,
        }
        dataset.update(values | tags)
        yield dataset


def save_datasets(folder, datasets):
    """Without endings, and under names that say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in datasets:
        paths.append(folder / f"I{generate_uid()[-20:]}")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def write_dicom(folder, phases, labels=None, nested=False, change=lambda dataset: None, **tags):
    labels = labels or [f"Gated, {100 * n / len(phases.images):.1f}%" for n in range(len(phases.images))]
    for n, (image, label) in enumerate(zip(phases.images, labels)):
        datasets = list(slice_datasets(image, phases.grid, label, SeriesNumber=50 - n, **tags))
        for dataset in datasets:
            change(dataset)
        save_datasets(folder / f"SE{9 - n}" if nested else folder, datasets)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
