"""The gate: how far to believe a sample, and whether something touches the arm.

The innovation e is what the model misses of a sample, less what a joint that stands may hold by friction.
With u the usual e², and P the part of the model's variance here that this one sample would remove, it counts

    w = 1 / (1 + z²),   z = the largest e² / (3²·(u + P)) of any joint

so an error is learned where the model is unsure. That cannot see a light contact, or one where the model is
unsure. But learning removes a model's error, and never a surface's. So a cumulative sum times each error that
keeps its sign, and what is learned meanwhile is provisional. If the error outlasts the dwell, that is undone
and the joint is pinned: nothing is learned until the error has gone. This is the learner's anti-windup.
A surface that lies on the path leaves no error at any force, so the time just before an error is undone too.
"""

import math
from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.control.records import Table, new_table, smoothed, table_of, within
from cmac_service.kernels.jit import Vector, inlined, inner, kernel
from cmac_service.network.samples import MARK, PROVISIONAL, UNDO

OUTLIER = 3.0  # In deviations: where a sample's weight halves.
SLOW_S = 0.05  # Takes the sensors' noise out of an error. A low weight lingers for half of it.
USUAL_S = 1.0  # The memory of u.
GONE = 0.3  # The share of the allowance below which an error has gone.
DRAIN = 3.0  # Seconds of the sum that each second without an error takes away.
# The dwell of a model that makes no errors, and of one that is far off or on new ground. A false pin costs
# such a model all that it is learning, so it gets a cycle. A third of the first holds up the next mark.
DWELL_S = 0.3, 4.0
MARK_S = 0.05  # Between marks, so once to twice this is undone.
# Free-form terms can mimic a surface, as links cannot, and they keep a little of each touch that is not
# undone. So more is undone for them, and the time of a sample without weight counts this much extra.
FREE_FORM_MARK_S, REJECTED = 1.0, 3.0
FAR_OFF_MARK_S = 0.15  # Theirs are seldom quiet at first, and without a mark a touch would undo gravity too.
IDLE_S = 0.5  # A pose that is held counts for about so long, however long it is held.
WANDER_S = 3.5  # Of motion: the memory of the errors that decide between the two dwells.
FAR_OFF = 2.0  # In allowances: their RMS in a model that has yet to come near its arm.
BIAS_S = 8.0  # The memory of the side to which errors lean,
LEANING = 0.2  # and the bias that halves what a model gains by being far off.


class Innovation:
    """For one joint, in the unit of its output."""

    allowance: float  # A setting, as is the next: a smaller error may last. It is within the observer's clip.
    large: float  # An error past this is contact at once, if the model is sure.
    usual: float  # u. This is adapted state.
    unsure: float  # P.
    slow: float  # The error without its noise.
    sum_s: float  # For how long it has kept its sign, counted in full beyond the allowance.
    peak: float  # Its largest size meanwhile.
    wander: float  # Its mean square, without contacts,
    pending: float  # and what the present one will add if it is none.
    bias: float  # Its mean over the allowance, from −1 to 1.
    is_pinned: bool


class Gate:
    yields: bool  # A setting, as are the next three. An arm that resists is never pinned.
    dwell_s: float  # The shortest, for a learner that is slower than `DWELL_S` expects.
    is_free_form: bool
    outlying: float  # The factor on z².
    idle_s: float  # For how long all joints have stood.
    quiet_s: float  # Without a lasting error, since the last mark.
    weight: float  # w.
    is_touched: bool  # An error is large.
    pinned_s: float  # For how long any joint has been pinned.
    verdict: int  # For the sample.


Innovations: TypeAlias = Annotated[Table[Innovation], table_of(Innovation)]
Gates: TypeAlias = Annotated[Table[Gate], table_of(Gate)]


class Gating(NamedTuple):
    arm: Gates
    joints: Innovations


def new_gating(
    allowances: Vector, large: Vector, yields: bool, dwell_s: float = 0.0, is_free_form: bool = False
) -> Gating:
    """An open gate, for a model that is still far off."""
    gating = Gating(new_table(Gate), new_table(Innovation, len(large)))
    gating.joints["allowance"], gating.joints["large"], gating.arm["yields"] = allowances, large, yields
    gating.joints["wander"], gating.arm["weight"] = (OUTLIER * allowances) ** 2, 1
    gating.arm["dwell_s"], gating.arm["is_free_form"], gating.arm["outlying"] = dwell_s, is_free_form, 1
    return gating


@inlined
def activity(gate: Gate) -> float:
    """How much time counts: from 1 while the arm moves, to 0 in a pose that is held."""
    return 1 / (1 + gate.idle_s / IDLE_S) ** 2


@inlined
def in_contact(gate: Gate) -> bool:
    """Whether an error is large now, or has lasted."""
    return gate.is_touched or gate.pinned_s > 0


@inner
def judge(gating: Gating, errors: Vector, certain: Vector, dt: float) -> None:
    """Set the weight from a sample's e, and the flag from the part of e that is `certain`."""
    gate, z, is_touched = gating.arm[0], 0.0, False
    for j in range(len(errors)):
        joint = gating.joints[j]
        known = max(OUTLIER**2 * joint.usual, joint.allowance**2) + OUTLIER**2 * joint.unsure
        z, bound = max(z, errors[j] ** 2 / known), max(known, joint.large**2)
        is_touched |= certain[j] ** 2 > (bound / 4 if gate.is_touched else bound)
    gate.weight = min(
        0.0 if gate.pinned_s else 1 / (1 + gate.outlying * z * z), smoothed(gate.weight, 1.0, dt, SLOW_S / 2)
    )
    gate.is_touched = is_touched


