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

from engine.making import save_datasets, slice_datasets, write_dicom, write_images
from enginekit.errors import InputError
from enginekit.grid import Grid
from enginekit.progress import SILENT
from enginekit.rtstruct import read_structure_set
from enginekit.slices import slices_in
from motionmodel.io.labels import cycle_of, has_gap, phase_label
from motionmodel.io.phases import read_phases
from motionmodel.motion import Phases
from motionmodel.pipeline.discover import find_fractions, find_scan
from motionmodel.sampling import resample

GRID = Grid((10, 8, 6), (2.0, 3.0, 2.5), (-10.0, 20.0, -300.0))
CLEAN = Phases(GRID, list(np.random.default_rng(0).integers(-1000, 1000, (4, *GRID.shape)).astype(np.float32)), [])
NO_PHASES = ("Min-IP(4) 0%_25%_50%_75%", "Chest 2.5mm ASIR 35%", "Thorax Insp 2.0 B31f", "DIBH 80%", "Exp 3 B31f")


def assert_clean(path):
    read = read_phases(find_scan(path).phases, None, SILENT)
    assert np.allclose([resample(image, read.grid, GRID) for image in read.images], CLEAN.images, atol=0.1)


@pytest.mark.parametrize("nested", [False, True])
def test_phases_are_found_among_other_series_and_stray_files(tmp_path, nested):
    folder = write_dicom(tmp_path / "Müller 4D", CLEAN, nested=nested)
    for description in ("Average 0%-90%", "MIP", "T=0% -> 90% AVG", "Thorax free breathing", *NO_PHASES):
        save_datasets(folder / description[:3].strip(), slice_datasets(CLEAN.images[0] + 5, GRID, description))
    save_datasets(folder, slice_datasets(CLEAN.images[0], GRID, "50%", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    (folder / "notes.txt").write_text("exported")
    (folder / "._I0001").write_bytes(b"\0\5\26\7")
    (folder / "empty").touch()
    save_datasets(folder / "$RECYCLE.BIN", slice_datasets(CLEAN.images[0], GRID, "Gated, 0.0%"))
    assert_clean(folder)


@pytest.mark.parametrize(
    "labels",
    [
        ["0% In", "50% In", "100% In", "50% Ex"],
        ["In 25", "In 100", "Ex 75", "Ex 0"],
        ["4D 3.0 Br40 T=0%,PR=95% -> 4%", "T=5%,PR=1% -> 9%", "T=10%", "T=100%"],
        [f"4D Low Dose {25 * n}%" for n in range(4)],
        [f"Resp 3.0 B30f 0 - 75 % TRIGGER_DELAY {25 * n}%" for n in range(4)],
        ["0% inhale", "25%", "50% exhale", "75%"],
        [f"Gated {25 * n}% ASiR 40%" for n in range(4)],
        ["Gated, 0,0%A", "Gated, 12,5%A", "Gated, 25,0%B", "Gated, 37,5%B"],
    ],
)
def test_labels_give_the_breathing_order(tmp_path, labels):
    assert_clean(write_dicom(tmp_path, CLEAN, labels))


def test_series_that_are_only_numbered_go_by_number_without_the_free_breathing_scan(tmp_path):
    write_dicom(tmp_path, CLEAN, ["CT_0", "CT_25", "CT_50", "CT_75"])
    save_datasets(tmp_path, slice_datasets(CLEAN.images[0] + 5, GRID, "CT_FB"))
    assert_clean(tmp_path)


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
    frames = []
    for frame in dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns):
        Image.fromarray(frame).save(encoded := io.BytesIO(), "JPEG2000", no_jp2=True)
        frames.append(encoded.getvalue())
    dataset.PixelData = encapsulate(frames)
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


@pytest.mark.parametrize("compressed", [False, True])
def test_enhanced_multi_frame_with_an_intercept_for_each_phase(tmp_path, compressed):
    def group(**macros):
        made = pydicom.Dataset()
        for name, values in macros.items():
            item = pydicom.Dataset()
            item.update(values)
            setattr(made, name, [item])
        return made

    dataset = next(slice_datasets(CLEAN.images[0], GRID, "4D", SOPClassUID=EnhancedCTImageStorage))
    frames = [(n, k) for k in range(GRID.size[2]) for n in (2, 0, 3, 1)]
    dataset.set_pixel_data(np.array([CLEAN.images[n][k] + 2048 + n for n, k in frames], np.uint16), "MONOCHROME2", 16)
    if compressed:
        to_jpeg_2000(dataset)
    shared = {
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing"],
    }
    macros = {macro: {tag: dataset.pop(tag).value for tag in tags} for macro, tags in shared.items()}
    del dataset.ImagePositionPatient, dataset.RescaleSlope, dataset.RescaleIntercept
    dataset.SharedFunctionalGroupsSequence = [group(**macros)]
    dataset.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": GRID.to_lps(np.array([0, 0, k])).tolist()},
            RespiratorySynchronizationSequence={"NominalPercentageOfRespiratoryPhase": 25.0 * n},
            PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -2048 - n},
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


