"""`cmac-service fit`: learn a model from logs, score it, and keep it."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cmac_client.errors import BadInput
from cmac_service.cli.destinations import check_destination
from cmac_service.cli.log_options import add_log_arguments, report, request_from
from cmac_service.cli.manage import add_server_arguments, connect

if TYPE_CHECKING:
    from cmac_client.client import Client
    from cmac_service.model import Model

_CHECKPOINT = "fitted"


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Declare the command's options."""
    add_log_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    add("--spec", type=Path, metavar="FILE", help="a JSON or TOML spec (default: derived from the data)")
    add("--robot", type=Path, metavar="FILE", help="a URDF or MJCF file, for its geometry and limits")
    add("--joints", nargs="+", metavar="NAME", help="the robot's joints that the log holds, in its order")
    add("--save-spec", type=Path, metavar="FILE", help="write the spec, as JSON")
    add("--save", type=Path, metavar="FILE", help="write the model, which has learned every row")
    add("--upload", metavar="NAME", help="put the model on a server, in shadow mode")
    add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Fit, write what was asked for, and return the exit status."""
    from threadpoolctl import threadpool_limits

    from cmac_service.cli.log_progress import ConsoleObserver
    from cmac_service.logs.fitting.commands import RobotFile, fit
    from cmac_service.spec import parse_spec

    request = request_from(args)
    if args.robot and args.spec:
        raise BadInput(
            "give --robot or --spec; `cmac-service spec FILE` writes a spec that holds the geometry"
        )
    if args.joints and not args.robot:
        raise BadInput("--joints chooses among a robot file's joints; give --robot too")
    spec = parse_spec(args.spec) if args.spec else args.robot and RobotFile(args.robot, args.joints)
    check_destination("--save", args.save, reads=[*args.paths, args.robot, args.spec])
    check_destination("--save-spec", args.save_spec, reads=[*args.paths, args.robot])
    if args.save_spec and args.save_spec.suffix.lower() == ".toml":
        raise BadInput(f"--save-spec writes JSON; name the file {args.save_spec.with_suffix('.json')}")
    client = connect(args) if args.upload else None
    if client:
        client.models()  # An absent server or a wrong token shows before the work, not after it.
    # The learner already runs a matrix product on each core, and BLAS's own threads would fight it.
    with ConsoleObserver() as observer, threadpool_limits(1, "blas"):
        result = fit(request, spec, observer)
    if args.save_spec:
        args.save_spec.write_text(json.dumps(result.written_spec, indent=2) + "\n")
    # Without geometry a poor fit may be the best there is. With it, the log contradicts the robot.
    has_failed, arm = result.failures and not args.force, result.model.spec.arm
    is_withheld = args.save and has_failed and arm and arm.has_geometry
    if args.save and not is_withheld:
        result.save(args.save)
    report(result, observer, args)
    if is_withheld or (client and has_failed):
        raise BadInput(
            f"not {'saved' if is_withheld else 'uploaded'}, since the model failed its checks: "
            f"{result.failures[0]}; --force goes on regardless"
        )
    if client:
        with client:
            print(_upload(client, args.upload, result.model), file=sys.stderr)
    return 0


def _upload(client: "Client", name: str, model: "Model") -> str:
    """A model that has learned may be driving an arm, so it is never replaced unasked."""
    samples = {each["name"]: each["samples"] for each in client.models()}.get(name)
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        if samples == 0:
            client.shadow(name)
        client.upload(name, path, _CHECKPOINT, restore=samples == 0, mode="shadow")
    if samples:
        return (
            f"{name!r} has already learned {samples} samples and is unchanged. "
            f"To switch to the fitted model: cmac-service rollback {name} {_CHECKPOINT}"
        )
    return (
        f"Uploaded as {name!r} to {client.url}, in shadow mode. "
        f"Run your loop for 10 s, and then check it: cmac-service commission {name}"
    )
