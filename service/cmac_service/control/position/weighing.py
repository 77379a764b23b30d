"""Whether to believe a servo's sample, and whether something touches the joint.

With e = y − prediction and σ² the running mean of e², a sample's weight is 1 / (1 + (e / 3σ)⁴) / σ². Only a
joint that moves as it is asked to gives samples: a blocked one, or one that a hand moves, teaches nothing.
An error that lasts is judged by the σ from before it, and then pins the joint, as with torque commands.
"""

import math
from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.control.gate import OUTLIER, Gating, add_up
from cmac_service.control.position.window import (
    COMMAND,
    DESIRED,
    POSITION,
    Window,
    filtered,
    newest,
)
from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.kernels.jit import Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.simd import stack_floats
from cmac_service.network.samples import (
    FORGETTING,
    GAIN_CAP,
    LOAD_VARIANCE,
    MARK,
    UNDO,
    VERDICT,
    Sample,
)

CORRELATED_S = 0.2  # Errors last about so long, so that many samples count as one.
FIRST_NOISE, LEAST_NOISE = 0.01, 1e-5  # rad: σ before any sample, and its floor.
NOISE_S = 1.0  # Of motion: the memory of σ.
# A push on a stiff servo is too small to be contact. So that it does not pass for noise, σ² keeps up with a
FAR_BELOW, FALL_PER_S = 0.1, 2.5  # fit whose errors are below this share of σ, by falling so fast,
FAR_ABOVE, RISE_PER_S = 9.0, 1.0  # and errors above so many σ raise it only slowly.
CONTACT, LEAST_CONTACT = 6.0, 0.002  # An error past so many σ, and so many rad, is contact
CONTACT_S = 0.1  # once it has lasted so long. The start of a move, which nothing foretells, is over sooner.
LASTING_S = 0.5  # An integral that has not removed an error in this time only presses on it.
ALLOWANCE = 3e-5, 3e-3  # rad: bounds on the gate's, which is twice the scatter: within the integral's reach.
WANDER = 100.0  # The share of its prior that drifts into a weight each second, for 1 rad² of σ².
DWELL_S = 4.0  # The gate's. A servo's sag and lag take seconds to tell apart.
SIDE_S = 1.5  # Of motion: the memory of the side on which the errors fall.
LEAST_SIDES = 0.3  # A servo's own integral leaves one-sided errors too, and ours should keep some reach.
LEAST_GAIN = 0.05  # Of a joint's travel over its commands'. Radians for degrees give 0.017.
BRISK, LEAST_PACE = 0.2, 0.15  # Below so many rad/s, the pace falls with the speed, down to this share.
WARY_S = 8.0  # After a contact, until the dwell is that long again.


class Servo:
    """Positions are in the user's unit."""

    radian: float
    reach: float  # How far a working servo may be from its commands.
    softness: float  # How many times further than usual it sags. Its priors are as much wider.
    first_variance: float  # σ² before any sample. Too large wastes the first moves, too small rejects them.
    scale: float  # SI units in the user's unit.
    unit_variance: float  # Of a sample of weight 1.
    variance: float  # σ²
    side: float  # The mean sign of e, from −1 to 1.
    marked_variance: float  # σ² at the gate's last mark, or zero.
    lasts: bool  # The gate has timed the error for LASTING_S,
    gives: bool  # and it has been an outlier since. The integral then lets go of it.
    settling_s: float  # Left of SETTLE_S.
    touched_s: float  # How long the error has been past its bound.
    contact_s: float  # Of motion, lately.
    outside: float  # How far the world has moved the joint: −e.
    contact: bool
    # Integrals over this run: of the squares of the desired and the measured speed, and of their product.
    asked_square: float
    speed_square: float
    along: float
    is_new: bool  # The run began with a new model, and the joint has yet to move, so its sag is unknown.
    top_speed: float  # Of any joint's path, lately, in rad/s.
    is_forwards: bool  # Its last motion.
    this_way_s: float  # For how long it has moved in its present direction, since the model was loaded,
    other_way_s: float  # and in the other.
    driven: bool  # It and the desired position both move,
    moving: bool  # and the same way.
    stuck: bool  # The desired position moves, and the joint does not go along.
    astray: bool
    suspect: bool  # The supervisor doubts the reading.