@pytest.mark.parametrize("per_folder", [12, 16])
def test_an_export_that_starts_a_new_folder_every_so_many_files_is_one_scan(tmp_path, per_folder):
    datasets = [one for n, image in enumerate(CLEAN.images) for one in slice_datasets(image, GRID, f"{25 * n}%")]
    for start in range(0, len(datasets), per_folder):
        save_datasets(tmp_path / f"{start:05}", datasets[start : start + per_folder])
    assert_clean(tmp_path)


def test_days_that_an_anonymiser_gave_one_date_and_study_stay_apart_in_their_folders(tmp_path):
    for name, shift_mm in (("day1", 0), ("day2", 1)):
        write_dicom(tmp_path / name, replace(CLEAN, grid=replace(GRID, origin_lps=(shift_mm, 0, 0))))
    assert [(one.name, len(one.phases)) for one in find_fractions([tmp_path])] == [("day1", 4), ("day2", 4)]


def test_days_without_labels_are_kept_beside_a_labelled_one(tmp_path):
    write_dicom(tmp_path, CLEAN, date="20240201")
    write_dicom(tmp_path, CLEAN, ["CBCT"] * 4, date="20240301")
    write_dicom(tmp_path, CLEAN, ["Native", "Contrast"], date="20240115")
    assert [(one.name, len(one.phases)) for one in find_fractions([tmp_path])] == [("2024-02-01", 4), ("2024-03-01", 4)]


@pytest.mark.parametrize("labels", [None, ["CBCT"] * 4])
@pytest.mark.parametrize("apart", ["StudyInstanceUID", "FrameOfReferenceUID"])
def test_two_scans_of_one_day_are_two_fractions_in_the_order_of_their_times(tmp_path, labels, apart):
    for time in ("0930", "0900"):
        write_dicom(tmp_path, CLEAN, labels, SeriesTime=time, **{apart: generate_uid()})
    found = find_fractions([tmp_path])
    assert [(one.name, len(one.phases)) for one in found] == [("2024-03-01 scan 1", 4), ("2024-03-01 scan 2", 4)]
    assert pydicom.dcmread(found[0].phases[0].files[0]).SeriesTime == "0900"


def test_days_in_folders_go_by_date_and_time_though_two_share_a_date(tmp_path):
    days = {"12-20-2023": ("20231220", "1000"), "01-08 pre": ("20240108", "0900"), "01-08 post": ("20240108", "0930")}
    for name, (date, time) in days.items():
        write_dicom(tmp_path / name, CLEAN, date=date, StudyTime=time)
    assert [one.name for one in find_fractions([tmp_path])] == list(days)


