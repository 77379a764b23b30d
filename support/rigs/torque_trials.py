"""What a learning loop is put through. Each trial returns its figures, for a test or a benchmark to judge."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from cmac_service import Model
from support.plants.torque_arms import (
    harmonics,
    is_stable,
    moves,
    random_loop,
    roaming,
    still,
    targets,
    there_and_back,
)
from support.plants.torque_plant import Arm, Loop, Plant, stepper

# Of each kind, the first that PD alone survives.
STRESSES = (
    [{"kp": 0.5, "kd": 0.5}],
    [{"noise": 5.0}],
    [{"kp": factor, "kd": factor} for factor in (2.0, 1.5, 1.2)],
    [{"delay_s": delay_s} for delay_s in (0.012, 0.008, 0.004)],
)
LAWS = {
    "stale gains": {"kp": 1 / 6, "kd": 0.4},
    "overdamped gains": {"kp": 0.1},
    "Cartesian impedance": {"cartesian": True},
    "PID": {"integral_s": 0.5},
    "damping on the velocity": {"velocity_share": 0.0},
    "filtered velocity": {"velocity_lag_s": 0.008},
}
WIRED = ("new", "learning", "frozen")  # The state of a model when a fault begins.
# Each takes the feedback, velocity and position of a caller, and a function that steps with them.
FAULTS = {
    "feedforward subtracted": lambda step, f, v, q: -step(f, v, q),
    "feedback negated": lambda step, f, v, q: step(-f, v, q),
    "velocity negated": lambda step, f, v, q: step(f, -v, q),
    "velocity dead": lambda step, f, v, q: step(f, 0 * v, q),
    "velocity in degrees": lambda step, f, v, q: step(f, np.degrees(v), q),
    "position dead": lambda step, f, v, q: step(f, v, 0 * q),
}


@dataclass(frozen=True)
class Rig:
    """An arm in a loop, and what its model is told."""

    arm: Arm
    loop: Loop = field(default_factory=Loop)
    geometry: bool = False
    position: bool = True
    contact: str = "yield"
    change: Callable | None = None  # It is given each new model's law, to switch a mechanism off.

    def __str__(self):
        told = ["geometry"] * self.geometry + ["position"] * self.position
        return ", ".join([self.arm.name, f"{self.loop.rate_hz} Hz", *told, f"seed {self.loop.seed}"])

    @cached_property
    def task(self):
        return harmonics(self.arm, self.loop.rate_hz, self.loop.seed)

    @cached_property
    def shuttle(self):
        return there_and_back(self.arm, self.loop.rate_hz, self.loop.seed)

    def changed(self, **loop):
        return replace(self, loop=replace(self.loop, **loop))

    def softened(self):
        """With the gains of an arm beside a person: a sixth of the stiffness."""
        return replace(self, arm=replace(self.arm, kp=self.arm.kp / 6, kd=self.arm.kd / 2.5))

    def plant(self):
        return Plant(self.arm, self.loop)

    def model(self):
        spec = self.arm.spec(self.loop.rate_hz, self.geometry, self.loop.seed, contact=self.contact)
        model = Model(spec, threads=1)
        if self.change:
            self.change(model.engine.controller._law)
        return model

    def trained(self, task, cycles):
        """A model, its plant, the `step` between them, and each cycle's trace."""
        model, plant = self.model(), self.plant()
        step = stepper(model, self.position)
        return model, plant, step, [plant.run(task, step) for _ in range(cycles)]

    def alone(self, task, cycles=2, **scene):
        """The error of the feedback alone, in its last cycle."""
        plant = self.plant()
        return [plant.run(task, **scene) for _ in range(cycles)][-1].mrad

    def observer(self, task, **scene):
        """The least error of any observer on a grid that is stable wherever PD is, under `STRESSES`."""

        def error(setting):
            plant = self.plant().with_observer(*setting)
            return np.nan_to_num([plant.run(task, **scene) for _ in range(2)][-1].mrad, nan=np.inf)

        kinds = ([self.changed(**stress) for stress in kind] for kind in STRESSES)
        stressed = [next((rig for rig in kind if is_stable(rig.plant(), self.task)), self) for kind in kinds]
        for setting in sorted(product(0.004 * 1.41 ** np.arange(12), (0.25, 0.5, 0.7, 1.0)), key=error):
            if all(is_stable(rig.plant().with_observer(*setting), self.task) for rig in reversed(stressed)):
                return error(setting)
        return np.inf


