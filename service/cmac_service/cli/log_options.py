"""What `fit` and `evaluate` share: the options for reading logs, progress, and the report."""

import argparse
import json
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cmac_client.errors import BadInput, Unsupported
from cmac_service.logs.request import Request

if TYPE_CHECKING:
    from cmac_service.logs.fitting import Result
    from cmac_service.logs.source import Observer


def add_log_arguments(parser: argparse.ArgumentParser) -> None:
    formats = "CSV-like text, Parquet, .npy, .npz, .mat, ROS bags or MCAP"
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


def request_from(args: argparse.Namespace) -> Request:
    """Also refuse now what would otherwise fail after the work."""
    if args.plot:
        if args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise BadInput(f"--plot takes a .png, .svg or .pdf file, got {args.plot}")
        if find_spec("matplotlib") is None:
            raise Unsupported("--plot needs the plot extra: pip install 'cmac-service[plot]'")
        check_destination(args.plot, args)
    return Request(**{field.name: getattr(args, field.name) for field in fields(Request)})


def check_destination(path: Path, args: argparse.Namespace) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(
            f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}"
        )
    if any(path.resolve() == log.resolve() for log in args.paths):
        raise BadInput(f"{path} is one of the logs; write to another file")


def report(result: "Result", observer: "Observer", args: argparse.Namespace) -> None:
    from rich.console import Console

    from cmac_service.logs.report import show, summarise

    summary = summarise(result) | {"notes": observer.notes}
    if args.json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        show(summary, Console())
    if args.plot:
        from cmac_service.logs.plot import draw

        draw(result, args.plot)


def _positive(text: str) -> float:
    if not 1e-6 <= (value := float(text)) <= 1e9:
        raise argparse.ArgumentTypeError(f"expected a positive number of hertz, got {text}")
    return value
