"""Time and peak memory of every srsbeams command and Python call, at the usual size and at about ten times it.

python Testing/benchmarks/beams_speed.py SCRATCH ../shared/data/srs-brain PART...

The parts are lesion, large, calls, demo, tables, and for an archive of N DICOM plans train-N, evaluate-N and angles-N
(`evaluate --no-doses`). `tables` needs what `demo` wrote. Inputs are made once, and kept in SCRATCH; the part `inputs`
makes them all and times nothing.
"""

import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pydicom

import srsbeams
from enginekit.rtstruct import Structure, read_structure_set
from srsbeams.io.beam_tables import read_lesions, write_lesions
from srsbeams.io.dicom_export import write_synthetic_structures
from srsbeams.lesions import REGION
from srsbeams.pipeline.cohort import planned_patients
from srsbeams.pipeline.demo import write_patient
from srsbeams.synthetic.heads import Ellipsoid

STORED_MODEL = Path(__file__).parents[1] / "beams" / "model-v1"
DISTINCT_PLANS = 600


def timed(title, *arguments, out=None):
    """Memory is the greatest sum over the command and its workers, sampled ten times a second."""
    command = [
        sys.executable,
        "-m",
        "srsbeams",
        *map(str, arguments),
        *([f"--out={out}", "--progress=none"] if out else []),
    ]
    start, before, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            process.wait(0.1)
    seconds, after = time.perf_counter() - start, psutil.Process().cpu_times()
    assert process.returncode == 0, command
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{title}: {seconds:.2f} s, {processor:.1f} s of processor time, {peak / 1e6:.0f} MB", flush=True)


def real_sets(data):
    return data / "eclipse" / "RS.dcm", data / "organs" / "RS.dcm"


def lesion(scratch, data):
    one, dose = (*real_sets(data), "--target=PTV_4", "--dose=20"), f"--reference={data / 'raystation' / 'RD.dcm'}"
    timed("--help", "--help")
    timed("sample", "sample", out=scratch / "sample")
    timed("inspect", "inspect", *real_sets(data), "--progress=none")
    timed("suggest", "suggest", *one, out=scratch / "suggestion")
    timed("suggest with a model", "suggest", *one, f"--model={STORED_MODEL}", out=scratch / "suggestion")
    timed("suggest, five lesions as one", "suggest", *one, "--target=PTV_ALL", out=scratch / "suggestion")
    timed("compare, 2 plans", "compare", *one, dose, "--plan=template", out=scratch / "comparison")
    for count in (52, 520):
        timed(f"pool, {count} times one result", "pool", *[scratch / "comparison"] * count, out=scratch / "pooled")


def large(scratch, data):
    structures, one = large_set(scratch, data), ("--target=PTV_4", "--dose=20")
    arcs = [f"--plan={data / 'eclipse' / 'RP.dcm'}"] * 7
    timed(f"inspect, {structures.stat().st_size / 1e6:.0f} MB", "inspect", structures, "--progress=none")
    timed("suggest, the same", "suggest", structures, *one, out=scratch / "suggestion")
    timed("suggest, 50 lesions as one", "suggest", structures, *one, "--target=MET_ALL", out=scratch / "suggestion")
    for shape in ((120, 256, 256), (300, 512, 512)):
        ct = f"--ct={ct_series(scratch, data, shape)}"
        timed(f"suggest, a CT of {shape}", "suggest", *real_sets(data), *one, ct, out=scratch / "suggestion")
    timed(
        "compare, 7 arc plans", "compare", *real_sets(data), *one, "--reference=template", *arcs, out=scratch / "arcs"
    )


def calls(scratch, data):
    """In a process that has made each call once."""
    patient, beside = srsbeams.Patient(real_sets(data)), {"clinic": data / "raystation" / "RD.dcm", "ours": "template"}
    result = srsbeams.suggest(patient, "PTV_4", 20, scratch / "suggestion")
    points = result.case.isocentre_lps + np.random.default_rng(0).uniform(-40, 40, (10**7, 3))
    for title, call in {
        "suggest": lambda: srsbeams.suggest(patient, "PTV_4", 20, scratch / "suggestion"),
        "compare": lambda: srsbeams.compare(patient, "PTV_4", 20, beside, scratch / "comparison"),
        "dose.at, 1,000,000 points": lambda: result.plans[0].dose.at(points[: 10**6]),
        "dose.at, 10,000,000 points": lambda: result.plans[0].dose.at(points),
    }.items():
        start = time.perf_counter()
        call()
        print(f"Python, {title}: {time.perf_counter() - start:.2f} s", flush=True)


def demo(scratch, data):
    timed("demo, 62 and 5 lesions", "demo", "--lesions=62", "--held-out=5", out=scratch / "small demo")
    timed("demo, 617 and 52", "demo", out=scratch / "demo")


