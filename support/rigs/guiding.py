"""What a hand feels of an arm that has no gains, under a `guide(q, v)`."""

import numpy as np

from cmac_service.arm.rigid_body import inverse_dynamics, link_parameters, plan_tree
from support.plants.soft_arm import NOISE, RATE_HZ, SoftArm, poses, soft_robot


def file_gravity(source, spec):
    """The rival: the gravity that the robot's file gives, or none on a robot that carries itself."""
    tree, links = plan_tree(spec.arm), link_parameters(spec.arm.links)
    links *= soft_robot(source).arm.option.gravity.any()
    return lambda q, v: inverse_dynamics(tree, np.concatenate([q, 0 * q, 0 * q]), links)[0]


def sweep(source, seed, speed=0.3):
    """Rows in which every joint crosses its workspace at a steady speed, in rad/s."""
    home, reach = soft_robot(source).space
    velocity = speed * np.random.default_rng([seed, 8]).choice([-1, 1], len(home))
    times = np.arange(-reach.min() / speed, reach.min() / speed, 1 / RATE_HZ)[:, None]
    return np.hstack(np.broadcast_arrays(home + velocity * times, velocity, 0 * velocity))


def hand_torque(source, guide, path, noise=NOISE):
    """The RMS torque in Nm of a hand, a stiff spring on every joint, that leads the arm along these rows."""
    rows = path.reshape(len(path), 3, -1)
    arm, torques = SoftArm(source, rows[0, 0], noise=noise), []
    arm.data.qvel[:] = rows[0, 1]
    for goal, speed, _ in rows:
        torques.append(4 * arm.robot.kp * (goal - arm.data.qpos) + 2 * arm.robot.kd * (speed - arm.data.qvel))
        arm.apply(guide(*arm.measure()), torques[-1])
    return float(np.sqrt(np.mean(np.square(torques))))


def hand_share(source, guide, rival, path):
    """The hand's torque over that with `rival`, there and back: one way, a wrong gravity may even help."""
    back = path[::-1] * np.repeat([1, -1, 1], path.shape[1] // 3)
    ours, theirs = (
        np.hypot(*(hand_torque(source, law, rows) for rows in (path, back))) for law in (guide, rival)
    )
    return float(ours / theirs)


def worst_pose(source, robot, seed, payload=0.0):
    """Of 200 all over the ranges, the one where a `Dynamics` misses gravity by the most frictions."""
    arm = SoftArm(source, payload=payload)

    def missed(q):
        return np.abs((robot.gravity(q, payload) - arm.gravity(q)) / arm.model.dof_frictionloss).max()

    return max(poses(source, 200, seed, 1.25), key=missed)


def release(source, guide, pose, speed=0.0, friction=1.0, noise=NOISE, seconds=4, payload=0.0):
    """Let go of the arm, whose friction is that share of what was learned.

    Gives the tip's drift in m, the kinetic energy at each tick, and the RMS change of the torque in a tick
    as a share of dry friction.
    """
    arm, torques, energies = SoftArm(source, pose, payload, noise), [], []
    arm.model.dof_frictionloss *= friction
    arm.model.dof_damping *= friction
    arm.data.qvel[:], start = speed, arm.tip()
    for _ in range(seconds * RATE_HZ):
        torques.append(guide(*arm.measure()))
        arm.apply(torques[-1])
        energies.append(arm.robot.inertia @ arm.data.qvel**2 / 2)
    buzz = np.sqrt(np.mean((np.diff(torques, axis=0) / arm.model.dof_frictionloss) ** 2))
    return float(np.linalg.norm(arm.tip() - start)), np.array(energies), float(buzz)
