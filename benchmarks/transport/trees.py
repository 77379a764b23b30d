"""Robots of many joints, with geometry, in a closed loop through the server. Pinocchio is the plant."""

import time

import numpy as np
import pinocchio

from benchmarks.markdown import table
from benchmarks.transport.rig import cpu_s, served, ticks

RATE_HZ, ROTOR, REACH = 1000, 0.1, 0.6
SPEED = 25.0  # The PD loop's natural frequency, in rad/s.

# Each limb's number of joints, and the joint that it hangs from.
ROBOTS = {
    "Two arms, 14 joints": [(7, None), (7, None)],
    "A tree of 29 joints": [(6, None), (6, None), (3, None), (7, 14), (7, 14)],
}


def build(limbs, random):
    """The true robot, and a spec whose masses are up to 25% off."""
    robot, links = pinocchio.Model(), []
    for count, parent in limbs:
        for place in range(count):
            axis, mass = np.eye(3)[(place + 2) % 3], 3.0 * 0.75**place
            origin, center = random.normal([0, 0, -0.15], 0.03), random.normal([0, 0, -0.07], 0.01)
            hinge, placement = pinocchio.JointModelRevoluteUnaligned(axis), pinocchio.SE3(np.eye(3), origin)
            joint = robot.addJoint(0 if parent is None else parent + 1, hinge, placement, f"j{len(links)}")
            body = pinocchio.Inertia(mass, center, 0.003 * mass * np.eye(3))
            robot.appendBodyToJoint(joint, body, pinocchio.SE3.Identity())
            link = {"origin": origin.tolist(), "axis": axis.tolist(), "center": center.tolist()}
            link |= {"mass": mass * random.uniform(0.75, 1.25), "inertia": [0.003 * mass] * 3 + [0] * 3}
            links.append(link | {"parent": None if parent is None else f"j{parent}", "rotor": ROTOR})
            parent = len(links) - 1
    robot.armature[:] = ROTOR
    data, poses = robot.createData(), random.uniform(-REACH, REACH, (50, robot.nq))
    inertias = np.mean([pinocchio.crba(robot, data, pose).diagonal() for pose in poses], axis=0).tolist()
    ranges = {"position": [-1, 1], "velocity": 2, "acceleration": 5}
    joints = [
        {"name": f"j{j}", **ranges, "torque": 20 + 40 * m, "kp": m * SPEED**2, "kd": m * SPEED, "link": link}
        for j, (m, link) in enumerate(zip(inertias, links, strict=True))
    ]
    return robot, {"arm": {"rate_hz": RATE_HZ, "joints": joints}}


def drive(robot, spec, step, count, random):
    """Each tick's microseconds in `step`, and its tracking error in rad."""
    kp, kd = (np.array([joint[key] for joint in spec["arm"]["joints"]]) for key in ("kp", "kd"))
    data, pace = robot.createData(), random.uniform(1.2, 2.2, robot.nq)
    q, v, spent, errors = np.zeros(robot.nq), REACH * pace, [], []
    for tick in ticks(count, RATE_HZ):
        phase = pace * tick / RATE_HZ
        desired = REACH * np.array([np.sin(phase), pace * np.cos(phase), -(pace**2) * np.sin(phase)])
        errors.append(desired[0] - q)
        feedback, start = kp * errors[-1] + kd * (desired[1] - v), time.perf_counter()
        torque = feedback + step(desired.ravel(), feedback, v, position=q)
        spent.append(1e6 * (time.perf_counter() - start))
        v = v + pinocchio.aba(robot, data, q, v, torque - 0.5 * v - 0.3 * np.tanh(v / 0.02)) / RATE_HZ
        q = q + v / RATE_HZ
    return spent, np.array(errors)


def trees(quick):
    """The caller runs by the clock, so the server cannot slow it: a learner that is behind sheds."""
    rows, count = [], RATE_HZ * (8 if quick else 24)
    with served() as (server, client):
        for number, (title, limbs) in enumerate(ROBOTS.items()):
            random, name = np.random.default_rng(number), f"robot{number}"
            robot, spec = build(limbs, random)
            client.create(name, spec)
            with client.stream(name) as stream:
                busy, start = cpu_s(server.process), time.perf_counter()
                spent, errors = drive(robot, spec, stream.step, count, random)
                seconds = time.perf_counter() - start
                busy = (cpu_s(server.process) - busy) / seconds
            status = client.freeze(name)
            assert not status["trips"], status
            figures = [f"{figure:.0f}" for figure in (count / seconds, *np.percentile(spent, [50, 99]))]
            mrad = f"{1e3 * np.sqrt(np.mean(errors[-2 * RATE_HZ :] ** 2)):.2f}"
            rows.append([title, status["samples"], status["shed"], *figures, f"{busy:.0%}", mrad])
    header = ["Samples", "Shed", "Rate, Hz", "Median, µs", "99th, µs", "Share of a core", "Last 2 s, mrad"]
    table(["At 1 kHz, with geometry", *header], rows)
