"""The supervisor: signs that the output does harm, or that the signals it learns from are false.

It sees the caller's signals, the output and the model's gravity, and its thresholds come from the spec. With
f the feedback and o the output, it keeps the means of f², f·o and o², once as they are and once of their
changes. A hand moves f alone, so it shows in only one of the two.
"""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from cmac_service.control.gate import Gating, in_contact, is_far_off
from cmac_service.control.law import Fault
from cmac_service.control.records import Table, new_table, smoothed, table_of, within
from cmac_service.control.torque.settings import Joint, Joints
from cmac_service.control.torque.signals import WILD, Rates
from cmac_service.kernels.jit import Matrix, inner
from cmac_service.spec.control import SupervisorSettings

_WRONG_SIGN = "Check that your controller applies feedback + feedforward, in the order of the spec's joints"
_WRONG_SENSOR = "Check the sensor, its sign and unit, and the order of the joints"
_WORSE = (
    "worse than feedback alone: the feedback of {joint} spent more on cancelling the feedforward than the "
    "motion needed. Check the load and the order of the joints"
)
_TWICE = (
    "feedforward counted twice: the feedback of {joint} held as much torque again as the feedforward, "
    "beside what its tracking error gives. Pass only your controller's correction as `feedback`, without "
    "gravity, a nominal model or a motor's reported torque"
)
# `suspicions` has each row's statistic and threshold. A dwell is in times `proof_s`.
OPPOSED, LIFTED, REVERSED, RUNAWAY, ECHOED, DOUBLED, OSCILLATION, VELOCITY, POSITION, SIGN = range(10)
FAULTS = (
    Fault(f"{_WORSE}, and roll back or reset a model that has learned wrong data", dwell=2.0),
    Fault(f"{_WORSE}, and whether something lifts the arm", holds=True, dwell=2.0),
    Fault(
        "wrong sign or overload: the feedback of {joint} kept pushing the same way as the feedforward. "
        + _WRONG_SIGN,
        dwell=3.0,
    ),
    Fault(
        "wrong sign or overload: the feedback of {joint} grew with the feedforward. "
        f"{_WRONG_SIGN}, and that nothing is in the way",
        dwell=0.5,
    ),
    Fault(_TWICE, dwell=4.0),
    Fault(_TWICE, dwell=12.0),  # An integral that has carried the arm looks the same until it has unwound.
    Fault(
        "oscillation: the feedback of {joint} kept swinging. "
        "Check that your controller is stable alone, and its delay",
        holds=True,
        dwell=7.0,  # An arm that falls onto gains with little damping takes so long to show that it settles.
    ),
    Fault(
        "dead or wrong sensor: the velocity of {joint} did not follow the desired motion, and the other "
        f"signals did not show it. {_WRONG_SENSOR}",
        holds=True,
        dwell=2.0,
    ),
    Fault(
        f"dead or wrong sensor: the position of {{joint}} did not agree with its velocity. {_WRONG_SENSOR}",
        holds=True,
        dwell=2.0,
    ),
    Fault(
        "dead or wrong sensor: the feedback of {joint} had the opposite sign to its tracking error. "
        "Check the signs of the feedback and of the velocity that you pass",
        dwell=2.0,
    ),
)
DWELLS = tuple(fault.dwell for fault in FAULTS)
HARMS = sum(1 << row for row, fault in enumerate(FAULTS) if not fault.holds)  # Still watched after a trip.

MEAN_S = 0.4  # The memory of every mean.
TREND_S = 1.0  # A change is a signal less its low-pass over this time,
SWING_S = 0.05  # and a swing less its low-pass over this one.
NOISE_S = 0.005  # A low-pass that takes a differenced encoder's noise out of a swing, and leaves 30 Hz.
DYING = 0.7  # A swing's mean square over its peak of late, below which it is dying down by itself.
WORSE = 2.0  # f² over (f + o)², which is about what the feedback alone would be.
ALIKE = 0.35  # (f − o)² over f². It is 1/4 for a good model with the wrong sign, and 0 in a runaway.
NOTABLE = (
    0.1  # The share of the whole arm's squared error under feedback alone, below which a joint's is no fault.
)
UNLIKE = 0.7  # The share of h² that a likeness may leave. A lagging velocity leaves about half.
MOVING = 0.05  # The share of its top speed at which a joint must be seen to move.
ADRIFT = 0.8  # A sensor's squared error over the squared desired speed. It is 1 for a dead one.
UNSEEN = 0.02  # The share of that error's square that the feedback shows, at most.


