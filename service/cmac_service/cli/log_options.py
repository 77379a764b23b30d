"""What `fit` and `evaluate` share: the options for reading logs, progress, and the report."""

import argparse
import json
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from cmac_service.cli.destinations import check_plot
from cmac_service.logs.request import Request
from cmac_service.logs.units import SIZES

if TYPE_CHECKING:
    from cmac_service.logs.fitting.commands import Result
    from cmac_service.logs.source import Observer


def add_log_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options that make a `Request`, and those of the report."""
    formats = "CSV-like text, Parquet, .npy, .npz, .mat, ROS bags, MCAP or a LeRobot dataset"
    parser.add_argument("paths", nargs="+", type=Path, metavar="LOG", help=formats)
    for side, example in (("inputs", "'q*' or 0-20"), ("outputs", "'tau*' or 21-27")):
        text = f"columns by name, glob or number from 0, such as {example}"
        parser.add_argument(f"--{side}", nargs="+", action="extend", default=[], metavar="GLOB", help=text)
    parser.add_argument("--json", action="store_true", help="print only JSON on stdout")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw to a .png, .svg or .pdf (plot extra)")
    add = parser.add_argument_group("reading").add_argument
    add("--time", metavar="COLUMN", help="the time column, or 'none' (default: one named like a time)")
    add(
        "--time-unit",
        choices=["s", "ms", "us", "ns", "days"],
        help="where neither its name nor its size tells",
    )
    add("--rate", type=_positive, metavar="HZ", help="rows a second, for a log with no time column")
    derive = "derive missing velocities and accelerations (default: for an arm)"
    add("--derive", action=argparse.BooleanOptionalAction, help=derive)
    add(
        "--cutoff", type=_positive, metavar="HZ", help="of the derivatives' filter (default: from the motion)"
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where the text does not tell")
    add("--variable", metavar="NAME", help="which array of a .mat or .npz, where their lengths differ")
    add = parser.add_argument_group("units and checks").add_argument
    add(
        "--command",
        dest="commands",
        choices=["torque", "position"],
        help="what the outputs command (default: the log tells)",
    )
    units = [unit for unit in SIZES if unit != "rpm"]
    add("--position-unit", choices=units, help="of the logged positions, where the header does not state it")
    constants = "Nm per ampere, where the outputs are motor currents: one for all joints, or one for each"
    add("--torque-constant", nargs="+", type=_factor, default=[], metavar="K", help=constants)
    scale = "multiply columns, as in 'tau2=-1' or 'qd*=0.01'"
    add("--scale", nargs="+", action="extend", type=_scaling, default=[], metavar="GLOB=FACTOR", help=scale)
    add("--force", action="store_true", help="go on although the log or the model fails a check")


def request_from(args: argparse.Namespace) -> Request:
    """Also refuse now what would otherwise fail after the work."""
    check_plot(args.plot, reads=args.paths)
    return Request(**{field.name: getattr(args, field.name) for field in fields(Request)})


def report(result: "Result", observer: "Observer", args: argparse.Namespace) -> None:
    """Print the result as a table or as JSON, and draw it if asked."""
    from rich.console import Console

    from cmac_service.logs.fitting.report import show, summarise

    summary = summarise(result) | {"notes": observer.notes}
    if args.json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        show(summary, Console())
    if args.plot:
        from cmac_service.logs.fitting.plot import draw

        draw(result, args.plot)


def _factor(text: str) -> float:
    if not 1e-9 <= abs(value := float(text)) <= 1e9:
        raise argparse.ArgumentTypeError(f"expected a factor from 1e-9 to 1e9, of either sign, got {text}")
    return value


def _scaling(text: str) -> tuple[str, float]:
    pattern, _, factor = text.rpartition("=")
    if not pattern:
        raise argparse.ArgumentTypeError(f"expected GLOB=FACTOR, got {text}")
    return pattern, _factor(factor)


def _positive(text: str) -> float:
    if not 1e-6 <= (value := float(text)) <= 1e9:
        raise argparse.ArgumentTypeError(f"expected a positive number of hertz, got {text}")
    return value
