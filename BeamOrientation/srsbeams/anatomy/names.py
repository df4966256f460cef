"""Which structure is which organ, and which are targets."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from enginekit.errors import InputError
from srsbeams.settings import ORGANS, ROLES
from srsbeams.solids import Solid, box_cc

SIDES = {
    "left": "left|lt|lft|l|links|linke[rs]?|li|gauche|g|sinistro|sx|sin|izquierdo|izq|i|esquerdo|esq|lewe|lewy",
    "right": "right|rt|rgt|r|rechts|rechte[rs]?|re|droite?|dt|d|destro|dx|dex|derecho|der|dcho|direito|prawe|prawy",
}
KINDS = {
    "brainstem": "brainstem|brstem|bstem|hirnstamm|hersenstam|tronc(cerebral)?|tronco(encefalico|cerebral|encefalo)?"
    "|pien(mozgu)?",
    "chiasm": "(opt(ic)?)?(chiasma?|quiasma)(opt(ic|icum|ique|ico)?|ottico)?",
    "eye": "eye(ball|globe)?|globe|orbit|auge|bulbus(oculi)?|oeil|œil|ojo|occhio|olho|oog|oko",
    "nerve": "(opt(ic|ical)?(nerve?|nrv|n)|(nerve?|nrv|nerf|nervus|nervio|nervo|nerw|n)"
    "(opt(ic|ique|icus|ico)?|ottico|wzrokowy)|sehnerv|opti[ck]us|oogzenuw)",
    "body": "body(outline|contour)?|external|externe?|skin|outer(contour)?|(patient)?outline|patient|koe?rper"
    "|aussenkontur|contourexterne|cuerpo",
    "optics": "optic(al)?(structures?|pathways?|apparatus|system|nerves|nrvs)|optics|eyes|visualpathways?",
}
"""Matched against the whole name, so that margins, lenses and differences such as BRAIN - PTV are left out."""
TARGET_KINDS = ("PTV", "CTV", "GTV")
NOT_A_TARGET = re.compile(r"wall|ring|shell|minus|avoid|\s-\s*[pcg]tv|brain\W*[pcg]tv", re.IGNORECASE)
OFF_MIDLINE_MM = 5


@dataclass(frozen=True)
class Matching:
    roles: dict[str, Solid]
    """By the keys of ``ROLES``."""
    stand_ins: list[Solid]
    """Combined optic structures, to be spared where the separate organs are missing."""
    notes: list[str]


def find(solids: Sequence[Solid], name: str) -> Solid:
    """The structure of that name. Case does not count unless it tells two apart; the earlier file wins."""
    named = [solid for solid in solids if solid.name == name]
    named = named or [solid for solid in solids if solid.name.casefold() == name.strip().casefold()]
    if not named:
        files = ", ".join(dict.fromkeys(solid.source for solid in solids))
        choices = ", ".join(dict.fromkeys(solid.name for solid in solids if not solid.problem))
        raise InputError(f"{files}: there is no structure named '{name}'. Choose one of: {choices}.")
    solid = next((solid for solid in named if not solid.problem), named[0])
    if solid.problem:
        raise InputError(f"{solid.source}: the structure '{solid.name}' {solid.problem}. Correct it or choose another.")
    return solid


def target_kind(solid: Solid) -> str:
    """PTV, CTV or GTV, from its type or its name; empty for any other structure."""
    if NOT_A_TARGET.search(solid.name):
        return ""
    if solid.kind in TARGET_KINDS:
        return solid.kind
    named = re.match(r"[\W\d_]*(ptv|ctv|gtv|target|lesion|tumou?r|met(?![ah][^s]))", solid.name, re.IGNORECASE)
    if not named or solid.kind not in ("", "ORGAN"):
        return ""
    return named[1].upper() if named[1].upper() in TARGET_KINDS else "GTV"


def targets(solids: Sequence[Solid]) -> list[Solid]:
    """The usable targets, one of each name, PTVs first."""
    found = {solid.name: solid for solid in reversed(solids) if target_kind(solid) and not solid.problem}
    return sorted(found.values(), key=lambda solid: (TARGET_KINDS.index(target_kind(solid)), solids.index(solid)))


def match(solids: Sequence[Solid], corrections: Mapping[str, str]) -> Matching:
    """Match by name, then check left and right against position. ``corrections`` are taken as they are."""
    if unknown := corrections.keys() - ROLES.keys():
        raise InputError(f"There is no organ called '{min(unknown)}'. Choose from: {', '.join(ROLES)}.")
    named: dict[str, list[tuple[str, Solid]]] = {kind: [] for kind in KINDS}
    for solid in solids:
        kind, side = _read_name(solid.name)
        kind = "body" if solid.kind == "EXTERNAL" else kind
        role = f"{kind}_{side}" if side else kind
        if kind and not solid.problem:
            named[kind].append((side, solid))
        elif "open contour" in solid.problem and role in ROLES and role not in corrections:
            find(solids, solid.name)  # Raises unless another set has it whole: an organ must not go unspared.
    roles = {kind: named[kind][0][1] for kind in ("brainstem", "chiasm", "body") if named[kind]}
    central = next(iter(roles.values()), None)
    notes: list[str] = []
    for kind in ("eye", "nerve"):
        roles |= _sides(kind, named[kind], central, notes)
    roles |= {role: find(solids, name) for role, name in corrections.items() if name}
    roles = {role: roles[role] for role in ROLES if role in roles and corrections.get(role) != ""}
    missing = [role for role in ORGANS if role not in roles]
    combined = {solid.name: solid for _, solid in reversed(named["optics"])}
    stand_ins = list(combined.values()) if set(missing) - {"brainstem"} else []
    if missing:
        notes.append(f"Not found, so not spared or reported: {', '.join(ORGANS[role].lower() for role in missing)}.")
    notes += [f"'{solid.name}' is spared in place of the missing optic organs." for solid in stand_ins]
    return Matching(roles, stand_ins, notes)


def _read_name(name: str) -> tuple[str, str]:
    """The kind of organ and the side that a name states. Either may be empty."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    letters = re.sub(r"^\d+[\W_]+|^oar[\W_]+", "", letters)
    letters = re.sub(r"[^\w+]|_", "", letters)
    for kind, pattern in KINDS.items():
        if re.fullmatch(pattern, letters):
            return kind, ""
        for side, words in SIDES.items() if kind in ("eye", "nerve") else ():
            if re.fullmatch(f"({words})({pattern})|({pattern})({words})", letters):
                return kind, side
    return "", ""


def _sides(kind: str, named: list[tuple[str, Solid]], central: Solid | None, notes: list[str]) -> dict[str, Solid]:
    """The patient's left is +x. The midline is that of a central organ, or lies between the two."""
    xs = [_middle_x(solid) for _, solid in named]
    midline = _middle_x(central) if central else (min(xs, default=0) + max(xs, default=0)) / 2
    found: dict[str, Solid] = {}
    for (stated, solid), x in sorted(zip(named, xs), key=lambda pair: not pair[0][0]):
        lies = "" if abs(x - midline) < OFF_MIDLINE_MM else "left" if x > midline else "right"
        side = lies or stated
        if side and f"{kind}_{side}" not in found and box_cc(solid.bounds_lps) < 200:
            found[f"{kind}_{side}"] = solid
            if stated and side != stated:
                notes.append(f"'{solid.name}' lies on the patient's {side}, and is taken as the {side} one. Check it.")
    return found


def _middle_x(solid: Solid) -> float:
    return float(solid.bounds_lps[:, 0].mean())
