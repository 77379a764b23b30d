"""What is derived from a tick's measurements: smoothed rates of change, which the other parts only read."""

import math
from typing import Annotated, TypeAlias

from cmac_service.control.intake import Place, wrapped
from cmac_service.control.law import BEFORE, DESIRED, FEEDBACK, POSITION, VELOCITY, Exchange
from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.torque.settings import Joint
from cmac_service.kernels.jit import inner

RATES_S = 0.02  # Takes out a sensor's noise, and leaves an arm's motion.
LONGEST_LAG_S = 0.025  # Of any filter that leaves a feedback loop usable.
WILD = 4.0  # Times a limit or a top speed. Larger values say no more, and would linger in every mean.


class Rates:
    """Each is per second, and has passed the same low-pass."""

    path: float  # Of the desired position. Held targets move without a desired velocity.
    velocity: float  # The measured one.
    position: float  # The measured position's, or else the measured velocity.
    desired_velocity: float
    velocity_error: float
    feedback: float
    law: float  # Of the feedback that kp and kd would give.


RatesTable: TypeAlias = Annotated[Table[Rates], table_of(Rates)]


@inner
def follow(rates: Rates, joint: Joint, place: Place, exchange: Exchange, j: int, dt: float) -> None:
    """Take in the changes of joint `j` over the last `dt` seconds."""
    now, before, most = exchange.signals, exchange.before, WILD * joint.top_speed
    new, old = exchange.rows[DESIRED], exchange.rows[BEFORE]
    desired = (new[place.velocity] + old[place.velocity]) / 2
    path = wrapped(place, new[place.position] - old[place.position]) / dt if place.position >= 0 else desired
    velocity = (now[VELOCITY, j] + before[VELOCITY, j]) / 2
    moved = now[POSITION, j] - before[POSITION, j]
    position = velocity if math.isnan(moved) else wrapped(place, moved) / dt
    speeding = within(new[place.velocity] - old[place.velocity], most) / dt
    acceleration = within(now[VELOCITY, j] - before[VELOCITY, j], most) / dt
    feedback = within(now[FEEDBACK, j] - before[FEEDBACK, j], WILD * joint.limit) / dt
    law = joint.kp * within(path - position, most) + joint.kd * (speeding - acceleration)
    rates.path = smoothed(rates.path, within(path, most), dt, RATES_S)
    rates.velocity = smoothed(rates.velocity, within(velocity, most), dt, RATES_S)
    rates.position = smoothed(rates.position, within(position, most), dt, RATES_S)
    rates.desired_velocity = smoothed(rates.desired_velocity, speeding, dt, RATES_S)
    rates.velocity_error = smoothed(rates.velocity_error, speeding - acceleration, dt, RATES_S)
    rates.feedback = smoothed(rates.feedback, feedback, dt, RATES_S)
    rates.law = smoothed(rates.law, law, dt, RATES_S)
