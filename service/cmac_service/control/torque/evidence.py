"""What the supervisor knows of each joint, and of the whole arm.

With f the feedback and o the output, it keeps the means of f², f·o and o², once as they are and once of their
changes. A hand moves f alone, so it shows in only one of the two.
"""

from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.control.records import Table, smoothed, table_of
from cmac_service.control.torque.settings import Joint, Joints
from cmac_service.control.torque.signals import Rates
from cmac_service.kernels.jit import inner

MEAN_S = 0.4  # The memory of every mean.
TREND_S = 1.0  # A change is a signal less its low-pass over this time,
SWING_S = 0.05  # and a swing less its low-pass over this one.
NOISE_S = 0.005  # A low-pass that takes a differenced encoder's noise out of a swing, and leaves 30 Hz.
WORSE = 2.0  # f² over (f + o)², which is about what the feedback alone would be.
ALIKE = 0.35  # (f − o)² over f². It is 1/4 for a good model with the wrong sign, and 0 in a runaway.


class Evidence:
    trend_f: float
    trend_o: float
    level_ff: float
    level_fo: float
    level_oo: float
    change_ff: float
    change_fo: float
    change_oo: float
    smooth: float  # The feedback without its noise,
    center: float  # the center of its swing,
    swing: float  # the swing's mean square,
    earlier: float  # and its peak of late.
    path: float  # Mean squares, in the velocity's unit: the desired speed,
    velocity: float  # the measured velocity's difference from it,
    shown: float  # the difference that the feedback shows,
    position: float  # and that between the two sensors.


EvidenceTable: TypeAlias = Annotated[Table[Evidence], table_of(Evidence)]


class WholeArm(NamedTuple):
    is_worse: bool  # Than with feedback alone.
    is_reversed: bool  # Wrong signs explain most of its feedback.
    alone: float  # The mean squared error of feedback alone, in spans.
    shown: float  # The most that any joint's feedback shows, in top speeds squared.


@inner
def gather(seen: Evidence, joint: Joint, rates: Rates, f: float, o: float, dt: float) -> None:
    """Add `dt` seconds to a joint's means."""
    seen.level_ff = smoothed(seen.level_ff, f * f, dt, MEAN_S)
    seen.level_fo = smoothed(seen.level_fo, f * o, dt, MEAN_S)
    seen.level_oo = smoothed(seen.level_oo, o * o, dt, MEAN_S)
    seen.center = smoothed(seen.center, f, dt, SWING_S)
    seen.smooth = smoothed(seen.smooth, f, dt, NOISE_S)
    seen.swing = smoothed(seen.swing, (seen.smooth - seen.center) ** 2, dt, MEAN_S)
    seen.earlier = max(seen.swing, smoothed(seen.earlier, seen.swing, dt, TREND_S))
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
    seen.position = smoothed(seen.position, (rates.position - rates.velocity) ** 2, dt, MEAN_S)
    seen.shown = smoothed(seen.shown, (rates.feedback / joint.kp) ** 2, dt, MEAN_S)


@inner
def whole_arm(evidence: EvidenceTable, joints: Joints) -> WholeArm:
    """A wrong sign makes f = 2·o. A load can do so in one joint, but then shows in the others too."""
    error = alone = change = change_alone = shown = feedback = left = 0.0
    for j in range(len(joints)):
        seen, stiffness = evidence[j], (joints[j].kp * joints[j].span) ** 2
        error, change = error + seen.level_ff / stiffness, change + seen.change_ff / stiffness
        alone += (seen.level_ff + 2 * seen.level_fo + seen.level_oo) / stiffness
        change_alone += (seen.change_ff + 2 * seen.change_fo + seen.change_oo) / stiffness
        shown = max(shown, seen.shown / joints[j].top_speed ** 2)
        feedback += seen.level_ff / joints[j].scale ** 2
        left += (seen.level_ff - 4 * max(seen.level_fo - seen.level_oo, 0.0)) / joints[j].scale ** 2
    is_worse = error > WORSE * alone and change > WORSE * change_alone
    return WholeArm(is_worse, feedback > WORSE * left, alone / len(joints), shown)
