"""What a servo has to teach.

A sample's target is y = command − position, and its inputs are the *measured* motion, so it is true whatever
the offset was, and in shadow mode too. `weighing` decides how far to believe it.
"""

import math
from typing import Any

import numpy as np

from cmac_client.units import radian_in
from cmac_service.arm.friction import STATES
from cmac_service.arm.history import advance_derivatives
from cmac_service.control.explanations import Explanations
from cmac_service.control.gate import OUTLIER, new_gating, release
from cmac_service.control.position.weighing import (
    ALLOWANCE,
    BRISK,
    DWELL_S,
    FIRST_NOISE,
    Sampling,
    Servo,
    follows,
    pace,
    weigh_sample,
)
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
from cmac_service.control.records import new_table
from cmac_service.kernels.jit import Vector, inlined, inner, kernel
from cmac_service.network.base import BaseNetwork
from cmac_service.network.samples import (
    FORGETTING,
    parts_of,
)
from cmac_service.spec.arm import USUAL_SAG, Arm

SAMPLE_HZ = 50.0  # The window passes nothing near half of this.
SLOWEST = 0.01  # rad/s. Below it, a joint sticks and slips, unless the whole arm is slow.
PACE_S = 4.0  # The memory of the arm's top speed.
SETTLE_S = 0.7  # After a move, so much rest is learned too: it tells sag from lag.
LOAD_S = 0.3  # Of motion, until an arm that resists takes contact for a load, and learns afresh.
NEW_PAYLOAD = 2.0  # Times the heaviest so far.
SCALE = 0.1  # rad: a soft servo's error at its torque limit.
ASTRAY = 0.25  # rad. No servo of the usual sag is further from all the commands in its window.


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
        servos["variance"], servos["top_speed"] = servos["first_variance"], BRISK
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
        for field in "side", "settling_s", "touched_s", "lasts", "gives", "contact_s", "outside", "contact":
            self.servos[field] = 0
        self.servos["asked_square"] = self.servos["speed_square"] = self.servos["along"] = 0
        self.servos["is_new"] = not self._network.samples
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
        if not weigh_sample(self._arrays, self._network.variance, dt, load_s, learns):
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


@kernel
def _write_rows(arrays: Sampling, payload: float, dt: float, is_first: bool) -> None:
    """And the sample's targets, `dt` seconds after the last."""
    servos, window = arrays.servos, arrays.window
    row, bare, before = arrays.rows[0], arrays.rows[1], arrays.rows[2]
    count, width, fastest = len(servos), len(row), 0.0
    for j in range(count):
        fastest = max(fastest, abs(filtered(window, j, DESIRED, SPEED)) / servos[j].radian)
    for j in range(count):
        servos[j].top_speed = max(servos[j].top_speed * (1 - dt / PACE_S), fastest)
        for order in (POSITION, SPEED, ACCELERATION):
            row[order * count + j] = filtered(window, j, MEASURED, order)
        arrays.sample.targets[j] = filtered(window, j, COMMAND, POSITION) - row[j]
        _watch_motion(servos[j], window, j, row[count + j], dt)
        memory = row[3 * count + STATES * j :]
        if is_first:
            memory[0] = memory[1] = memory[2] = 0.0
        else:
            advance_derivatives(before, row, count, j, servos[j].scale, dt)
        if abs(row[count + j]) > slowest_of(servos[j]):
            memory[0] = math.copysign(1.0, row[count + j])
    row[width - 1] = payload
    for k in range(width):
        arrays.sample.row[k] = bare[k] = before[k] = row[k]
    for j in range(count):
        bare[3 * count + STATES * j] = 0.0


@inner
def _watch_motion(servo: Servo, window: Window, j: int, speed: float, dt: float) -> None:
    asked, slowest = filtered(window, j, DESIRED, SPEED), slowest_of(servo)
    servo.asked_square += asked**2 * dt
    servo.speed_square += speed**2 * dt
    servo.along += speed * asked * dt
    servo.moving = is_moving(speed, asked, slowest) and follows(servo)
    if servo.moving:
        servo.settling_s, servo.is_new = SETTLE_S, False
        if (speed > 0) != servo.is_forwards:
            servo.is_forwards = speed > 0
            servo.this_way_s, servo.other_way_s = servo.other_way_s, servo.this_way_s
        servo.this_way_s += dt * pace(servo)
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
def slowest_of(servo: Servo) -> float:
    """The speed below which the joint counts as standing."""
    return SLOWEST * pace(servo) * servo.radian


@inlined
def is_moving(speed: Any, asked: Any, slowest: Any) -> Any:
    """Whether a joint moves the way that it is asked to."""
    return (abs(speed) > slowest) & (abs(asked) > slowest) & (speed * asked > 0)
