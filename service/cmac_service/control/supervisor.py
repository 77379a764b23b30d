"""The supervisor: signs that the output does harm, or that the signals it learns from are false.

It sees the caller's signals and the output, and its thresholds come from the spec. It knows nothing of
predictions, weights or residuals. With f the feedback and o the output, it keeps the means of f², f·o and o²,
once as they are and once of their changes. A hand moves f alone, so it shows in only one of the two.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.settings import Joint, Joints
from cmac_service.control.signals import WILD, Rates
from cmac_service.kernels.jit import Matrix, inlined

OPPOSED, REVERSED, RUNAWAY, OSCILLATION, VELOCITY, POSITION, SIGN = range(7)
PROOFS = (1.0, 4.0, 0.5, 3.0, 1.0, 1.0, 2.0)  # How many times `proof_s` each must last.
_WRONG_SIGN = "Check that your controller applies feedback + feedforward, in the order of the spec's joints"
FAULTS = (
    "worse than feedback alone: the feedback of {joint} spent more on cancelling the feedforward than the motion "
    "needed. Check the load and the order of the joints, and roll back or reset a model that has learned wrong data",
    f"wrong sign or overload: the feedback of {{joint}} was about twice the feedforward. {_WRONG_SIGN}",
    f"wrong sign or overload: the feedback of {{joint}} grew with the feedforward. {_WRONG_SIGN}, and that "
    "nothing is in the way",
    "oscillation: the feedback of {joint} kept swinging. Check that your controller is stable alone, and its delay",
    "dead or wrong sensor: the velocity of {joint} did not follow the desired motion, and the feedback did not "
    "show it. Check the sensor, its sign and unit, and the order of the joints",
    "dead or wrong sensor: the position of {joint} did not follow the desired motion, and the feedback did not "
    "show it. Check the sensor, its sign and unit, and the order of the joints",
    "dead or wrong sensor: the feedback of {joint} had the opposite sign to its tracking error. "
    "Check the signs of the feedback and of the velocity that you pass",
)

MEAN_S = 0.4  # The memory of every mean.
TREND_S = 1.0  # A change is a signal less its low-pass over this time,
SWING_S = 0.05  # and a swing less its low-pass over this one.
WORSE = 2.0  # f² over (f + o)², which is about what the feedback alone would be.
ALIKE = 0.35  # (f − o)² over f². It is 1/4 for a good model with the wrong sign, and 0 in a runaway.
NOTABLE = (
    0.1  # The share of the whole arm's squared error under feedback alone, below which a joint's is no fault.
)
MOVING = 0.05  # The share of its top speed at which a joint must be seen to move.
ADRIFT = 0.8  # A sensor's squared error over the squared desired speed. It is 1 for a dead one.
UNSEEN = 0.2  # The share of that error's square that the feedback shows, at most.


class Limits:
    """`spec.control.SupervisorSettings`, for kernels."""

    proof_s: float
    least_error: float
    runaway: float
    oscillation: float


class Evidence:
    trend_f: float
    trend_o: float
    level_ff: float
    level_fo: float
    level_oo: float
    change_ff: float
    change_fo: float
    change_oo: float
    center: float  # Of the feedback's swing,
    swing: float  # and its mean square.
    path: float  # Mean squares, in the velocity's unit: the desired speed,
    velocity: float  # each sensor's difference from it,
    position: float
    shown: float  # and the difference that the feedback shows.


LimitsTable: TypeAlias = Annotated[Table[Limits], table_of(Limits)]
EvidenceTable: TypeAlias = Annotated[Table[Evidence], table_of(Evidence)]


@inlined
def gather(seen: Evidence, joint: Joint, rates: Rates, feedback: float, output: float, dt: float) -> None:
    """Add `dt` seconds to a joint's means."""
    f, o = within(feedback, WILD * joint.limit), within(output, WILD * joint.limit)
    seen.level_ff = smoothed(seen.level_ff, f * f, dt, MEAN_S)
    seen.level_fo = smoothed(seen.level_fo, f * o, dt, MEAN_S)
    seen.level_oo = smoothed(seen.level_oo, o * o, dt, MEAN_S)
    seen.center = smoothed(seen.center, f, dt, SWING_S)
    seen.swing = smoothed(seen.swing, within(f - seen.center, joint.scale / 2) ** 2, dt, MEAN_S)
    seen.trend_f, seen.trend_o = (
        smoothed(seen.trend_f, f, dt, TREND_S),
        smoothed(seen.trend_o, o, dt, TREND_S),
    )
    f, o = f - seen.trend_f, o - seen.trend_o
    seen.change_ff = smoothed(seen.change_ff, f * f, dt, MEAN_S)
    seen.change_fo = smoothed(seen.change_fo, f * o, dt, MEAN_S)
    seen.change_oo = smoothed(seen.change_oo, o * o, dt, MEAN_S)
    seen.path = smoothed(seen.path, rates.path**2, dt, MEAN_S)
    seen.velocity = smoothed(seen.velocity, (rates.path - rates.velocity) ** 2, dt, MEAN_S)
    seen.position = smoothed(seen.position, (rates.path - rates.position) ** 2, dt, MEAN_S)
    seen.shown = smoothed(seen.shown, (rates.feedback / joint.kp) ** 2, dt, MEAN_S)


