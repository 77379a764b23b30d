"""`commission`: whether a model's running loop is fit to go live."""

import argparse
import json

from cmac_service.cli.manage import add_server_arguments, connect


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Declare the command's arguments."""
    parser.add_argument("name", help="the model's name; its loop must have moved every joint for some 10 s")
    add_server_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the server's answer as JSON")


def run(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    with connect(args) as client:
        report = client.commission(args.name)
    if args.json:
        print(json.dumps(report))
    else:
        for check in report["checks"]:
            print(f"{'ok  ' if check['passed'] else 'FAIL'}  {check['name']:12}  {check['message']}")
        fit = f"is fit to go live: cmac-service resume {args.name}"
        print(f"\n{args.name!r} {fit if report['fit'] else 'is not fit to go live'}")
    return 0 if report["fit"] else 1
