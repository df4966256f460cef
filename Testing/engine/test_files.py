"""Image, field and tumour files as users save them."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from engine.making import write_dicom, write_images
from enginekit.errors import InputError
from enginekit.folders import natural_key
from enginekit.grid import Grid
from enginekit.images import read_volumes, write_image
from enginekit.progress import SILENT
from enginekit.rtstruct import read_structure_set
from motionmodel.io.fields import read_field
from motionmodel.io.labels import phase_label
from motionmodel.io.listing import read_listing
from motionmodel.io.names import distinct_parts, without_person
from motionmodel.io.phases import read_phases
from motionmodel.io.tumour import read_tumour
from motionmodel.pipeline.discover import find_fractions, find_scan
from motionmodel.pipeline.tumour import require_same_frame
from motionmodel.settings import CompareSettings
from motionmodel.sources import PhaseSource, Source

GRID = Grid((9, 7, 6), (2.0, 3.0, 2.5), (-10.0, 20.0, -300.0))
IMAGES = np.random.default_rng(0).integers(0, 200, (11, *GRID.shape)).astype(np.float32)
QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def read(path):
    return read_phases(find_scan(path).phases, None, SILENT)


def assert_clean(path):
    phases = read(path)
    assert phases.grid.matches(GRID)
    assert np.array_equal(phases.images, IMAGES)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("phase{}.nrrd", np.int16),
        ("Phase {}.NRRD", np.float64),
        ("é_{}.NII.GZ", np.uint16),
        ("T{}0.NII", np.uint8),
        ("ct.{}.MHA", np.int64),
        ("ct_{}.mhd", np.int32),
        ("tumour_{}.nhdr", np.float32),
    ],
)
def test_phase_files_are_read_in_natural_order(tmp_path, name, dtype):
    folder = write_images(tmp_path / "Día 1", IMAGES.astype(dtype), GRID, name)
    for stray in ("mask.nrrd", "average.nii.gz", "GTV.seg.nrrd", "._phase0.nrrd"):
        write_images(folder, IMAGES[:1], GRID, stray)
    assert_clean(folder)


@pytest.mark.parametrize("name", ["4d.nii.gz", "4d.nrrd", "4d.mha"])
def test_one_4d_file(tmp_path, name):
    sitk.WriteImage(sitk.JoinSeries([GRID.image(image) for image in IMAGES]), tmp_path / name)
    assert_clean(tmp_path / name)
    assert_clean(tmp_path)


def write_nrrd(path, array, kinds, directions, space="left-posterior-superior", origin="(-10,20,-300)"):
    header = (
        f"NRRD0004\ntype: float\ndimension: 4\nspace: {space}\nsizes: {' '.join(map(str, array.shape[::-1]))}\n"
        f"space directions: {directions}\nkinds: {kinds}\nendian: little\nencoding: raw\nspace origin: {origin}\n\n"
    )
    path.write_bytes(header.encode() + array.astype("<f4").tobytes())
    return path


def test_a_slicer_sequence_with_its_list_axis_first_or_last(tmp_path):
    steps, domain = "(2,0,0) (0,3,0) (0,0,2.5)", "domain domain domain"
    assert_clean(write_nrrd(tmp_path / "a.seq.nrrd", np.moveaxis(IMAGES, 0, -1), f"list {domain}", f"none {steps}"))
    assert_clean(write_nrrd(tmp_path / "b.seq.nrrd", IMAGES, f"{domain} list", f"{steps} none"))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("vectors", [False, True])
def test_our_nrrd_files_and_simpleitks_are_read_alike_by_both(tmp_path, dtype, vectors):
    turn = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix() * [1, -1, 1]
    grid = replace(GRID, direction=tuple(turn.ravel().tolist()))
    array = (np.moveaxis(IMAGES[:3], 0, -1) if vectors else IMAGES[0]).astype(dtype)
    write_image(tmp_path / "ours.nrrd", array, grid)
    sitk.WriteImage(grid.image(array), tmp_path / "theirs.nrrd")
    for path in tmp_path.iterdir():
        image, (volumes, found) = sitk.ReadImage(path), read_volumes(path)
        assert Grid.of(image).matches(grid) and found.matches(grid)
        assert sitk.GetArrayViewFromImage(image).dtype == dtype
        assert np.array_equal(sitk.GetArrayViewFromImage(image), array)
        assert np.array_equal(volumes, IMAGES[: 3 if vectors else 1])


def test_phases_on_different_grids_are_brought_onto_the_first(tmp_path):
    shorter = replace(GRID, size=(9, 7, 5), origin_lps=(-10.0, 20.0, -297.5))
    write_images(tmp_path, IMAGES[:1], GRID)
    phases = read(write_images(tmp_path, IMAGES[1:2, 1:], shorter, first=1))
    assert np.allclose(phases.images[1][1:], IMAGES[1, 1:], atol=0.01)
    assert phases.view.all((1, 2)).tolist() == [False, *[True] * 5]


def test_fields_with_ras_components_come_out_in_lps(tmp_path):
    field = np.moveaxis(IMAGES[:3], 0, -1)
    ras = field * np.array([-1, -1, 1], np.float32)
    steps = "none (-2,0,0) (0,-3,0) (0,0,2.5)"
    write_nrrd(tmp_path / "ras.nrrd", ras, "vector domain domain domain", steps, "RAS", "(10,-20,-300)")
    sitk.WriteImage(GRID.image(field), tmp_path / "itk.nii")
    # By the NIfTI standard, intent 1006 is a displacement along the file's own axes, which are RAS.
    sitk.WriteImage(GRID.image(ras), tmp_path / "standard.nii")
    with (tmp_path / "standard.nii").open("r+b") as file:
        file.seek(68)
        file.write((1006).to_bytes(2, "little"))
    for path in tmp_path.iterdir():
        found, grid = read_field(path)
        assert grid.matches(GRID)
        assert np.array_equal(found, field), path.name


@pytest.mark.parametrize("ending", ["nrrd", "nii", "nii.gz", "mha"])
@pytest.mark.parametrize(("fault", "words"), [("cut", "cut off"), ("nan", "NaN"), ("blank", "blank")])
def test_a_faulty_phase_is_named(tmp_path, refused, ending, fault, words):
    images = IMAGES[:3].copy()
    images[1, 2, 3, 4] = np.nan if fault == "nan" else 0
    images[1] *= fault != "blank"
    path = write_images(tmp_path / "in", images, GRID, f"p{{}}.{ending}") / f"p1.{ending}"
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-200])
    message = refused("build", tmp_path / "in", "--out", tmp_path / "out")
    assert path.name in message
    assert words in message
    assert not (tmp_path / "out").exists()


def test_a_course_may_mix_kinds_and_hold_other_things(tmp_path):
    for name in ("Day 10", "day2", "Day_1/export"):
        write_images(tmp_path / name, IMAGES[:3], GRID)
    sitk.WriteImage(sitk.JoinSeries([GRID.image(image) for image in IMAGES]), tmp_path / "planning.nrrd")
    write_images(tmp_path, IMAGES[:1], GRID, "body.nrrd")
    write_images(tmp_path / "contours", IMAGES[:1], GRID, "lung.nrrd")
    (tmp_path / "letters").mkdir()
    assert [one.name for one in find_fractions([tmp_path])] == ["Day_1", "day2", "Day 10", "planning"]
    (tmp_path / "day3").mkdir()
    with pytest.raises(InputError, match="day3 holds no scan"):
        find_fractions([tmp_path])
    write_images(tmp_path / "day3", IMAGES[:1], GRID)
    with pytest.raises(InputError, match="day3 holds only one phase"):
        find_fractions([tmp_path])


def test_sizes_and_nesting_past_the_limits_are_refused_from_headers_alone(tmp_path, refused):
    (tmp_path / "huge").mkdir()
    for n in range(2):
        header = "NRRD0004\ntype: float\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: gzip\n\n"
        (tmp_path / "huge" / f"{n}.nrrd").write_text(header)
    assert "voxels" in refused("inspect", tmp_path / "huge")
    tmp_path.joinpath("deep", *"x" * 40).mkdir(parents=True)
    assert "deep" in refused("inspect", tmp_path / "deep")
    folder = write_images(tmp_path / "fine", IMAGES[:2], GRID)
    (folder / "loop").symlink_to(folder)
    assert "GB of memory" in refused("build", folder, "--out", tmp_path / "out", "--spacing=0.001")


def roi(path, **changes):
    box = {"type": "ROI", "coordinateSystem": "LPS", "center": [10, -20, 30], "size": [10, 20, 30]} | changes
    path.write_text(json.dumps({"markups": [{"type": "Fiducial"}, box]}), encoding="utf-8-sig")
    return CompareSettings(tumour=path)


def test_a_turned_roi_is_the_same_in_ras_and_lps(tmp_path):
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    lps = read_tumour(roi(tmp_path / "a.mrk.json", orientation=turn.ravel().tolist()))
    flipped = (np.diag([-1, -1, 1]) @ turn).ravel().tolist()
    ras = read_tumour(roi(tmp_path / "b.MRK.JSON", coordinateSystem="RAS", center=[-10, 20, 30], orientation=flipped))
    for tumour in (lps, ras):
        assert tumour.centre_lps == pytest.approx([10, -20, 30], abs=0.05)
        assert tumour.volume_cc == pytest.approx(6, rel=0.03)
        assert tumour.contains(tumour.centre_lps + 9 * turn.T[:2]).tolist() == [False, True]


def test_the_tumour_is_picked_from_a_segmentation_by_name(tmp_path):
    labels = np.ones(GRID.shape, np.uint8)
    labels[2:4, 1:4, 3:7] = 2
    image = GRID.image(labels)
    for n, name in enumerate(("Lung", "GTV")):
        for key, value in (("Name", name), ("LabelValue", n + 1), ("Layer", 0)):
            image.SetMetaData(f"Segment{n}_{key}", str(value))
    sitk.WriteImage(image, tmp_path / "s.seg.nrrd")
    tumour = read_tumour(CompareSettings(tumour=tmp_path / "s.seg.nrrd"))
    assert np.array_equal(tumour.on(GRID), labels == 2)
    with pytest.raises(InputError, match="holds Lung, GTV"):
        read_tumour(CompareSettings(tumour=tmp_path / "s.seg.nrrd", tumour_name="heart"))


@pytest.mark.parametrize(
    ("large", "small", "kind"),
    [
        ("Lungs-GTV", "ITV", "ITV"),
        ("Lung_L - GTV", "Lt-GTV", "GTV"),
        ("lung_minus_gtv", "Lung tumour", "GTV"),
        ("BODY", "", None),
    ],
)
def test_an_organ_is_never_taken_for_the_tumour_unasked(tmp_path, large, small, kind):
    labels = np.ones(GRID.shape, np.uint8)
    labels[2, 3, 4] = 2
    image = replace(GRID, spacing_mm=(20.0,) * 3).image(labels)
    for n, name in enumerate(filter(None, (large, small))):
        for key, value in (("Name", name), ("LabelValue", n + 1), ("Layer", 0)):
            image.SetMetaData(f"Segment{n}_{key}", str(value))
    sitk.WriteImage(image, path := tmp_path / "s.seg.nrrd")
    assert read_tumour(CompareSettings(tumour=path, tumour_name=large)).volume_cc > 2000
    if kind:
        tumour = read_tumour(CompareSettings(tumour=path))
        assert tumour.kind == kind and tumour.volume_cc <= 8
    else:
        with pytest.raises(InputError, match="an organ's size"):
            read_tumour(CompareSettings(tumour=path))


def test_a_segmentation_from_slicer_4_10_has_a_layer_for_each_segment(tmp_path):
    layers = np.zeros((*GRID.shape, 2), np.uint8)
    layers[..., 0], layers[2:4, 1:4, 3:7, 1] = 1, 1
    image = GRID.image(layers)
    for n, name in enumerate(("Lung", "GTV")):
        image.SetMetaData(f"Segment{n}_Name", name)
    sitk.WriteImage(image, tmp_path / "s.seg.nrrd")
    assert np.array_equal(read_tumour(CompareSettings(tumour=tmp_path / "s.seg.nrrd")).on(GRID), layers[..., 1])


def test_a_structure_set_of_another_scan_is_refused(shared, tiny_phases, tmp_path, refused):
    (path,) = (shared / "data" / "4dlung-113" / "RTSTRUCT").iterdir()
    write_dicom(tmp_path / "other", tiny_phases, FrameOfReferenceUID="1.2.3")
    assert "frames of reference differ" in refused("run", tmp_path / "other", "--tumour", path, "--out", tmp_path / "a")
    own = Source("own", "images", path, phases=(PhaseSource("0", tuple((path.parents[1] / "CT").iterdir())),))
    require_same_frame(read_tumour(CompareSettings(tumour=path)), own)


def test_a_path_in_an_old_encoding_is_named(tmp_path, refused):
    old = write_images(tmp_path / "in", IMAGES[:2], GRID).rename(tmp_path / os.fsdecode(b"D\xeda"))
    assert "D?a/phase_0.nrrd has a letter in an old encoding" in refused("inspect", old)
    assert "old encoding" in refused("sample", "--out", old / "out")


@pytest.mark.parametrize(
    ("folder", "person", "left"),
    [
        ("MUELLER_JOERG_0042", "Müller^Jörg", "0042"),
        ("Mu\u0308ller, J. day 2", "MULLER^J", "J. day 2"),
        ("liwu-fx1", "Li^Wu", "fx1"),
        ("Day 1", "Day^Ann", "Day 1"),
        ("P113 week 2", "P113", "P113 week 2"),
        ("JDoe DoeJ fx1", "DOE^JANE", "fx1"),
        ("MUELLER_fx1", "MUELLER", "fx1"),
        ("Smith_John_fx1", "Smith1^John", "fx1"),
        ("_lesion__2", "Li^Wu", "_lesion__2"),
    ],
)
def test_a_persons_name_is_taken_out_of_a_folders_but_a_code_stays(folder, person, left):
    assert without_person(folder, person) == left


def test_the_tumour_is_read_from_a_real_structure_set(shared):
    (path,) = (shared / "data" / "4dlung-113" / "RTSTRUCT").iterdir()
    (drawn,) = [one for one in read_structure_set(path).structures if one.name.lower().startswith("tumor")]
    tumour = read_tumour(CompareSettings(tumour=path))
    assert np.abs(np.ptp(tumour.points_lps, axis=0) - np.ptp(drawn.bounds_lps, axis=0)).max() < 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"fractions": [{"name": "a", "path": "b",}]}', "line 1 column"),
        ('{"fractions": [{"name": "a", "path": "b", "reference-phase": 2}]}', '"reference-phase" is not one of'),
        ('{"fractions": [{"name": "a", "path": "b", "reference_phase": "2"}]}', "must be a whole number"),
        ('{"fractions": [{"name": "a"}]}', "neither a path nor phases"),
    ],
)
def test_mistakes_in_a_course_file_are_named(tmp_path, refused, text, words):
    (tmp_path / "list.json").write_text(text)
    assert words in refused("inspect", tmp_path / "list.json")


@pytest.mark.parametrize("name", ["a.seg.nrrd", "a.nii", "a.mha"])
def test_a_damaged_mask_gives_a_tumour_or_a_message(tmp_path, name):
    image, path, rng = GRID.image((IMAGES[0] > 100).astype(np.uint8)), tmp_path / name, np.random.default_rng(0)
    for key, value in (("Name", "GTV"), ("LabelValue", "1"), ("Layer", "0")):
        image.SetMetaData(f"Segment0_{key}", value)
    sitk.WriteImage(image, path)
    whole, refusals = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(40):
        damaged = whole.copy()
        damaged[rng.integers(0, len(whole) - IMAGES[0].size, 2)] = rng.choice(list(b"0179-. \n\0\xff"), 2)
        path.write_bytes(damaged.tobytes())
        try:
            assert read_tumour(CompareSettings(tumour=path)).volume_cc > 0
        except InputError as error:
            refusals += name in str(error)
    assert 0 < refusals < 40


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["files", "label", "volume"]), inner),
    max_leaves=5,
)


@QUICK
@given(key=st.sampled_from(["center", "size", "orientation", "coordinateSystem", "coordinateUnits"]), value=JSON)
def test_a_damaged_roi_gives_a_tumour_or_a_message(tmp_path_factory, key, value):
    try:
        assert read_tumour(roi(tmp_path_factory.getbasetemp() / "fuzzed.json", **{key: value})).volume_cc > 0
    except InputError as error:
        assert "fuzzed.json" in str(error)


@QUICK
@given(key=st.sampled_from(["name", "path", "phases", "reference_phase", "signal"]), value=JSON)
def test_a_damaged_course_file_gives_fractions_or_a_message(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps({"fractions": [{"name": "a", "path": "b", key: value}]}))
    try:
        assert len(read_listing(path)) == 1
    except InputError as error:
        assert "fuzzed.json" in str(error)


@QUICK
@given(st.lists(st.text("0123456789%.,-_ TinExa=>²٣", max_size=12), min_size=2, max_size=4))
def test_any_names_can_be_ordered_and_labelled(names):
    assert sorted(names, key=natural_key) == sorted(names[1:] + names[:1], key=natural_key)
    assert all(distinct_parts(names))
    assert all("%" in label.text for label in map(phase_label, names) if label)