def tables(scratch, data):
    """The demo's cohort, and ten copies of it whose inputs are changed by a few percent."""
    lesions, rng = read_lesions(scratch / "demo" / "plans.csv")[0], np.random.default_rng(0)
    noise = 0.03 * (np.arange(39) != REGION)
    many = [
        replace(one, patient=one.patient + 10_000 * copy, inputs=one.inputs * rng.normal(1, noise))
        for copy in range(10)
        for one in lesions
    ]
    write_lesions(scratch / "many.csv", many)
    for count, table in ((len(lesions), scratch / "demo" / "plans.csv"), (len(many), scratch / "many.csv")):
        timed(f"train, a table of {count}", "train", table, out=scratch / "model")
        timed(f"evaluate, a table of {count}", "evaluate", STORED_MODEL, table, out=scratch / "evaluation")


def inputs(scratch, data):
    large_set(scratch, data)
    for shape in ((120, 256, 256), (300, 512, 512)):
        ct_series(scratch, data, shape)
    for count in (60, 600, 6000):
        archive(scratch, count)


def archive(scratch, count):
    """Synthetic plans, as DICOM files. Beyond 600, they are copies under other UIDs and patient IDs."""
    if (folder := scratch / f"archive-{count}").exists():
        return folder
    if count <= DISTINCT_PLANS:
        for planned in planned_patients(seed=11, lesions=count, first=100_001):
            write_patient(folder, planned)
        return folder
    for source in (original := archive(scratch, DISTINCT_PLANS)).rglob("*.dcm"):
        for copy in range(10, 10 + count // DISTINCT_PLANS):
            (path := folder / str(copy) / source.relative_to(original)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(re.sub(rb"(2\.25\.\d{9}|SYNTHETIC-)\d\d", rb"\g<1>%d" % copy, source.read_bytes()))
    return folder


def large_set(scratch, data):
    """The real head's two sets, eight more copies of their structures under other names, and 50 small lesions."""
    if not (path := scratch / "large set.dcm").exists():
        real = [one for source in real_sets(data) for one in read_structure_set(source).structures]
        copies = [replace(one, name=f"Copy {copy} of {one.name}", kind="") for copy in range(8) for one in real]
        middle = real[2].bounds_lps.mean(axis=0) + np.array([0, 0, 20])
        places = middle + (np.indices((5, 5, 2)).reshape(3, -1).T - [2, 2, 0]) * [17, 21, 20]
        mets = [Ellipsoid(place, 3.5 * np.eye(3)).contours(1) for place in places]
        lesions = [Structure(f"MET_{number}", contours, "PTV") for number, contours in enumerate(mets)]
        merged = Structure("MET_ALL", [contour for contours in mets for contour in contours], "PTV")
        write_synthetic_structures(path, [*real, *copies, *lesions, merged], "LARGE")
    return path


def ct_series(scratch, data, shape):
    """Water inside the real head's outline, a file for each slice."""
    if (folder := scratch / f"ct-{shape[0]}").exists():
        return folder
    folder.mkdir()
    body = next(one for one in read_structure_set(real_sets(data)[0]).structures if one.kind == "EXTERNAL")
    low, high = body.bounds_lps + np.array([[-5], [5]])
    steps, series = ((high - low) / shape[::-1]).round(3), pydicom.uid.generate_uid()
    plane = low.round(3) + np.indices((1, *shape[1:]))[::-1, 0].transpose(1, 2, 0) * steps
    for number in range(shape[0]):
        points, one = plane + np.array([0, 0, number * steps[2]]), pydicom.Dataset()
        one.set_pixel_data((1000 * body.contains(points) - 1000).astype(np.int16), "MONOCHROME2", 16)
        one.SOPClassUID, one.Modality, one.SeriesInstanceUID = pydicom.uid.CTImageStorage, "CT", series
        one.FrameOfReferenceUID, one.ImageOrientationPatient = body.frame_uid, [1, 0, 0, 0, 1, 0]
        one.ImagePositionPatient, one.PixelSpacing = points[0, 0].round(3).tolist(), steps[1::-1].tolist()
        one.save_as(folder / str(number), enforce_file_format=True)
    return folder


def main(scratch, data, parts):
    scratch.mkdir(parents=True, exist_ok=True)
    for part in parts:
        command, _, count = part.partition("-")
        if count:
            job = {
                "train": ["train"],
                "evaluate": ["evaluate", STORED_MODEL],
                "angles": ["evaluate", "--no-doses", STORED_MODEL],
            }
            timed(f"{command}, {count} DICOM plans", *job[command], archive(scratch, int(count)), out=scratch / part)
        else:
            {one.__name__: one for one in (lesion, large, calls, demo, tables, inputs)}[part](scratch, data)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
