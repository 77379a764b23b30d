"""A pendulum and a two-link arm, in loops whose every detail can be varied."""

from collections import deque
from dataclasses import dataclass
from math import cos, sin, tanh

import numpy as np

from cmac_service import Model

GRAVITY = 9.81
FAULTS = {
    "feedforward subtracted": lambda step, d, f, v: -step(d, f, v),
    "feedback negated": lambda step, d, f, v: step(d, -f, v),
    "velocity negated": lambda step, d, f, v: step(d, f, -v),
    "velocity dead": lambda step, d, f, v: step(d, f, 0 * v),
}


@dataclass(frozen=True)
class Plant:
    links: int = 2
    mass: float = 2.0  # At the end of the first link. The second has half of it.
    length: float = 0.5
    friction: float = 0.03  # Dry, as a share of the first link's weight times its length.
    smooth: bool = True  # Friction by tanh, or by sign.
    integrator: str = "rk4"  # Or "euler", which is semi-implicit.
    rate_hz: int = 500
    delay_s: float = 0.0
    sensor: str = "exact"  # Or "noisy"; or "differenced" or "quantized", which measure only the position.
    speed: float = 20.0  # The natural frequency of the gains, in rad/s.
    damping: float = 0.8
    scalar_gains: bool = False  # One kp and kd for both joints.
    headroom: float = 3.0  # The torque limit, over the most that the motion needs.
    start: str = "rest"  # Or "moving", a jump of the velocity; or "off", 0.2 rad away from the reference.
    cycle_s: float = 4.0
    seed: int = 0

    def terms(self, q, v):
        """The mass matrix's three entries, and the torques at no acceleration."""
        m, length = self.mass, self.length
        inertia, weight = m * length**2, m * GRAVITY * length
        drag = [
            share
            * (self.friction * weight * (tanh(50 * w) if self.smooth else (w > 0) - (w < 0)) + inertia * w)
            for share, w in zip((1, 0.4), v, strict=False)
        ]
        if self.links == 1:
            return inertia, 0.0, 1.0, [weight * sin(q[0]) + drag[0]]
        c, s, outer = inertia / 2 * cos(q[1]), inertia / 2 * sin(q[1]), weight / 2 * cos(q[0] + q[1])
        first = -s * v[1] * (2 * v[0] + v[1]) + 1.5 * weight * cos(q[0]) + outer + drag[0]
        return 2.1 * inertia + 2 * c, inertia / 2 + c, 0.6 * inertia, [first, s * v[0] ** 2 + outer + drag[1]]

    def rates(self, state, torque):
        q, v = state[: self.links], state[self.links :]
        a, b, d, bias = self.terms(q, v)
        if self.links == 1:
            return [*v, (torque[0] - bias[0]) / a]
        x, y, det = torque[0] - bias[0], torque[1] - bias[1], a * d - b * b
        return [*v, (d * x - b * y) / det, (a * y - b * x) / det]

    def advance(self, state, torque):
        dt, n = 1 / self.rate_hz, self.links
        k1 = self.rates(state, torque)
        if self.integrator == "euler":
            v = _moved(state[n:], k1[n:], dt)
            return _moved(state[:n], v, dt) + v
        k2 = self.rates(_moved(state, k1, dt / 2), torque)
        k3 = self.rates(_moved(state, k2, dt / 2), torque)
        k4 = self.rates(_moved(state, k3, dt), torque)
        return _moved(
            state, [a + 2 * b + 2 * c + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True)], dt / 6
        )


