"""What a servo has to teach, and whether to believe it.

A sample's target is y = command − position, and its inputs are the *measured* motion, so it is true whatever
the offset was, and in shadow mode too. With e = y − prediction and σ² the running mean of e², its weight is
1 / (1 + (e / 3σ)⁴) / σ². Only a joint that moves as it is asked to gives samples: a blocked one, or one
that a hand moves, teaches nothing. An error that lasts is judged by the σ from before it, and then pins
the joint, as with torque commands.
"""

import math
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from cmac_client.units import radian_in
from cmac_service.arm.friction import STATES
from cmac_service.arm.history import advance_derivatives
from cmac_service.control.explanations import Explanations
from cmac_service.control.gate import OUTLIER, Gating, add_up, new_gating, release
from cmac_service.control.position.window import (
    ACCELERATION,
    COMMAND,
    DESIRED,
    MEASURED,
    POSITION,
    SPEED,
    Window,
    extend,
    filtered,
    new_window,
    newest,
    ring,
)
from cmac_service.control.records import Table, new_table, table_of, within
from cmac_service.kernels.jit import Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.simd import stack_floats
from cmac_service.network.base import BaseNetwork
from cmac_service.network.samples import (
    FORGETTING,
    GAIN_CAP,
    LOAD_VARIANCE,
    MARK,
    UNDO,
    VERDICT,
    Sample,
    parts_of,
)
from cmac_service.spec.arm import USUAL_SAG, Arm

SAMPLE_HZ = 50.0  # The window passes nothing near half of this.
SLOWEST = 0.01  # rad/s. Below it, a joint sticks and slips.
SETTLE_S = 0.7  # After a move, so much rest is learned too: it tells sag from lag.
CORRELATED_S = 0.2  # Errors last about so long, so that many samples count as one.
FIRST_NOISE, LEAST_NOISE = 0.01, 1e-5  # rad: σ before any sample, and its floor.
NOISE_S = 1.0  # Of motion: the memory of σ.
# A push on a stiff servo is too small to be contact. So that it does not pass for noise, σ² keeps up with a
FAR_BELOW, FALL_PER_S = 0.1, 2.5  # fit whose errors are below this share of σ, by falling so fast,
FAR_ABOVE, RISE_PER_S = 9.0, 1.0  # and errors above so many σ raise it only slowly.
CONTACT, LEAST_CONTACT = 6.0, 0.002  # An error past so many σ, and so many rad, is contact
CONTACT_S = 0.1  # once it has lasted so long. The start of a move, which nothing foretells, is over sooner.
LASTING_S = 0.5  # An integral that has not removed an error in this time only presses on it.
LOAD_S = 0.3  # Of motion, until an arm that resists takes contact for a load, and learns afresh.
ALLOWANCE = 3e-5, 3e-3  # rad: the bounds of the gate's allowance, which is 2σ: within the integral's reach.
NEW_PAYLOAD = 2.0  # Times the heaviest so far.
WANDER = 100.0  # The share of its prior that drifts into a weight each second, for 1 rad² of σ².
DWELL_S = 4.0  # The gate's. A servo's sag and lag take seconds to tell apart.
WARY_S = 8.0  # After a contact, until the dwell is that long again.
SCALE = 0.1  # rad: a soft servo's error at its torque limit.
ASTRAY = 0.25  # rad. No servo of the usual sag is further from all the commands in its window.


class Servo:
    """Positions are in the user's unit."""

    radian: float
    reach: float  # How far a working servo may be from its commands.
    softness: float  # How many times further than usual it sags. Its priors are as much wider.
    first_variance: float  # σ² before any sample. Too large wastes the first moves, too small rejects them.
    scale: float  # SI units in the user's unit.
    unit_variance: float  # Of a sample of weight 1.
    variance: float  # σ²
    marked_variance: float  # σ² at the gate's last mark, or zero.
    lasts: bool  # The gate has timed the error for LASTING_S,
    gives: bool  # and it has been an outlier since. The integral then lets go of it.
    settling_s: float  # Left of SETTLE_S.
    touched_s: float  # How long the error has been past its bound.
    contact_s: float  # Of motion, lately.
    outside: float  # How far the world has moved the joint: −e.
    contact: bool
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


