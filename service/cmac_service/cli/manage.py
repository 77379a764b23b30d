"""The commands that manage a running server's models."""

import argparse
import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cmac_client.errors import BadInput, Unsupported
from cmac_service.cli.destinations import check_destination
from cmac_service.logs.fitting.identified import aligned, describe

if TYPE_CHECKING:
    from cmac_client.client import Client

_COLUMNS = ("name", "mode", "samples", "weights", "capacity", "lag", "shed", "streams")
# Keys of the status.
_BY_OUTPUT = ("tracking_error", "tracking_error_off", "tracking_baseline", "outside_torque", "residuals")
_SHADOW_HELP = "if this makes the model, start it in shadow mode: it learns, and outputs nothing"


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """The arguments of one of the commands."""
    if command != "list":
        parser.add_argument("name", help="the model's name")
    if command == "create":
        parser.add_argument("spec", type=Path, help="a JSON or TOML file")
        parser.add_argument("--shadow", action="store_true", help=_SHADOW_HELP)
    elif command == "configure":
        parser.add_argument(
            "changes",
            nargs="+",
            metavar="CHANGE",
            help="the edited spec's file, or settings such as contact=resist, kp=400,300 or torque.elbow=5",
        )
    elif command == "resume":
        parser.add_argument("--force", action="store_true", help="leave shadow mode despite wrong wiring")
    elif command == "recover":
        parser.add_argument("--back", type=int, default=1, help="2 takes the last but one of that name")
    elif command == "save":
        parser.add_argument("snapshot", nargs="?", help="keep it as a checkpoint of this name")
        parser.add_argument("--no-overwrite", action="store_true", help="refuse a name that is taken")
    elif command == "delete-checkpoint":
        parser.add_argument("snapshot", help="a name that `show` lists")
    elif command == "rollback":
        parser.add_argument("snapshot", help="a name that `show` lists; `undo` takes back the last rollback")
        parser.add_argument("--id", help="refuse unless it still has this id, as `show` lists it")
    elif command == "download":
        parser.add_argument("file", type=Path, help="where to write it")
        parser.add_argument(
            "--snapshot", default="latest", help="which one (default: the model as it is now)"
        )
    elif command == "upload":
        parser.add_argument("file", type=Path, help="a file from `download`, `fit` or `Model.save`")
        parser.add_argument(
            "--snapshot", default="uploaded", help="the checkpoint's name (default: uploaded)"
        )
        parser.add_argument("--restore", action="store_true", help="also switch an existing model to it")
        parser.add_argument("--shadow", action="store_true", help=_SHADOW_HELP)
    add_server_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the server's answer as JSON")


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `connect` reads."""
    url = os.environ.get("CMAC_URL") or "http://127.0.0.1:8000"
    parser.add_argument("--url", default=url, help="the server (default: CMAC_URL, or port 8000 on loopback)")
    parser.add_argument(
        "--token-file",
        type=Path,
        help="a file that holds the token (default: CMAC_TOKEN, or CMAC_TOKEN_FILE)",
    )
    parser.add_argument("--ca-file", type=Path, help="the authority to trust for an https:// URL")


def run(args: argparse.Namespace) -> int:
    """Carry out the command, and print the answer."""
    with connect(args) as client:
        answer, text = _perform(client, args)
    print(json.dumps(answer, indent=2) if args.json else text)
    return 0


def connect(args: argparse.Namespace) -> "Client":
    """A client for the server that the flags name."""
    from cmac_client.client import Client

    return Client(args.url, find_token(args.token_file), timeout=120, ca_file=args.ca_file)


def find_token(file: Path | None = None) -> str | None:
    """From the file, or else from CMAC_TOKEN, or else from the file that CMAC_TOKEN_FILE names."""
    if not file and (token := os.environ.get("CMAC_TOKEN")):
        return token
    path = file or os.environ.get("CMAC_TOKEN_FILE")
    return Path(path).read_text(errors="replace").strip() if path else None


def _perform(client: "Client", args: argparse.Namespace) -> tuple[Any, str]:
    """The answer, for programs and for people."""
    if args.command == "list":
        models = client.models()
        return {"models": models}, _table(_COLUMNS, models) if models else "no models"
    name = args.name
    match args.command:
        case "show":
            found: dict[str, Any] = {"status": client.status(name), "snapshots": client.snapshots(name)}
            found |= {"spec": client.spec(name, expanded=True), "parameters": _parameters(client, name)}
            return found, _show(**found)
        case "delete":
            client.delete(name)
            return {"deleted": name}, f"deleted {name}; `cmac-service recover {name}` brings it back"
        case "save":
            saved = client.save(name, args.snapshot, overwrite=not args.no_overwrite)
            return saved, f"saved {name} as {saved['name']}, with {saved['samples']} samples"
        case "delete-checkpoint":
            client.delete_snapshot(name, args.snapshot)
            return {"deleted": args.snapshot}, f"deleted the checkpoint {args.snapshot} of {name}"
        case "download":
            check_destination("download", args.file)
            client.download(name, args.file, args.snapshot)
            return {"file": str(args.file)}, f"wrote {args.file}"
        case "upload":
            client.upload(name, args.file, args.snapshot, restore=args.restore, mode=_new_mode(args))
            status = client.status(name)
            return status, f"stored {args.file} as the checkpoint {args.snapshot}; {_summary(status)}"
        case "create":
            from cmac_service.spec import parse_spec

            status = client.create(name, parse_spec(args.spec), mode=_new_mode(args))
        case "configure":
            status = client.configure(name, _changes(args.changes))
        case "resume":
            status = client.resume(name, force=args.force)
        case "recover":
            status = client.recover(name, back=args.back)
        case "rollback":
            status = client.restore(name, args.snapshot, id=args.id)
        case action:
            status = getattr(client, action)(name)
    return status, _summary(status)


def _changes(words: list[str]) -> dict[str, Any]:
    """From one file, or from words of the form KEY=VALUE and KEY.PART=VALUE."""
    from cmac_service.spec.reading import read_table

    if len(words) == 1 and ("=" not in words[0] or Path(words[0]).is_file()):
        return dict(read_table(Path(words[0])))
    changes: dict[str, Any] = {}
    for word in words:
        place, _, text = word.rpartition("=")
        key, has_part, part = place.partition(".")
        table = changes.setdefault(key, {}) if has_part else changes
        if not (key and text) or not isinstance(table, dict) or (part or key) in table:
            raise BadInput(f"each change is one KEY=VALUE, and no key comes twice; got {word!r}")
        values = [_value(entry.strip()) for entry in text.strip("[]").split(",")]
        table[part or key] = values if len(values) > 1 else values[0]
    return changes


def _value(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return None if text == "default" else text


def _parameters(client: "Client", name: str) -> dict[str, Any] | None:
    """None for a model that is not an arm."""
    try:
        return client.parameters(name) or None
    except Unsupported:
        return None


def _new_mode(args: argparse.Namespace) -> Literal["learning", "shadow"]:
    return "shadow" if args.shadow else "learning"


def _summary(status: dict[str, Any]) -> str:
    mode = "in shadow mode" if status["mode"] == "shadow" else status["mode"]
    why = f": {status['reason']}" if status["reason"] else ""
    holding = " and holding gravity" if status.get("holding") else ""
    return f"{status['name']} is {mode}{holding}, with {status['samples']} samples{why}"


def _unexplained(status: dict[str, Any]) -> str:
    lasting = status["unexplained"]
    load = "" if lasting["load_kg"] is None else f", like a load of {lasting['load_kg']:.2f} kg"
    return (
        f"for {lasting['seconds']:.0f} s{load}; if the robot has changed and nothing touches it, "
        f"run `cmac-service relearn {status['name']}`"
    )


def _show(
    status: dict[str, Any],
    snapshots: list[dict[str, Any]],
    spec: dict[str, Any],
    parameters: dict[str, Any] | None,
) -> str:
    by_output = {key: status[key] for key in _BY_OUTPUT if status.get(key)}
    facts = {key: value for key, value in status.items() if key not in ("storage", *_BY_OUTPUT)}
    facts |= {f"storage {key}": value for key, value in status["storage"].items()}
    if status.get("unexplained"):
        facts["unexplained"], by_output["unexplained"] = _unexplained(status), status["unexplained"]["torque"]
    facts["inputs"] = [column["name"] for column in spec["inputs"]]
    if spec["terms"]:
        facts["terms"] = (
            f"{len(spec['terms'])}, learned by {spec['learner']['kind']} (--json has the whole spec)"
        )
    outputs = [
        {"output": column["name"]} | {key: values[place] for key, values in by_output.items()}
        for place, column in enumerate(spec["outputs"])
    ]
    dated = [{**each, "snapshot": each["name"], "time": time.ctime(each["time"])} for each in snapshots]
    parts = [
        "\n".join(aligned([[key, _cell(value)] for key, value in facts.items()])),
        _table(("output", *by_output), outputs),
        "\n".join(describe(parameters)),
        _table(("snapshot", "kind", "samples", "time", "bytes", "id"), dated),
    ]
    return "\n\n".join(filter(None, parts))


def _table(columns: tuple[str, ...], rows: list[dict[str, Any]]) -> str:
    cells = [[key.upper() for key in columns], *([_cell(row[key]) for key in columns] for row in rows)]
    return "\n".join(aligned(cells))


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key} {_cell(entry)}" for key, entry in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_cell, value)) or "-"
    return "-" if value is None else f"{value:z.4g}" if isinstance(value, float) else str(value)
