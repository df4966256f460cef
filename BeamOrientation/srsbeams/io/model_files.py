"""A trained model as a folder: ``model.json``, the weights as plain arrays, and the lesions that it has seen."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from enginekit.folders import file_digest
from enginekit.output import require_whole
from enginekit.records import read_record, software_versions, write_record
from srsbeams.io.beam_tables import read_lesions, write_lesions
from srsbeams.networks.coding import ALL_INPUTS, DIGITS, OUTPUTS
from srsbeams.networks.network import Model, Network, Weights
from srsbeams.settings import MAX_BEAMS, NETWORKS

FORMAT_VERSION = 1
MAX_WEIGHT_BYTES = 256 << 20
DAMAGE = (
    ValueError,
    LookupError,
    OverflowError,
    TypeError,
    AttributeError,
    EOFError,
    FileNotFoundError,
    zipfile.BadZipFile,
    zlib.error,
)


def write_model(folder: Path, model: Model, facts: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {
        f"{name}.{part}": array
        for name, network in model.networks.items()
        for part, array in network.weights._asdict().items()
    }
    np.savez_compressed(folder / "weights.npz", **arrays)
    write_lesions(folder / "plans.csv", model.lesions)
    record = {
        "software": software_versions("scikit-learn", "numpy"),
        "synthetic": model.synthetic,
        "best": model.best,
        "lesions": len(model.lesions),
        **facts,
        "weights_sha256": file_digest(folder / "weights.npz"),
        "networks": {
            name: {"inputs": network.inputs, "ranges": network.ranges, "groups": network.groups}
            for name, network in model.networks.items()
        },
    }
    write_record(folder / "model.json", FORMAT_VERSION, record)


def read_model(path: Path) -> Model:
    """``path`` is the model's folder, or a file in it."""
    folder = path.parent if path.is_file() else path
    require_whole(folder)
    record = read_record(folder / "model.json", FORMAT_VERSION)
    if "networks" not in record:
        raise InputError(f"{folder / 'model.json'} is not a beam model. Choose a folder that `srsbeams train` wrote.")
    blamed = folder / "weights.npz"
    try:
        with zipfile.ZipFile(blamed) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        _require(unpacked <= MAX_WEIGHT_BYTES and file_digest(blamed) == record.get("weights_sha256"))
        with np.load(blamed, allow_pickle=False) as arrays:
            blamed = folder / "model.json"
            networks = {name: _network(name, entry, arrays) for name, entry in record["networks"].items()}
        _require(record["best"] in networks)
        count, synthetic, blamed = record["lesions"], record["synthetic"], folder / "plans.csv"
        model = Model(networks, record["best"], read_lesions(blamed)[0])
        _require(0 < len(model.lesions) == count and model.synthetic == synthetic)
    except DAMAGE:
        raise InputError(f"{blamed} is missing or damaged. Restore it from a backup, or train again.") from None
    return model


def _network(name: str, entry: dict[str, Any], arrays: Any) -> Network:
    weights = Weights(*(arrays[f"{name}.{part}"] for part in Weights._fields))
    inputs, ranges, groups = tuple(entry["inputs"]), np.array(entry["ranges"], float), np.array(entry["groups"])
    nets, size = (len(weights.hidden), MAX_BEAMS, 2), weights.hidden.shape[-1]
    shapes = [(*nets, DIGITS * len(inputs), size), (*nets, size), (*nets, size, OUTPUTS), (*nets, OUTPUTS)]
    _require(name in NETWORKS and set(inputs) <= set(ALL_INPUTS) and ranges.shape == (2, len(inputs)))
    _require([array.shape for array in weights] == shapes and all(np.isfinite(array).all() for array in weights))
    _require(groups.shape == (8,) and groups.dtype.kind == "i" and 0 <= groups.min() <= groups.max() < nets[0])
    return Network(inputs, ranges, groups, weights)


def _require(holds: object) -> None:
    if not holds:
        raise ValueError