@inlined
def suspicions(
    evidence: EvidenceTable, joints: Joints, limits: Limits, j: int, alone: float, shown: float
) -> int:
    """A bit for each fault that joint `j` shows now. `alone` and `shown` come from `whole_arm`."""
    seen, joint = evidence[j], joints[j]
    f, fo, o = seen.level_ff, seen.level_fo, seen.level_oo
    df, dfo, do = seen.change_ff, seen.change_fo, seen.change_oo
    error = f / (joint.kp * joint.span) ** 2
    matters = error > max(limits.least_error**2, NOTABLE * alone)
    opposed = matters and f > WORSE * (f + 2 * fo + o) and df > WORSE * (df + 2 * dfo + do)
    alike = matters and f - 2 * fo + o < ALIKE * f and df - 2 * dfo + do < ALIKE * df
    adrift = max(ADRIFT * seen.path, shown * joint.top_speed**2 / UNSEEN)
    moves = seen.path > (MOVING * joint.top_speed) ** 2
    return (
        opposed << OPPOSED
        | (alike and f > WORSE * o) << REVERSED
        | (alike and min(f, df) > (limits.runaway * joint.scale) ** 2) << RUNAWAY
        | (seen.swing > (limits.oscillation * joint.scale) ** 2) << OSCILLATION
        | (moves and seen.velocity > adrift) << VELOCITY
        | (moves and seen.position > adrift) << POSITION
    )


@inlined
def whole_arm(evidence: EvidenceTable, joints: Joints) -> tuple[float, float]:
    """Over all joints: the mean squared error under feedback alone, in spans, and the most shown, in top speeds."""
    alone = shown = 0.0
    for j in range(len(joints)):
        seen, joint = evidence[j], joints[j]
        alone += (seen.level_ff + 2 * seen.level_fo + seen.level_oo) / (joint.kp * joint.span) ** 2
        shown = max(shown, seen.shown / joint.top_speed**2)
    return alone / len(joints), shown


@inlined
def is_proven(proofs: Matrix, limits: Limits, j: int, suspected: int, dt: float) -> bool:
    """Run each fault's clock up while joint `j` shows it, and down otherwise. One that reaches 1 is a trip."""
    is_done = False
    for fault in range(len(PROOFS)):
        step = dt / (PROOFS[fault] * limits.proof_s)
        proofs[j, fault] = max(0.0, proofs[j, fault] + (step if suspected >> fault & 1 else -step))
        is_done |= proofs[j, fault] >= 1
    return is_done