class Limits:
    """`spec.control.SupervisorSettings`, for kernels."""

    proof_s: float
    least_error: float
    large: float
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
    right_s: float  # For so long the output has carried the joint in this run, as no wrong sign or unit can.
    spring: float  # The mean square of kp·e + kd·ė,
    along: float  # its mean product with the feedback,
    extra: float  # and the mean square of what the feedback has beside that and the output.
    hidden: float  # h: the change of the feedback that the gains do not give. It needs no position.
    trend_g: float  # Of the model's gravity.
    hidden_hh: float  # The mean square of h,
    beside_g: float  # of h less the change of that gravity,
    beside_o: float  # and of h less the change of the output.
    travel: float  # s: kp times the change of a position that only the velocity shows,
    travel_ss: float  # and the means of s² and h·s. A loop that runs off its rate makes h a share of s.
    travel_hs: float
    smooth: float  # The feedback without its noise,
    center: float  # the center of its swing,
    swing: float  # the swing's mean square,
    earlier: float  # and its peak of late.
    path: float  # Mean squares, in the velocity's unit: the desired speed,
    velocity: float  # the measured velocity's difference from it,
    shown: float  # the difference that the feedback shows,
    position: float  # and that between the two sensors.


LimitsTable: TypeAlias = Annotated[Table[Limits], table_of(Limits)]
EvidenceTable: TypeAlias = Annotated[Table[Evidence], table_of(Evidence)]
WholeArm: TypeAlias = tuple[bool, bool, bool, bool, float, float]


class Watch(NamedTuple):
    limits: LimitsTable
    evidence: EvidenceTable
    proofs: Matrix  # For each joint and fault, how much of its time it has lasted.


def new_watch(settings: SupervisorSettings, joints: int) -> Watch:
    """A supervisor that has seen nothing."""
    limits = new_table(Limits)
    for name, value in settings:
        limits[name] = value
    return Watch(limits, new_table(Evidence, joints), np.zeros((joints, len(FAULTS))))


@inner
def gather(
    seen: Evidence, joint: Joint, rates: Rates, feedback: float, output: float, spring: float, dt: float
) -> None:
    """Add `dt` seconds to a joint's means."""
    f, o = within(feedback, WILD * joint.limit), within(output, WILD * joint.limit)
    seen.level_ff = smoothed(seen.level_ff, f * f, dt, MEAN_S)
    seen.level_fo = smoothed(seen.level_fo, f * o, dt, MEAN_S)
    seen.level_oo = smoothed(seen.level_oo, o * o, dt, MEAN_S)
    seen.right_s += dt * (seen.level_ff < ALIKE**3 * seen.level_oo)
    spring = within(spring, WILD * joint.limit)
    seen.spring = smoothed(seen.spring, spring**2, dt, MEAN_S)
    seen.along = smoothed(seen.along, spring * f, dt, MEAN_S)
    seen.extra = smoothed(seen.extra, (f - spring - o) ** 2, dt, MEAN_S)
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
def compare(seen: Evidence, hidden: float, travel: float, output: float, gravity: float, dt: float) -> None:
    """Add `dt` seconds to the means of h. `hidden` and `travel` are rates."""
    h = seen.hidden = smoothed(seen.hidden, TREND_S * hidden, dt, TREND_S)
    s = seen.travel = smoothed(seen.travel, TREND_S * travel, dt, TREND_S)
    seen.travel_ss = smoothed(seen.travel_ss, s * s, dt, TREND_S)
    seen.travel_hs = smoothed(seen.travel_hs, h * s, dt, TREND_S)
    seen.trend_g = smoothed(seen.trend_g, gravity, dt, TREND_S)
    seen.hidden_hh = smoothed(seen.hidden_hh, h * h, dt, TREND_S)
    seen.beside_g = smoothed(seen.beside_g, (h - gravity + seen.trend_g) ** 2, dt, TREND_S)
    seen.beside_o = smoothed(seen.beside_o, (h - output + seen.trend_o) ** 2, dt, TREND_S)


