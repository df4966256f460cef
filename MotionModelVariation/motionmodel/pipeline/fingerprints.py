"""What a fraction was made from, as a record that names no file and no patient. Equal records give equal results."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import SimpleITK as sitk

import enginekit
import motionmodel
from enginekit.folders import file_digest
from enginekit.images import image_suffix, open_image
from motionmodel.cbct.export import export_files
from motionmodel.io.dicom import identity
from motionmodel.io.fraction import Fraction
from motionmodel.io.phases import first_slices
from motionmodel.motion import Tumour
from motionmodel.settings import BuildSettings, CompareSettings
from motionmodel.sources import Source

IMAGE_SETTINGS = ("method", "reference_phase", "spacing_mm")


def own_settings(source: Source, settings: BuildSettings) -> BuildSettings:
    reference = settings.reference_phase if source.reference_phase is None else source.reference_phase
    return replace(settings, reference_phase=reference, signal=source.signal or settings.signal)


def settings_record(source: Source, settings: BuildSettings) -> dict[str, Any]:
    """Those that apply to this kind of source."""
    record = asdict(settings) | {"signal": settings.signal and file_digest(settings.signal)}
    return {key: record[key] for key in {"projections": record, "images": IMAGE_SETTINGS}.get(source.kind, ())}


def input_files(source: Source) -> list[Path]:
    if source.kind == "projections":
        return export_files(source.path)
    return list(dict.fromkeys([*(file for phase in source.phases for file in phase.files), *source.fields]))


def source_paths(source: Source, settings: BuildSettings) -> list[Path]:
    """What results must not replace."""
    whole = [source.path] if source.kind in ("built", "projections") else input_files(source)
    return [*whole, *filter(None, [settings.signal])]


def inputs_record(source: Source, settings: BuildSettings) -> dict[str, Any]:
    """``fingerprint`` covers the files' content, the settings and the engine's own code."""
    if source.kind == "built":
        return Fraction.open(source.path).record["inputs"]
    files = input_files(source)
    with ThreadPoolExecutor(4) as pool:
        digests = dict(zip(files, pool.map(file_digest if source.kind == "projections" else _image_digest, files)))
    phases = [([digests[file] for file in phase.files], phase.volume, phase.label) for phase in source.phases]
    # The names of frames and fields decide their order, and which are missing.
    names = [file.name for file in (files if source.kind == "projections" else source.fields)]
    content = _digest_of([list(digests.values()), phases, names])
    fingerprint = _digest_of([_engine_digest(), source.kind, content, settings_record(source, settings)])
    record = {"kind": source.kind, "files": len(files), "sha256": content, "fingerprint": fingerprint}
    if slices := first_slices(source.phases[:1]):
        record["patient"] = patient_check(identity(slices[0]))
    return record


def course_fingerprint(
    sources: Sequence[Source], inputs: Mapping[str, dict[str, Any]], tumour: Tumour | None, settings: CompareSettings
) -> str | None:
    """None where a fraction was built elsewhere: its files may have been changed since."""
    if any(source.kind == "built" for source in sources):
        return None
    marked = tumour and [
        asdict(tumour.grid),
        hashlib.sha256(tumour.mask.tobytes()).hexdigest(),
        tumour.kind,
        tumour.series_uid,
    ]
    fractions = [(name, record["fingerprint"]) for name, record in inputs.items()]
    return _digest_of([fractions, marked, asdict(replace(settings, tumour=None))])


def is_result_of(source: Source, sources: Sequence[Source], inputs: Mapping[str, dict[str, Any]]) -> bool:
    """Whether a model that lies in a course's folder was made from that course's scans, and so is no day of its own."""
    scans = {inputs[one.name]["sha256"] for one in sources if one.kind != "built"}
    own = inputs[source.name]
    return source.incidental and any(part.get("sha256") in scans for part in own.get("pooled", [own]))


def patient_check(patient_id: str) -> str:
    """Four hex digits: enough to tell two patients apart, too few to identify one."""
    plain = patient_id.strip().casefold()
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:4] if plain else ""


@cache
def _engine_digest() -> str:
    """Installs from a repository can differ without differing in version."""
    packages = [Path(package.__file__ or "").parent for package in (enginekit, motionmodel)]
    files = [path for package in packages for ending in ("*.py", "*.jinja") for path in sorted(package.rglob(ending))]
    return _digest_of(list(map(file_digest, files)))


def _image_digest(path: Path) -> str:
    if image_suffix(path) not in (".mhd", ".nhdr"):
        return file_digest(path)
    # The voxels are in another file, which only the reader knows how to find.
    with open_image(path) as reader:
        return _digest_of([file_digest(path), sitk.Hash(reader.Execute())])


def _digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
