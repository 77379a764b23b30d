"""`cmac-service serve`: read the settings, prepare the process, and run the server."""

import argparse
import atexit
import logging
import os
import sys
import threading
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue

from pydantic import ByteSize, ValidationError

from cmac_client.errors import BadInput
from cmac_service.api.settings import Settings
from cmac_service.hosting.limits import Limits

# A thread that runs Python keeps the GIL this long after the event loop asks for it. The default is 5 ms.
SWITCH_INTERVAL_S = 50e-6
WORKER_NICENESS = 5  # A third of the usual share of a busy core. Much less would starve learning under load.


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.usage = "%(prog)s [--host HOST] [--port PORT] [--data DATA] [more flags]"
    parser.epilog = "Each flag is also an environment variable: --max-rows is CMAC_MAX_ROWS. A flag wins."
    limits = parser.add_argument_group("limits")
    for key, field in Settings.model_fields.items():
        default = field.default.human_readable() if isinstance(field.default, ByteSize) else field.default
        note = f" (default: {default})" if isinstance(default, str | int | float) else ""
        group = limits if key in Limits.model_fields else parser
        group.add_argument(_flag(key), metavar=key.split("_")[-1].upper(), help=f"{field.description}{note}")


def run(args: argparse.Namespace) -> int:
    settings = _read_settings(args)
    _schedule(settings)
    _favour_this_thread()
    _start_logging(settings.log_level)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before numpy loads: its idle threads would spin.
    from cmac_service.api.server import serve
    from cmac_service.dashboard import pages, telemetry

    sys.setswitchinterval(SWITCH_INTERVAL_S)
    serve(settings, [pages.router, telemetry.router])
    return 0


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


def _favour_this_thread() -> None:
    """Threads started later learn, parse and save. Linux lets each have a niceness, so they give way."""
    if sys.platform != "linux":
        return
    niceness = os.getpriority(os.PRIO_PROCESS, 0) + WORKER_NICENESS

    def give_way(*_: object) -> None:
        sys.setprofile(None)
        os.setpriority(os.PRIO_PROCESS, 0, niceness)

    threading.setprofile(give_way)  # The one hook that reaches the threads of every pool as they start.


def _schedule(settings: Settings) -> None:
    """Threads started later inherit the CPUs but not the priority, so learning never outranks answering."""
    if not settings.cpus and not settings.priority:
        return
    if sys.platform != "linux":
        raise BadInput("--cpus and --priority need Linux")
    if settings.cpus:
        if not set(settings.cpus) <= (usable := os.sched_getaffinity(0)):
            raise BadInput(f"--cpus can choose among {sorted(usable)}, got {settings.cpus}")
        os.sched_setaffinity(0, settings.cpus)
    if settings.priority:
        try:
            os.sched_setscheduler(
                0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(settings.priority)
            )
        except PermissionError:
            raise BadInput(
                f"--priority needs CAP_SYS_NICE, or an rtprio limit of at least {settings.priority}"
            ) from None
