"""What the controller and its control law exchange at every tick."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from cmac_client.wire import Flag
from cmac_service.control.limiter import Limiters
from cmac_service.control.tracking import Meters
from cmac_service.kernels.jit import Matrix, Vector

BEFORE, DESIRED, AHEAD, EARLIER = range(
    4
)  # Of `rows`: the last tick, this one, the reply's, the last but one.

# Of `signals`. The caller gives the first five, which are NaN if it does not. The law fills the rest.
SIGNALS = (
    *("feedback", "velocity", "position", "applied", "used"),
    *("output", "predicted", "error", "outside_torque", "disturbance"),
)
FEEDBACK, VELOCITY, POSITION, APPLIED, USED, OUTPUT, PREDICTED, ERROR, OUTSIDE, DISTURBANCE = range(10)

# Bits of a request. The lowest say which signals the caller gave.
HAS_FEEDBACK, HAS_VELOCITY, HAS_POSITION, HAS_APPLIED, HAS_USED = (1 << row for row in range(OUTPUT))
HAS_AHEAD = 32
LEARN = 64  # The time since the last tick may make a sample.
OUTPUT_ON = 128
ADAPT = 256  # The observer runs.
RELEARNED = 512  # The weights have changed, and the predictions begin with a new one for the last tick.
HOLD = 1024  # After a trip: the output is the prediction alone, for an arm whose blamed joints stand still.

# Bits of a result: the reply's flags, and above them what the controller has to act on.
LIMITED, NOT_LEARNED, CONTACT = int(Flag.LIMITED), int(Flag.NOT_LEARNED), int(Flag.CONTACT)
SAMPLE, TRIP = 256, 512


class Exchange(NamedTuple):
    rows: Matrix  # The network's full rows.
    signals: Matrix  # A column for each joint.
    before: Matrix  # The signals of the last tick.
    limiters: Limiters
    meters: Meters


class Fault(NamedTuple):
    """A row of a supervisor's table."""

    message: str  # What is wrong with `{joint}`, and what to check.
    holds: bool = False  # Whether the static torque stays on after the trip: the output is not to blame.
    dwell: float = 1.0  # For how long the fault must show, in the supervisor's unit of time.
    moves_on: bool = False  # Whether the torque for the desired motion stays on too: a sensor is to blame.


class Law(Protocol):
    """What turns predictions and measurements into an output and samples, for one kind of command."""

    needs: tuple[str, ...]  # The signals that every step must have,
    refuses: tuple[str, ...]  # and those that none may.
    asked: Matrix  # The rows that the network is asked about: BEFORE, DESIRED and AHEAD.
    sample: Vector  # For the network to learn, after a result with `SAMPLE`.
    is_changed: bool  # The robot is, so the next sample that is learned overrules all before it.

    def prepare(self, gap: int, lead: int, request: int) -> None:
        """Finish `asked`, before the network reads them. `gap` ticks have passed, or 0 in a new run.

        With `HOLD`, they are at rest.
        """

    def advance(self, predicted: Matrix, gap: int, lead: int, request: int) -> int:
        """Fill the signals, and perhaps the sample. The last prediction is for the reply's tick."""

    def fault(self) -> Fault:
        """What is wrong and what to check, after a result with `TRIP`."""

    def restart(self) -> None:
        """Forget all but the adapted state."""

    def rearm(self) -> None:
        """Forget the evidence of faults, as the output is turned on."""

    def take_over(self, running: Any) -> None:
        """After `restart`: keep what a law of this kind has seen of the run, whatever its weights."""

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the adapted state, which outlives a run."""

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a `state`."""

    def status(self) -> dict[str, Any]:
        """Its own keys of a model's status."""
