"""What a servo has to teach, and whether to believe it.

A sample's target is y = command − position, and its inputs are the *measured* motion, so it is true whatever
the offset was, and in shadow mode too. With e = y − prediction and σ² the running mean of e², its weight is
robust_weight(e² / (3σ)²) / σ². Only a joint that moves as it is asked to gives samples: a blocked one, or one
that a hand moves, teaches nothing, and nothing here integrates.
"""

import math
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.control.servo_window import (
    ACCELERATION,
    COMMAND,
    DESIRED,
    MEASURED,
    POSITION,
    SPEED,
    Window,
    extend,
    new_window,
    newest,
    ring,
    smoothed,
)
from cmac_service.features.arm.history import advance_derivatives
from cmac_service.features.friction import STATES
from cmac_service.kernels.jit import Matrix, Vector, array_of, inlined, kernel
from cmac_service.learners.arm import DRIFT, GAIN_CAP, LOAD_VARIANCE
from cmac_service.network.base import BaseNetwork
from cmac_service.spec.arm import Arm

SAMPLE_HZ = 50.0  # The window passes nothing near half of this.
SLIDING_RADIUS_M = 0.25  # An angle below stands for its arc at this radius on a sliding joint.
SLOWEST = 0.01  # rad/s. Below it, a joint sticks and slips.
SETTLE_S = 0.7  # After a move, so much rest is learned too: it tells sag from lag.
CORRELATED_S = 0.2  # Errors last about so long, so that many samples count as one.
FIRST_NOISE, LEAST_NOISE = 0.01, 1e-5  # rad: σ before any sample, and its floor.
NOISE_S = 1.0  # Of motion: the memory of σ.
OUTLIER = 3.0  # In σ: where a sample's weight halves, and the most that an error adds to σ.
CONTACT, LEAST_CONTACT = 6.0, 0.002  # An error past so many σ, and so many rad, is contact.
# Contact that lasts through so many seconds of motion is a load, and learning starts afresh from the weights.
LOAD_S = {"yield": 3.0, "resist": 0.3}
WANDER = 100.0  # The share of its prior that drifts into a weight each second, for 1 rad² of σ².
ASTRAY = 0.15  # rad. No working servo is further from all the commands in its window.

SERVO = np.dtype(
    [
        ("radian", "f8"),  # In the user's unit.
        ("scale", "f8"),  # SI units in the user's unit.
        ("unit_variance", "f8"),  # Of a sample of weight 1.
        ("variance", "f8"),  # σ²
        ("settling_s", "f8"),  # Left of SETTLE_S.
        ("contact_s", "f8"),  # Motion in contact, less half of the motion that was free.
        ("outside", "f8"),  # How far the world has moved the joint: −e.
        ("contact", "?"),
        ("moving", "?"),  # The way that the desired position does.
        ("driven", "?"),  # It and the desired position both move, in any direction.
        ("stuck", "?"),  # The desired position moves, and the joint does not go along.
        ("astray", "?"),
        ("suspect", "?"),  # The supervisor doubts the reading.
    ],
    align=True,
)
Servos: TypeAlias = Annotated[NDArray[Any], array_of(SERVO)]


class Sampling(NamedTuple):
    """The sampler's arrays, as its kernels take them."""

    servos: Servos
    window: Window
    rows: Matrix  # The sample's full row, that row without friction, and the last sample's.
    predicted: Matrix  # For the first two.
    sample: Vector


class ServoSampler:
    """Turns ticks into rows for `network.learn`, which it writes into `sample`. It only reads the network."""

    def __init__(self, arm: Arm, network: BaseNetwork, rate_hz: float, sample: Vector) -> None:
        count, self._read = len(arm.joints), network.read
        self.servos = servos = np.zeros(count, SERVO)
        servos["radian"], servos["scale"], servos["unit_variance"] = (
            radians(arm),
            arm.scales,
            network.noise**2,
        )
        servos["variance"] = (FIRST_NOISE * servos["radian"]) ** 2
        self.window = new_window(rate_hz, turns(arm))
        rows = np.zeros((3, network.row_width))
        self._arrays = Sampling(servos, self.window, rows, np.zeros((2, count)), sample)
        self._asked, self._dt, self._every = rows[:2], 1 / rate_hz, max(1, round(rate_hz / SAMPLE_HZ))
        self._load_s = LOAD_S[arm.contact]
        self._waited = 0

    def add(self, desired: Vector, offset: Vector, measured: Vector, payload: float, gap: int) -> float:
        """Take a tick that is `gap` ticks after the last, or 0 after a break.

        Return the seconds since the last sample if the next is now due, else zero. Then call `weigh`.
        """
        self._waited = self._waited + gap if gap else 0
        due_s = self._waited * self._dt if self._waited >= self._every else 0.0
        if due_s:
            self._waited = 0
        return due_s if _add(self._arrays, desired, offset, measured, payload, gap, due_s) else 0.0

    def weigh(self, dt: float, learns: bool) -> bool:
        """Look for contact, and if it `learns`, finish the sample. Return whether that has any weight."""
        self._read(self._asked, self._arrays.predicted)
        return _weigh(self._arrays, dt, self._load_s, learns)


