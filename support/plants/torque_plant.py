"""A torque-controlled arm in a loop whose every detail can be varied, and what happened in a run."""

import math
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from cmac_client.wire import Flag, Step
from cmac_service import Model
from support.oracles.chain_dynamics import dynamics, links_of, move, tip_of
from support.plants import torque_physics as physics

GRAVITY = 9.81
LONGEST_STEP_S = 0.002


@dataclass(frozen=True)
class Arm:
    """The truth. `joints` are those of a spec with geometry; arrays have an entry for each."""

    name: str
    joints: list
    home: np.ndarray
    reach: np.ndarray
    limit: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    rotor: np.ndarray
    viscous: np.ndarray
    dry: np.ndarray
    payload_kg: float = 1.0
    compensated: bool = False  # The robot carries its own links' weight, as a Franka does.
    tool: tuple = (0.0, 0.0, 0.08)  # Where loads and pushes act, in the last link's frame.

    def terms(self, q, v=None, load=0.0):
        """The mass matrix and the torque at no acceleration, without friction."""
        links, n = links_of(self.joints), len(self.joints)
        mass, bias, v = np.empty((n, n)), np.empty(n), np.zeros(n) if v is None else np.array(v)
        move(links, np.array(q))
        dynamics(links, v, GRAVITY * (not self.compensated), np.array(self.tool), load, GRAVITY, mass, bias)
        return mass + np.diag(self.rotor), bias

    def needed(self, desired, load=0.0):
        """The inverse dynamics of each row."""
        rows = [(self.terms(q, v, load), v, a) for q, v, a in desired.reshape(len(desired), 3, -1)]
        return np.array([m @ a + bias + self.viscous * v + self.dry * np.sign(v) for (m, bias), v, a in rows])

    def heights(self, positions):
        """Of the tool, in m, for each row of positions."""
        links = links_of(self.joints)
        return np.array(
            [move(links, np.array(q)) or tip_of(links, np.array(self.tool))[2] for q in positions]
        )

    def spec(self, rate_hz, geometry=False, seed=0, **keys):
        """What a user would write. With geometry, each link's mass is 20 to 30% off."""
        random, joints = np.random.default_rng([seed, 3]), []
        for j, true in enumerate(self.joints):
            home, reach = self.home[j], self.reach[j]
            joint = {"name": true["name"], "position": [home - 1.25 * reach, home + 1.25 * reach]}
            joint |= {"velocity": 3.5 * reach, "acceleration": 14 * reach, "torque": self.limit[j]}
            joint |= {"kp": self.kp[j], "kd": self.kd[j]}
            if geometry:
                link, off = deepcopy(true["link"]), 1 + random.choice([-1, 1]) * random.uniform(0.2, 0.3)
                inertia = [off * entry for entry in link.get("inertia", [0] * 6)]
                joint["link"] = link | {"mass": off * link.get("mass", 0), "inertia": inertia}
            joints.append(joint)
        return {"arm": {"rate_hz": rate_hz, "joints": joints, **keys}}


@dataclass(frozen=True)
class Loop:
    """All that the learner is not told."""

    rate_hz: int = 250
    delay_s: float = 0.002
    torque_lag_s: float = 0.0
    velocity_lag_s: float = 0.0
    noise: float = 1.0  # 1 is 0.02 mrad and 2 mrad/s.
    resolution: float = 0.0  # Of the encoder, in rad.
    differenced: bool = False  # The velocity is the position's difference.
    kp: float = 1.0  # The gains that act, over those in the spec.
    kd: float = 1.0
    integral_s: float = math.inf
    velocity_share: float = 1.0  # 0 damps the measured velocity, and not the velocity error.
    cartesian: bool = False
    flexible_hz: float = 0.0  # Above 0 there are also backlash, LuGre friction and ripple.
    seed: int = 0


HARSH = {"flexible_hz": 15.0, "torque_lag_s": 0.003, "velocity_lag_s": 0.004}


@dataclass(frozen=True)
class Trace:
    """A row for each tick."""

    desired: np.ndarray
    log: np.ndarray
    scene: np.ndarray
    flags: np.ndarray
    reported: np.ndarray  # The outside torque, as the model gave it.

    def __getitem__(self, ticks):
        return Trace(*(array[ticks] for array in vars(self).values()))

    error = property(lambda self: self.desired[:, : self.log.shape[2]] - self.log[:, physics.TRUE_POSITION])
    output = property(lambda self: self.log[:, physics.OUTPUT])
    feedback = property(lambda self: self.log[:, physics.FEEDBACK])
    outside = property(lambda self: self.log[:, physics.OUTSIDE])
    force = property(lambda self: self.scene[:, physics.FORCE])
    height = property(lambda self: self.scene[:, physics.TOOL_HEIGHT])
    contact = property(lambda self: self.flags & Flag.CONTACT > 0)
    mrad = property(lambda self: float(1000 * np.sqrt(np.mean(self.error**2))))


