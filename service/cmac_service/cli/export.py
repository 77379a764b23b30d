"""`cmac-service export`: write a model as a C header, an MJCF or a URDF."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cmac_client.errors import BadFile, BadInput, CmacError
from cmac_service.cli.destinations import check_destination
from cmac_service.cli.manage import add_server_arguments, connect

if TYPE_CHECKING:
    from cmac_service.model import Model


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model's file, or else its name on a server")
    add("out", type=Path, metavar="OUT", help="a .h for C, an .xml for MJCF, or a .urdf")
    add("--robot", type=Path, metavar="FILE", help="write this URDF or MJCF with new numbers, not a bare one")
    add("--name", help="what the header's names begin with (default: cmac)")
    add("--single", action="store_true", help="make the header compute in float, not in double")
    add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Write the file, all or nothing, and return the exit status."""
    from threadpoolctl import threadpool_limits

    from cmac_service.export.c.header import c_header
    from cmac_service.export.twin.writing import twin
    from cmac_service.storage.disk import replacing

    _check(args)
    model, notes = _load(args), list[str]()
    if args.out.suffix.lower() == ".h":
        text = c_header(model, "cmac" if args.name is None else args.name, single=args.single)
    else:
        with threadpool_limits(1, "blas"):  # As in a server. The last digits depend on the number of threads.
            text, notes = twin(model, args.out, args.robot)
    with replacing(args.out) as draft:
        draft.write_bytes(text.encode())
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"wrote {args.out}")
    return 0


def _check(args: argparse.Namespace) -> None:
    out, suffix = args.out, args.out.suffix.lower()
    if suffix not in (".h", ".xml", ".urdf"):
        raise BadInput(f"OUT's suffix chooses the form: .h for C, .xml for MJCF, or .urdf; got {out.name!r}")
    if suffix == ".h" and args.robot:
        raise BadInput("--robot goes with an .xml or a .urdf; a header needs only the model")
    if suffix != ".h" and (args.single or args.name is not None):
        raise BadInput("--name and --single go with a C header, OUT.h")
    check_destination("OUT", out, reads=[Path(args.model), args.robot])


def _load(args: argparse.Namespace) -> "Model":
    from cmac_service.model import Model

    path = Path(args.model)
    if path.is_file():
        return Model.load(path)
    if path.suffix == ".safetensors" or path.name != args.model:
        raise BadFile(f"there is no file {path}")
    with TemporaryDirectory() as folder, connect(args) as client:
        try:
            client.download(args.model, copy := Path(folder) / "model.safetensors")
        except CmacError as error:
            raise BadInput(f"there is no file {path}, and the server gave no such model: {error}") from None
        return Model.load(copy)