class Bench:
    """A plant with its task, its gains and its spec."""

    def __init__(self, plant):
        self.plant, n, random = plant, plant.links, np.random.default_rng(plant.seed)
        times = np.arange(round(plant.cycle_s * plant.rate_hz))[:, None, None] / plant.rate_hz
        w, size = 2 * np.pi / plant.cycle_s * np.array([1, 2]), random.uniform([0.3, 0], [0.7, 0.25], (n, 2))
        phase = w * times + (0 if plant.start == "moving" else np.pi / 2)
        waves = (np.sin(phase), w * np.cos(phase), -w * w * np.sin(phase))
        self.task = np.hstack([(size * wave).sum(axis=2) for wave in waves])
        a, _, d, _ = plant.terms([0, 1][:n], [0] * n)
        inertia = np.full(n, np.sqrt(a * d)) if plant.scalar_gains and n == 2 else np.array([a, d])[:n]
        self.kp, self.kd = inertia * plant.speed**2, inertia * 2 * plant.damping * plant.speed
        self.limit = plant.headroom * np.abs([self._needed(row) for row in self.task[::10]]).max(axis=0)

    def _needed(self, row):
        q, v, acceleration = row.reshape(3, -1)
        a, b, d, bias = self.plant.terms(q.tolist(), v.tolist())
        return np.array([[a, b], [b, d]])[: len(q), : len(q)] @ acceleration + bias

    def model(self):
        ranges = {"position": [-1.5, 1.5], "velocity": 4, "acceleration": 20}
        joints = [
            {"name": f"j{j}", **ranges, "torque": self.limit[j], "kp": self.kp[j], "kd": self.kd[j]}
            for j in range(self.plant.links)
        ]
        return Model({"arm": {"rate_hz": self.plant.rate_hz, "joints": joints}}, threads=1)

    def run(self, step=None, cycles=3):
        """The errors and the commands, by cycle, tick and joint. Without `step`, under PD alone."""
        plant, n, random = self.plant, self.plant.links, np.random.default_rng(self.plant.seed)
        state = [*(self.task[0, :n] + 0.2 * (plant.start == "off")).tolist(), *[0.0] * n]
        late = deque([np.zeros(n)] * round(plant.delay_s * plant.rate_hz))
        rows, before, errors, commands = np.tile(self.task, (cycles, 1)), None, [], []
        for row, noise in zip(rows, random.standard_normal((len(rows), 2, n)), strict=True):
            q, v = np.array(state).reshape(2, n)
            errors.append(row[:n] - q)
            if plant.sensor == "noisy":
                q, v = q + 1e-4 * noise[0], v + 5e-3 * noise[1]
            elif plant.sensor != "exact":
                q = q + 2e-5 * noise[0] if plant.sensor == "differenced" else np.round(q * 1e4) / 1e4
                v, before = (q - (q if before is None else before)) * plant.rate_hz, q
            feedback = self.kp * (row[:n] - q) + self.kd * (row[n : 2 * n] - v)
            commands.append(feedback + step(row, feedback, v) if step else feedback)
            late.append(np.minimum(np.maximum(commands[-1], -self.limit), self.limit))
            state = plant.advance(state, late.popleft().tolist())
        return np.reshape(errors, (cycles, -1, n)), np.reshape(commands, (cycles, -1, n))

    def is_calm(self, commands):
        """Whether a cycle's commands show a stable loop: they hardly saturate, and do not chatter."""
        chatter = np.abs(np.diff(commands, axis=0)).mean(axis=0) / self.limit * self.plant.headroom
        return (np.abs(commands) > self.limit).mean() < 0.05 and chatter.max() < 0.2

    def errors(self, step=None, cycles=3):
        return rms(self.run(step, cycles)[0])


def rms(errors):
    return np.sqrt(np.mean(errors**2, axis=(1, 2)))


def _moved(values, rates, dt):
    return [value + rate * dt for value, rate in zip(values, rates, strict=True)]


def random_plant(seed):
    random = np.random.default_rng([seed, 1])

    def any_of(*options):
        return options[random.integers(len(options))]

    return Plant(
        links=any_of(1, 2, 2),
        mass=any_of(0.5, 2.0, 8.0),
        length=any_of(0.3, 0.5, 1.0),
        friction=any_of(0.0, 0.02, 0.08),
        smooth=any_of(True, True, False),
        integrator=any_of("rk4", "euler"),
        rate_hz=any_of(100, 200, 250, 500, 500, 1000),
        delay_s=any_of(0.0, 0.0, 0.002, 0.005, 0.01),
        sensor=any_of("exact", "noisy", "differenced", "quantized"),
        speed=any_of(10.0, 15.0, 20.0, 30.0),
        damping=any_of(0.5, 0.7, 1.0),
        scalar_gains=any_of(True, False),
        headroom=any_of(1.2, 2.0, 4.0, 10.0, 100.0),
        start=any_of("rest", "moving", "off"),
        cycle_s=any_of(2.0, 4.0),
        seed=seed,
    )
