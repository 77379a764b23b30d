"""What an arm has learned, as the row of numbers that `cmac_client.Dynamics` evaluates.

The whole robot has the links that are physically possible, and the model's own friction curve. The copy that
a client falls back on has the model's own links and cells, and so costs no projection.
"""

import time
from functools import partial
from typing import Any, TypeGuard

import numpy as np

from cmac_client import Dynamics, layout
from cmac_client.errors import Unsupported
from cmac_service.arm import signals as s
from cmac_service.arm.gears import mean_loads, under_loads
from cmac_service.arm.guiding import NEVER, guided_payloads, resting_states
from cmac_service.arm.motors import Motors, motor_products, plan_motors
from cmac_service.arm.network import ArmNetwork
from cmac_service.arm.physical import Posterior, copy_posterior, is_physical, project
from cmac_service.arm.plan import COARSE_CELLS, SPEED_CELLS, TOLD, Plan
from cmac_service.arm.possible import pseudo_inertia
from cmac_service.arm.recall import Weights, predict_rows
from cmac_service.arm.rigid_body import INCLUDED, LINK_PARAMETERS, MOTION_PARAMETERS, RETURNED
from cmac_service.arm.rows import features_at
from cmac_service.arm.spatial import rotation_matrix
from cmac_service.arm.two_stage import empty_sample
from cmac_service.kernels.jit import Matrix, Vector, kernel
from cmac_service.kernels.seqlock import begin_read, is_unchanged
from cmac_service.network.base import BaseNetwork
from cmac_service.spec.arm import Arm

KNOTS = 65  # Of a friction curve. Half of them lie below a creeping speed.
ASSIST = 0.7  # Of the friction. A hand feels under a third, and an estimate 40% too high still brakes.
ONSET = 0.04, 0.01  # rad/s and m/s: above the noise of a measured velocity, and below a hand's pace.

_AT_REST = (s.ANGLE, s.SIN, s.COS, s.SIN_2, s.COS_2)  # The signals of `layout.WAVES`. All others are zero.
_WEIGHT = MOTION_PARAMETERS + np.array([1, 2, 3, 0])  # Of a link's parameters, as `layout` orders them.
_INERTIA = pseudo_inertia(np.eye(LINK_PARAMETERS)).reshape(-1, 16)  # It is linear in them.
_WRITE_S = 2e-5  # How long a copy steps aside for the writer.


def has_dynamics(network: BaseNetwork) -> TypeGuard[ArmNetwork]:
    """Whether its outputs are an arm's torques, and its weights have a known meaning."""
    return isinstance(network, ArmNetwork) and network.arm.command == "torque"


class Packer:
    """Makes rows for one arm, on one thread at a time.

    A server does so between two ticks, with cold caches, so all that never changes is worked out once.
    """

    def __init__(self, network: ArmNetwork) -> None:
        self._network, plan, shape = network, network.plan, network.plan.shape[0]
        kept, factors = _terms_at_rest(plan)
        starts = network.priors.own.shape[1] * np.arange(len(kept))[:, None] + shape["cells"]
        self._terms, self._is_term = starts + kept, (kept >= 0).astype(float)
        self._fine, self._payload_link = int(shape["fine_cells"]), int(shape["payload_link"])
        self.drives = _Drives(network)
        fixed = _joints(plan) | _links(network.arm, plan) | self.drives.fixed
        fixed |= {"factors": factors, "max_payload": [network.max_payload or 0.0], "guided": NEVER}
        self._row = layout.pack(fixed | self._learned(self.copy_weights(), None))
        self._arrays = layout.unpack(self._row)

    def copy_weights(self) -> Weights:
        """Of one version, from any thread."""
        weights = self._network.estimate.weights
        copy = Weights(np.zeros(1, np.int64), *(np.empty_like(array) for array in weights[1:]))
        while not _copy(weights, copy):
            time.sleep(_WRITE_S)
        return copy

    def pack(self, weights: Weights, pose: Vector | None = None, /, **others: Any) -> Vector:
        """A row with the model's own torques, unless `others` replaces its arrays.

        Without geometry, a joint has only its own inertia, as it is at `pose` or in the middle of the ranges.
        """
        for name, values in self._learned(weights, pose).items():
            self._arrays[name][:] = values
        return layout.pack(self._arrays | others) if others else self._row.copy()

    def _learned(self, weights: Weights, pose: Vector | None) -> dict[str, Matrix]:
        own, links, fine = weights.own, weights.links, self._fine
        payload = np.zeros(links.shape)
        if len(links):
            payload[self._payload_link] = weights.shared[links.size + TOLD :][:LINK_PARAMETERS]
        return {
            "fine": own[:, :fine],
            "coarse": own[:, fine : fine + COARSE_CELLS * bool(fine)],
            "weights": own.take(self._terms) * self._is_term,
            **_masses(links, payload),
            **self.drives.learned(weights, pose),
        }


