"""Between the sampler and the network: a sample is held against the model, and gets its weights.

The same look at the model gives each joint's inertia and dry friction, and the loop's delay δ. A wrong δ
leaves the error (δ_true − δ)·total′, which recursive least squares with one weight takes up.
"""

import math
from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.arm.history import ROW_S
from cmac_service.control.gate import (
    GONE,
    IDLE_S,
    OUTLIER,
    SLOW_S,
    Gating,
    Innovation,
    activity,
    add_up,
    excuse,
    judge,
    note_usual,
)
from cmac_service.control.intake import Places
from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.torque.observer import Observers
from cmac_service.control.torque.sampler import LONGEST_DELAY_S, Sampler, acceleration_noise, entry
from cmac_service.control.torque.settings import LEAST_NOISE, Joint, Joints
from cmac_service.kernels.jit import Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.simd import stack_floats
from cmac_service.network.samples import FORGETTING, GAIN_CAP, LOAD_VARIANCE, VERDICT, Sample
from cmac_service.spec import MAX_MAGNITUDE

# The rows that the model is asked about: the sample's, then that with one joint's acceleration changed, with
# all joints sliding either way, with the desired accelerations, with those as far as noise hides them, and
# with the desired positions, at rest, and without the friction of joints that stand. An arm's own network is
# then asked about each point of its path.
MEAN, PUSHED, FORWARDS, BACKWARDS, UNSHAKEN, QUIET, ON_PATH, AT_REST, LOOSE, PROBES = range(10)

STILL = 0.005  # Of the top speed. Friction is probed at ten times this.
CORRELATED = 4.0  # A model's errors last, so this many rows count as one.
FIRST_DELAY_S = 0.005  # The deviation of δ before any sample.
DELAY_S = 4.0  # The memory of δ.
# The model is taught where the arm is, and asked where it should be. In a loop that swings, the two can be so
# far apart that a quick fit does harm. It then takes up to so long to absorb an error,
PATIENT_S = 0.15
APART = 0.025  # and half of that at this share of a joint's range.
RINGING = 3.0  # Times that again in a loop that does little else but swing, which a quick fit would keep up.
FALL_S = 1.0  # For so long an arm that nothing carries yet may fall, which is no swing.


class Grip:
    """What the model says of a joint's friction, and for how long the joint has stood."""

    dry: float
    stuck: float  # From 0 in motion to 1.
    stuck_s: float
    creep_s: float  # For so long it has followed a path that is too slow to tell from rest otherwise.
    is_led: bool  # It moves the way that its path does.
    was_led: bool  # Its path has moved in this run.


class Weighing:
    memory_s: float  # A setting, as is the next.
    patient_s: float
    turn: int  # The joint whose inertia is probed.
    apart: float  # The largest squared tracking error of late, in ranges.
    delay_evidence: float  # The inverse of δ's variance. This is adapted state.


Grips: TypeAlias = Annotated[Table[Grip], table_of(Grip)]
Weighings: TypeAlias = Annotated[Table[Weighing], table_of(Weighing)]


class Scales(NamedTuple):
    state: Weighings
    grips: Grips
    rows: Matrix  # The questions,
    answers: Matrix  # and the network's predictions for them.
    errors: Vector  # The innovation, less what friction may hold.


