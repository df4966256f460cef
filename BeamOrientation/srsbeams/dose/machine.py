"""A 6 MV beam as three Gaussian pencil kernels, each with a depth curve of its own.

The parameters in ``machines.json`` were fitted by ``Testing/benchmarks/beams_dose_fit.py`` to the tissue-phantom
ratios and output factors published by Mark Bangert and Martin Ensminger (DKFZ, e0404; MIT licence).
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

SAD_MM = 1000.0
MAX_DEPTH_MM = 512
DEPTHS_PER_MM = 8


@dataclass(frozen=True, eq=False)
class Machine:
    """Every array has one value per kernel: penumbra, near scatter, far scatter."""

    sigma_mm: np.ndarray
    weight: np.ndarray
    attenuation_per_mm: np.ndarray
    surface_deficit: np.ndarray
    build_up_per_mm: np.ndarray

    def depth_curves(self, depth_mm: np.ndarray) -> np.ndarray:
        """[..., 3]: w · exp(-μ d) · (1 - s · exp(-β d)) at water-equivalent depth d."""
        depth = np.asarray(depth_mm)[..., None]
        build_up = 1 - self.surface_deficit * np.exp(-self.build_up_per_mm * depth)
        return self.weight * np.exp(-self.attenuation_per_mm * depth) * build_up

    @cached_property
    def depth_table(self) -> np.ndarray:
        """The depth curves in steps that are too small to need interpolating."""
        return self.depth_curves(np.arange(MAX_DEPTH_MM * DEPTHS_PER_MM + 1) / DEPTHS_PER_MM).astype(np.float32)


@cache
def load_machine(name: str) -> Machine:
    fitted = json.loads(Path(__file__).with_name("machines.json").read_bytes())[name]
    return Machine(**{key: np.array(values) for key, values in fitted.items()})
