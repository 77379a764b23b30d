"""How large an arm is, in SI units. Every prior is a share of these, so it suits tiny and heavy arms."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmac_service.arm.motors import Motors, plan_motors
from cmac_service.arm.rigid_body import Tree, link_parameters, plan_tree
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.spec.arm import Arm, Joint
from cmac_service.spec.geometry import EARTH

GRAVITY = -EARTH[2]

# A brisk motion of a turning joint and of a sliding one. A data sheet's limits are often far above it.
BRISK_SPEED, BRISK_ACCELERATION = (3.0, 1.0), (15.0, 5.0)
_SLOWEST = 0.1  # Of brisk. Tighter limits come from a log in which the joint hardly moved.
_LONE_LINK_M = 0.3  # The reach of an arm whose file gives no length at all.
_SHORTEST_LINK = 0.08  # Of the reach: links whose frames coincide still have a body.
_NO_MASS = 1e-4  # kg. Exporters write less than this where they know no mass.
_STRONGEST = 6.0  # A limit past so many times what holds or spins the file's links is a placeholder.
_LIGHTEST_JOINT = 0.15  # Of the strongest joint's torque: a wrist's is mostly friction, whatever it carries.
_SPARE = 4.0  # Without geometry, a limit counts up to so many times the torque that the gains can use.
_BRISK_S = 0.025  # To reach top speed from rest.
_ASTRAY = 0.05  # The share of its range at which a joint is far off its path.


class Body(NamedTuple):
    """An arm's geometry, with an entry for each joint."""

    tree: Tree
    parameters: Matrix  # As the file gives them.
    rotors: Vector
    carries: NDArray[np.bool_]  # Whether the row's joint moves the column's link.
    lengths: Vector  # m: the size of the link.
    capacities: Vector  # kg: what the joint holds at the end of all that it moves, at `Sizes.torques`.
    payload_link: int
    motors: Motors


class Sizes(NamedTuple):
    """An entry for each joint."""

    scales: Vector  # Radians or metres in the user's unit.
    spans: Vector
    speeds: Vector  # Brisk ones.
    accelerations: Vector
    torques: Vector  # The limit, or less where it is a placeholder. One where the spec gives none.
    sliding: NDArray[np.bool_]
    body: Body | None


def measure_arm(arm: Arm) -> Sizes:
    """The sizes that follow from an arm's limits and geometry."""
    joints = arm.joints
    sliding = np.array([joint.sliding for joint in joints])
    scales = np.array([_scale(joint, unit) for joint, unit in zip(joints, arm.scales, strict=True)])
    spans = scales * [joint.position[1] - joint.position[0] for joint in joints]
    speeds, accelerations = (
        np.clip(scales * limits, _SLOWEST * brisk, brisk)
        for limits, brisk in (
            ([joint.velocity for joint in joints], np.take(BRISK_SPEED, sliding)),
            ([joint.acceleration for joint in joints], np.take(BRISK_ACCELERATION, sliding)),
        )
    )
    torques, body = np.array([joint.torque or 1.0 for joint in joints]), None
    in_use = np.zeros(len(joints))
    if arm.command == "torque" and all(joint.kp and joint.kd for joint in joints):
        kp, kd, top_speeds = np.transpose([(joint.kp, joint.kd, joint.velocity) for joint in joints])
        in_use = torque_in_use(kp, kd, top_speeds, spans / scales)
    if arm.has_geometry:
        body, torques = _measure_body(arm, sliding, spans, accelerations, in_use)
    elif in_use.any():
        torques = np.minimum(torques, _SPARE * in_use)
    return Sizes(scales, spans, speeds, accelerations, torques, sliding, body)


def torque_in_use(kp: Vector, kd: Vector, top_speeds: Vector, spans: Vector) -> Vector:
    """Twice the feedback of a joint that is stopped at top speed or far off. Soft gains make it no less."""
    stopping = np.maximum(kd, kd**2 / (4 * kp) / _BRISK_S) * top_speeds
    return 2 * np.maximum(stopping, kp * spans * _ASTRAY)


def _scale(joint: Joint, unit: float) -> float:
    if not joint.periodic:
        return unit
    span = joint.position[1] - joint.position[0]  # Whole turns, so that the circle closes without a seam.
    turns = round(span * unit / math.tau)
    return math.tau * (turns if 1 <= turns <= 4 else 1) / span


def _measure_body(
    arm: Arm, sliding: NDArray[np.bool_], spans: Vector, brisk: Vector, in_use: Vector
) -> tuple[Body, Vector]:
    tree, links = plan_tree(arm), arm.links
    hops = np.array([math.hypot(*link.origin) for link in links]) + sliding * spans / 2
    centers = np.array([math.hypot(*link.center) for link in links])
    masses = np.array([link.mass for link in links])
    carries, paths, lengths = np.eye(len(links), dtype=bool), np.zeros((len(links), len(links))), 2 * centers
    for link in tree.order:
        if (parent := tree.parents[link]) >= 0:
            carries[:, link] |= carries[:, parent]
            paths[:, link] = (paths[:, parent] + hops[link]) * carries[:, parent]
            lengths[parent] = max(lengths[parent], hops[link])
    reach = (paths + lengths).max() or _LONE_LINK_M
    lengths = np.maximum(lengths, _SHORTEST_LINK * reach)
    levers = np.where(sliding, 1.0, ((paths + lengths) * carries).max(axis=1))
    holding = GRAVITY * (np.where(sliding[:, None], 1.0, paths + lengths / 2) * carries) @ masses
    rotors = np.array([link.rotor for link in links])
    spinning = brisk * (rotors + ~sliding * (carries @ [max(link.inertia[:3]) for link in links]))
    as_torque = np.where(sliding, reach / 2, 1.0)
    usual = np.max([holding, spinning, _LIGHTEST_JOINT * (holding * as_torque).max() / as_torque], axis=0)
    limits = np.array([joint.torque or math.inf for joint in arm.joints])
    is_weighed = np.count_nonzero(masses > _NO_MASS) > len(masses) / 2
    most = np.maximum(_STRONGEST * usual, in_use)
    torques = np.minimum(limits, most) if is_weighed else np.where(limits < math.inf, limits, 1.0)
    names = [joint.name for joint in arm.joints]
    payload_link = names.index(arm.payload_joint or names[-1])
    capacities = torques / (GRAVITY * levers)
    parameters, motors = link_parameters(links), plan_motors(arm)
    return Body(tree, parameters, rotors, carries, lengths, capacities, payload_link, motors), torques
