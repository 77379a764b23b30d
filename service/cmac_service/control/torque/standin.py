"""A stand-in for a velocity sensor that has failed.

The caller's PD then has no damping, and pushes with kd times what the sensor does not read. The path decides
which sensor has failed: the position goes along with it, and the velocity agrees with neither. The desired
speed then stands in, which ends the push. So does the position's rate, which brings back some damping.

A feedback that is worked out beside a drive's own loop can show a push that the drive never gives. Cancelling
that leaves the joint behind by kd/kp times the unread speed. Half of that, on balance, ends the stand-in.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.records import Table, table_of, within
from cmac_service.control.torque.settings import Joint
from cmac_service.control.torque.signals import LONGEST_LAG_S, RATES_S, Rates
from cmac_service.kernels.jit import inner

SLOWEST = 0.01  # Of the top speed. Below it, sensors may differ by their noise.
SLOWEST_JUDGED = 0.05  # Below this share, a model's own error may leave the joint as far behind.
MENDED_S = 0.3  # Of motion in which the sensors agree, until the velocity is believed again.


class Standin:
    doubt_s: float  # For how long it has failed lately, up to MENDED_S.
    credit: float  # The integral of unread·(unread − 2·kp/kd·error) since it failed.
    unread: float  # What the measured velocity lacks, while it is in doubt.


Standins: TypeAlias = Annotated[Table[Standin], table_of(Standin)]


@inner
def stand_in(
    standin: Standin,
    joint: Joint,
    rates: Rates,
    velocity: float,
    error: float,
    inertia: float,
    late_s: float,
    dt: float,
) -> None:
    """Judge the measured `velocity`. The output acts `late_s` after it is read."""
    least, speed = SLOWEST * joint.top_speed, abs(rates.path)
    apart, adrift = abs(rates.velocity - rates.position), abs(rates.velocity - rates.path)
    lagging = LONGEST_LAG_S * abs(rates.desired_velocity - rates.velocity_error)
    goes_along = speed > least and rates.position * rates.path > speed**2 / 2
    has_failed = goes_along and min(apart, adrift) > max(speed / 2, lagging) + least
    agrees = apart < max(abs(rates.position) / 4, lagging) - least
    standin.doubt_s = min(max(standin.doubt_s + dt * has_failed - dt * agrees, 0.0), MENDED_S)
    # Damping that comes late excites a light joint, so that gets less of it.
    damping = inertia**2 / (inertia**2 + (joint.kd * (RATES_S + late_s)) ** 2)
    true = rates.path + RATES_S * rates.desired_velocity + damping * (rates.position - rates.path)
    is_borne_out = standin.credit > -((SLOWEST_JUDGED * joint.top_speed) ** 2) * MENDED_S
    standin.unread = unread = within(true - velocity, 3 * apart) * is_borne_out
    gained = unread * (unread - 2 * joint.kp / joint.kd * error) * dt
    standin.credit = standin.credit + gained if standin.doubt_s else 0.0
