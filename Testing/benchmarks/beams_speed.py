"""Time and peak memory of every srsbeams command as a whole process, at the usual size and at ten times it.

python Testing/benchmarks/beams_speed.py DEMO ../shared/data/srs-brain [usual|table|dicom]...

DEMO is a folder that `srsbeams demo` wrote.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from measure import measure

from srsbeams.io.beam_tables import read_lesions, write_lesions
from srsbeams.lesions import REGION


def timed(title, *arguments, out=None, repeats=1):
    command = [sys.executable, "-m", "srsbeams", *arguments, *([f"--out={out}", "--progress=none"] if out else [])]
    seconds, peak = min(measure(command) for _ in range(repeats))
    print(f"{title}: {seconds:.2f} s, {peak / 1e6:.0f} MB", flush=True)


def usual(demo, data, scratch):
    lesion = data / "eclipse" / "RS.dcm", data / "organs" / "RS.dcm", "--target=PTV_4", "--dose=20"
    plans = f"--reference={data / 'raystation' / 'RD.dcm'}", "--plan=template"
    timed("--help", "--help", repeats=3)
    timed("inspect, all of the real head", "inspect", data, "--progress=none")
    timed("suggest", "suggest", *lesion, out=scratch / "a", repeats=2)
    timed("suggest with a model", "suggest", *lesion, f"--model={demo / 'model'}", out=scratch / "a", repeats=2)
    timed("suggest, five lesions as one target", "suggest", *lesion, "--target=PTV_ALL", out=scratch / "a")
    timed("compare", "compare", *lesion, *plans, out=scratch / "b")
    timed("train, the demo's table", "train", demo / "plans.csv", out=scratch / "c")


def table(demo, data, scratch):
    """Ten copies of the cohort, each with its inputs changed by a few percent."""
    lesions, rng = read_lesions(demo / "plans.csv")[0], np.random.default_rng(0)
    noise = 0.03 * (np.arange(39) != REGION)
    many = [
        replace(one, patient=one.patient + 10_000 * copy, inputs=one.inputs * rng.normal(1, noise))
        for copy in range(10)
        for one in lesions
    ]
    write_lesions(scratch / "many.csv", many)
    timed(f"train, a table of {len(many)}", "train", scratch / "many.csv", out=scratch / "d")


def dicom(demo, data, scratch):
    """The held-out patients, once and ten times under other identifiers. One small network, so that reading shows."""
    for copy in range(10):
        for number, path in enumerate(sorted((demo / "held-out").rglob("*.dcm"))):
            dataset = pydicom.dcmread(path)
            dataset.PatientID += f"-{copy}"
            dataset.SOPInstanceUID += str(copy)
            for reference in dataset.get("ReferencedStructureSetSequence", []):
                reference.ReferencedSOPInstanceUID += str(copy)
            (scratch / "archive" / str(copy)).mkdir(parents=True, exist_ok=True)
            dataset.save_as(scratch / "archive" / str(copy) / str(number))
    for title, folder in (("once", scratch / "archive" / "0"), ("ten times", scratch / "archive")):
        timed(f"train ann2, the held-out files {title}", "train", folder, "--network=ann2", out=scratch / "e")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[3:] or ["usual", "table", "dicom"]:
            {"usual": usual, "table": table, "dicom": dicom}[part](Path(sys.argv[1]), Path(sys.argv[2]), Path(folder))