class ServoSampler:
    """Turns ticks into rows for `network.learn`, which it writes into `sample`. It only reads the network."""

    def __init__(
        self,
        arm: Arm,
        network: BaseNetwork,
        rate_hz: float,
        sample: Vector,
        yields: bool,
        load_s: float = LOAD_S,
    ) -> None:
        count, self._network = len(arm.joints), network
        self.servos = servos = new_table(Servo, count)
        servos["radian"], servos["scale"] = radians(arm), arm.scales
        servos["reach"] = (ASTRAY + OUTLIER * max(arm.sag - USUAL_SAG, 0.0)) * servos["radian"]
        servos["softness"] = max(arm.sag / USUAL_SAG, 1.0)
        servos["first_variance"] = servos["softness"] * (FIRST_NOISE * servos["radian"]) ** 2
        servos["unit_variance"] = network.noise**2
        servos["variance"] = servos["first_variance"]
        self.window = new_window(rate_hz, turns(arm))
        rows = np.zeros((3, network.row_width))
        radian, self._sample = servos["radian"], parts_of(sample, network.row_width, count)
        self.gating = new_gating(ALLOWANCE[1] * radian, ASTRAY * radian, yields, DWELL_S)
        self._arrays = Sampling(
            servos, self.window, rows, np.zeros((2, count)), self._sample, self.gating, np.zeros(count)
        )
        speeds = count + np.arange(count)
        self._explanations = (
            Explanations(network, SCALE * radian, speeds, SLOWEST * radian) if yields else None
        )
        self.row = rows[0]  # The last sample's.
        self._asked, self._dt, self._every = rows[:2], 1 / rate_hz, max(1, round(rate_hz / SAMPLE_HZ))
        self._load_s = math.inf if yields else load_s
        self.load_changes, self._heaviest = 0, 0.0
        self.is_changed = False  # The user has said so, and the next sample learns afresh.
        self.restart()

    def restart(self) -> None:
        """Forget the ticks so far, but not the noise."""
        self._waited, self._is_first, self.window.ticks[0] = 0, True, 0
        for field in "settling_s", "touched_s", "lasts", "gives", "contact_s", "outside", "contact":
            self.servos[field] = 0
        release(self.gating, False)

    def add(self, desired: Vector, offset: Vector, measured: Vector, payload: float, gap: int) -> float:
        """Take a tick that is `gap` ticks after the last.

        Return the seconds since the last sample if the next is now due, else zero. Then call `weigh`.
        """
        gap = gap if gap and self.window.ticks[0] else 1
        extend(self.window, desired, offset, measured, gap)
        self._waited += gap
        if self._waited < self._every:
            return 0.0
        dt, self._waited = self._waited * self._dt, 0
        if self.window.ticks[0] < self.window.taps.shape[1]:
            return 0.0
        if payload > NEW_PAYLOAD * self._heaviest:  # Its sag is yet to be learned, and is no contact.
            self._heaviest, first = payload, self.servos["first_variance"]
            self.servos["variance"] = np.maximum(self.servos["variance"], first)
            self._start_afresh()
        _write_rows(self._arrays, payload, dt, self._is_first)
        self._is_first = False
        return dt

    def weigh(self, dt: float, learns: bool) -> bool:
        """Look for contact, and if it `learns`, finish the sample. Return whether there is one to learn."""
        self._network.read(self._asked, self._arrays.predicted)
        sample, load_s = self._sample, 0.0 if self.is_changed else self._load_s
        if not _weigh(self._arrays, self._network.variance, dt, load_s, learns):
            return False
        if sample.options[FORGETTING] >= 1:
            self.load_changes, self.is_changed = self.load_changes + (not self.is_changed), False
            self._start_afresh()
        elif self._explanations and self._explanations.see(sample, self._arrays.errors):
            self._start_afresh()
            self.servos["variance"] = np.maximum(self.servos["variance"], self._arrays.errors**2)
        return True

    def _start_afresh(self) -> None:
        """The robot has changed, so its errors get the whole dwell, and the old σ² no longer holds."""
        release(self.gating, True)
        self.gating.arm["dwell_s"], self.servos["marked_variance"] = DWELL_S, 0


def radians(arm: Arm) -> Vector:
    """For each joint, a radian in its unit, or what stands for one if it slides."""
    pairs = zip(arm.joints, arm.scales, strict=True)
    return np.array([radian_in(scale, joint.sliding) for joint, scale in pairs])


def turns(arm: Arm) -> Vector:
    """For each joint, one turn if it is periodic, else zero."""
    return np.array([joint.periodic * (joint.position[1] - joint.position[0]) for joint in arm.joints], float)


@inlined
def accrued(seconds: float, holds: bool, dt: float) -> float:
    """How long something has held lately. It drains at half the speed, so that brief lapses count little."""
    return max(seconds + (dt if holds else -dt / 2), 0.0)


