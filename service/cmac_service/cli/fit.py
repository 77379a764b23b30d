"""`cmac-service fit`: learn a model from logs, score it, and keep it."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cmac_client.errors import BadInput
from cmac_service.cli.log_options import add_log_arguments, check_destination, report, request_from
from cmac_service.cli.manage import add_server_arguments, connect

if TYPE_CHECKING:
    from cmac_client.client import Client
    from cmac_service.model import Model

_CHECKPOINT = "fitted"


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_log_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    add("--spec", type=Path, metavar="FILE", help="a JSON or TOML spec (default: derived from the data)")
    add("--save-spec", type=Path, metavar="FILE", help="write the spec, as JSON")
    add("--save", type=Path, metavar="FILE", help="write the model, which has learned every row")
    add("--upload", metavar="NAME", help="put the model on a server under this name")
    add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from threadpoolctl import threadpool_limits

    from cmac_service.cli.log_progress import ConsoleObserver
    from cmac_service.logs.fitting import fit
    from cmac_service.spec import parse_spec

    request = request_from(args)
    spec = parse_spec(args.spec) if args.spec else None
    for path in filter(None, (args.save, args.save_spec)):
        check_destination(path, args)
    if args.save_spec and args.save_spec.suffix.lower() == ".toml":
        raise BadInput(f"--save-spec writes JSON; name the file {args.save_spec.with_suffix('.json')}")
    client = connect(args) if args.upload else None
    if client:
        client.models()  # An absent server or a wrong token shows before the work, not after it.
    # The learner already runs a matrix product on each core, and BLAS's own threads would fight it.
    with ConsoleObserver() as observer, threadpool_limits(1, "blas"):
        result = fit(request, spec, observer)
    if args.save_spec:
        written = result.derived_spec or result.model.spec.model_dump(mode="json")
        args.save_spec.write_text(json.dumps(written, indent=2) + "\n")
    if args.save:
        result.model.save(args.save)
    report(result, observer, args)
    if client:
        with client:
            print(_upload(client, args.upload, result.model), file=sys.stderr)
    return 0


def _upload(client: "Client", name: str, model: "Model") -> str:
    """A model that has learned may be driving an arm, so it is never replaced unasked."""
    samples = {each["name"]: each["samples"] for each in client.models()}.get(name)
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        client.upload(name, path, _CHECKPOINT, restore=samples == 0)
    if samples:
        return (
            f"{name!r} has already learned {samples} samples and is unchanged. "
            f"To switch to the fitted model: cmac-service rollback {name} {_CHECKPOINT}"
        )
    return f"Uploaded as {name!r} to {client.url}."
