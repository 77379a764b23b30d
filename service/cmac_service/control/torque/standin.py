"""A stand-in for a velocity sensor that has failed.

The caller's PD then has no damping, and pushes with kd times what the sensor does not read. The path decides
which sensor has failed: the position goes along with it, and the velocity agrees with neither. The desired
speed then stands in, which ends the push. So does the position's rate, which brings back some damping.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.records import Table, table_of, within
from cmac_service.control.torque.settings import Joint
from cmac_service.control.torque.signals import LONGEST_LAG_S, RATES_S, Rates
from cmac_service.kernels.jit import inner

SLOWEST = 0.01  # Of the top speed. Below it, sensors may differ by their noise.
MENDED_S = 0.3  # Of motion in which the sensors agree, until the velocity is believed again.


class Standin:
    doubt_s: float  # For how long it has failed lately, up to MENDED_S.
    unread: float  # What the measured velocity lacks, while it is in doubt.


Standins: TypeAlias = Annotated[Table[Standin], table_of(Standin)]


@inner
def stand_in(
    standin: Standin, joint: Joint, rates: Rates, velocity: float, inertia: float, late_s: float, dt: float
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
    standin.unread = within(true - velocity, 3 * apart)
