"""Restraint: a model that is still far off withholds its prediction p where none would have been better.

    withheld = 1 − 2·mean(n·p) / mean(p²),   n = applied + M̂·ë

n is the torque that the path needed. A first move cannot tell inertia from friction or gravity, and a guess
can be larger than all that a light task needs. Samples are true whatever the output is, so learning goes on.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.gate import FAR_OFF, Innovation
from cmac_service.control.records import Table, smoothed, table_of
from cmac_service.control.torque.settings import Joint
from cmac_service.kernels.jit import inner

MEAN_S = 0.3  # The memory of the means. The share follows in half of it, so that it cannot feed a swing.


class Restraint:
    agreement: float  # mean(n·p)
    power: float  # mean(p²)
    withheld: float


Restraints: TypeAlias = Annotated[Table[Restraint], table_of(Restraint)]


@inner
def restrain(
    restraint: Restraint,
    joint: Joint,
    errors: Innovation,
    predicted: float,
    needed: float,
    weight: float,
    dt: float,
) -> None:
    """The tick counts with the `weight` of a sample, so a hand that carries the arm is no evidence."""
    restraint.agreement = smoothed(restraint.agreement, needed * predicted, weight * dt, MEAN_S)
    restraint.power = smoothed(restraint.power, predicted**2, weight * dt, MEAN_S)
    harm = (restraint.power - 2 * restraint.agreement) / (restraint.power + errors.allowance**2)
    most = (weight > 0) * min(errors.wander / (FAR_OFF * errors.allowance) ** 2, joint.restrained)
    restraint.withheld = smoothed(restraint.withheld, most * min(max(harm, 0.0), 1.0), dt, MEAN_S / 2)