class Plant:
    """An arm that starts at rest at `start`, or at home, and keeps its state from one run to the next."""

    def __init__(self, arm, loop, start=None):
        self.arm, self.loop, n = arm, loop, len(arm.joints)
        self.random, self.links = np.random.default_rng([loop.seed, 2]), links_of(arm.joints)
        self.state, self.joints = np.zeros((4 + n, n)), np.zeros(n, physics.JOINT)
        self.state[0] = self.joints["motor"] = arm.home if start is None else start
        for name in ("limit", "rotor", "viscous", "dry"):
            self.joints[name] = getattr(arm, name)
        self.joints["kp"], self.joints["kd"] = loop.kp * arm.kp, loop.kd * arm.kd
        self.joints["ki"] = self.joints["kp"] / loop.integral_s
        self.inertia = arm.terms(arm.home)[0].diagonal()
        if loop.flexible_hz:
            speed = 2 * np.pi * loop.flexible_hz
            self.joints["stiffness"] = speed**2 * self.inertia / 3
            self.joints["motor_mass"] = self.inertia / 2
            self.joints["spring_damping"] = 0.02 * speed * self.inertia
            self.joints["ripple"] = 0.15 * arm.dry
        self.settings = settings = np.zeros(1, physics.LOOP)
        for name in set(physics.LOOP.names) & set(vars(loop)):
            settings[name] = getattr(loop, name)
        substeps = math.ceil(1 / (loop.rate_hz * LONGEST_STEP_S) - 1e-9)
        settings["dt"], settings["substeps"], settings["backlash"] = 1 / loop.rate_hz, substeps, 3e-4
        settings["gravity"], settings["load_gravity"] = GRAVITY * (not arm.compensated), GRAVITY
        settings["late"], settings["tool"] = round(loop.delay_s * loop.rate_hz * substeps), arm.tool
        self.queue = np.zeros((settings["late"][0] + 1, n))

    def with_observer(self, time_s, inertia):
        """Add the rival to PD. Its mass is `inertia` times each joint's true one at home."""
        self.settings["observer_s"], self.joints["nominal_mass"] = time_s, inertia * self.inertia
        return self

    def run(self, desired, step=None, *, load=0, push=0, spring=(0, 0, 0, 0), gains=1):
        """One tick for each row. `step(tick, desired, feedback, velocity, position)` returns a `Tick`.

        `load` is in kg and `push` in Nm. `spring` acts on the tool, upright: its stiffness, damping,
        rest height, and whether it is a table. Each is one value, or one for each tick.
        """
        ticks, n = len(desired), len(self.joints)
        log, scene = np.zeros((ticks, 9, n)), np.zeros((ticks, 9))
        for column, values in enumerate((load, *spring, gains)):
            scene[:, column] = values
        scene[:-1, physics.RISE] = np.diff(scene[:, physics.HEIGHT]) * self.loop.rate_hz
        noise = self.loop.noise * self.random.standard_normal((ticks, 2, n))
        log[:, physics.PUSH], log[:, physics.POSITION_NOISE :] = push, noise * [[2e-5], [2e-3]]
        trace = Trace(np.ascontiguousarray(desired), log, scene, np.zeros(ticks, int), np.zeros((ticks, n)))
        world = (self.settings, self.joints, self.links, self.state, self.queue, trace.desired, scene, log)
        physics.run_ticks(*world, -1, 0 if step else ticks)
        for k in range(ticks if step else 0):
            row = log[k]
            row[physics.OUTPUT], trace.flags[k], trace.reported[k] = step(
                k, desired[k], row[0], row[1], row[2]
            )
            physics.run_ticks(*world, k, k + 1)
        return trace


def stepper(model: Model, position=True, payload=None, learn=True):
    """A `step` for `Plant.run`. `payload` has the mass to tell at each tick."""

    def step(k, desired, feedback, velocity, measured):
        told = measured if position else None, None if payload is None else payload[k]
        tick = model.engine.tick(
            Step(0, desired, feedback, velocity, None, None, None, None, 0, learn, *told)
        )
        if (samples := model.engine.take_samples()) is not None:
            model.network.learn(samples)
        return tick

    return step