class Learned:
    """Make it on the thread that learns, where it only copies. Any thread may then ask for `numbers`."""

    def __init__(self, network: BaseNetwork) -> None:
        if not has_dynamics(network):
            raise Unsupported(
                "only an arm with torque commands has dynamics, and only if it has no `terms` of its own "
                "and was not stored in format 1"
            )
        self._packer = Packer(network)
        self._weights, self._posterior = self._packer.copy_weights(), copy_posterior(network)
        self._estimate = network.estimate._replace(
            weights=self._weights,
            covariance=self._posterior.covariance,
            errors=network.estimate.errors.copy(),
            sample=empty_sample(network.priors),
        )
        self._resting = network.full_rows(resting_states(network.plan))

    def numbers(self) -> Vector:
        """The whole robot. With geometry it takes a projection, which is slow."""
        posterior, pack = self._posterior, partial(self._packer.pack, self._weights)
        bodies = _bodies(posterior) if is_physical(posterior) else {}
        robot, onsets = Dynamics(pack(**bodies)), np.take(ONSET, posterior.sizes.sliding)
        friction = np.diag([robot.friction(v) for v in np.diag(onsets / posterior.sizes.scales)])
        shares = self._packer.drives.unloaded(self._weights)  # A guided joint may bear no load.
        holding = friction * shares[: len(friction)]
        guided = guided_payloads(robot, posterior, self._estimate, self._resting, holding)
        return pack(**bodies, guided=guided, assist=ASSIST * shares)


@kernel
def _copy(weights: Weights, into: Weights) -> bool:
    version = begin_read(weights.version)
    for j in range(len(weights.own)):
        for k in range(weights.own.shape[1]):
            into.own[j, k] = weights.own[j, k]
    for k in range(len(weights.shared)):
        into.shared[k] = weights.shared[k]
    for j in range(len(weights.links)):
        for k in range(LINK_PARAMETERS):
            into.links[j, k] = weights.links[j, k]
    return is_unchanged(weights.version, version)


def _terms_at_rest(plan: Plan) -> tuple[Any, Any]:
    """Each joint's products that outlast its motion, padded with −1, and their signals in `layout`."""
    count = len(plan.joints)
    places = np.full(1 + s.SIGNALS * (count + plan.shape["motors"][0]), -1)
    at_rest = [s.ONE, *(s.signal(joint, kind) for joint in range(count) for kind in _AT_REST)]
    places[at_rest] = np.arange(len(at_rest))
    factors = places[plan.products.reshape(count, -1, s.FACTORS)]
    is_kept = (factors >= 0).all(axis=2) & (np.arange(factors.shape[1]) < plan.joints["products"][:, None])
    first = np.argsort(~is_kept, axis=1, kind="stable")[:, : is_kept.sum(axis=1).max()]
    kept = np.where(np.take_along_axis(is_kept, first, 1), first, -1)
    return kept, np.maximum(np.take_along_axis(factors, first[:, :, None], 1), 0)


def _per_drive(values: Vector, motors: Motors) -> Vector:
    """The joints' speeds, and for each motor the largest that one of them gives it."""
    return np.append(values, np.abs(motors.ratios * values).max(axis=1))