def radians(arm: Arm) -> Vector:
    """For each joint, a radian in its unit, or what stands for one if it slides."""
    pairs = zip(arm.joints, arm.scales, strict=True)
    return np.array([(SLIDING_RADIUS_M if joint.sliding else 1.0) / scale for joint, scale in pairs])


def turns(arm: Arm) -> Vector:
    """For each joint, one turn if it is periodic, else zero."""
    return np.array([joint.periodic * (joint.position[1] - joint.position[0]) for joint in arm.joints], float)


@kernel
def _add(
    arrays: Sampling, desired: Vector, offset: Vector, measured: Vector, payload: float, gap: int, dt: float
) -> bool:
    """Extend the window. If `dt` is not zero and the window is full, write the rows and the targets."""
    servos, window = arrays.servos, arrays.window
    row, bare, before = arrays.rows[0], arrays.rows[1], arrays.rows[2]
    count, width = len(servos), len(row)
    extend(window, desired, offset, measured, gap)
    if not gap:
        before[width - 1] = -1.0  # No payload is negative, so this marks that no sample came before.
        for j in range(count):
            servos[j].settling_s = servos[j].contact_s = servos[j].outside = 0.0
            servos[j].contact = False
    if not dt or window.ticks[0] < window.points.shape[1]:
        return False
    is_first = before[width - 1] < 0
    for j in range(count):
        for order in (POSITION, SPEED, ACCELERATION):
            row[order * count + j] = smoothed(window, j, MEASURED, order)
        arrays.sample[width + j] = smoothed(window, j, COMMAND, POSITION) - row[j]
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
        arrays.sample[k] = bare[k] = before[k] = row[k]
    for j in range(count):
        bare[3 * count + STATES * j] = 0.0
    return True


@inlined
def _watch_motion(servo: Any, window: Window, j: int, speed: float, dt: float) -> None:
    asked, slowest = smoothed(window, j, DESIRED, SPEED), SLOWEST * servo.radian
    servo.moving = is_moving(speed, asked, slowest)
    if servo.moving:
        servo.settling_s = SETTLE_S
    else:
        servo.settling_s = max(servo.settling_s - dt, 0.0)
    servo.stuck = abs(asked) > slowest and not servo.moving
    servo.driven = min(abs(asked), abs(speed)) > slowest
    position, below, above = newest(window, j, MEASURED), True, True
    for command in ring(window, j, COMMAND):
        below &= position < command - ASTRAY * servo.radian
        above &= position > command + ASTRAY * servo.radian
    servo.astray = below or above


@inlined
def is_moving(speed: Any, asked: Any, slowest: Any) -> Any:
    """Whether a joint moves the way that it is asked to."""
    return (np.minimum(np.abs(speed), np.abs(asked)) > slowest) & (speed * asked > 0)


@kernel
def _weigh(arrays: Sampling, dt: float, load_s: float, learns: bool) -> bool:
    servos, predicted, width = arrays.servos, arrays.predicted, arrays.rows.shape[1]
    count, found, is_loaded, noise = len(servos), False, False, 0.0
    targets, weights = arrays.sample[width:], arrays.sample[width + count :]
    for j in range(count):
        servo, error = servos[j], targets[j] - predicted[0, j]
        # A joint that stops may do so anywhere within its friction and backlash.
        play = 2 * abs(predicted[0, j] - predicted[1, j])
        usual = max(CONTACT * math.sqrt(servo.variance), LEAST_CONTACT * servo.radian)
        servo.outside, servo.contact, weights[j] = -error, abs(error) > usual + play, 0.0
        is_settling = servo.settling_s > 0 and not (servo.stuck or servo.contact)
        if learns and (servo.moving or is_settling) and not (servo.astray or servo.suspect):
            surprise = error**2 / (OUTLIER**2 * servo.variance)
            weights[j] = robust_weight(surprise) * servo.unit_variance / servo.variance * dt / CORRELATED_S
            found = True
            if servo.moving:
                _track_noise(servo, surprise, dt)
                is_loaded |= servo.contact_s >= load_s
                noise += math.sqrt(servo.variance) / servo.radian / count
    options = weights[count:]
    options[GAIN_CAP], options[DRIFT], options[LOAD_VARIANCE] = math.inf, WANDER * dt * noise**2, 0.0
    if is_loaded:
        options[DRIFT] = 1.0
        for j in range(count):
            servos[j].variance = max(
                (FIRST_NOISE * servos[j].radian) ** 2, (servos[j].outside / OUTLIER) ** 2
            )
            servos[j].contact_s = weights[j] = 0.0
    return found


@inlined
def robust_weight(z: float) -> float:
    return 1 / (1 + z * z)


@inlined
def _track_noise(servo: Any, surprise: float, dt: float) -> None:
    servo.contact_s = max(servo.contact_s + (dt if servo.contact else -dt / 2), 0.0)
    if not servo.contact:
        servo.variance *= 1 + (OUTLIER**2 * min(surprise, 1.0) - 1) * min(dt / NOISE_S, 0.5)
        servo.variance = max(servo.variance, (LEAST_NOISE * servo.radian) ** 2)