@inner
def write_questions(
    scales: Scales, joints: Joints, places: Places, sampler: Sampler, sample: Sample, tick_s: float
) -> None:
    """Fill the rows for a sample that has just been written."""
    rows, count, turn, window = scales.rows, len(joints), scales.state[0].turn, sampler.window[0]
    desired = sampler.ring[entry(sampler, window.stride + window.span // 2, 0, 0)[0]]
    for k in range(len(rows)):
        for i in range(len(sample.row)):
            rows[k, i] = sample.row[i]
    for j in range(count):
        place, speed = places[j], 10 * STILL * joints[j].top_speed
        rows[FORWARDS, place.velocity], rows[BACKWARDS, place.velocity] = speed, -speed
        rows[AT_REST, place.velocity] = 0.0
        _note_motion(
            scales.grips[j],
            joints[j],
            sample.row[place.velocity],
            desired[place.velocity],
            sampler.jitter[j],
            window.hop * tick_s,
        )
        rows[LOOSE, place.velocity] *= 1 - scales.grips[j].stuck
        if place.position >= 0:
            rows[ON_PATH, place.position] = desired[place.position]
        if place.acceleration >= 0:
            rows[AT_REST, place.acceleration] = 0.0
            rows[UNSHAKEN, place.acceleration] += sampler.lacking[j]
            noise = acceleration_noise(sampler, j, tick_s) * joints[j].is_arm
            rows[QUIET, place.acceleration] += within(sampler.lacking[j], noise)
            push = math.copysign(joints[j].brisk, sample.row[place.acceleration])  # Towards zero: in range.
            rows[PUSHED, place.acceleration] -= push * (j == turn)
    for i in range(window.inputs, len(sample.row) - 1):
        rows[FORWARDS, i], rows[BACKWARDS, i], rows[AT_REST, i], rows[LOOSE, i] = 1.0, -1.0, 0.0, 0.0
    for k in range(len(rows) - PROBES):
        for i in range(2 * count):
            rows[PROBES + k, i] = sample.path[k, 1 + i]
    for k in range(len(rows)):
        for i in range(window.inputs):
            rows[k, i] = within(rows[k, i], MAX_MAGNITUDE)


@inlined
def _note_motion(grip: Grip, joint: Joint, speed: float, asked: float, jitter: float, dt: float) -> None:
    """A joint that steadily keeps up with its path slides, however slowly."""
    slowest = STILL * joint.top_speed + 3 * jitter
    creeps = abs(speed - asked) + jitter < abs(asked) / 2 < slowest
    grip.creep_s = (grip.creep_s + dt) * creeps
    grip.stuck = (grip.creep_s < IDLE_S) / (1 + (speed / slowest) ** 4)
    grip.is_led = asked * speed > 0
    grip.was_led |= abs(asked) > 10 * STILL * joint.top_speed


@inlined
def _beyond(value: float, one: float, other: float) -> float:
    """How far a value lies outside an interval."""
    return value - min(max(value, min(one, other)), max(one, other))


@inlined
def _noise(joint: Joint, innovation: Innovation) -> float:
    """The variance that a sample is taken to have."""
    most = (OUTLIER * innovation.allowance) ** 2
    return max(min(innovation.usual, most), joint.least_noise**2)


@inlined
def _harm(state: Weighing, joint: Joint, has_acceleration: bool, calm: float, run_s: float) -> float:
    """The share of `patient_s` for which the fit is held back."""
    if not has_acceleration:  # Learning then closes a loop through the feedback, however near the path.
        return 1.1 - calm
    may_ring = joint.may_ring and run_s > FALL_S
    return (1 - calm) * state.apart**2 / (state.apart**2 + APART**4) + may_ring * RINGING * (1 - calm) ** 10


@kernel
def weigh(
    scales: Scales,
    joints: Joints,
    places: Places,
    observers: Observers,
    sampler: Sampler,
    gating: Gating,
    sample: Sample,
    network_variances: Vector,
    outside: Vector,
    calm: float,
    tick_s: float,
    is_on: bool,
    learns: bool,
    dt: float,
) -> None:
    """After the network has answered: judge the sample, and if it `learns`, finish it.

    `calm` is from 0 in a loop that swings, to 1.
    """
    state, answers, count, apart = scales.state[0], scales.answers, len(joints), 0.0
    variances, doubts, certain = stack_floats(count), stack_floats(count), stack_floats(count)
    lasting, confirmed, gate = stack_floats(count), stack_floats(count), gating.arm[0]
    gate.idle_s = math.inf
    for j in range(count):
        joint, place, grip, innovation = joints[j], places[j], scales.grips[j], gating.joints[j]
        if place.acceleration < 0:  # The row then holds the desired one, if any.
            sample.targets[j] += within(joint.inertia / 3 * sampler.lacking[j], joint.limit)
        elif j == state.turn and abs(sample.row[place.acceleration]) < 4 * joint.brisk:  # Within its range.
            push = scales.rows[MEAN, place.acceleration] - scales.rows[PUSHED, place.acceleration]
            observers[j].inertia = max((answers[MEAN, j] - answers[PUSHED, j]) / push, joint.inertia)
        error = sample.targets[j] - (answers[MEAN, j] if len(answers) == PROBES else 0.0)
        for k in range(len(answers) - PROBES):
            error -= sample.path[k, 0] * answers[PROBES + k, j]
        outside[j], grip.dry = -error, max((answers[FORWARDS, j] - answers[BACKWARDS, j]) / 2, 0.0)

        # A joint that stands holds any torque within its friction, whichever of it the model remembers.
        stuck = grip.stuck
        # Friction, too, keeps an error that learning cannot remove. That says nothing once the joint moves.
        excuse(innovation, 0.0 if stuck > 0.5 else grip.stuck_s)
        grip.stuck_s = grip.stuck_s + dt if stuck > 0.5 else 0.0
        gate.idle_s = min(gate.idle_s, grip.stuck_s)
        held, slack = stuck * within(answers[MEAN, j] - answers[LOOSE, j], grip.dry), stuck * grip.dry
        low, high = -1.2 * slack - held, 1.2 * slack - held
        scales.errors[j] = _beyond(error, low, high)
        # What it has long held may be a surface's force, so the model's own torque takes its place.
        sample.targets[j] -= (error - scales.errors[j]) * grip.stuck_s / (grip.stuck_s + 4 * IDLE_S)
        # A flexible joint's motor rings with a third of the inertia, so the rest of that torque is in doubt.
        shaken = 2 / 3 * (answers[UNSHAKEN, j] - answers[MEAN, j])
        certain[j] = _beyond(scales.errors[j], 0.0, shaken)
        # A model can learn a surface as a torque beside the path. What the loop lacks on the path stays.
        missing = observers[j].missing if is_on else error
        certain[j] = within(certain[j], 2 * abs(_beyond(missing, low, high)))
        # A new model does not know the friction of a joint that it has never seen led.
        unknown = stuck * innovation.large * innovation.wander / (OUTLIER * innovation.allowance) ** 2
        unknown *= not grip.was_led
        lasting[j] = _beyond(missing, min(low, -unknown), max(high, unknown))
        confirmed[j] = _beyond(error + is_on * (answers[MEAN, j] - answers[ON_PATH, j]), low, high)

        mistimed = sampler.total_rate[j] ** 2 / (state.delay_evidence + FIRST_DELAY_S**-2)
        variances[j] = mistimed + network_variances[j] * (1.0 if joint.is_arm else joint.noise**2)
        # A path reaches new ground gradually. A knock does so at once, and must not excuse itself.
        most = (innovation.unsure + innovation.allowance**2) * (1 + dt / SLOW_S)
        innovation.unsure = min(variances[j] ** 2 / (variances[j] + _noise(joint, innovation)), most)
        # What friction cannot hold is learned at rest too, or it would last and be taken for a contact.
        excess = scales.errors[j] / (GONE * innovation.allowance)
        unheard = (slack * (1 + grip.stuck_s / IDLE_S)) ** 2 / (1 + excess**2)
        doubts[j] = mistimed + (unheard + shaken**2) / CORRELATED
        off = scales.rows[ON_PATH, place.position] - scales.rows[MEAN, place.position]
        apart = max(apart, (off / joint.span) ** 2)
    state.turn, state.apart = (state.turn + 1) % count, max(apart, smoothed(state.apart, apart, dt, IDLE_S))
    add_up(gating, lasting, confirmed, dt)
    judge(gating, scales.errors, certain, dt)
    if not learns:
        return
    # Noise in the acceleration would teach too small a mass. The quiet row is learned, with the same error.
    for j in range(count if places[0].acceleration >= 0 else 0):
        sample.row[places[j].acceleration] = scales.rows[QUIET, places[j].acceleration]
        sample.targets[j] = within(sample.targets[j] + answers[QUIET, j] - answers[MEAN, j], MAX_MAGNITUDE)
    harm = _harm(state, joints[0], places[0].acceleration >= 0, calm, sampler.window[0].ticks * tick_s)
    seconds = _finish(scales, joints, sampler, gating, sample, outside, variances, doubts, dt)
    options = sample.options
    options[GAIN_CAP] = seconds / (dt / 2 + state.patient_s * harm)
    options[FORGETTING], options[LOAD_VARIANCE] = seconds / state.memory_s, 0.0
    options[VERDICT] = gate.verdict
    sampler.window[0].delay_s *= places[0].acceleration >= 0


@inner
def _finish(
    scales: Scales,
    joints: Joints,
    sampler: Sampler,
    gating: Gating,
    sample: Sample,
    outside: Vector,
    variances: Vector,
    doubts: Vector,
    dt: float,
) -> float:
    """Set the weights, and bring u and δ up to date. Return for how many seconds the sample counts."""
    state, window, gate = scales.state[0], sampler.window[0], gating.arm[0]
    shift = evidence = 0.0
    # It never counts nothing, so that a sum of terms still reports its variance.
    seconds = dt * max(gate.weight * activity(gate) * (window.span / window.longest) ** 2, 1e-12)
    for j in range(len(joints)):
        innovation, joint = gating.joints[j], joints[j]
        usual = min(
            max(innovation.usual, (LEAST_NOISE * joint.scale) ** 2), (OUTLIER * innovation.allowance) ** 2
        )
        noise = _noise(joint, innovation) + doubts[j]
        note_usual(innovation, outside[j], variances[j], usual, seconds * usual / (usual + doubts[j]))
        fault = min(innovation.usual, (LEAST_NOISE * joint.scale) ** 2 / 4)  # More is yet to be learned.
        noise *= 1 + joint.recurring * fault / (variances[j] + usual / 1000)
        unit = joint.noise**2 / CORRELATED if joint.noise else 2 * usual
        sample.weights[j], sample.friction[j] = seconds / ROW_S * unit / noise, 0.0
        # The prediction's rate stands in for the total's, which shares its noise with the acceleration. What
        # the model has yet to learn looks like a delay, so its variance counts the more.
        rate = sampler.predicted_rate[j]
        lever = seconds / ROW_S * rate / (CORRELATED * (noise + OUTLIER * variances[j]))
        shift, evidence = shift - lever * outside[j], evidence + lever * rate
    state.delay_evidence = state.delay_evidence / (1 + seconds / DELAY_S) + evidence
    delay_s = window.delay_s + shift / (state.delay_evidence + FIRST_DELAY_S**-2)
    window.delay_s = min(max(delay_s, 0.0), LONGEST_DELAY_S)
    return seconds
