"""Made-up patients, as contours: heads of varied size and tilt, with one to three lumpy lesions."""

from dataclasses import dataclass

import numpy as np

from enginekit.rtstruct import Structure

LESION_COUNT_SHARES = np.array([425, 98, 16]) / 539
REGION_SHARES = np.array([71, 95, 100, 102, 40, 27, 89, 93]) / 617
"""Both as in the clinic of Skrobala and Malicki."""
SKULL_MM = np.array([78.0, 97.0, 80.0])
BRAIN_MM = np.array([66.0, 83.0, 68.0])
NECK_MM = 140
CLEARANCE_MM = 2.0


@dataclass(frozen=True)
class Ellipsoid:
    centre: np.ndarray
    semi_axes: np.ndarray
    """[3, 3]: one in each column."""

    def moved(self, matrix: np.ndarray, shift: np.ndarray) -> "Ellipsoid":
        return Ellipsoid(matrix @ self.centre + shift, matrix @ self.semi_axes)

    def contours(self, slice_mm: float, lumps: np.ndarray | None = None) -> list[np.ndarray]:
        """Axial sections. ``lumps``, [2, 2], holds the size and phase of a twofold and a threefold wave in them."""
        shape = self.semi_axes @ self.semi_axes.T
        height, drift = np.sqrt(shape[2, 2]), shape[:2, 2] / shape[2, 2]
        first, last = (
            np.ceil((self.centre[2] - 0.995 * height) / slice_mm),
            (self.centre[2] + 0.995 * height) // slice_mm,
        )
        up = (np.arange(first, last + 1) * slice_mm - self.centre[2])[:, None, None]
        turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)[:, None]
        ring = np.hstack([np.cos(turn), np.sin(turn)])
        ring = ring @ np.linalg.cholesky(shape[:2, :2] - np.outer(drift, shape[:2, 2])).T
        radius = np.sqrt(1 - (up / height) ** 2)
        for waves, (size, phase) in enumerate([] if lumps is None else lumps, 2):
            radius = radius * (1 + size * np.cos(waves * turn + phase + up / height))
        xy = radius * ring + up * drift
        return list(np.concatenate([xy, np.broadcast_to(up, (*xy.shape[:2], 1))], axis=2) + self.centre)


@dataclass(frozen=True)
class SyntheticPatient:
    structures: tuple[Structure, ...]
    doses_gy: dict[str, float]
    """By target name."""
    beam_counts: dict[str, int]


def lesion_count(seed: int, number: int) -> int:
    return _first_draws(np.random.default_rng([seed, number]))[1]


def make_patient(seed: int, number: int, most_lesions: int = 3) -> SyntheticPatient:
    rng = np.random.default_rng([seed, number])
    organs, count = _first_draws(rng)
    lesions: list[Ellipsoid] = []
    for _ in range(min(count, most_lesions)):
        lesions.append(_lesion(rng, [*organs.values(), *lesions]))
    size = np.clip(rng.normal(1, 0.04) * rng.normal(1, 0.03, 3), 0.85, 1.15)
    matrix, shift = _rotation(rng.normal(0, [6, 2, 2])) * size, rng.uniform(-60, 60, 3)
    source = f"Synthetic patient {number}"
    structures = [Structure("BODY", _body(matrix, shift), "EXTERNAL", source=source)]
    for name, organ in organs.items():
        contours = organ.moved(matrix, shift).contours(1 if "Optic" in name else 2)
        structures.append(Structure(name, contours, "ORGAN", source=source))
    doses, counts = {}, {}
    for index, lesion in enumerate(lesions, 1):
        name, diameter = f"PTV_{index}", 2 * np.cbrt(abs(np.linalg.det(lesion.semi_axes)))
        lumps = rng.uniform(0, [0.08, 2 * np.pi], (2, 2))
        structures.append(Structure(name, lesion.moved(matrix, shift).contours(1, lumps), "PTV", source=source))
        # Larger lesions get less dose and more beams.
        doses[name] = float(np.clip(np.round(26 - diameter / 3 + rng.normal(0, 2.5)), 6, 24))
        counts[name] = int(np.clip(np.round(7.5 + diameter / 6 + rng.normal(0, 0.7)), 8, 14))
    return SyntheticPatient(tuple(structures), doses, counts)


