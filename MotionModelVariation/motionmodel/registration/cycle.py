"""Demons for a whole breathing cycle at once: one template at the mean position, and its way into every phase.

Three things set it apart from registering pairs. A force is divided by the misfit that all phases have there, so noise
and streaks pull little. The smoothing gives way where tissue slides. And the fields are smoothed as patterns over the
cycle, each the more firmly the weaker it is, so the phases lend each other their evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motionmodel.registration.lattice import Box, invert, least_volume, resample, warp
from motionmodel.registration.membrane import PAIRS, relax
from motionmodel.threads import each

f4 = np.float32
FAINTEST_MM = 0.1
"""No pattern is smoothed more firmly than one of this size."""
SLIDING_SHEAR = 0.01
"""Past this RMS shear over the cycle, a link's tension stops growing."""
WEAKEST_LINK = 0.02
LEAST_VOLUME = 0.15
UNFOLDING_ROUNDS = 20
MOMENTUM = 0.5
DAMPING = 0.005
ROUNDS = 20
FLOOR = 0.5
"""This share of the typical misfit is added to each node's own, so that none is believed without limit."""


@dataclass(frozen=True)
class Tuning:
    stiffness: float
    least_noise: float
    """In the template's unit."""
    locking_stretch: float
    """Stretched or squeezed by this share of its length, a link stiffens steeply. That keeps tissue from folding."""


@dataclass
class Cycle:
    """Fields are [phase, 3, a, b, c] in mm, on the lattice."""

    lattice: Box
    forward: np.ndarray
    """The template's tissue at x is at x + forward[n](x) in phase n. The mean over phases is zero."""
    inverse: np.ndarray
    last_step: np.ndarray

    @classmethod
    def at_rest(cls, phases: int, lattice: Box) -> "Cycle":
        return cls(lattice, *np.zeros((3, phases, 3, *lattice.shape), f4))

    def on(self, lattice: Box) -> "Cycle":
        forward, inverse = (resample(fields, self.lattice, lattice) for fields in (self.forward, self.inverse))
        return Cycle(lattice, forward, inverse, np.zeros_like(forward))

    def pooled(self, group: np.ndarray) -> "Cycle":
        """The cycle of the mean positions of groups of phases, given each phase's group."""
        forward, inverse = (
            np.stack([fields[group == number].mean(0) for number in range(group.max() + 1)])
            for fields in (self.forward, self.inverse)
        )
        cycle = Cycle(self.lattice, forward, inverse, np.zeros_like(forward))
        cycle.finish()
        return cycle

    def to_phase(self, phase: int, template: np.ndarray, box: Box, onto: Box | None = None) -> np.ndarray:
        return warp(template, box, self.inverse[phase], self.lattice, onto)

    def to_template(self, phase: int, image: np.ndarray, box: Box) -> np.ndarray:
        return warp(image, box, self.forward[phase], self.lattice)

    def from_first(self, phase: int, onto: Box) -> np.ndarray:
        """[3, a, b, c]: how far the tissue at each sample of ``onto`` in phase 0 moves on the way to that phase."""
        return self.to_phase(0, self.forward[phase] - self.forward[0], self.lattice, onto)

    def improve(
        self,
        template: np.ndarray,
        residuals: Sequence[np.ndarray],
        box: Box,
        trust: np.ndarray,
        tuning: Tuning,
    ) -> None:
        """Take one step. ``residuals`` hold what each phase, carried to the template, shows beyond the mean of all.

        ``trust`` is from 0 to 1 on the lattice.
        """
        forces, tensor = _forces(template, residuals, box, self.lattice, trust, tuning.least_noise)
        patterns, sizes_mm = _patterns(self.forward, tensor, trust)
        parts, forces = np.tensordot(patterns, self.forward, 1), np.tensordot(patterns, forces, 1)
        links = _links(self.forward, self.lattice, tuning.locking_stretch)
        # Along an edge, or where there is none, only the neighbours say where to go.
        tensor[:3] += f4(DAMPING) * tensor[:3].sum(0) + f4(1e-4)
        firmness = (tuning.stiffness / (sizes_mm + FAINTEST_MM)).astype(f4)
        steps = each(lambda n: relax(tensor, firmness[n] * links, parts[n], forces[n], ROUNDS), range(len(parts)))
        self.last_step = np.tensordot(patterns.T, np.stack(steps), 1) + f4(MOMENTUM) * self.last_step
        self.forward += self.last_step
        self._invert(self.inverse - self.last_step, rounds=2)

    def finish(self) -> None:
        """Smooth away any cell that is close to folding, and make the inverses exact."""
        for _ in range(UNFOLDING_ROUNDS):
            crushed = np.any(each(lambda field: least_volume(field, self.lattice) < LEAST_VOLUME, self.forward), 0)
            if not crushed.any():
                break
            reach_mm = 2 * max(self.lattice.spacing_mm)
            near = resample(np.pad(crushed, (0, 1)), self.lattice, self.lattice, reach_mm) > 0
            self.forward = np.where(near, resample(self.forward, self.lattice, self.lattice, reach_mm), self.forward)
        self._invert(self.inverse, rounds=8)

    def _invert(self, guesses: np.ndarray, rounds: int) -> None:
        pairs = zip(self.forward, guesses)
        self.inverse = np.stack(each(lambda pair: invert(pair[0], self.lattice, pair[1], rounds), pairs))