@pytest.mark.parametrize("where", [".", "day1", "masks"])
def test_masks_and_fields_of_any_name_do_not_displace_dicom(tmp_path, where):
    for name in ("day1", "day2"):
        write_dicom(tmp_path / name, CLEAN)
    strays = {"body.nii.gz": 255 * (CLEAN.images[0] > 0), "organs.nrrd": CLEAN.images[0] // 300 % 5}
    for name, array in (strays | {"Transform.nrrd": np.stack(CLEAN.images[:3], -1)}).items():
        write_images(tmp_path / where, [array.astype(np.float32)], GRID, name)
    assert [(one.name, len(one.phases)) for one in find_fractions([tmp_path])] == [("day1", 4), ("day2", 4)]
    assert_clean(tmp_path / "day1")


def test_a_day_that_lacks_another_days_phases_is_refused(tmp_path, refused):
    write_dicom(tmp_path / "in", CLEAN)
    write_dicom(tmp_path / "in", CLEAN, ["0%", "25%", "75%"], date="20240304")
    assert "2024-03-04 lacks phase 50%" in refused("run", tmp_path / "in", "--out", tmp_path / "out")
    assert cycle_of(["25%", "75%", "0%"]).tolist() == [0, 0.5, 0.75]
    assert not has_gap(["0%", "17%", "33%", "50%", "67%", "83%"])


def test_unsorted_cine_images_are_not_taken_for_phases(tmp_path):
    write_dicom(tmp_path, CLEAN, ["Cine"] * 4, SeriesInstanceUID=generate_uid())
    with pytest.raises(InputError, match="sorted by phase"):
        find_scan(tmp_path)
    write_dicom(tmp_path, CLEAN, date="20240201")
    with pytest.raises(InputError, match="sorted by phase"):
        find_fractions([tmp_path])


def test_a_change_of_spacing_too_slight_for_any_one_gap_is_refused(tmp_path):
    heights = np.cumsum([2.5] * 20 + [2.8] * 20)
    for label in ("0%", "50%"):
        datasets = list(slice_datasets(np.resize(CLEAN.images[0], (40, 8, 10)), GRID, label))
        for dataset, height in zip(datasets, heights):
            dataset.ImagePositionPatient = [0, 0, round(height, 2)]
        save_datasets(tmp_path, datasets)
    with pytest.raises(InputError, match="unevenly spaced"):
        assert_clean(tmp_path)


def spoil_missing(folder, paths):
    paths[2].unlink()


def spoil_cut(folder, paths):
    paths[2].write_bytes(paths[2].read_bytes()[:-40])


def spoil_twin(folder, paths):
    twin = pydicom.dcmread(paths[2])
    twin.SOPInstanceUID, twin.PixelData = generate_uid(), twin.PixelData[::-1]
    save_datasets(folder, [twin])


def spoil_repeat(folder, paths):
    save_datasets(folder, slice_datasets(CLEAN.images[0], GRID, "Gated, 90%"))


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
    spoil(tmp_path, save_datasets(write_dicom(tmp_path, CLEAN), slice_datasets(CLEAN.images[0], GRID, "Gated, 90%")))
    with pytest.raises(InputError, match=words):
        read_phases(find_scan(tmp_path).phases, None, SILENT)


@pytest.mark.parametrize("kept", [0, 132, 520])
def test_the_zeros_of_an_unfinished_copy_are_not_parsed(tmp_path, monkeypatch, kept):
    (path, *_), parsed = write_dicom(tmp_path, CLEAN).iterdir(), []
    path.write_bytes(path.read_bytes()[:kept] + bytes(100_000))
    monkeypatch.setattr(pydicom.filereader, "RawDataElement", lambda *raw: parsed.append(raw) or RawDataElement(*raw))
    assert not slices_in(path)
    with pytest.raises(InputError, match="not a DICOM RTSTRUCT"):
        read_structure_set(path)
    assert len(parsed) < 100
    assert parsed or kept < 520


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


@pytest.mark.parametrize("text", ["Thorax 2.0 B30f", "Average 0-90%", "", "Inspiration", "Chest ASiR-V 35%"])
def test_other_descriptions_name_no_phase(text):
    assert phase_label(text) is None
