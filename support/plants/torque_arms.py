"""Arms for `Plant`, and motions for them."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from arm_demo.robot import BUILT_IN, load_robot
from arm_demo.trajectories import CYCLE_S, Workspace, cyclic
from cmac_service import arm_spec
from support.plants.torque_plant import HARSH, Arm, Loop, Plant


@cache
def arm_from(source):
    """A built-in arm or a maker's file, with the demo's gains, workspace and drive train."""
    robot = load_robot(source)
    model, joints = robot.arm.compile(), arm_spec(BUILT_IN.get(source, source), robot.joints)["arm"]["joints"]
    drives = model.dof_armature.copy(), model.dof_damping.copy(), model.dof_frictionloss.copy()
    told = robot.torque, robot.kp, robot.kd
    return Arm(
        robot.name, joints, *robot.space, *told, *drives, robot.payload_kg, not model.opt.gravity.any()
    )


def rods(count=1, mass=4.0, length=0.8, friction=0.06, speed=14.0, damping=0.6, headroom=3.0, **changes):
    """Rods that swing in an upright plane. Gains give each the natural frequency `speed`, in rad/s.

    `friction` is a share of the weight's torque, and `headroom` is the limit over what `harmonics` needs.
    """
    joints, shares = [], 0.5 ** np.arange(count)
    for j, kg in enumerate(mass * shares):
        link = {"parent": f"j{j - 1}" if j else None, "origin": [length * (j > 0), 0, 0], "axis": [0, 1, 0]}
        link |= {"mass": kg, "center": [0.8 * length, 0, 0], "inertia": [0.05 * kg * length**2] * 3 + [0] * 3}
        joints.append({"name": f"j{j}", "link": link})
    inertia, ones = mass * length**2 * shares, np.ones(count)
    drives = 0.3 * inertia, 0.7 * inertia, friction * 9.81 * mass * length * shares
    arm = Arm(
        "rods", joints, 0.6 * ones, 0.8 * ones, ones, ones, ones, *drives, mass / 4, tool=(length, 0, 0)
    )
    arm = replace(arm, **changes)
    inertia, rows = (
        arm.terms(arm.home)[0].diagonal(),
        np.vstack([harmonics(arm, 5, seed) for seed in range(3)]),
    )
    limit = headroom * np.abs(arm.needed(rows)).max(axis=0)
    return replace(
        arm, **{"limit": limit, "kp": inertia * speed**2, "kd": 2 * damping * speed * inertia} | changes
    )


def harmonics(arm, rate_hz, seed=0):
    """One cycle of the demo's task. It starts and ends at rest at home."""
    return cyclic(Workspace(arm.home, arm.reach), seed)(np.arange(round(CYCLE_S * rate_hz)) / rate_hz)


def moves(targets, rate_hz, trapezoid=False):
    """From each target to the next in 2 s: half a second at rest, a second's move, and rest again."""
    s = np.clip(np.arange(2 * rate_hz) / rate_hz - 0.5, 0, 1)[:, None]
    shape = [10 * s**3 - 15 * s**4 + 6 * s**5, 30 * (s * (1 - s)) ** 2, 60 * s * (1 - s) * (1 - 2 * s)]
    if trapezoid:
        early, late = np.minimum(s, 0.25), np.maximum(s - 0.75, 0)
        speeding = 1.0 * ((s > 0) & (s < 0.25)) - ((s >= 0.75) & (s < 1))
        shape = 16 / 3 * np.array([early * (s - early / 2) - late**2 / 2, early - late, speeding])
    pairs = pairwise(targets)
    return np.vstack(
        [np.hstack([a + (b - a) * shape[0], (b - a) * shape[1], (b - a) * shape[2]]) for a, b in pairs]
    )


def targets(arm, count, seed=0):
    """Home, and then `count` poses drawn at random."""
    shares = np.random.default_rng([seed, 4]).uniform(-0.8, 0.8, (count, len(arm.home)))
    return np.vstack([arm.home, arm.home + arm.reach * shares])


