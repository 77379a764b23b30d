"""A direct-drive axis whose magnets pull it towards some positions: cogging."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from arm_demo.simulation import Feedforward, Trace
from arm_demo.trajectories import Array

STEP_S = 0.00025  # Of the physics.
REST_S = 0.2  # After each move.
FIRST, LAST = 0.08, 0.92  # The shares of the stroke between which the task moves.


@dataclass(frozen=True)
class Axis:
    """The defaults are an iron-core linear motor's. A rotary axis has rad, Nm and kg·m² for m, N and kg."""

    rotary: bool = False
    stroke: float = 0.6
    mass: float = 10.0
    told_mass: float = 9.0
    """What the data sheet says, and all that a controller is told."""
    dry: float = 7.0
    presliding: float = 5e-6
    """The travel over which dry friction turns, in Dahl's model."""
    viscous: float = 18.0
    pitch: float = 0.03
    harmonics: tuple[tuple[float, float], ...] = ((10.0, 0.0), (3.0, 2.0))
    """The cogging's amplitude and phase at each multiple of the pitch's frequency."""
    unevenness: float = 0.15
    """By how much the magnets' strength varies along the stroke."""
    bandwidth: float = 60.0
    """Of the PD loop, in rad/s."""
    rate_hz: int = 500
    delay_ticks: int = 1
    encoder_step: float = 1e-7
    velocity_noise: float = 5e-5
    move_s: float = 2.0
    seed: int = 0

    @property
    def gains(self) -> tuple[float, float]:
        """kp and kd, for a damping ratio of 0.7."""
        return self.mass * self.bandwidth**2, 1.4 * self.mass * self.bandwidth

    @property
    def limit(self) -> float:
        """The motor's peak force."""
        return 40 * self.dry

    def spec(self) -> dict[str, Any]:
        """Only what a data sheet and the drive's settings say: nothing of cogging or friction."""
        kp, kd = self.gains
        link = {"axis": [0, 0, 1], "mass": 5.0, "inertia": [self.told_mass] * 3 + [0] * 3}
        joint = {
            "name": "axis",
            "sliding": not self.rotary,
            "position": [0, self.stroke],
            "velocity": 4 * self.stroke / self.move_s,
            "acceleration": 30 * self.stroke / self.move_s**2,
            "torque": self.limit,
            "kp": kp,
            "kd": kd,
            "link": link if self.rotary else {"axis": [1, 0, 0], "mass": self.told_mass},
        }
        return {"arm": {"rate_hz": self.rate_hz, "joints": [joint]}}

    def cogging(self, position: float) -> float:
        """The magnets' force."""
        angle, force = math.tau * position / self.pitch, 0.0
        for order, (amplitude, phase) in enumerate(self.harmonics, 1):
            force += amplitude * math.sin(order * angle + phase)
        return force * (1 + self.unevenness * math.sin(math.tau * position / self.stroke))

    def cycle(self) -> Array:
        """The task that repeats: there and back. A row has a tick's position, velocity and acceleration."""
        return self._moves([LAST, FIRST], [self.move_s] * 2)

    def new_moves(self) -> Array:
        """Four moves of other lengths and speeds, within the task's travel."""
        random = np.random.default_rng([self.seed, 1])
        stops = [*random.uniform([0.6, 0.15, 0.65], [0.85, 0.4, LAST]), FIRST]
        lengths = np.abs(np.diff(stops, prepend=FIRST)) / (LAST - FIRST)
        return self._moves(stops, (self.move_s * np.sqrt(lengths) * random.uniform(0.65, 1.4, 4)).tolist())

    def _moves(self, stops: list[float], seconds: list[float]) -> Array:
        rows = []
        for start, end, length in zip([FIRST, *stops], stops, seconds, strict=False):
            times = np.arange(round((length + REST_S) * self.rate_hz)) / self.rate_hz
            shape = (start + (end - start) * np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])) * self.stroke
            rows.append([shape.deriv(n)(np.minimum(times / length, 1)) / length**n for n in range(3)])
        return np.hstack(rows).T.copy()


class AxisSimulation:
    """The axis under PD. It keeps its state from one `run` to the next."""

    def __init__(self, axis: Axis) -> None:
        self._axis, self._random = axis, np.random.default_rng([axis.seed, 2])
        self._state = FIRST * axis.stroke, 0.0, 0.0
        self._commands = deque([0.0] * axis.delay_ticks)

    def run(self, controller: Feedforward, reference: Array) -> Trace:
        """One tick for each row of `reference`."""
        axis, rows, (kp, kd), (q, v, friction) = self._axis, [], self._axis.gains, self._state
        noise = self._random.normal(0, axis.velocity_noise, len(reference)).tolist()
        for desired, misread in zip(reference.tolist(), noise, strict=True):
            position, velocity = round(q / axis.encoder_step) * axis.encoder_step, v + misread
            feedback = kp * (desired[0] - position) + kd * (desired[1] - velocity)
            feedforward = float(controller.step(desired, [feedback], [velocity], position=[position])[0])
            rows.append((desired[0], q, feedback, feedforward))
            self._commands.append(min(max(feedback + feedforward, -axis.limit), axis.limit))
            force = self._commands.popleft()
            for _ in range(round(1 / (axis.rate_hz * STEP_S))):
                v += STEP_S * (force + axis.cogging(q) - friction - axis.viscous * v) / axis.mass
                q += STEP_S * v
                turned = -math.expm1(-abs(STEP_S * v) / axis.presliding)
                friction += (math.copysign(axis.dry, v) - friction) * turned
        self._state = q, v, friction
        return Trace(*np.array(rows).T[:, :, None])
