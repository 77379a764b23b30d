"""Taking a tick in: checking its numbers, and making the rows that the network is asked about."""

import math
from typing import Annotated, TypeAlias

import numpy as np

from cmac_service.arm.friction import advance_memory, guess_memory
from cmac_service.control.law import AHEAD, BEFORE, DESIRED, EARLIER, HAS_AHEAD, OUTPUT
from cmac_service.control.records import Table, new_table, table_of, within
from cmac_service.kernels.jit import Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.simd import stack_floats
from cmac_service.spec import MAX_MAGNITUDE, Spec
from cmac_service.spec.control import ControlSettings

LONGEST_LEAD_S = 0.05  # A Taylor step that reaches further is worse than none.
CHECK_ONLY = -1  # In place of a gap.


class Place:
    """Where a joint's desired state is among the inputs. −1 is nowhere."""

    position: int
    velocity: int
    acceleration: int
    turn: float  # Of a periodic joint, or 0.


Places: TypeAlias = Annotated[Table[Place], table_of(Place)]


def find_places(spec: Spec, control: ControlSettings) -> Places:
    """The place of each output's joint."""
    places, index = new_table(Place, len(spec.outputs)), {c.name: k for k, c in enumerate(spec.inputs)}
    roles = {
        "position": control.positions,
        "velocity": control.velocities,
        "acceleration": control.accelerations,
    }
    for role, names in roles.items():
        places[role] = [index[name] for name in names] if names else -1
    turns = np.array([(column.max - column.min) * column.periodic for column in spec.inputs] + [0.0])
    places["turn"] = turns[places["position"]]
    return places


@inlined
def wrapped(place: Place, distance: float) -> float:
    """The short way round, on a periodic joint."""
    return distance - place.turn * math.floor(distance / place.turn + 0.5) if place.turn else distance


@kernel
def take_in(
    places: Places,
    states: Matrix,
    given: Matrix,
    rows: Matrix,
    signals: Matrix,
    before: Matrix,
    lengths: Vector,
    tick_s: float,
    payload: float,
    gap: int,
    lead: int,
    request: int,
) -> bool:
    """Move on by `gap` ticks, to the desired and the later state in `states`, and the `given` signals.

    If a number is not sane, return False and change nothing.
    """
    is_sane, inputs = True, states.shape[1]
    for i in range(inputs):
        is_sane &= abs(states[0, i]) <= MAX_MAGNITUDE
        is_sane &= abs(states[1, i]) <= MAX_MAGNITUDE or not request & HAS_AHEAD
    for signal in range(OUTPUT):
        for j in range(len(places) if request >> signal & 1 else 0):
            is_sane &= abs(given[signal, j]) <= MAX_MAGNITUDE
    if not is_sane or gap == CHECK_ONLY:
        return is_sane

    for signal in range(len(signals)):
        for j in range(len(places)):
            before[signal, j] = signals[signal, j]
            if signal < OUTPUT:
                signals[signal, j] = given[signal, j] if request >> signal & 1 else math.nan
    now = rows[DESIRED]
    for i in range(len(now)):
        rows[EARLIER, i], rows[BEFORE, i] = rows[BEFORE, i], now[i]
        now[i] = states[0, i] if i < inputs else payload if i == len(now) - 1 else now[i]
    if gap:
        _carry_memory(places, rows[BEFORE], now, inputs, lengths, gap * tick_s)
    else:
        guess_memory(lengths, now[inputs:], now[len(places) :])
    if lead or request & HAS_AHEAD:
        for i in range(len(now)):
            rows[AHEAD, i] = states[1, i] if i < inputs and request & HAS_AHEAD else now[i]
        lead_s = min(lead * tick_s, LONGEST_LEAD_S)
        if not request & HAS_AHEAD:
            _extrapolate(places, rows, now, rows[AHEAD], lead_s, gap * tick_s)
        _carry_memory(places, now, rows[AHEAD], inputs, lengths, lead_s)
    return True


@kernel
def look_ahead(
    places: Places, rows: Matrix, lengths: Vector, asked: Matrix, h: float, dt: float, stands: bool
) -> None:
    """Fill `asked` with the states `h` seconds after those in `rows`. If it `stands`, they are at rest."""
    inputs = rows.shape[1] - len(lengths) - (len(lengths) > 0)
    for i in range(rows.shape[1]):
        asked[BEFORE, i], asked[DESIRED, i], asked[AHEAD, i] = (
            asked[DESIRED, i],
            rows[DESIRED, i],
            rows[AHEAD, i],
        )
    for k in (DESIRED, AHEAD):
        if not stands:
            _extrapolate(places, rows, rows[k], asked[k], h, dt)
            _carry_memory(places, rows[k], asked[k], inputs, lengths, h)
            continue
        for place in places:
            asked[k, place.velocity] = asked[k, max(place.acceleration, place.velocity)] = 0.0
        guess_memory(lengths, asked[k][inputs:], asked[k][len(places) :])


@inner
def _carry_memory(places: Places, old: Vector, new: Vector, inputs: int, lengths: Vector, dt: float) -> None:
    """Friction's memory follows the desired motion, which has no noise."""
    travel = stack_floats(len(places))
    for j in range(len(places)):
        travel[j] = (old[places[j].velocity] + new[places[j].velocity]) * dt / 2
    advance_memory(lengths, new[inputs:], travel)


@inner
def _extrapolate(places: Places, rows: Matrix, now: Vector, ahead: Vector, h: float, dt: float) -> None:
    """A Taylor step of `h` seconds. The jerk is the milder of the last two, to ignore a jump."""
    for place in places:
        q, v, a = place.position, place.velocity, place.acceleration
        acceleration = jerk = 0.0
        if a >= 0:
            new, old = rows[DESIRED, a] - rows[BEFORE, a], rows[BEFORE, a] - rows[EARLIER, a]
            jerk = min(max(0.0, min(new, old)), max(new, old)) / dt if dt else 0.0
            acceleration, ahead[a] = now[a], within(now[a] + h * jerk, MAX_MAGNITUDE)
        ahead[v] = within(now[v] + h * (acceleration + h * jerk / 2), MAX_MAGNITUDE)
        if q >= 0:
            ahead[q] = within(now[q] + h * (now[v] + h * acceleration / 2), MAX_MAGNITUDE)
