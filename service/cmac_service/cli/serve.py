"""`cmac-service serve`: read the settings, prepare the process, and run the server."""

import argparse
import atexit
import gc
import logging
import os
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue

from pydantic import ByteSize, ValidationError

from cmac_client.errors import BadInput
from cmac_service.api import scheduling
from cmac_service.api.settings import Settings
from cmac_service.hosting.limits import Limits


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """A flag for each of the settings."""
    parser.usage = "%(prog)s [--host HOST] [--port PORT] [--data DATA] [more flags]"
    parser.epilog = "Each flag is also an environment variable: --max-rows is CMAC_MAX_ROWS. A flag wins."
    limits = parser.add_argument_group("limits")
    for key, field in Settings.model_fields.items():
        default = field.default.human_readable() if isinstance(field.default, ByteSize) else field.default
        note = f" (default: {default})" if isinstance(default, str | int | float) else ""
        group = limits if key in Limits.model_fields else parser
        group.add_argument(_flag(key), metavar=key.split("_")[-1].upper(), help=f"{field.description}{note}")


def run(args: argparse.Namespace) -> int:
    """Serve until a signal. Returns the exit status."""
    settings = _read_settings(args)
    scheduling.pin(settings.cpus, settings.priority)
    scheduling.favour_this_thread()
    scheduling.allow_many_files()
    _start_logging(settings.log_level)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads: its idle threads would spin.
    gc.disable()  # Imports make next to no garbage, and collections would take a sixth of the start.
    from cmac_service.api.server import serve
    from cmac_service.dashboard import downloads, pages, telemetry

    gc.freeze()
    gc.enable()
    return serve(settings, [pages.router, telemetry.router, downloads.router])


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _read_settings(args: argparse.Namespace) -> Settings:
    flags = {key: value for key in Settings.model_fields if (value := getattr(args, key)) is not None}
    try:
        return Settings(**flags)
    except ValidationError as error:  # Its own text repeats the values, which may be tokens.
        fault = error.errors()[0]
        where = "".join(f"{_flag(str(key))} or CMAC_{str(key).upper()}: " for key in fault["loc"][:1])
        raise BadInput(where + fault["msg"].removeprefix("Value error, ")) from None


def _start_logging(level: str) -> None:
    """Through a thread, so that a slow reader of the log holds up no control loop."""
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[QueueHandler(records)])
    logging.getLogger("cmac_service").setLevel(level.upper())
    listener = QueueListener(records, logging.StreamHandler())
    listener.start()
    atexit.register(listener.stop)