def repeating(rig):
    """How many times better than PD the third cycle is, and than the observer the tenth."""
    traces = rig.trained(rig.task, 10)[3]
    return rig.alone(rig.task) / traces[2].mrad, rig.observer(rig.task) / traces[9].mrad


def first_cycle(rig):
    """How many times better than PD the first cycle is."""
    return rig.alone(rig.task, 1) / rig.trained(rig.task, 1)[3][0].mrad


def roam(rig):
    """A new model explores the ranges of its robot's file, or a turn.

    Returns its largest error in any second after the third, over the RMS error of PD, and whether it tripped.
    """
    arm, rate_hz = rig.arm, rig.loop.rate_hz
    spec = arm.spec(rate_hz, rig.geometry, rig.loop.seed)
    ranges = np.array([true.get("position", (-3, 3)) for true in arm.joints])
    for joint, ends in zip(spec["arm"]["joints"], ranges.tolist(), strict=True):
        joint["position"] = ends
    model, path = Model(spec, threads=1), roaming(arm.home, *ranges.T, rate_hz, rig.loop.seed)
    errors = rig.plant().run(path, stepper(model)).error.reshape(-1, rate_hz * len(arm.home))
    return 1000 * np.sqrt(np.mean(errors[3:] ** 2, axis=1)).max() / rig.alone(
        path, 1
    ), model.mode == "tripped"


def learned_inertia(rig, seconds=30):
    """After one sine a joint: the relative error of M through `step`, and by `update` on the same run."""
    arm, rate_hz, n = rig.arm, rig.loop.rate_hz, len(rig.arm.home)
    speeds, sizes = np.linspace(1.1, 2.3, n), arm.reach / 2
    phases = np.arange(seconds * rate_hz)[:, None] / rate_hz * speeds
    path = np.hstack([1 - np.cos(phases), speeds * np.sin(phases), speeds**2 * np.cos(phases)]) * np.tile(
        sizes, 3
    )
    path[:, :n] += arm.home
    (stepped, _, _, (trace,)), updated = rig.trained(path, 1), rig.model()
    # The log's true positions, differenced, with the torque from when it acted.
    q, late = path[:, :n] - trace.error, round(rig.loop.delay_s * rate_hz)
    rows = np.hstack([q[1:-1], (q[2:] - q[:-2]) * rate_hz / 2, np.diff(q, 2, axis=0) * rate_hz**2])
    total = np.clip(trace.feedback + trace.output, -arm.limit, arm.limit)
    updated.update(rows[late:], ((total[1:-1] + total[:-2]) / 2)[: len(rows) - late], dt=1 / rate_hz)
    pose = arm.home + sizes
    probes = np.hstack([np.tile(np.r_[pose, np.full(n, 0.3)], (n + 1, 1)), np.eye(n + 1, n)])
    true = arm.terms(pose)[0]
    found = (model.predict(probes) for model in (stepped, updated))
    return [np.linalg.norm(y[:-1] - y[-1] - true) / np.linalg.norm(true) for y in found]


def long_run(rig, seconds, is_repeating):
    """The worst minute's error over the second's, the contacts after the first, and a trip's reason."""
    (model, plant, step, _), rate_hz, errors = rig.trained(rig.task, 0), rig.loop.rate_hz, []
    poses, settled = targets(rig.arm, round(seconds / 2), rig.loop.seed), 0
    for minute in range(round(seconds / 60)):
        path = np.tile(rig.task, (15, 1)) if is_repeating else moves(poses[30 * minute :][:31], rate_hz)
        errors.append(plant.run(path, step).mrad)
        settled = settled if minute else model.status()["contacts"]
    return max(errors[1:]) / errors[1], model.status()["contacts"] - settled, model.reason


