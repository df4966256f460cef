"""What each command does with its options, and what it prints."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import srsbeams
from enginekit.command import Outcome
from enginekit.errors import InputError
from enginekit.progress import Progress
from srsbeams.figures import side_by_side
from srsbeams.settings import NETWORKS, NOT_FOR_TREATMENT, ROLES, SYNTHETIC_MODEL, Patient, Settings, Training

SETTING_OPTIONS = {
    "beams": "beam_count",
    "couch_positions": "couch_positions",
    "sparing": "sparing",
    "margin": "margin_mm",
    "machine": "machine",
}
HEADLINE_FIGURES = {
    "angle_error_deg": "Angle error (°)",
    "brainstem_max_percent": "Brain stem max (%)",
    "gradient_index": "Gradient index",
    "colliding_beams": "Colliding beams",
}
MOST_SKIPPED_SHOWN = 20


def suggest(options: Namespace, progress: Progress) -> Outcome:
    result = srsbeams.suggest(
        _patient(options),
        options.target,
        options.dose,
        options.out,
        model=options.model,
        network=options.network,
        edited=options.edited,
        others=_named_plans(options.plan),
        settings=_settings(options),
        progress=progress,
    )
    angles = [[title, *(f"{a:g}" for a in some)] for title, some in zip(("Gantry", "Couch"), result.beams.T)]
    return _comparison(
        result,
        f"Beams for {result.case.target.name} ({result.case.head.position}), in IEC 61217 degrees:\n{_aligned(angles)}",
    )


def compare(options: Namespace, progress: Progress) -> Outcome:
    plans = _named_plans([options.reference, *options.plan], first="reference")
    result = srsbeams.compare(
        _patient(options),
        options.target,
        options.dose,
        plans,
        options.out,
        settings=_settings(options),
        progress=progress,
    )
    return _comparison(result, f"Plans for {result.case.target.name}:")


def pool(options: Namespace, progress: Progress) -> Outcome:
    return _evaluation(srsbeams.pool(options.folders, options.out))


def train(options: Namespace, progress: Progress) -> Outcome:
    training = Training(tuple(dict.fromkeys(options.network or NETWORKS)), options.hidden, options.decay, options.seed)
    result = srsbeams.train(
        options.plans, options.out, training=training, settings=_settings(options), progress=progress
    )
    model, skipped = result.model, result.skipped
    errors = [[row["plan"], f"{row['angle_error_deg']:.1f}°"] for row in result.validation]
    lines = [f"Skipped {one.source}: {one.reason}" for one in skipped[:MOST_SKIPPED_SHOWN]]
    lines += [
        f"Trained with {len(model.lesions)} lesions; {len(skipped)} skipped, as listed in skipped.csv.",
        f"Mean angle error on the held-out patients:\n{_aligned(errors)}",
        f"The best network is {model.label(model.best)}.",
        *([SYNTHETIC_MODEL] if model.synthetic else []),
        f"Model: {result.folder}",
    ]
    data = {
        "out": str(result.folder),
        "best": model.label(model.best),
        "lesions": len(model.lesions),
        "validation": result.validation,
        "skipped": [[one.source, one.reason] for one in skipped],
    }
    return Outcome("\n".join(lines), data)


def evaluate(options: Namespace, progress: Progress) -> Outcome:
    settings = _settings(options)
    return _evaluation(
        srsbeams.evaluate(
            options.model, options.plans, options.out, doses=options.doses, settings=settings, progress=progress
        )
    )


def demo(options: Namespace, progress: Progress) -> Outcome:
    sizes = {"lesions": options.lesions, "held_out": options.held_out}
    return _evaluation(srsbeams.demo(options.out, **sizes, seed=options.seed, progress=progress))


def inspect(options: Namespace, progress: Progress) -> Outcome:
    found = srsbeams.inspect(options.paths)
    lines = []
    if found["structures"]:
        lines += [f"Targets: {', '.join(found['targets']) or 'none recognised'}"]
        lines += [f"{ROLES[role]}: {name or 'not found'}" for role, name in found["organs"].items()]
        lines += [f"All structures: {', '.join(found['structures'])}", *found["notes"]]
        lines += [f"Unusable: '{name}' {problem}." for name, problem in found["unusable"].items()]
    for plan in found["plans"]:
        lines.append(f"\n{plan['path']}: {plan['position']}, isocentres: {plan['isocentres']}, IEC 61217 degrees")
        rows = [["Beam", "Kind", "Gantry", "Couch"]]
        for beam in plan["beams"]:
            stop = f" to {beam['gantry_stop_deg']:g}" if beam["kind"] == "arc" else ""
            rows.append([beam["name"], beam["kind"], f"{beam['gantry_deg']:g}{stop}", f"{beam['couch_deg']:g}"])
        lines += [_aligned(rows), *([f"This plan {plan['problem']}."] if plan["problem"] else [])]
    return Outcome("\n".join([*lines, *(f"\n{path}: a dose" for path in found["doses"])]).strip(), found)


def sample(options: Namespace, progress: Progress) -> Outcome:
    path, target, dose_gy = srsbeams.sample(options.out)
    text = f"A synthetic patient: {path}\nTry it with --target {target} --dose {dose_gy:g}"
    return Outcome(text, {"path": str(path), "target": target, "dose_gy": dose_gy})


def _patient(options: Namespace) -> Patient:
    if unclear := [text for text in options.organ if "=" not in text]:
        raise InputError(f"--organ {unclear[0]} names no role. Write it as in --organ brainstem='Brain Stem'.")
    organs = dict(text.split("=", 1) for text in options.organ)
    others = options.other_target and tuple(filter(None, options.other_target))
    return Patient(options.structures, options.ct, organs, tuple(options.avoid), others, options.position)


def _named_plans(texts: list[str], first: str = "") -> dict[str, str]:
    """From NAME=FILE, or from FILE alone, which is then named after itself."""
    plans: dict[str, str] = {}
    for number, text in enumerate(texts, 1):
        name, _, path = ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        name = name or (first if number == 1 else "") or _name_of(Path(path))
        plans[f"{name} {number}" if name in plans else name] = path
    return plans


def _name_of(path: Path) -> str:
    from srsbeams.io.headers import read_header, without_identity

    header = read_header(path) if path.is_file() else None
    return without_identity(path.stem, [header] if header else [])


def _settings(options: Namespace) -> Settings:
    chosen = {name: getattr(options, option) for option, name in SETTING_OPTIONS.items() if option in options}
    if options.limits:
        from srsbeams.io.beam_tables import read_limits

        chosen["limits"] = read_limits(options.limits)
    return Settings(**chosen)


def _comparison(result: Any, heading: str) -> Outcome:
    table = _aligned(side_by_side([plan.row for plan in result.plans]))
    notes = "\n".join([*result.notes, NOT_FOR_TREATMENT, f"Report: {result.folder / 'report.html'}"])
    return Outcome(f"{heading}\n\n{table}\n\n{notes}", {"out": str(result.folder)})


def _evaluation(result: Any) -> Outcome:
    means = result.column("mean")
    shown = [key for key in HEADLINE_FIGURES if any(key in row for row in means)]
    table = [["Means", *map(HEADLINE_FIGURES.__getitem__, shown)]]
    table += [[row["plan"], *(f"{row[key]:.2f}" if key in row else "" for key in shown)] for row in means]
    notes = "\n".join([*result.notes, NOT_FOR_TREATMENT, f"Report: {result.folder / 'report.html'}"])
    return Outcome(f"{_aligned(table)}\n\n{notes}", {"out": str(result.folder)})


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows)