Servos: TypeAlias = Annotated[Table[Servo], table_of(Servo)]


class Sampling(NamedTuple):
    """The sampler's arrays, as its kernels take them."""

    servos: Servos
    window: Window
    rows: Matrix  # The sample's full row, that row without friction, and the last sample's.
    predicted: Matrix  # For the first two.
    sample: Sample
    gating: Gating
    errors: Vector  # e, less the play of a joint that stands.


@inlined
def accrued(seconds: float, holds: bool, dt: float) -> float:
    """How long something has held lately. It drains at half the speed, so that brief lapses count little."""
    return max(seconds + (dt if holds else -dt / 2), 0.0)


@inlined
def pace(servo: Servo) -> float:
    """The share of the time that counts. In a second, a slow arm meets less that is new."""
    return min(max(servo.top_speed / BRISK, LEAST_PACE), 1.0)


@inlined
def follows(servo: Servo) -> bool:
    """Whether the joint has moved with its path in this run. A reading in a larger unit has not."""
    return servo.speed_square > LEAST_GAIN**2 * servo.asked_square


@inlined
def scatter(servo: Servo) -> float:
    """σ, as far as the errors fall to both sides. A surface's force, while it is learned, is no noise."""
    return math.sqrt(servo.variance) * max(1 - 2 * abs(servo.side), LEAST_SIDES) ** 2


@kernel
def weigh_sample(arrays: Sampling, variances: Vector, dt: float, load_s: float, learns: bool) -> bool:
    servos, predicted, sample, gating = arrays.servos, arrays.predicted, arrays.sample, arrays.gating
    count, gate, found, is_loaded, noise = len(servos), gating.arm[0], False, False, 0.0
    lasting, any_moves = stack_floats(count), False
    for servo in servos:
        any_moves |= servo.moving
    for j in range(count):
        servo, error = servos[j], sample.targets[j] - predicted[0, j]
        # A joint that stops may do so anywhere within its friction and backlash.
        play, deviation = 2 * abs(predicted[0, j] - predicted[1, j]), math.sqrt(servo.variance)
        doubt = OUTLIER * math.sqrt(variances[j])  # In a new pose, the error may well be the model's.
        is_touched = abs(error) > max(CONTACT * deviation, LEAST_CONTACT * servo.radian) + play + doubt
        arrays.errors[j] = error - within(error, 0.0 if servo.moving else play + LEAST_CONTACT * servo.radian)
        is_touched |= _is_leaned_on(servo, abs(arrays.errors[j]), doubt)
        is_touched &= servo.stuck or not servo.is_new
        servo.touched_s, servo.outside = servo.touched_s + dt if is_touched else 0.0, -error
        servo.side = smoothed(servo.side, within(OUTLIER * error / deviation, 1.0), dt * servo.moving, SIDE_S)
        least, most = ALLOWANCE[0] * servo.radian, ALLOWANCE[1] * servo.radian
        most = gating.joints[j].allowance if gating.joints[j].sum_s else most
        gating.joints[j].allowance = min(max(2 * scatter(servo), least), most)
        # With the offset on, a model's error leaves the joint on either side of its path in turn.
        behind = filtered(arrays.window, j, DESIRED, POSITION) - sample.row[j]
        has_offset = newest(arrays.window, j, COMMAND) != newest(arrays.window, j, DESIRED)
        lasting[j] = 0.0 if has_offset and behind * error < 0 else arrays.errors[j]
        # A joint that rests learns nothing, so its error lasts anyway. That must not stop those that move.
        rests = not (servo.moving or servo.stuck or servo.settling_s > 0)
        lasting[j] *= not (servo.is_new or (rests and any_moves))
        if servo.gives and lasting[j]:  # A rigid stop hardly shows once the integral has let go.
            lasting[j] = math.copysign(math.hypot(lasting[j], gating.joints[j].allowance), lasting[j])
        servo.lasts = abs(gating.joints[j].sum_s) > LASTING_S
    add_up(gating, lasting, lasting, dt)
    _stay_wary(gating, servos, dt)
    for j in range(count):
        servo, is_touched = servos[j], servos[j].touched_s > 0
        servo.contact = servo.touched_s > CONTACT_S or gate.pinned_s > 0
        is_settling = servo.settling_s > 0 and not (servo.stuck or is_touched)
        sample.weights[j] = sample.friction[j] = 0.0
        if learns and (servo.moving or is_settling) and not (servo.astray or servo.suspect):
            surprise, found = servo.outside**2 / (OUTLIER**2 * servo.variance), True
            # Friction shows only at a joint's first reversal, and by then σ may be far smaller.
            usual = servo.variance + variances[j] * (servo.this_way_s < NOISE_S)
            # At σ's floor only noise is left, and a repeating task would learn that ever more exactly.
            unlearned = 1 - min((LEAST_NOISE * servo.radian) ** 2 / usual, 1.0)
            if servo.gives and servo.marked_variance:  # σ has since grown with this very error.
                usual = min(usual, servo.marked_variance + variances[j])
            weight = 0.0 if gate.pinned_s else unlearned / (1 + (surprise * servo.variance / usual) ** 2)
            sample.weights[j] = weight * servo.unit_variance / servo.variance * dt / CORRELATED_S
            if servo.moving:
                _track_noise(servo, surprise, dt)
                is_loaded |= servo.contact_s >= load_s
                noise += math.sqrt(servo.variance) / (servo.radian * servo.softness * count)
    options = sample.options
    options[GAIN_CAP], options[LOAD_VARIANCE], options[VERDICT] = math.inf, 0.0, gate.verdict
    options[FORGETTING] = 1.0 if is_loaded else WANDER * dt * noise**2 * (not gate.pinned_s)
    for j in range(count if is_loaded else 0):
        servos[j].variance = max(servos[j].first_variance, (servos[j].outside / OUTLIER) ** 2)
        servos[j].contact_s = sample.weights[j] = 0.0
    return found