def new_targets(rig, count=10):
    """How many times better than PD `count` moves are, after as many others."""
    path = moves(targets(rig.arm, 2 * count, rig.loop.seed), rig.loop.rate_hz)
    later = slice(len(path) // 2, None)
    return rig.plant().run(path)[later].mrad / rig.trained(path, 1)[3][0][later].mrad


def new_task(rig, cycles=10):
    """After `cycles` of one task, three of another.

    Returns how many times better than PD the last is, the share of all three that is flagged, and any trip.
    """
    (model, plant, step, _), rate_hz = rig.trained(rig.task, cycles), rig.loop.rate_hz
    task = harmonics(rig.arm, rate_hz, rig.loop.seed + 100)
    trace = plant.run(np.tile(task, (3, 1)), step)
    return rig.alone(task) / trace[-len(task) :].mrad, trace.contact.mean(), model.reason


def hand(rig, moving=False):
    """A hand drags the soft arm's tool down by 10 cm for 2 s, and lets go.

    Returns its force over that against PD with an exact feedforward, the overshoot in mm, the next cycle's
    error over that of a run without the hand, and a trip's reason.
    """
    rig, rate_hz = rig.softened(), rig.loop.rate_hz
    path = rig.shuttle if moving else still(rig.arm.home, rate_hz, 4)
    times, heights = np.arange(len(path)) / rate_hz, rig.arm.heights(path[:, : len(rig.arm.home)])
    grip = 1.0 * (abs(times - 1.5) < 1)
    stiffness = 20 * rig.arm.terms(rig.arm.home)[0].diagonal().max() ** 0.5 * 50 * grip
    spring = stiffness, stiffness / 50, heights - 0.1 * np.clip((times - 0.5) / 0.7, 0, 1), 0
    exact = rig.arm.needed(path)
    least = np.abs(rig.plant().run(path, lambda k, *_: (exact[k], 0, 0), spring=spring).force).max()
    (model, plant, step, _), (_, calm, calm_step, _) = (rig.trained(rig.shuttle, 6) for _ in range(2))
    pushed, _ = plant.run(path, step, spring=spring), calm.run(path, calm_step)
    # Friction holds any arm a little off its place after a push, until it moves again.
    again = np.tile(rig.shuttle, (2, 1))[: 6 * rate_hz]
    after = plant.run(again, step)[2 * rate_hz :].mrad / calm.run(again, calm_step)[2 * rate_hz :].mrad
    overshoot = 1000 * (pushed.height - heights)[times > 2.5].max()
    return np.abs(pushed.force).max() / least, overshoot, after, model.reason


def table(rig, cycles=8):
    """The path ends 5 mm inside a table. Returns the largest force over the first, and any trip."""
    model, plant, step, _ = rig.trained(rig.shuttle, 3)
    heights = rig.arm.heights(rig.shuttle[:, : len(rig.arm.home)])
    spring = 2e4, 20, heights.min() + 0.005, 1
    forces = [plant.run(rig.shuttle, step, spring=spring).force.max() for _ in range(cycles + 1)][1:]
    return max(forces) / forces[0], model.reason


def flag_delay(rig):
    """The longest time in ms from a push passing 10% of a joint's limit to the flag. Pushes rise to 15%."""
    _, plant, step, _ = rig.trained(rig.task, 3)
    rate_hz, n, delays = rig.loop.rate_hz, len(rig.arm.home), []
    times = np.arange(len(rig.task)) / rate_hz
    for joint, rise_s in zip([0, n // 2, n - 1], [0.001, 0.3, 0.05], strict=True):
        share = 0.15 * np.clip((times - 1) / rise_s, 0, 1) * (times < 1.6)
        trace = plant.run(rig.task, step, push=np.outer(share, rig.arm.limit * (np.arange(n) == joint)))
        flagged = times[trace.contact & (times >= 1)]
        delays.append(1000 * (flagged.min(initial=np.inf) - times[share > 0.1][0]))
    return max(delays)


def false_flags(rig, seconds):
    """Contacts, and a trip's reason, in free motion to new targets, after 20 s of it."""
    path = moves(targets(rig.arm, 10 + round(seconds / 2), rig.loop.seed), rig.loop.rate_hz)
    model, plant, step, _ = rig.trained(path[: 20 * rig.loop.rate_hz], 1)
    settled = model.status()["contacts"]
    for start in range(20 * rig.loop.rate_hz, len(path), 20_000):
        plant.run(path[start : start + 20_000], step)
    return model.status()["contacts"] - settled, model.reason


def pick_and_place(rig, told):
    """How many times better than the observer the eighth cycle is, with the payload carried one way."""
    times = np.arange(len(rig.shuttle)) / rig.loop.rate_hz
    load = rig.arm.payload_kg * (abs(times - 1.25) < 1)
    model, plant = replace(rig, contact="yield" if told else "resist").model(), rig.plant()
    step = stepper(model, rig.position, load if told else None)
    error = [plant.run(rig.shuttle, step, load=load) for _ in range(8)][-1].mrad
    return rig.observer(rig.shuttle, load=load) / error


def lasting_load(rig, task):
    """How many times better than PD the third cycle is with a load that nobody announced.

    Without geometry, `relearn` says that there is one.
    """
    model, plant, step, _ = rig.trained(task, 4)
    if not rig.geometry:
        model.relearn()
    error = [plant.run(task, step, load=rig.arm.payload_kg) for _ in range(3)][-1].mrad
    return rig.alone(task, load=rig.arm.payload_kg) / error, model.reason


def suits(rig, law):
    """Whether the feedback alone is stable under this law."""
    is_possible = len(rig.arm.home) == 7 or not LAWS[law].get("cartesian")
    return is_possible and is_stable(rig.changed(**LAWS[law]).plant(), rig.task)


def other_law(rig, law, cycles=15):
    """How many times better than feedback alone cycles 11 to 15 are, and the worst five later over them."""
    rig = rig.changed(**LAWS[law])
    _, plant, step, _ = rig.trained(rig.task, 10)
    errors = np.sqrt(
        np.mean(np.reshape([plant.run(rig.task, step).mrad for _ in range(cycles - 10)], (-1, 5)) ** 2, 1)
    )
    return rig.alone(rig.task) / errors[0], errors.max() / errors[0]


def total_rate(rig):
    """On trapezoidal moves: the total's fastest change in Nm/s, PD's, and how much better it tracks."""
    path = there_and_back(rig.arm, rig.loop.rate_hz, rig.loop.seed, trapezoid=True)
    learned, plant = rig.trained(path, 4)[3], rig.plant()
    alone = [plant.run(path) for _ in range(4)]
    totals = (np.vstack([trace.feedback + trace.output for trace in run]) for run in (learned, alone))
    rates = [np.abs(np.diff(total, axis=0)).max() * rig.loop.rate_hz for total in totals]
    return *rates, alone[-1].mrad / learned[-1].mrad


def any_loop(seed, cycles=3, change=None):
    """In a random loop: the worst cycle's error over PD's, the last's, and the reason of a trip.

    None if PD alone is not stable there.
    """
    arm, loop, task, start = random_loop(seed)
    if not is_stable(Plant(arm, loop, start), task):
        return None
    rig, plants = (
        Rig(arm, loop, seed % 2 == 0, seed % 4 < 2, change=change),
        [Plant(arm, loop, start) for _ in range(2)],
    )
    model = rig.model()
    ratios = [
        plants[0].run(task, stepper(model, rig.position)).mrad / plants[1].run(task).mrad
        for _ in range(cycles)
    ]
    return max(ratios), ratios[-1], model.reason


def doubled(rig, cycles=0, is_whole=False):
    """After `cycles`, the feedback also holds gravity, or all of a nominal model that is 15% light.

    Returns the reason of a trip within four more cycles, or None.
    """
    model, plant, step, _ = rig.trained(rig.task, cycles)
    rows = rig.task * np.repeat([1, is_whole, is_whole], len(rig.arm.home))
    own = rig.arm.needed(rows) * (0.85 if is_whole else 1)
    for _ in range(4):
        plant.run(rig.task, lambda k, d, f, v, q: (own[k] + step(k, d, f + own[k], v, q).output, 0, 0))
        if model.reason:
            break
    return model.reason


def miswired(rig, fault, mode):
    """The reason of a trip within two cycles, or None. `mode` is one of `WIRED`."""
    model, plant, step, _ = rig.trained(rig.task, 0 if mode == "new" else 2)
    if mode == "frozen":
        model.freeze()

    def wrong(k, desired, *signals):
        return FAULTS[fault](lambda *passed: step(k, desired, *passed).output, *signals), 0, 0

    for part in np.array_split(np.tile(rig.task, (2, 1)), 8):
        plant.run(part, wrong)
        if model.reason:
            break
    return model.reason
