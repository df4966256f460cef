"""The ``motionmodel`` command's arguments."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from pathlib import Path

from enginekit import NOTICE, VERSION
from enginekit.command import add_progress_option, run_command
from motionmodel import commands
from motionmodel.settings import ALIGNMENTS, METHODS, POSITIONS, RECONSTRUCTORS, SORTINGS


def main(argv: Sequence[str] | None = None) -> int:
    # Slicer sets this for its own ITK plug-ins, which crash the ITK inside a wheel.
    os.environ.pop("ITK_AUTOLOAD_PATH", None)
    return run_command(_parser(), argv)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "motionmodel", description="How a lung patient's PCA motion model changes from day to day.", epilog=NOTICE
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, job: Callable, summary: str, *options: Callable[[ArgumentParser], None]) -> ArgumentParser:
        command = choices.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.set_defaults(job=job)
        if name != "inspect":
            default = Path("demo-results") if name == "demo" else None
            command.add_argument(
                "--out",
                type=Path,
                metavar="DIR",
                default=default,
                required=not default,
                help="the folder for the results",
            )
        add_progress_option(command)
        for add_options in options:
            add_options(command)
        return command

    everything = _model_options, _projection_options, _compare_options
    add("demo", commands.demo, "run a built-in simulated course, from projections to verdict", *everything)

    run = add("run", commands.compare, "build every fraction of a course and compare them", *everything)
    run.add_argument(
        "paths", nargs=1, metavar="COURSE", help="a sub-folder per fraction, a DICOM export, or a course file"
    )

    build = add("build", commands.build, "build one fraction's motion model", _model_options, _projection_options)
    build.add_argument("scan", metavar="SCAN", help="phase images, a 4D file, or projections")

    phases = add("reconstruct", commands.reconstruct, "turn projections into phase images", *everything[:2])
    phases.add_argument("scan", metavar="SCAN", help="a scanner's export")

    compare = add("compare", commands.compare, "compare built fractions, or fields from any tool", *everything)
    compare.add_argument("paths", nargs="+", metavar="FOLDER", help="a built fraction, or a folder of dvf_*.nrrd")

    update = add("update", commands.update, "add a later day to a course's reference model")
    update.add_argument("results", metavar="RESULTS", help="a folder that run or compare wrote")
    update.add_argument("--with", dest="fraction", metavar="FRACTION", required=True, help="the day to add")

    cohort = add("cohort", commands.cohort, "run every patient of a study and average across them", *everything)
    cohort.add_argument("study", metavar="STUDY", help="a sub-folder per patient")
    cohort.add_argument("--jobs", type=int, metavar="N", help="patients at a time (default: as cores and memory allow)")
    cohort.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which must share the folders")

    inspect = add("inspect", commands.inspect, "list the fractions and phases that would be read")
    inspect.add_argument("paths", nargs="+", metavar="PATH")

    preview = add("preview", commands.preview, "write the exhale image on which to mark the tumour", *everything[:2])
    preview.add_argument("course", type=Path, metavar="COURSE")
    preview.add_argument("--reference-fraction", metavar="NAME", help="(default: the first)")

    sample = add("sample", commands.sample, "write the simulated course, with its tumour and true values")
    sample.add_argument("--images", action="store_true", help="phase images in place of projections")
    sample.add_argument("--small", action="store_true", help="coarser, and so quicker")
    sample.add_argument("--seed", type=_count, default=0, metavar="N", help="for the vessels, breaths and noise")
    return parser


def _model_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("each fraction").add_argument
    add("--method", choices=METHODS, help="paper is the published pipeline (default: robust; paper for reconstruct)")
    add("--reference-phase", type=_phase, metavar="auto|N", help="counted from 0 (default: auto, peak exhale)")
    add("--spacing", dest="spacing_mm", type=float, metavar="MM", help="(default: the images' own; 2 from projections)")


def _projection_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("projections").add_argument
    add("--phases", type=int, metavar="N", help="how many bins (default: 6)")
    add("--sorting", choices=SORTINGS, help="(default: phase)")
    add("--signal", metavar="FILE", help="a breathing signal to use in place of the shroud's")
    add(
        "--patient-position",
        type=str.upper,
        choices=POSITIONS,
        help="(default: the export's, or HFS if the anatomy agrees)",
    )
    add("--reconstructor", choices=RECONSTRUCTORS, help="rtk needs the rtk extra (default: builtin)")


def _compare_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("comparison").add_argument
    add("--reference-fraction", metavar="NAME", help="(default: the first)")
    add("--modes", type=int, metavar="K", help="how many modes make up the reference's model (default: 3)")
    add("--tolerance", dest="tolerance_mm", type=float, metavar="MM", help="for the verdict (default: 2)")
    default = "repeatable (default: bone, and tumour where one is given)"
    add("--alignment", dest="alignments", action="append", choices=ALIGNMENTS, help=default)
    add("--tumour", metavar="FILE", help="Slicer markups ROI, segmentation, mask or RTSTRUCT")
    add("--tumour-name", metavar="NAME", help="which structure, where the file holds several")
    add("--tumour-sphere", nargs=4, type=float, metavar=("L", "P", "S", "RADIUS"), help="in mm")


def _phase(text: str) -> int | None:
    return None if text == "auto" else _count(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)
