"""`demo`: a simulated arm learns its own dynamics through a server."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

import cmac_service
from cmac_client import Client
from cmac_client.errors import BadInput, Unsupported
from cmac_service.cli.destinations import check_destination, check_plot
from cmac_service.cli.manage import find_token
from cmac_service.cli.own_server import OwnServer

if TYPE_CHECKING:
    from arm_demo.trial import Trial

CYCLES, WATCHED_CYCLES = 10, 20
USUAL = {"torque": (1000.0, 2.0), "position": (125.0, 16.0)}  # The rate in Hz, and the delay in ms.
SLOWEST_TORQUE_HZ = 50
PUSH = 0.2  # Of the first joint's torque limit.
WATCHED_PORT = 8642  # The same at every run, so that an open dashboard finds the next one.


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Declare the command's arguments."""
    arm = parser.add_argument_group("the arm").add_argument
    arm("--robot", metavar="FILE", help="MJCF or URDF; or two, six, seven (the default)")
    arm("--command", choices=list(USUAL), default="torque", dest="takes", help="what the arm takes")
    arm("--rate", type=_within(20, 10_000), metavar="HZ", help="of the loop (default: 1000; position: 125)")
    arm("--delay", type=_within(0, 100), metavar="MS", help="of a command (default: 2; position: 16)")
    arm("--push", type=_within(0, 10_000), metavar="NM", help="in one more cycle (default: suits the arm)")
    arm("--payload", type=_within(0, 1000), metavar="KG", help="picked up half way (default: suits the arm)")
    arm(
        "--trajectory",
        choices=["cycle", "moves", "wander", "still"],
        default="cycle",
        help="a task that repeats (the default), moves to ever new targets, endless waves, or none",
    )
    arm(
        "--cycles",
        type=_within(1, 1000, int),
        metavar="N",
        help=f"of 4 s each (default: {CYCLES}, or {WATCHED_CYCLES} with --watch)",
    )
    arm("--seed", type=_within(0, 2**31, int), default=0, metavar="N", help="picks the motion and the noise")
    how = parser.add_argument_group("the run").add_argument
    how("--url", help="use this server, with the token in CMAC_TOKEN, in place of starting one")
    how("--ca-file", type=Path, metavar="FILE", help="the authority to trust for an https:// URL")
    how("--no-geometry", dest="geometry", action="store_false", help="tell the model of no links or payload")
    how("--compare", action="store_true", help="tune and run the controllers that you would use instead")
    how(
        "--cogging",
        action=argparse.BooleanOptionalAction,
        help="then run a linear motor beside iterative learning control (default: unless --robot is given)",
    )
    how("--realtime", action="store_true", help="follow the wall clock, through the client that never waits")
    how("--watch", action="store_true", help="run at the arm's own speed, and print the dashboard's address")
    out = parser.add_argument_group("the result").add_argument
    out("--json", action="store_true", help="print JSON, and nothing else, on standard output")
    out("--plot", type=Path, default=Path("cmac-demo.png"), metavar="FILE", help="default: %(default)s")
    out("--no-plot", dest="plot", action="store_const", const=None, help="save no plot")
    out("--animation", type=Path, metavar="FILE", help="save the arm against its reference, as .gif or .webp")


def run(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    if missing := [name for name in ("mujoco", "matplotlib") if find_spec(name) is None]:
        raise Unsupported(f"the demo needs {' and '.join(missing)}: pip install {' '.join(missing)}")
    check_plot(args.plot)
    check_destination("--animation", args.animation, [".gif", ".webp"])
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that the model is deleted.
    # The demo draws with matplotlib, and must not depend on a working OpenGL, which MuJoCo loads on import.
    os.environ["MUJOCO_GL"] = "disable"
    aside = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    out = aside if args.json else Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    with ExitStack() as stack:
        connect = _connector(args, stack)
        from arm_demo.animation import save_animation
        from arm_demo.axis import Axis
        from arm_demo.demo import Demo
        from arm_demo.plot import save_plot
        from arm_demo.report import introduce, report

        trial = _trial(args)
        introduce(trial, out)
        # The LMS rival runs in this process: its search would take minutes over a socket.
        new_model = cmac_service.Model if args.compare else None
        demo = Demo(trial, out, args.geometry)
        has_axis = args.robot is None if args.cogging is None else args.cogging
        axis = Axis(seed=args.seed) if has_axis else None
        outcome = demo.run(
            connect, realtime=args.realtime, watch=args.watch, compare_with=new_model, axis=axis
        )

    report(outcome, out)
    files = {"plot": (args.plot, save_plot), "animation": (args.animation, save_animation)}
    for kind, (path, save) in files.items():
        if path:
            save(outcome, path)
            out.print(f"Saved the {kind} as {path}")
    if args.json:
        print(json.dumps(outcome.as_json() | {kind: path and str(path) for kind, (path, _) in files.items()}))
    return 0


def _trial(args: argparse.Namespace) -> "Trial":
    from arm_demo.robot import load_robot
    from arm_demo.simulation import Conditions
    from arm_demo.trajectories import TRAJECTORIES
    from arm_demo.trial import Trial

    rate_hz, delay_ms = USUAL[args.takes]
    rate_hz, delay_ms = args.rate or rate_hz, delay_ms if args.delay is None else args.delay
    if args.takes == "torque" and rate_hz < SLOWEST_TORQUE_HZ:
        raise BadInput(f"torque commands need a --rate of at least {SLOWEST_TORQUE_HZ}, got {rate_hz:g}")
    conditions = Conditions(rate_hz, delay_ms / 1000, seed=args.seed)
    robot = load_robot(
        "seven" if args.robot is None else args.robot, conditions.delay_s + 0.5 / conditions.rate_hz
    )
    cycles = args.cycles or (WATCHED_CYCLES if args.watch else CYCLES)
    payload_kg = robot.payload_kg if args.payload is None else args.payload
    trajectory = TRAJECTORIES[args.trajectory](robot.space, args.seed)
    push_nm = float(f"{PUSH * robot.torque[0]:.2g}") if args.push is None else args.push
    return Trial(robot, conditions, trajectory, cycles, payload_kg, (cycles + 1) // 2, args.takes, push_nm)


def _connector(args: argparse.Namespace, stack: ExitStack) -> Callable[[], Client]:
    """Check the user's server at once, or start ours now and leave the wait for later."""
    if args.url is None:
        return stack.enter_context(OwnServer(WATCHED_PORT if args.watch else 0)).connect
    client = Client(args.url, find_token(), ca_file=args.ca_file)
    client.wait_ready(5)
    client.models()  # Fails on a wrong token.
    return lambda: client


def _within(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"expected {low} to {high}, got {text}")
        return value

    return number