def there_and_back(arm, rate_hz, seed=0, trapezoid=False):
    """One 4 s cycle of two moves, in which every joint takes part."""
    random = np.random.default_rng([seed, 5])
    far = arm.home + arm.reach * random.uniform(0.5, 1, len(arm.home)) * random.choice([-1, 1], len(arm.home))
    return moves([arm.home, far, arm.home], rate_hz, trapezoid)


def roaming(home, low, high, rate_hz, seed=0, seconds=40):
    """Small sines about a pose that drifts from `home` to anywhere within the ranges, in 8 to 40 s."""
    random, times = np.random.default_rng([seed, 9]), np.arange(seconds * rate_hz)[:, None] / rate_hz
    far = np.clip(home + random.uniform(-2.5, 2.5, len(home)), low + 0.5, high - 0.5)
    share = np.clip(times / random.uniform(8, 40), 0, 1)
    sines = random.uniform(0.05, 0.4, len(home)) * np.sin(random.uniform(0.5, 2.5, len(home)) * times)
    q = home + (far - home) * share**2 * (3 - 2 * share) + sines * (1 - np.exp(-(times**2)))
    v = np.gradient(q, axis=0) * rate_hz
    return np.hstack([q, v, np.gradient(v, axis=0) * rate_hz])


def still(pose, rate_hz, seconds):
    return np.tile(np.concatenate([pose, 0 * pose, 0 * pose]), (round(seconds * rate_hz), 1))


def random_loop(seed):
    """An arm, a loop, a task and a start, of any kind that a user might have."""
    random = np.random.default_rng([seed, 6])

    def any_of(*options):
        return options[random.integers(len(options))]

    body = any_of(1, 2, 2, 3), any_of(0.5, 2.0, 8.0), any_of(0.3, 0.5, 1.0), any_of(0.0, 0.02, 0.08)
    gains = float(np.exp(random.uniform(np.log(6), np.log(45)))), any_of(0.15, 0.25, 0.5, 0.7, 1.0, 1.5, 3.0)
    arm = rods(*body, *gains, any_of(1.3, 2.0, 4.0, 10.0, 100.0), compensated=any_of(False, True))
    if any_of(True, False, False, False):
        arm = replace(arm, kp=np.full_like(arm.kp, arm.kp[-1]), kd=np.full_like(arm.kd, arm.kd[-1]))
    sensor = any_of(
        {"noise": 0}, {}, {"noise": 4}, {"differenced": True}, {"differenced": True, "resolution": 1e-4}
    )
    stale = any_of(1, 1, 1, 0.5, 2)
    law = any_of({}, {}, {}, {}, {"integral_s": 0.7}, {"velocity_share": 0.0})
    drive = any_of({}, {}, {"torque_lag_s": 0.005, "velocity_lag_s": 0.008}, HARSH)
    timing = any_of(100, 250, 250, 250, 500, 1000), any_of(0.0, 0.002, 0.002, 0.006, 0.014)
    loop = Loop(*timing, kp=stale, kd=stale, seed=seed, **sensor, **law, **drive)
    task = any_of(harmonics, harmonics, there_and_back, lambda *given: there_and_back(*given, trapezoid=True))
    return arm, loop, task(arm, loop.rate_hz, seed), arm.home + any_of(0, 0, 0, 0.1)


def is_stable(plant: Plant, task):
    """Whether the loop, run for a cycle, hardly saturates, and settles when it is then held and knocked."""
    rate_hz, n = plant.loop.rate_hz, len(plant.joints)
    trace = plant.run(task)
    saturated = (np.abs(trace.feedback + trace.output) > plant.arm.limit).any(axis=1).mean()
    # Friction would hide an unstable loop, so the joints slide steadily meanwhile.
    drift = still(task[0, :n], rate_hz, 3)
    drift[:, :n] += 0.1 * np.arange(len(drift))[:, None] / rate_hz
    drift[:, n : 2 * n] = 0.1
    speeds = np.diff(plant.run(drift).error[-rate_hz:], axis=0) * rate_hz
    return bool(saturated < 0.02 and speeds.std(axis=0).max() < 0.03)