@inner
def _stay_wary(gating: Gating, servos: Servos, dt: float) -> None:
    """A surface lets go of a joint for a moment whenever that turns, and must gain nothing by it.

    So σ² is undone with the weights. The dwell shrinks as far as the errors lean to one side, as a surface's
    do. Then it grows back, and until it has, no mark is made.
    """
    gate, bias = gating.arm[0], 0.0
    for joint in gating.joints:
        bias = max(bias, abs(joint.bias))
    gate.dwell_s = min(gate.dwell_s + DWELL_S * dt / WARY_S, DWELL_S * (1 - bias * (gate.pinned_s > 0)))
    gate.quiet_s *= gate.dwell_s == DWELL_S
    for servo in servos:
        if gate.verdict == MARK:
            servo.marked_variance = servo.variance
        elif gate.verdict == UNDO and servo.marked_variance:
            servo.variance = min(servo.variance, servo.marked_variance)


@inlined
def _is_leaned_on(servo: Servo, error: float, doubt: float) -> bool:
    """A light push comes on so slowly that σ keeps up with it, so it is judged by the σ from before."""
    before = math.sqrt(min(servo.variance, servo.marked_variance or servo.variance))
    servo.gives = servo.lasts and (servo.gives or error > OUTLIER * before)
    bound = max(CONTACT * before, LEAST_CONTACT * servo.radian) + doubt
    return servo.lasts and error > (bound / 2 if servo.touched_s else bound)


@inlined
def _track_noise(servo: Servo, surprise: float, dt: float) -> None:
    servo.contact_s = accrued(servo.contact_s, servo.contact, dt)
    if not servo.contact:
        size = OUTLIER * math.sqrt(surprise)
        usual = (min(size, OUTLIER) ** 2 - 1) / NOISE_S
        growth_per_s = -FALL_PER_S if size < FAR_BELOW else RISE_PER_S if size > FAR_ABOVE else usual
        servo.variance *= 1 + max(growth_per_s * dt * pace(servo), -0.5)
        servo.variance = max(servo.variance, (LEAST_NOISE * servo.radian) ** 2)
