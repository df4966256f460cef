"""Train the networks on past plans."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.compiling import announcing_compilation
from enginekit.errors import InputError
from enginekit.output import output_folder
from enginekit.progress import SILENT, Progress
from enginekit.tables import write_table
from srsbeams.anatomy.assembly import COARSE_DENSITY_MM
from srsbeams.angles import allowed_beams, angle_error_deg, matched_rms_percent
from srsbeams.io.beam_tables import write_skipped
from srsbeams.io.model_files import write_model
from srsbeams.lesions import Lesion, Skipped
from srsbeams.networks.baselines import Baselines
from srsbeams.networks.coding import PUBLISHED_INPUTS
from srsbeams.networks.genetic import search_inputs
from srsbeams.networks.network import Model, Network
from srsbeams.networks.training import Lessons, split_by_patient, train_networks
from srsbeams.pipeline.archive import read_archive
from srsbeams.settings import DEFAULT_TRAINING, DEFAULTS, Settings, Training
from srsbeams.workers import share_out

FEWEST_LESIONS = 20
FEWEST_PATIENTS = 6
VALIDATION_COLUMNS = ("plan", "angle_error_deg", "gantry_rms_percent", "couch_rms_percent")


@dataclass(frozen=True)
class Trained:
    folder: Path
    model: Model
    validation: list[dict[str, Any]]
    """Mean errors on the held-out patients: the rows of ``validation.csv``."""
    skipped: list[Skipped]


def train(
    plans: Path | str,
    out: Path | str,
    *,
    training: Training = DEFAULT_TRAINING,
    settings: Settings = DEFAULTS,
    progress: Progress = SILENT,
) -> Trained:
    """``plans`` is a folder of DICOM-RT files or a table. A sixth of the patients is held out to pick the best net."""
    with output_folder(Path(out), "beam model", [Path(plans)]) as output, announcing_compilation(progress) as progress:
        share = 0.02 if Path(plans).is_file() else 0.7
        reading = progress.part(0, share, "Reading")
        lesions = (archive := read_archive(Path(plans), COARSE_DENSITY_MM, lambda lesion, _: lesion, reading)).used
        patients = len({lesion.patient for lesion in lesions})
        if len(lesions) < FEWEST_LESIONS or patients < FEWEST_PATIENTS:
            raise InputError(
                f"{plans} has too few plans: {len(lesions)} usable lesions of {patients} patients. Training needs "
                f"{FEWEST_LESIONS} lesions of {FEWEST_PATIENTS} patients. Add plans, or suggest beams without a model."
                + archive.why_so_few()
            )
        model, validation = write_trained(output.staging, lesions, training, settings, progress.part(share, 1))
        write_skipped(output.staging, archive.skipped)
    return Trained(output.folder, model, validation, archive.skipped)


def write_trained(
    folder: Path, lesions: list[Lesion], training: Training, settings: Settings, progress: Progress
) -> tuple[Model, list[dict[str, Any]]]:
    taught, held_out = split_by_patient(lesions, training.seed)
    lessons = Lessons.of(taught)
    inputs = {
        name: PUBLISHED_INPUTS.get(name) or search_inputs(taught, lessons, training.seed, progress.part(0, 0.1))
        for name in training.networks
    }
    networks = train_networks(lessons, inputs, training, progress.part(0.1, 0.9))
    errors = _validate(networks, taught, held_out, settings, progress.part(0.9, 1))
    model = Model(networks, min(networks, key=lambda name: errors[name][0]), lesions)
    validation = [
        dict(zip(VALIDATION_COLUMNS, (model.label(name) if name in networks else name, *means.tolist())))
        for name, means in errors.items()
    ]
    facts = {"training": asdict(training), "held_out_patients": sorted({lesion.patient for lesion in held_out})}
    write_model(folder, model, facts)
    write_table(folder / "validation.csv", VALIDATION_COLUMNS, validation)
    return model, validation


def _validate(
    networks: dict[str, Network], taught: list[Lesion], held_out: list[Lesion], settings: Settings, progress: Progress
) -> dict[str, np.ndarray]:
    """For each network and baseline: the mean angle error, then the gantry's and the couch's RMS errors."""
    allowed, baselines = allowed_beams(settings.limits), Baselines(taught)

    def errors_for(lesion: Lesion) -> dict[str, list[float]]:
        plans = {name: network.propose(lesion.inputs, allowed) for name, network in networks.items()}
        return {
            name: [angle_error_deg(beams, lesion.beams), *matched_rms_percent(beams, lesion.beams)]
            for name, beams in (plans | baselines.plans(lesion, allowed)).items()
        }

    errors = share_out(errors_for, held_out, progress, "Checking a held-out lesion")
    return {name: np.mean([one[name] for one in errors], axis=0) for name in errors[0]}
