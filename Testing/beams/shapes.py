"""Shapes and files whose right answers are known."""

import csv
import os
import sys
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid

from enginekit.rtstruct import Structure

STORED_MODEL = Path(__file__).with_name("model-v1")
AXIAL = (1, 0, 0, 0, 1, 0)
LESION = ("--target", "PTV_1", "--dose", 18)
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def ramp(points):
    return 30 + points @ [0.03, -0.02, 0.05]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def circle(centre, radius, z, count=120):
    turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([centre[0] + radius * np.cos(turn), centre[1] + radius * np.sin(turn), np.full(count, z)])


def sphere(name, centre, radius, slices=40, kind=""):
    heights = (np.arange(slices) + 0.5) / slices * 2 * radius - radius
    return Structure(
        name, [circle(centre, np.sqrt(radius**2 - z**2), centre[2] + z) for z in heights], kind, source="x"
    )


class Formula:
    """A dose that is a function of position."""

    def __init__(self, function):
        self.at = function


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def beams_in(path):
    return np.array([[row["gantry_deg"], row["couch_deg"]] for row in table(path)], float)


def collides(beams):
    """The usual limits, written out apart from the engine's own test of them."""
    return [
        (gantry, couch)
        for gantry, couch in beams
        if 90 < couch < 270 or (10 <= couch <= 90 and 0 < gantry < 180) or (270 <= couch <= 350 and gantry > 180)
    ]


def changed(source, path, change):
    """A copy of a DICOM file after ``change(dataset)``."""
    dataset = pydicom.dcmread(source, force=True)
    change(dataset)
    dataset.save_as(path)
    return path


def image_of(volume, array):
    image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    image.SetOrigin(volume.origin_lps.tolist())
    image.SetSpacing([volume.spacing_mm] * 3)
    return image


def write_pixels(path, sop_class, pixels, **attributes):
    dataset = pydicom.Dataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    dataset.update({"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid(), **attributes})
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_dose(path, function, origin, orientation, offsets, absolute=False, frame="1.2.3", step=(4, 3), **attributes):
    """40 × 50 pixels of ``function``, placed as the DICOM standard says."""
    along_row, along_column = np.reshape(orientation, (2, 3))
    k, j, i = np.meshgrid(offsets, np.arange(40) * step[0], np.arange(50) * step[1], indexing="ij")
    points = origin + i[..., None] * along_row + j[..., None] * along_column
    points = points + k[..., None] * np.cross(along_row, along_column)
    described = {
        "Modality": "RTDOSE",
        "DoseUnits": "GY",
        "DoseSummationType": "PLAN",
        "DoseGridScaling": 0.001,
        "FrameOfReferenceUID": frame,
        "ImagePositionPatient": [round(float(x), 3) for x in origin],
        "ImageOrientationPatient": list(orientation),
        "PixelSpacing": list(step),
        "GridFrameOffsetVector": [float(offset + absolute * origin[2]) for offset in offsets],
    }
    return write_pixels(
        path, uid.RTDoseStorage, np.rint(1000 * function(points)).astype(np.uint16), **described | attributes
    )
