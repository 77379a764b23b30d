"""Move each model to the server that the proxy now routes its name to. Stop the robots first.

The admin token comes from CMAC_TOKEN. The old server keeps a moved model as a deleted one.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cmac_client import Client
from cmac_client.errors import UnknownModel


def rebalance(fleet: Client, servers: list[Client]) -> list[str]:
    """Returns the names that several servers hold. Only a person can tell which copy is the right one."""
    held = [(server, model["name"]) for server in servers for model in server.models()]
    copies = Counter(name for _, name in held)
    for server, name in held:
        if copies[name] == 1 and not is_reached(fleet, name):
            move(name, server, fleet)
            print(f"moved {name} from {server.url}")
    return [name for name, count in copies.items() if count > 1]


def is_reached(fleet: Client, name: str) -> bool:
    try:
        fleet.status(name)
    except UnknownModel:
        return False
    return True


def move(name: str, source: Client, target: Client) -> None:
    """With its mode and its named checkpoints."""
    checkpoints = [entry["name"] for entry in source.snapshots(name) if entry["name"] != "undo"]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model")
        source.download(name, file)
        target.upload(name, file, "moved")
        target.delete_snapshot(name, "moved")
        for checkpoint in checkpoints:
            if not checkpoint.startswith(("auto-", "saved-")):
                source.download(name, file, checkpoint)
                target.upload(name, file, checkpoint)
    source.delete(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proxy", help="the proxy's URL")
    parser.add_argument("servers", nargs="+", help="each server's own URL, old and new")
    args = parser.parse_args()
    if doubles := rebalance(Client(args.proxy), [Client(url) for url in args.servers]):
        sys.exit(f"several servers hold {', '.join(doubles)}: delete the wrong copies, and run this again")