@inner
def suspicions(watch: Watch, j: int, joint: Joint, arm: WholeArm, gating: Gating, is_negated: bool) -> int:
    """A bit for each fault that joint `j` shows now. `arm` is from `whole_arm`."""
    is_contact = in_contact(gating.arm[0])
    seen, limits, stiffness = watch.evidence[j], watch.limits[0], (joint.kp * joint.span) ** 2
    is_worse, is_reversed, is_doubled, changes_alike, alone, shown = arm
    ff, fo, oo = seen.level_ff, seen.level_fo, seen.level_oo
    dff, dfo, doo = seen.change_ff, seen.change_fo, seen.change_oo
    matters = ff / stiffness > max(limits.least_error**2, NOTABLE * alone)
    opposed = matters and ff > WORSE * (ff + 2 * fo + oo) and dff > WORSE * (dff + 2 * dfo + doo)
    alike = matters and ff - 2 * fo + oo < ALIKE * ff and dff - 2 * dfo + doo < ALIKE * dff
    is_large = min(ff, dff) > (limits.large * joint.scale) ** 2
    is_adrift, is_unseen = (
        seen.velocity > ADRIFT * seen.path,
        shown * joint.top_speed**2 < UNSEEN * seen.velocity,
    )
    moves = seen.path > (MOVING * joint.top_speed) ** 2
    swings = seen.swing > max((limits.oscillation * joint.scale) ** 2, DYING * seen.earlier)
    disagree = seen.position > ADRIFT * seen.path
    doubled = is_doubled and WORSE * seen.extra < oo and seen.spring > limits.least_error**2 * stiffness
    echoes = min(oo, doo) * ALIKE**3 > seen.extra and (is_contact or doubled)
    doubled |= changes_alike and moves and seen.hidden_hh > limits.least_error**2 * stiffness
    # Under gains that are softer than stated, a hand looks the same. But the feedback resists that at once.
    doubled &= not (is_contact or seen.along > UNSEEN * seen.spring) or watch.proofs[j, DOUBLED] > 0
    # Another fault, or a joint that needs next to no torque, can give the same means by chance.
    is_sound = not (swings or (moves and (is_adrift or disagree))) and oo > (MOVING * joint.scale) ** 2
    # What touches an arm that was tracking well can make its feedback oppose a sound output.
    opposed, was_right = opposed and is_worse, seen.right_s > MEAN_S
    is_lifted = opposed and was_right and not is_far_off(gating)
    return (
        opposed << (LIFTED if is_lifted else OPPOSED)
        | (alike and (is_large or (ff > WORSE * oo and (is_reversed or not was_right)))) << REVERSED
        | (alike and ff + 2 * fo + oo > joint.limit**2) << RUNAWAY
        | (is_sound and echoes) << ECHOED
        | (is_sound and doubled) << DOUBLED
        | swings << OSCILLATION
        | (moves and is_adrift and (is_unseen or disagree or is_negated)) << VELOCITY
        | (is_negated and not (moves and is_adrift)) << SIGN
        | (moves and disagree and not is_adrift) << POSITION
    )


@inner
def whole_arm(evidence: EvidenceTable, joints: Joints) -> WholeArm:
    """Whether it does worse than feedback alone, whether wrong signs explain most of its feedback, whether it
    would do better without a second output, and whether h is like its gravity or output while the feedback
    hardly changes. Then the squared error of feedback alone in spans, and the most shown.

    A wrong sign makes f = 2·o. A load can do so in one joint, but then shows in the others too.
    """
    error = alone = change = change_alone = shown = feedback = left = doubled = 0.0
    hidden = beside_g = beside_o = ss = hs = 0.0
    for j in range(len(joints)):
        seen, stiffness = evidence[j], (joints[j].kp * joints[j].span) ** 2
        error, change = error + seen.level_ff / stiffness, change + seen.change_ff / stiffness
        alone += (seen.level_ff + 2 * seen.level_fo + seen.level_oo) / stiffness
        change_alone += (seen.change_ff + 2 * seen.change_fo + seen.change_oo) / stiffness
        doubled += (seen.level_oo - WORSE * seen.extra) / stiffness
        hidden += seen.hidden_hh / stiffness
        beside_g, beside_o = beside_g + seen.beside_g / stiffness, beside_o + seen.beside_o / stiffness
        ss, hs = ss + seen.travel_ss / stiffness, hs + seen.travel_hs / stiffness
        shown = max(shown, seen.shown / joints[j].top_speed ** 2)
        feedback += seen.level_ff / joints[j].scale ** 2
        left += (seen.level_ff - 4 * max(seen.level_fo - seen.level_oo, 0.0)) / joints[j].scale ** 2
    is_worse = error > WORSE * alone and change > WORSE * change_alone
    beside_s = hidden - hs**2 / ss if ss else hidden
    changes_alike = min(beside_g, beside_o) < UNLIKE * beside_s and change < ALIKE * hidden
    return is_worse, feedback > WORSE * left, doubled > 0, changes_alike, alone / len(joints), shown


@inner
def is_proven(watch: Watch, j: int, suspected: int, dt: float) -> bool:
    """Run each fault's clock up while joint `j` shows it, and else down. Return whether one has run out."""
    is_done, proofs, limits = False, watch.proofs, watch.limits[0]
    for fault in range(len(DWELLS)):
        step = dt / (DWELLS[fault] * limits.proof_s)
        proofs[j, fault] = max(0.0, proofs[j, fault] + (step if suspected >> fault & 1 else -step))
        is_done |= proofs[j, fault] >= 1
    return is_done
