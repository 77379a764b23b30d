"""`cmac-service excite`: design a motion that identifies an arm, and write it as CSV."""

import argparse
import csv
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from cmac_client.errors import BadInput
from cmac_service.cli.destinations import check_destination, check_plot

if TYPE_CHECKING:
    from cmac_service.kernels.jit import Matrix
    from cmac_service.model import Model
    from cmac_service.spec import Spec
    from cmac_service.spec.arm import Arm

CAUTIOUS = 0.25  # Of the limits.


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Declare the command's options."""
    parser.epilog = "The motion knows nothing of obstacles, or of the arm's own body. Look at --plot first."
    add, share = parser.add_argument, f"(default: {CAUTIOUS})"
    add("source", type=Path, metavar="FILE", help="a URDF or MJCF, a JSON or TOML spec, or a trained model")
    add("out", type=Path, nargs="?", metavar="OUT", help="the CSV to write (default: standard output)")
    add("--seconds", type=float, default=30.0, help="from 1 to 600 (default: 30)")
    add("--start", type=float, nargs="+", metavar="Q", help="where it begins and ends (default: the middle)")
    add("--reach", type=float, default=CAUTIOUS, help=f"of the way from the start to each end {share}")
    add("--pace", type=float, default=CAUTIOUS, help=f"of the top speeds and accelerations {share}")
    add(
        "--range",
        nargs=3,
        action="append",
        default=[],
        metavar=("JOINT", "LOW", "HIGH"),
        help="keep a joint within these ends; may be repeated",
    )
    add("--joints", nargs="+", metavar="NAME", help="a robot file's joints, in your loop's order")
    add("--rate", type=float, metavar="HZ", help="rows a second, for a robot's file (default: 1000)")
    add("--seed", type=int, default=0, help="another gives another motion")
    add("--plot", type=Path, metavar="FILE", help="draw the tool's path, as .png, .svg or .pdf")
    add(
        "--tool",
        type=float,
        nargs=3,
        default=(0.0, 0.0, 0.0),
        metavar=("X", "Y", "Z"),
        help="the point to draw, in m in the last link's frame (default: its origin)",
    )


def run(args: argparse.Namespace) -> int:
    """Design, write, and return the exit status."""
    from cmac_service.arm.excitation_limits import predicted_torques
    from cmac_service.excite import arm_network, excitation

    check_destination("OUT", args.out, [".csv"])
    check_plot(args.plot)
    ranges, source = _ranges(args.range), _read(args)
    network = arm_network(source)
    rows = excitation(
        source, args.seconds, args.start, ranges=ranges, reach=args.reach, pace=args.pace, seed=args.seed
    )
    if args.plot:
        from cmac_service.arm.excitation_plot import draw

        draw(network, rows, args.tool, args.plot)
    with args.out.open("w", encoding="utf-8", newline="") if args.out else nullcontext(sys.stdout) as file:
        _write(network.arm, rows, file)
    _summarise(network.arm, rows, predicted_torques(network, rows))
    return 0


def _ranges(given: list[list[str]]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for name, low, high in given:
        if name in ranges:
            raise BadInput(f"--range names {name!r} twice")
        try:
            ranges[name] = float(low), float(high)
        except ValueError:
            raise BadInput(f"--range takes a joint and two numbers, got {name} {low} {high}") from None
    return ranges


def _read(args: argparse.Namespace) -> "Spec | Model":
    from cmac_service.model import Model
    from cmac_service.spec import parse_spec
    from cmac_service.spec.robot_files import describe_robot

    suffix = args.source.suffix.lower()
    if suffix not in (".urdf", ".xml", ".mjcf", ".xacro"):
        if args.joints or args.rate is not None:
            raise BadInput("--joints and --rate go with a URDF or MJCF; a spec or a model has its own")
        return parse_spec(args.source) if suffix in (".json", ".toml") else Model.load(args.source)
    description = describe_robot(args.source, args.joints)
    guessed = dict.fromkeys(key for keys in description.guessed.values() for key in keys)
    if guessed:
        description.notes.append(
            f"the file does not state every {', '.join(guessed)}; `cmac-service spec` shows the guesses"
        )
    for note in description.notes:
        print(f"note: {note}", file=sys.stderr)
    return parse_spec(
        {"arm": description.spec["arm"] | ({} if args.rate is None else {"rate_hz": args.rate})}
    )


def _write(arm: "Arm", rows: "Matrix", file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["time", *(column["name"] for column in arm.expand()["inputs"])])
    writer.writerows([i / arm.rate_hz, *row.tolist()] for i, row in enumerate(rows))


def _summarise(arm: "Arm", rows: "Matrix", torques: "Matrix") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headers = "unit", "start", "lowest", "highest", "speed", "accel.", "torque"
    table = Table(Column("joint", overflow="fold"), *headers, box=box.SIMPLE, collapse_padding=True)
    for j, (joint, unit) in enumerate(zip(arm.joints, arm.units, strict=True)):
        q, v, a = rows[:, j :: len(arm.joints)].T
        numbers = (f"{value:.3g}" for value in (q[0], q.min(), q.max(), abs(v).max(), abs(a).max()))
        share = f"{torques[:, j].max() / joint.torque:.0%}" if joint.torque and torques.any() else "unknown"
        table.add_row(Text(joint.name), unit, *numbers, share)
    Console(stderr=True).print(
        table, "Move the arm to the start first. The motion knows nothing of obstacles, or of the arm itself."
    )