def _forces(
    template: np.ndarray, residuals: Sequence[np.ndarray], box: Box, lattice: Box, trust: np.ndarray, least_noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each phase's −d∇T / σ², and the [6, a, b, c] ∇T∇Tᵀ / σ² that they share. σ² is the misfit around each node."""
    gradient = each(lambda axis: np.gradient(template, f4(box.spacing_mm[axis]), axis=axis), range(3))
    sums = np.array(each(lambda d: [resample(d * factor, box, lattice) for factor in (*gradient, d)], residuals))
    tensor = np.array(each(lambda pair: resample(gradient[pair[0]] * gradient[pair[1]], box, lattice), PAIRS))
    misfit = sums[:, 3].mean(0)
    weight = trust / (misfit + f4(FLOOR * np.median(misfit[trust >= 0.9 * trust.max()]) + least_noise**2 + 1e-20))
    return sums[:, :3] * -weight, tensor * weight


def _patterns(fields: np.ndarray, tensor: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[phase - 1, phase] principal patterns over the cycle, and the RMS size of each where there is structure."""
    count = len(fields)
    structure = tensor[:3].sum(0)
    weight = structure / (structure + structure[trust >= 0.9 * trust.max()].mean() + f4(1e-12))
    flat = (fields * np.sqrt(weight / (weight.sum() + f4(1e-12)))).reshape(count, -1)
    zero_mean = np.linalg.svd(np.eye(count) - 1 / count)[0][:, :-1]
    energy, turn = np.linalg.eigh(zero_mean.T @ (flat @ flat.T) @ zero_mean / count)
    return (zero_mean @ turn).T.astype(f4), np.sqrt(np.maximum(energy, 0))


def _links(fields: np.ndarray, lattice: Box, locking_stretch: float) -> np.ndarray:
    """[3, a, b, c] per mm². Shear weakens a link, in all phases alike. Stretching stiffens it."""
    links = np.zeros((3, *lattice.shape), f4)
    for axis, step_mm in enumerate(lattice.spacing_mm):
        slip = np.diff(np.delete(fields, axis, 1), axis=axis + 2)
        shear_squared = np.einsum("pcijk,pcijk->ijk", slip, slip) / (len(fields) * step_mm**2)
        strength = np.maximum(1 / np.sqrt(1 + shear_squared / SLIDING_SHEAR**2), WEAKEST_LINK)
        stretch = np.abs(np.diff(fields[:, axis], axis=axis + 1)).max(0) / step_mm
        strength += np.square(np.square(stretch / locking_stretch))
        np.moveaxis(links[axis], axis, 0)[:-1] = np.moveaxis(strength, axis, 0) / step_mm**2
    return links
