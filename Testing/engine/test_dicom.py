"""Exports as scanners and archives write them give the clean images, or a message that names the cause."""

import io
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet
from pydicom.tag import Tag
from pydicom.uid import EnhancedCTImageStorage, JPEG2000Lossless, RLELossless, generate_uid

from engine.making import save_datasets, slice_datasets, write_dicom
from enginekit.errors import InputError
from enginekit.progress import SILENT
from motionmodel.grid import Grid
from motionmodel.io.names import phase_label
from motionmodel.io.phases import read_phases
from motionmodel.motion import Phases
from motionmodel.pipeline.discover import find_fractions, find_scan
from motionmodel.sampling import resample

GRID = Grid((10, 8, 6), (2.0, 3.0, 2.5), (-10.0, 20.0, -300.0))
CLEAN = Phases(GRID, list(np.random.default_rng(0).integers(-1000, 1000, (4, *GRID.shape)).astype(np.float32)), [])


def assert_clean(path):
    read = read_phases(find_scan(path).phases, None, SILENT)
    assert np.allclose([resample(image, read.grid, GRID) for image in read.images], CLEAN.images, atol=0.1)


@pytest.mark.parametrize("nested", [False, True])
def test_phases_are_found_among_other_series_and_stray_files(tmp_path, nested):
    folder = write_dicom(tmp_path / "Müller 4D", CLEAN, nested=nested)
    for description in ("Average 0%-90%", "MIP", "T=0% -> 90% AVG", "Thorax free breathing"):
        save_datasets(folder / description[:3], slice_datasets(CLEAN.images[0] + 5, GRID, description))
    save_datasets(folder, slice_datasets(CLEAN.images[0], GRID, "50%", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    (folder / "notes.txt").write_text("exported")
    (folder / "._I0001").write_bytes(b"\0\5\26\7")
    (folder / "empty").touch()
    assert_clean(folder)


@pytest.mark.parametrize(
    "labels",
    [
        ["0% In", "50% In", "100% In", "50% Ex"],
        ["In 25", "In 100", "Ex 75", "Ex 0"],
        ["4D 3.0 Br40 T=0%,PR=95% -> 4%", "T=5%,PR=1% -> 9%", "T=10%", "T=100%"],
        ["Gated, 0,0%A", "Gated, 12,5%A", "Gated, 25,0%B", "Gated, 37,5%B"],
    ],
)
def test_labels_give_the_breathing_order(tmp_path, labels):
    assert_clean(write_dicom(tmp_path, CLEAN, labels))


def test_labels_in_comments_within_one_series(tmp_path):
    series = generate_uid()
    for n, image in enumerate(CLEAN.images):
        save_datasets(tmp_path, slice_datasets(image, GRID, "4D", SeriesInstanceUID=series, ImageComments=f"{25 * n}%"))
    assert_clean(tmp_path)


def test_a_dicomdir_with_slices_exported_twice(tmp_path):
    files = FileSet()
    tags = {"StudyTime": "0900", "StudyID": "1", "InstanceNumber": 1, "AccessionNumber": ""}
    for path in write_dicom(tmp_path / "loose", CLEAN, **tags).iterdir():
        files.add(path)
    files.write(tmp_path / "disc")
    again = [pydicom.dcmread(path) for path in sorted((tmp_path / "loose").iterdir())[:2]]
    again[1].SOPInstanceUID = generate_uid()
    save_datasets(tmp_path / "disc" / "again", again)
    assert_clean(tmp_path / "disc")


def break_private_tag(dataset):
    dataset[0x00290010] = pydicom.DataElement(0x00290010, "LO", "VENDOR")
    dataset[0x00291010] = RawDataElement(Tag(0x00291010), "UN", 6, b"\xfe\xff\0\xe0\1\2", 0, False, True)


def to_jpeg_2000(dataset):
    encoded = io.BytesIO()
    Image.fromarray(dataset.pixel_array).save(encoded, "JPEG2000", no_jp2=True)
    dataset.PixelData = encapsulate([encoded.getvalue()])
    dataset["PixelData"].VR, dataset.file_meta.TransferSyntaxUID = "OB", JPEG2000Lossless


@pytest.mark.parametrize("change", [lambda dataset: dataset.compress(RLELossless), to_jpeg_2000, break_private_tag])
def test_compressed_pixels_and_broken_private_tags(tmp_path, change):
    assert_clean(write_dicom(tmp_path, CLEAN, change=change))


@pytest.mark.parametrize("signs", [(-1, -1, 1), (-1, 1, -1), (1, -1, -1)], ids=["HFP", "FFS", "FFP"])
def test_prone_and_feet_first_patients(tmp_path, signs):
    corner = GRID.to_lps((np.array(GRID.size) - 1) * (np.array(signs) < 0))
    grid = replace(GRID, origin_lps=tuple(corner), direction=tuple(np.diag(signs).ravel().tolist()))
    images = [image[:: signs[2], :: signs[1], :: signs[0]] for image in CLEAN.images]
    assert_clean(write_dicom(tmp_path, Phases(grid, images, [])))


def test_enhanced_multi_frame(tmp_path):
    def group(**macros):
        made = pydicom.Dataset()
        for name, values in macros.items():
            item = pydicom.Dataset()
            item.update(values)
            setattr(made, name, [item])
        return made

    dataset = next(slice_datasets(CLEAN.images[0], GRID, "4D", SOPClassUID=EnhancedCTImageStorage))
    frames = [(n, k) for k in range(GRID.size[2]) for n in (2, 0, 3, 1)]
    dataset.set_pixel_data(np.array([CLEAN.images[n][k] + 2048 for n, k in frames], np.uint16), "MONOCHROME2", 16)
    shared = {
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    macros = {macro: {tag: dataset.pop(tag).value for tag in tags} for macro, tags in shared.items()}
    del dataset.ImagePositionPatient
    dataset.SharedFunctionalGroupsSequence = [group(**macros)]
    dataset.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": GRID.to_lps(np.array([0, 0, k])).tolist()},
            RespiratorySynchronizationSequence={"NominalPercentageOfRespiratoryPhase": 25.0 * n},
        )
        for n, k in frames
    ]
    (path,) = save_datasets(tmp_path, [dataset])
    assert_clean(tmp_path)
    assert_clean(path)


@pytest.mark.parametrize("nested", [False, True])
def test_one_export_is_split_by_date(tmp_path, nested):
    for date in ("20240311", "20240229", "20240304"):
        write_dicom(tmp_path, CLEAN, nested=nested, date=date)
    save_datasets(tmp_path, slice_datasets(CLEAN.images[0], GRID, "Planning", date="20240201"))
    found = find_fractions([tmp_path])
    assert [(one.name, len(one.phases)) for one in found] == [("2024-02-29", 4), ("2024-03-04", 4), ("2024-03-11", 4)]


def test_days_in_folders_keep_their_names_and_go_by_date(tmp_path):
    for name, date in (("2 Feb", "20240202"), ("30 Jan", "20240130")):
        write_dicom(tmp_path / name, CLEAN, nested=True, date=date)
    assert [one.name for one in find_fractions([tmp_path])] == ["30 Jan", "2 Feb"]


def spoil_missing(folder, paths):
    paths[2].unlink()


def spoil_cut(folder, paths):
    paths[2].write_bytes(paths[2].read_bytes()[:-40])


def spoil_twin(folder, paths):
    twin = pydicom.dcmread(paths[2])
    twin.SOPInstanceUID, twin.PixelData = generate_uid(), twin.PixelData[::-1]
    save_datasets(folder, [twin])


def spoil_repeat(folder, paths):
    save_datasets(folder, slice_datasets(CLEAN.images[0], GRID, "90%"))


def spoil_patient(folder, paths):
    save_datasets(folder, slice_datasets(CLEAN.images[0], GRID, "95%", PatientID="PHANTOM-0002"))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (spoil_missing, "missing or unevenly spaced slices: a gap of 5 mm"),
        (spoil_cut, "cut off"),
        (spoil_twin, "different slices at one place"),
        (spoil_repeat, "two series for phase 90%"),
        (spoil_patient, "different patients"),
    ],
)
def test_faulty_exports_are_named(tmp_path, spoil, words):
    spoil(tmp_path, save_datasets(write_dicom(tmp_path, CLEAN), slice_datasets(CLEAN.images[0], GRID, "90%")))
    with pytest.raises(InputError, match=words):
        read_phases(find_scan(tmp_path).phases, None, SILENT)


def test_damaged_headers_give_no_other_error(tmp_path):
    rng, path = np.random.default_rng(0), sorted(write_dicom(tmp_path, CLEAN).iterdir())[0]
    whole, refusals = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(60):
        damaged = whole.copy()
        damaged[rng.integers(132, len(whole) - 170, 3)] = rng.integers(0, 256, 3)
        path.write_bytes(damaged.tobytes())
        try:
            read_phases(find_fractions([tmp_path])[0].phases, None, SILENT)
        except InputError:
            refusals += 1
    assert 0 < refusals < 60


@pytest.mark.parametrize("text", ["Thorax 2.0 B30f", "Average 0-90%", "", "Inspiration"])
def test_other_descriptions_name_no_phase(text):
    assert phase_label(text) is None
