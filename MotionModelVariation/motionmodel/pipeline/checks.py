"""That a course's fractions belong together, and in their result folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from enginekit.errors import InputError
from motionmodel.io.fraction import Fraction
from motionmodel.io.labels import has_gap
from motionmodel.sources import Source


def require_one_patient(inputs: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
    """By ID, from each fraction's name and record of inputs. A scanner's own IDs need not be those of DICOM."""
    first: dict[str, tuple[str, str]] = {}
    for name, record in inputs:
        if check := record.get("patient"):
            other, expected = first.setdefault(record["kind"], (name, check))
            if check != expected:
                raise InputError(f"{other} and {name} are scans of different patients: their IDs differ. Remove one.")


def patients_in(folders: Iterable[Path]) -> dict[str, set[str]]:
    """By kind of input, the ID checks of those folders that hold a fraction."""
    held = defaultdict(set)
    for folder in folders:
        with suppress(InputError):
            record = Fraction.open(folder).record["inputs"]
            if record.get("patient"):
                held[record["kind"]].add(record["patient"])
    return held


def require_own_folder(held: Mapping[str, set[str]], inputs: Iterable[Mapping[str, Any]], out: Path) -> None:
    """``held`` is ``patients_in`` the fractions that a job would replace."""
    for record in inputs:
        if (checks := held.get(record["kind"])) and record.get("patient") and record["patient"] not in checks:
            raise InputError(f"{out} holds another patient's results: their IDs differ. Choose another folder.")


def require_all_phases(sources: Sequence[Source]) -> None:
    """A day that has lost some phases seems to move less, and so to fit better, than it does."""
    labels = {one.name: [phase.label for phase in one.phases] for one in sources if one.kind == "images"}
    for (name, own), (other, all_of_them) in permutations(labels.items(), 2):
        if set(own) < set(all_of_them) and has_gap(own):
            missing = ", ".join(label for label in all_of_them if label not in own)
            raise InputError(
                f"{name} lacks phase {missing}, which {other} has. Export it again, or leave it out of both."
            )


def require_overlap(fractions: Mapping[str, Fraction], reference: str, name: str) -> None:
    """A volume from projections has the isocentre as its origin, so it need not overlap an image from elsewhere."""
    a, b = fractions[reference], fractions[name]
    if sum(one.record["inputs"]["kind"] == "projections" for one in (a, b)) == 1 and a.has_images and b.has_images:
        return
    if not b.grid.covers(a.grid.with_spacing(2 * a.grid.voxel_mm)).any():
        apart = np.linalg.norm(a.grid.centre_lps - b.grid.centre_lps)
        raise InputError(
            f"The grids of {name} and {reference} do not overlap: their centres are {apart:.0f} mm apart. "
            "Check that both are this patient's, and export them in one coordinate system."
        )