class _Drives:
    """Asks the model for each drive's inertia, and for its friction: the torque that changes sign with speed.

    Friction is linear in the weights, so its features are prepared. Past the top speed, friction is a line.
    """

    def __init__(self, network: ArmNetwork) -> None:
        sizes, plan, motors = network.sizes, network.plan, plan_motors(network.arm)
        joints, count, own = plan.joints, len(plan.joints), np.eye(len(plan.joints))
        top, creep, soft, sharp = (
            _per_drive(speeds, motors)[:, None]
            for speeds in (
                joints["speed"] * joints["scale"],
                joints["creep"],
                joints["soft"],
                joints["sharp"],
            )
        )
        self.fixed = {
            "ratios": np.vstack([own, motors.ratios]),
            "shares": np.vstack([own, motors.shares]),
            "creep": creep[:, 0],
            "assist": np.full(len(top), ASSIST),
            "onset": _per_drive(np.take(ONSET, sizes.sliding), motors),
            "top_speed": top[:, 0],
        }
        places = np.linspace(0, 1, KNOTS)[:-1]
        self._speeds = speeds = np.hstack([np.minimum(creep * places / (1 - places), top), top, top / 2])
        signs = (speeds / np.sqrt(speeds**2 + 3 * width**2) for width in (soft, sharp))
        self._signals = np.array([speeds, *signs])[:, count:]
        self._plan, self._picked = plan, motor_products(plan.products, motors)
        self._felt = motors.ratios * motors.shares  # Of each motor's inertia, in a joint's own.
        # A joint's speed cells and first products know of no other joint, so one row serves all joints.
        self._cells = cells = int(plan.shape["cells"][0])
        firsts = plan.products[0, :: s.FACTORS]
        last = np.flatnonzero(np.isin(firsts, [s.signal(0, s.MEMORY_2), s.signal(0, s.LOAD)]))[-1]
        self._rubbing = slice(max(cells - SPEED_CELLS, 0), cells + last + 1)
        self._middle, moving = joints["middle"] / joints["scale"], np.zeros((speeds.shape[1], 3, count))
        moving[:, 1] = speeds[:count].T / joints["scale"]
        forth, back = (
            np.stack([features_at(plan, network.priors, row)[0] for row in rows], axis=1)
            for rows in (network.full_rows(way.reshape(len(way), -1)) for way in (moving, -moving))
        )
        self._features, self._unloaded = (
            under_loads(plan, (forth - back) / 2, loads)[..., self._rubbing].copy()
            for loads in (mean_loads(plan), np.zeros(count))
        )
        self._speeding = np.eye(count + 1, 3 * count, 2 * count) * np.tile(joints["acceleration"], 3)
        self._brisk = joints["acceleration"] * joints["scale"]

    def unloaded(self, weights: Weights) -> Vector:
        """For each drive, the share of its friction that is there without any load, at the worst speed."""
        own, shares = weights.own[:, self._rubbing, None], np.ones(len(self._speeds))
        is_helped = (self._speeds >= self.fixed["onset"][:, None])[: len(own)]
        whole, least = ((features @ own)[..., 0] for features in (self._features, self._unloaded))
        ratios = np.divide(least, whole, out=np.ones(whole.shape), where=is_helped & (whole > 0))
        shares[: len(own)] = np.clip(ratios.min(axis=1), 0, 1)
        return shares

    def learned(self, weights: Weights, pose: Vector | None) -> dict[str, Matrix]:
        own, speeds, rows = weights.own, self._speeds, self._speeding
        rows[:, : len(own)] = self._middle if pose is None else pose
        torques, no_links = np.zeros((len(rows), len(own))), np.zeros(weights.links.shape)
        predict_rows(self._plan, Weights(*weights[:3], no_links), rows, torques)
        rotors = (torques.diagonal() - torques[-1]) / self._brisk
        curves = (self._features @ own[:, self._rubbing, None])[..., 0]
        if len(self._picked):
            motors = np.einsum(
                "mcjk,jk->cm", self._picked, own[:, self._cells :][:, : self._picked.shape[-1]]
            )
            rotors = np.append(rotors - motors[0] @ self._felt, motors[0])
            curves = np.vstack([curves, (motors[1:, :, None] * self._signals).sum(axis=0)])
        viscous = np.maximum((curves[:, -2] - curves[:, -1]) / speeds[:, -1], 0.0)
        return {"rotor": rotors, "viscous": viscous, "dry": (curves - viscous[:, None] * speeds)[:, :-1]}


def _joints(plan: Plan) -> dict[str, Any]:
    joints = plan.joints
    return {
        **{key: joints[key] for key in ("scale", "periodic", "fine_density", "coarse_density", "wave")},
        **{key: joints[key] * joints["scale"] for key in ("low", "high")},
        "order": plan.tree.order,
        "parent": plan.tree.parents,
        "lift": np.append(plan.tree.lift, 0.0),
    }


def _links(arm: Arm, plan: Plan) -> dict[str, Any]:
    joints = [(joint.link, joint.sliding) for joint in arm.joints if joint.link]
    origins, twists = np.zeros((2, len(joints), 4, 4))
    for origin, twist, (link, slides) in zip(origins, twists, joints, strict=True):
        origin[:3, :3], origin[:, 3] = rotation_matrix(link.rotation), (*link.origin, 1.0)
        x, y, z = np.divide(link.axis, np.linalg.norm(link.axis))
        if slides:
            twist[:3, 3] = x, y, z
        else:
            twist[:3, :3] = [[0, -z, y], [z, 0, -x], [-y, x, 0]]
    return {
        "sliding": [slides for _, slides in joints],
        "included": [frame[INCLUDED] for frame in plan.tree.frames],
        "returned": [frame[RETURNED] for frame in plan.tree.frames],
        "origin": origins,
        "twist": twists,
    }


def _masses(links: Matrix, payload: Matrix) -> dict[str, Matrix]:
    return {
        "weight": links.take(_WEIGHT, 1),
        "payload_weight": payload.take(_WEIGHT, 1),
        "inertia": links.dot(_INERTIA).reshape(-1, 4, 4),
        "payload_inertia": payload.dot(_INERTIA).reshape(-1, 4, 4),
    }


def _bodies(posterior: Posterior) -> dict[str, Matrix]:
    """Tied to the masses that motion shows, gravity stays right further from where the arm has been."""
    robot, plan, count = project(posterior), posterior.plan, len(posterior.own)
    payload, factors = np.zeros(robot.links.shape), np.zeros((count, 2, s.FACTORS))
    payload[plan.shape["payload_link"][0]] = robot.payload
    factors[:, 1, 0] = 1 + layout.WAVES * np.arange(count)
    return {
        **dict.fromkeys(["fine", "coarse"], np.zeros((count, 0))),
        "factors": factors,
        "weights": np.column_stack([robot.offsets + robot.springs * plan.joints["middle"], robot.springs]),
        **_masses(robot.links, payload),
        "rotor": np.append(robot.rotors, robot.motors[:, 0]),
    }
