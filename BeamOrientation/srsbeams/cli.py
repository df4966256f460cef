"""The ``srsbeams`` command line: its options. Nothing heavy is imported until a job runs."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from enginekit import NOTICE, VERSION
from enginekit.command import add_progress_option, run_command
from srsbeams import commands
from srsbeams.settings import DEFAULT_TRAINING, DEFAULTS, MACHINES, NETWORKS, POSITIONS, ROLES

PLAN_HELP = "an RTDOSE, an RTPLAN, a table of beams, or the word template"
PLANS_HELP = "a folder of DICOM-RT plans with their structure sets, or a table with a row for each lesion"


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(build_parser(), argv)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "srsbeams", description=f"Gantry and couch angles (IEC 61217) for intracranial radiosurgery. {NOTICE}"
    )
    parser.add_argument("--version", action="version", version=VERSION)
    jobs = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(job: Callable, summary: str, out: str | None = "DIR", default: Path | None = None) -> Callable:
        one = jobs.add_parser(job.__name__, help=summary, description=summary)
        one.set_defaults(job=job)
        add_progress_option(one)
        if out:
            one.add_argument("--out", type=Path, metavar=out, required=not default, default=default, help="a folder")
        return one.add_argument

    add = command(commands.suggest, "suggest beams for one lesion, with or without a trained model")
    _lesion_options(add)
    add("--model", type=Path, help="a folder that `train` wrote; its proposal is shown, and refined")
    add("--network", choices=NETWORKS, help="which of the model's networks proposes (default: its best)")
    add("--edited", type=Path, metavar="CSV", help="your own beams, to compare with the suggestion and to export")
    add("--plan", action="append", default=[], metavar="[NAME=]FILE", help=f"to set beside it: {PLAN_HELP}")
    _beam_options(add)

    add = command(commands.compare, "compare plans for one lesion by DVH, RMS and gamma")
    _lesion_options(add)
    add("--reference", required=True, metavar="[NAME=]FILE", help=PLAN_HELP)
    add("--plan", action="append", default=[], metavar="[NAME=]FILE", help="the same, for each plan to compare with it")
    _machine_options(add)

    add = command(commands.pool, "means and RMS differences over several lesions' comparisons")
    add("folders", nargs="+", type=Path, metavar="RESULTS", help="folders that `compare` or `suggest` wrote")

    add = command(commands.train, "train the networks on past plans", "MODEL")
    add("plans", type=Path, metavar="PLANS", help=PLANS_HELP)
    add("--network", action="append", choices=NETWORKS, help="repeatable (default: all)")
    add("--hidden", type=int, default=DEFAULT_TRAINING.hidden_neurons, metavar="N", help="neurons (%(default)s)")
    add("--decay", type=float, default=DEFAULT_TRAINING.weight_decay, help="L2 penalty on the weights (%(default)s)")
    add("--seed", type=int, default=0, help="for the split, the first weights and the genetic search (%(default)s)")
    _limits_option(add)

    add = command(commands.evaluate, "set a model beside real plans, a template, the nearest plan and random beams")
    add("model", type=Path, metavar="MODEL", help="a folder that `train` wrote")
    add("plans", type=Path, metavar="PLANS", help=PLANS_HELP)
    add("--no-doses", dest="doses", action="store_false", help="angle errors only, in about a tenth of the time")
    _beam_options(add)

    add = command(commands.demo, "make a synthetic cohort, train on it and evaluate", default=Path("srsbeams-demo"))
    add("--lesions", type=int, default=617, metavar="N", help="to train on (%(default)s)")
    add("--held-out", type=int, default=52, metavar="N", help="lesions to evaluate on (%(default)s)")
    add("--seed", type=int, default=0, help="of the cohort and the training (%(default)s)")

    add = command(commands.inspect, "list the structures, matched organs and beams in files", None)
    add("paths", nargs="+", type=Path, metavar="PATH", help="one patient's DICOM-RT files, folders or segmentations")

    command(commands.sample, "write one synthetic patient's structure set")
    return parser


def _lesion_options(add: Callable) -> None:
    add("structures", nargs="+", type=Path, metavar="RTSTRUCT", help="structure sets, .seg.nrrd files or masks")
    add("--target", metavar="NAME", help="may be left out if there is only one")
    add("--dose", type=float, required=True, metavar="GY", help="the prescription")
    add("--ct", type=Path, help="a DICOM folder or an image file (default: water inside the body outline)")
    roles = ", ".join(ROLES)
    add("--organ", action="append", default=[], metavar="ROLE=NAME", help=f"correct a match; no NAME for none. {roles}")
    add("--avoid", action="append", default=[], metavar="NAME", help="a further structure to spare; repeatable")
    add("--other-target", action="append", metavar="NAME", help="treated in the same session (default: all others)")
    add("--position", choices=POSITIONS, help="of the patient (default: as the CT or plan says, or HFS)")


def _beam_options(add: Callable) -> None:
    add("--beams", type=int, metavar="N", help="2 to 14 (default: as the network proposes, or 12)")
    add("--couch-positions", type=int, default=DEFAULTS.couch_positions, metavar="N", help="at most (%(default)s)")
    add("--sparing", type=float, default=DEFAULTS.sparing, help="weight of the organs against spread (%(default)s)")
    _machine_options(add)


def _machine_options(add: Callable) -> None:
    add("--margin", type=float, default=DEFAULTS.margin_mm, metavar="MM", help="target to field edge (%(default)s)")
    add("--machine", choices=MACHINES, default=DEFAULTS.machine, help="6 MV beam data (%(default)s)")
    _limits_option(add)


def _limits_option(add: Callable) -> None:
    add("--limits", type=Path, metavar="CSV", help="collision-free sectors: couch_from,couch_to,gantry_from,gantry_to")