@kernel
def _write_rows(arrays: Sampling, payload: float, dt: float, is_first: bool) -> None:
    """And the sample's targets, `dt` seconds after the last."""
    servos, window = arrays.servos, arrays.window
    row, bare, before = arrays.rows[0], arrays.rows[1], arrays.rows[2]
    count, width = len(servos), len(row)
    for j in range(count):
        for order in (POSITION, SPEED, ACCELERATION):
            row[order * count + j] = filtered(window, j, MEASURED, order)
        arrays.sample.targets[j] = filtered(window, j, COMMAND, POSITION) - row[j]
        _watch_motion(servos[j], window, j, row[count + j], dt)
        memory = row[3 * count + STATES * j :]
        if is_first:
            memory[0] = memory[1] = memory[2] = 0.0
        else:
            advance_derivatives(before, row, count, j, servos[j].scale, dt)
        if abs(row[count + j]) > SLOWEST * servos[j].radian:
            memory[0] = math.copysign(1.0, row[count + j])
    row[width - 1] = payload
    for k in range(width):
        arrays.sample.row[k] = bare[k] = before[k] = row[k]
    for j in range(count):
        bare[3 * count + STATES * j] = 0.0


@inner
def _watch_motion(servo: Servo, window: Window, j: int, speed: float, dt: float) -> None:
    asked, slowest = filtered(window, j, DESIRED, SPEED), SLOWEST * servo.radian
    servo.moving = is_moving(speed, asked, slowest)
    if servo.moving:
        servo.settling_s = SETTLE_S
    else:
        servo.settling_s = max(servo.settling_s - dt, 0.0)
    servo.stuck = abs(asked) > slowest and not servo.moving
    servo.driven = min(abs(asked), abs(speed)) > slowest
    position, below, above = newest(window, j, MEASURED), True, True
    for command in ring(window, j, COMMAND):
        below &= position < command - servo.reach
        above &= position > command + servo.reach
    servo.astray = below or above


@inlined
def is_moving(speed: Any, asked: Any, slowest: Any) -> Any:
    """Whether a joint moves the way that it is asked to."""
    return (abs(speed) > slowest) & (abs(asked) > slowest) & (speed * asked > 0)


@kernel
def _weigh(arrays: Sampling, variances: Vector, dt: float, load_s: float, learns: bool) -> bool:
    servos, predicted, sample, gating = arrays.servos, arrays.predicted, arrays.sample, arrays.gating
    count, gate, found, is_loaded, noise = len(servos), gating.arm[0], False, False, 0.0
    lasting = stack_floats(count)
    for j in range(count):
        servo, error = servos[j], sample.targets[j] - predicted[0, j]
        # A joint that stops may do so anywhere within its friction and backlash.
        play, deviation = 2 * abs(predicted[0, j] - predicted[1, j]), math.sqrt(servo.variance)
        is_touched = abs(error) > max(CONTACT * deviation, LEAST_CONTACT * servo.radian) + play
        arrays.errors[j] = error - within(error, 0.0 if servo.moving else play + LEAST_CONTACT * servo.radian)
        is_touched |= _is_leaned_on(servo, abs(arrays.errors[j]), math.sqrt(variances[j]))
        servo.touched_s, servo.outside = servo.touched_s + dt if is_touched else 0.0, -error
        if not gating.joints[j].sum_s:
            least, most = ALLOWANCE
            gating.joints[j].allowance = min(max(2 * deviation, least * servo.radian), most * servo.radian)
        # With the offset on, a model's error leaves the joint on either side of its path in turn.
        behind = filtered(arrays.window, j, DESIRED, POSITION) - sample.row[j]
        has_offset = newest(arrays.window, j, COMMAND) != newest(arrays.window, j, DESIRED)
        lasting[j] = 0.0 if has_offset and behind * error < 0 else arrays.errors[j]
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
            # At σ's floor only noise is left, and a repeating task would learn that ever more exactly.
            unlearned = 1 - min((LEAST_NOISE * servo.radian) ** 2 / servo.variance, 1.0)
            usual = servo.variance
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
    # In a new pose, the error may well be the model's.
    bound = max(CONTACT * before, LEAST_CONTACT * servo.radian) + OUTLIER * doubt
    return servo.lasts and error > (bound / 2 if servo.touched_s else bound)


@inlined
def _track_noise(servo: Servo, surprise: float, dt: float) -> None:
    servo.contact_s = accrued(servo.contact_s, servo.contact, dt)
    if not servo.contact:
        size = OUTLIER * math.sqrt(surprise)
        usual = (min(size, OUTLIER) ** 2 - 1) / NOISE_S
        growth_per_s = -FALL_PER_S if size < FAR_BELOW else RISE_PER_S if size > FAR_ABOVE else usual
        servo.variance *= 1 + max(growth_per_s * dt, -0.5)
        servo.variance = max(servo.variance, (LEAST_NOISE * servo.radian) ** 2)