@inner
def add_up(gating: Gating, errors: Vector, confirmed: Vector, dt: float) -> None:
    """Time the `errors`, and set the verdict. To pin a joint, its `confirmed` error must be large too."""
    gate, is_summing, is_pinned, wander = gating.arm[0], False, False, 0.0
    for joint in gating.joints:  # A model that has erred in some joints is about to in the others.
        wander += joint.wander / joint.allowance**2 / len(errors)
    for j in range(len(errors)):
        joint = gating.joints[j]
        joint.slow = smoothed(joint.slow, errors[j], dt, SLOW_S)
        share = within(joint.slow / joint.allowance, 1.0)
        square = within(joint.slow, OUTLIER * joint.allowance) ** 2
        pending = smoothed(joint.pending, square - joint.wander, dt * activity(gate), WANDER_S)
        joint.pending = 0.0 if in_contact(gate) else pending
        joint.bias = smoothed(joint.bias, share, dt, BIAS_S)
        # While nothing is learned, the model falls behind in all joints. Only a large error is then a sign.
        large = max(joint.large, OUTLIER * math.sqrt(joint.unsure))
        level = large if gate.pinned_s and not joint.is_pinned else GONE * joint.allowance
        # A sum drains while learning has removed most of the error, or a turning joint's friction hides it.
        joint.peak = max(abs(joint.slow), joint.peak if joint.sum_s else 0.0)
        is_small = abs(joint.slow) < max(level, GONE**2 * joint.peak)
        if is_small and not gate.pinned_s and abs(joint.sum_s) > DRAIN * dt:
            joint.sum_s -= within(joint.sum_s, DRAIN * dt)
        elif (
            (abs(joint.slow) < level if gate.pinned_s else is_small)
            or joint.slow * joint.sum_s < 0
            or not gate.yields
        ):
            joint.wander = min(joint.wander + joint.pending, (OUTLIER * joint.allowance) ** 2)
            joint.sum_s, joint.pending, joint.is_pinned = 0.0, 0.0, False
        elif not joint.is_pinned:
            known = max(joint.wander / joint.allowance**2, wander)
            rejected = gate.is_free_form * (1 - gate.weight) ** 2 * (1 - known / OUTLIER**2)
            joint.sum_s += share * dt * (1 + REJECTED * rejected)
            # A model that is far off errs to both sides. Errors that lean to this one buy no time.
            far_off = min(math.sqrt(known + joint.unsure / (2 * joint.allowance) ** 2), 1.0)
            far_off /= 1 + (joint.bias * (joint.bias * share > 0) / LEANING) ** 2
            dwell_s = max(gate.dwell_s, DWELL_S[0] + (DWELL_S[1] - DWELL_S[0]) * far_off)
            is_large = min(abs(joint.slow), abs(confirmed[j])) > joint.allowance
            joint.is_pinned = is_large and abs(joint.sum_s) > dwell_s
        # An error that came only after the arm had stopped casts no doubt on what it learned on its way.
        is_summing |= abs(joint.sum_s) > DWELL_S[0] / 3 + gate.idle_s
        is_pinned |= joint.is_pinned
    gate.quiet_s = 0.0 if gate.verdict != PROVISIONAL else gate.quiet_s + dt * (not is_summing)
    slides = gate.is_free_form and gate.idle_s < 2 * MARK_S
    mark_s = MARK_S if not slides else FAR_OFF_MARK_S if is_far_off(gating) else FREE_FORM_MARK_S
    gate.verdict = UNDO if is_pinned else MARK if gate.quiet_s > mark_s else PROVISIONAL
    gate.pinned_s = (gate.pinned_s + dt) * is_pinned


@inlined
def excuse(joint: Innovation, seconds: float) -> None:
    """Take so much time out of a joint's sum, unless that has already pinned it."""
    joint.sum_s -= within(joint.sum_s, seconds * (not joint.is_pinned))


@inlined
def note_usual(joint: Innovation, error: float, variance: float, noise: float, seconds: float) -> None:
    """Count e for `seconds`, but not the part that the model had yet to learn. `noise` is u with a floor."""
    # A contact must not raise the yardstick by which it is judged.
    square = min(error**2 * noise / (noise + variance), 4 * noise, (OUTLIER * joint.allowance) ** 2)
    joint.usual = smoothed(joint.usual, square, seconds, USUAL_S)


@kernel
def release(gating: Gating, is_changed: bool) -> None:
    """Forget the present errors. If the robot `is_changed`, the model is far off again."""
    gating.arm[0].pinned_s, gating.arm[0].verdict = 0.0, PROVISIONAL
    for joint in gating.joints:
        joint.sum_s, joint.pending, joint.bias, joint.is_pinned = 0.0, 0.0, 0.0, False
        joint.wander = (OUTLIER * joint.allowance) ** 2 if is_changed else joint.wander


@kernel
def is_far_off(gating: Gating) -> bool:
    """Whether the model has yet to come near its arm."""
    found = False
    for joint in gating.joints:
        found |= joint.wander > (FAR_OFF * joint.allowance) ** 2
    return found


def unexplained(gating: Gating, load_kg: float | None) -> dict[str, object] | None:
    """The status's account of an error that pins the arm."""
    seconds, torque = float(gating.arm["pinned_s"][0]), (-gating.joints["slow"]).tolist()
    return {"seconds": seconds, "torque": torque, "load_kg": load_kg} if seconds else None
