"""The states that a model can be in, and the calls and trips that lead from one to another."""

from typing import Any, Literal, NamedTuple, TypeAlias

from cmac_client.errors import BadFile
from cmac_client.wire import Flag

Mode: TypeAlias = Literal["learning", "frozen", "shadow", "tripped"]
Event: TypeAlias = Literal["freeze", "shadow", "resume", "trip", "hold"]


class State(NamedTuple):
    mode: Mode
    learns: bool
    output_on: bool
    flags: int  # Of every reply.
    holds: bool = False  # The output is off, but for an arm's static torque and its sound joints' motion.


LEARNING = State("learning", True, True, 0)
FROZEN = State("frozen", False, True, int(Flag.FROZEN))
SHADOW = State("shadow", True, False, int(Flag.SHADOW))
FROZEN_SHADOW = State("frozen", False, False, int(Flag.FROZEN | Flag.SHADOW))
TRIPPED = State("tripped", False, False, int(Flag.TRIPPED | Flag.SHADOW))
HOLDING = State("tripped", False, False, int(Flag.TRIPPED), holds=True)

# Only `resume` turns the output on. An event that is not listed changes nothing.
TRANSITIONS: dict[State, dict[Event, State]] = {
    LEARNING: {"freeze": FROZEN, "shadow": SHADOW, "trip": TRIPPED, "hold": HOLDING},
    FROZEN: {"resume": LEARNING, "shadow": SHADOW, "trip": TRIPPED, "hold": HOLDING},
    SHADOW: {"resume": LEARNING, "freeze": FROZEN_SHADOW},
    FROZEN_SHADOW: {"resume": LEARNING, "shadow": SHADOW},
    TRIPPED: {"resume": LEARNING, "shadow": SHADOW},
    HOLDING: {"resume": LEARNING, "shadow": SHADOW, "trip": TRIPPED},
}

_STILL_OFF = "it was in shadow mode, so the feedforward stays off until it is resumed"
_FORMAT_1_PROMISE = "Learning goes on by itself when it changes again"  # No trip ends by itself.
HELD = "The torque that holds the arm up stays on until the model is resumed"
WAY_OUT = "The feedforward stays off until the model is resumed"


class Modes(NamedTuple):
    """A state, and the message of the trip that has turned the output off, if one has."""

    state: State = LEARNING
    trip: str | None = None

    @property
    def reason(self) -> str | None:
        """Why the output is off, unless shadow mode says it all."""
        return self.trip or (_STILL_OFF if self.state == FROZEN_SHADOW else None)

    def after(self, event: Event, trip: str | None = None) -> "Modes":
        """The modes after `event`. A trip's message lasts until the output is on again."""
        state = TRANSITIONS[self.state].get(event, self.state)
        return Modes(
            state,
            None
            if state.output_on
            else trip or (self.trip and self.trip.replace(HELD, HELD if state.holds else WAY_OUT)),
        )

    def stored(self) -> dict[str, Any]:
        """JSON data for `restored`."""
        state = self.state
        return {"mode": state.mode, "output_on": state.output_on, "holding": state.holds, "reason": self.trip}


def restored(stored: Any) -> Modes:
    """The modes that were stored. Format 1 has only a mode and a reason, by name or as a pair."""
    if isinstance(stored, list) and len(stored) == 2:
        stored = {"mode": stored[0], "reason": stored[1]}
    if isinstance(stored, dict) and isinstance(reason := stored.get("reason"), str | None):
        output_on = stored.get("output_on", stored.get("mode") in ("learning", "frozen") and not reason)
        holds = stored.get("holding", False)
        for state in TRANSITIONS:
            if (state.mode, state.output_on, state.holds) == (stored.get("mode"), output_on, holds):
                has_trip = reason and not output_on and reason != _STILL_OFF
                return Modes(
                    state, reason.replace(_FORMAT_1_PROMISE, WAY_OUT) if reason and has_trip else None
                )
    raise BadFile(f"the stored mode is {stored!r:.120}; the modes are learning, frozen, shadow and tripped")