def _first_draws(rng: np.random.Generator) -> tuple[dict[str, Ellipsoid], int]:
    return _organs(rng), 1 + rng.choice(3, p=LESION_COUNT_SHARES)


def _rotation(degrees: np.ndarray) -> np.ndarray:
    """About the vector ``degrees``, by its length."""
    angle = np.linalg.norm(degrees)
    cross = np.cross(np.eye(3), degrees / angle)
    return np.eye(3) + np.sin(np.radians(angle)) * cross + (1 - np.cos(np.radians(angle))) * cross @ cross


def _between(start: np.ndarray, stop: np.ndarray, radii: tuple[float, float]) -> Ellipsoid:
    half = (stop - start) / 2
    across = np.cross(half, [0.0, 1.0, 0.0] if abs(half[2]) > abs(half[1]) else [0.0, 0.0, 1.0])
    sideways = [radius * axis / np.linalg.norm(axis) for radius, axis in zip(radii, (across, np.cross(half, across)))]
    return Ellipsoid(start + half, np.column_stack([half, *sideways]))


def _organs(rng: np.random.Generator) -> dict[str, Ellipsoid]:
    """Around the middle of the brain, in a head of average size."""
    chiasm = rng.normal([0, -20, -23], 1.5)
    width = rng.normal(1, 0.07)
    organs = {
        "Brainstem": _between(rng.normal([0, 5, -8], 1.5), rng.normal([0, 18, -76], 2), (15 * width, 13 * width)),
        "OpticChiasm": Ellipsoid(chiasm, np.diag(rng.normal([9, 5, 2.6], [0.8, 0.5, 0.15]))),
    }
    apart, radius, (y, z) = rng.normal(31.5, 1.5), rng.normal(12, 0.5), rng.normal([-69, -30], 2)
    for side, sign in (("R", -1), ("L", 1)):
        eye = rng.normal([sign * apart, y, z], 0.5)
        organs[f"Eye_{side}"] = Ellipsoid(eye, np.eye(3) * radius * rng.normal(1, 0.015))
        back, thickness = eye + np.array([-3 * sign, radius - 1, 0]), rng.uniform(2.4, 3)
        organs[f"OpticNrv_{side}"] = _between(back, chiasm + np.array([5 * sign, -2, 0]), (thickness, thickness))
    return organs


def _lesion(rng: np.random.Generator, obstacles: list[Ellipsoid]) -> Ellipsoid:
    """Anywhere in one region of the brain that is clear of the organs and of other lesions."""
    region = rng.choice(8, p=REGION_SHARES)
    signs = np.array([1 if region & 1 else -1, 1 if region & 2 else -1, -1 if region & 4 else 1])
    surfaces = np.concatenate([contour for obstacle in obstacles for contour in obstacle.contours(3)])
    while True:
        volume_cc = np.clip(rng.lognormal(np.log(2.5), 1.1), 0.1, 25)
        radii = np.cbrt(750 * volume_cc / np.pi) * rng.lognormal(0, 0.12, 3)
        centre = signs * rng.uniform(0, BRAIN_MM)
        in_brain = np.linalg.norm(centre / (BRAIN_MM - radii.max())) < 1 and (centre[1] > -35 or centre[2] > -15)
        in_obstacle = any(np.linalg.norm(np.linalg.solve(o.semi_axes, centre - o.centre)) < 1 for o in obstacles)
        clear = np.linalg.norm(surfaces - centre, axis=1).min() > radii.max() + CLEARANCE_MM
        if in_brain and clear and not in_obstacle:
            return Ellipsoid(centre, _rotation(rng.normal(0, 90, 3)) * radii)


def _body(matrix: np.ndarray, shift: np.ndarray) -> list[np.ndarray]:
    """A dome, whose widest section goes on downward and narrows to the jaw and neck, where the scan stops."""
    dome = Ellipsoid(np.array([0.0, 0.0, -2.0]), np.diag(SKULL_MM)).moved(matrix, shift).contours(4)
    dome = dome[len(dome) // 2 :]
    middle = dome[0].mean(axis=0)
    lower = [
        middle + (dome[0] - middle) * (1 - 0.3 * (drop / NECK_MM) ** 2) - [0, 0, drop] for drop in range(NECK_MM, 0, -4)
    ]
    return lower + dome
