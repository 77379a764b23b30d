"""An arm's features, as the flat arrays that kernels read.

A joint's own weights are its cells, then its products. The shared weights are 14 corrections for each link,
14 for each kilogram of a told payload, the mass and first moments of an unannounced load, and the shares of
the file's motion and gravity torque. Both are padded to whole panels with weights whose prior is zero.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmac_service.arm import signals as s
from cmac_service.arm.friction import SLIDING_LENGTHS, TURNING_LENGTHS
from cmac_service.arm.motors import plan_motors, with_motors
from cmac_service.arm.position_preset import MEMORY_LENGTHS, position_preset
from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS, Tree
from cmac_service.arm.signals import FACTORS, SIGNALS, JointPreset
from cmac_service.arm.sizes import BRISK_ACCELERATION, BRISK_SPEED, Body, Sizes
from cmac_service.arm.torque_preset import (
    link_priors,
    load_priors,
    payload_reach,
    told_priors,
    torque_preset,
)
from cmac_service.kernels.jit import IntMatrix, Ints, Matrix, Vector, array_of
from cmac_service.spec.arm import LEAST_CELLS, MAX_CELLS, USUAL_SAG, Arm
from cmac_service.spec.coupling import MAX_COUPLINGS
from cmac_service.terms.layout import PANEL

COARSE_CELLS, SPEED_CELLS = 8, 15
# Physics holds past a declared range, but a wild row must not outweigh all others. So inputs are cut off at
# so many times the range, about its middle. A rigid body takes any angle.
TRUSTED_RANGE = 2.0
_ORDINARY = 0.5  # Of a brisk motion. A rigid body takes that too, since a file's limit may be a placeholder.
_DRY_WIDTHS = (0.03, 0.001)  # Of a brisk speed: where the two smooth signs reach a half.
_REST = 0.004  # Of a brisk speed. Below it, a joint counts as at rest.
_CREEP = 0.05  # Of a brisk speed. Half of the speed cells lie below it, where friction changes most.

# The shared weights that follow the links'.
TOLD, LOAD, LOAD_PARAMETERS = 0, LINK_PARAMETERS, 4
MOTION_SHARE, GRAVITY_SHARE, COMMON = range(LOAD + LOAD_PARAMETERS, LOAD + LOAD_PARAMETERS + 3)

# Lengths are in the user's unit up to `scale`, and in SI units from there on.
JOINT = np.dtype(
    [(name, "f8") for name in ("low", "high", "speed", "acceleration", "scale", "middle", "wave")]
    + [(name, "f8") for name in ("soft", "sharp", "rest", "creep", "fine_density", "coarse_density")]
    + [(name, "f8") for name in ("farthest", "fastest", "hardest")]  # Where the rigid body's inputs are cut.
    + [(name, "i8") for name in ("periodic", "products", "column")]
    + [("ratios", "f8", (MAX_COUPLINGS,))]  # In each motor's travel.
)
SHAPE = np.dtype(
    [(name, "i8") for name in ("fine_cells", "cells", "payload_link", "has_waves", "is_shared", "motors")]
)


class Plan(NamedTuple):
    """What a prediction needs beside the weights."""

    shape: Annotated[NDArray[Any], array_of(SHAPE)]
    joints: Annotated[NDArray[Any], array_of(JOINT)]  # `column` is the first of the link's shared weights.
    products: IntMatrix  # For each joint, FACTORS signals for each product.
    lengths: Vector  # Of friction's memory, in the user's unit.
    file: Matrix  # Link parameters, thrice: the file's for gravity, for motion, and a kilogram's weight.
    tree: Tree  # Empty without geometry.


class Priors(NamedTuple):
    """What learning needs too. Variances are in the square of the output's unit."""

    noise: Vector
    own: Matrix
    shared: Vector
    load: Vector  # The variances of a load's mass and first moments, for 1 kg² of the mass's.
    panels: Ints  # The panels of shared weights that each joint's torque depends on,
    starts: Ints  # from `starts[j]` to `starts[j + 1]`.


def plan_arm(arm: Arm, sizes: Sizes) -> tuple[Plan, Priors]:
    """Pack the preset that suits the arm's kind of command."""
    is_torque, body, count = arm.command == "torque", sizes.body, len(arm.joints)
    presets = torque_preset(sizes) if is_torque else position_preset(sizes, arm.sag / USUAL_SAG)
    motors = plan_motors(arm)
    if is_torque:
        presets = [with_motors(preset, joint, motors) for joint, preset in enumerate(presets)]
    cells = arm.cells and arm.cells + COARSE_CELLS + SPEED_CELLS
    most = max(len(preset.priors) for preset in presets)
    products, own = np.zeros((count, most, FACTORS), np.int64), np.zeros((count, _padded(cells + most)))
    for joint, preset in enumerate(presets):
        products[joint, : len(preset.priors)] = preset.products
        own[joint, : cells + len(preset.priors)] = _own_priors(preset, arm.cells, is_torque)
    kinds = set(((products[products != s.ONE] - 1) % SIGNALS).tolist())
    is_shared = body is not None and is_torque
    shape = (
        arm.cells,
        cells,
        body.payload_link if body else 0,
        bool(kinds & {s.SIN, s.COS, s.SIN_2, s.COS_2}),
        is_shared,
        len(motors.ratios) * is_torque,
    )
    joints = _joints(arm, sizes, is_shared)
    joints["ratios"][:, : len(motors.ratios)] = motors.ratios.T
    joints["products"] = [len(preset.priors) for preset in presets]
    frictions = np.where(sizes.sliding[:, None], SLIDING_LENGTHS, TURNING_LENGTHS)
    lengths = (frictions if is_torque else MEMORY_LENGTHS) / sizes.scales[:, None]
    nothing = np.empty(0, np.int64)
    tree, file = Tree(nothing, nothing, np.empty((0, 0)), np.zeros(3)), np.empty((0, LINK_PARAMETERS))
    shared = np.empty(0), np.zeros(LOAD_PARAMETERS), nothing, np.zeros(count + 1, np.int64)
    if body:
        tree, file, joints["column"] = body.tree, _file_parameters(body), _link_columns(body)
        shared = _shared_priors(body, joints["column"]) if is_shared else shared
    per_unit = np.ones(count) if is_torque else 1 / sizes.scales
    noise = per_unit * [preset.noise for preset in presets]
    plan = Plan(np.array([shape], SHAPE), joints, products.reshape(count, -1), lengths.ravel(), file, tree)
    own *= arm.prior * per_unit[:, None]
    return plan, Priors(noise**2, own**2, arm.prior**2 * shared[0], *shared[1:])


def cut_short(plan: Plan, priors: Priors, factors: int) -> tuple[Plan, Priors]:
    """The same, with room for at most so many `factors` of all joints' products."""
    most, joints = factors // (FACTORS * len(plan.joints)), plan.joints.copy()
    joints["products"] = np.minimum(joints["products"], most)
    own = priors.own[:, : _padded(plan.shape["cells"][0] + most)]
    return plan._replace(joints=joints, products=plan.products[:, : FACTORS * most]), priors._replace(own=own)


def _padded(size: int) -> int:
    return -(-size // PANEL) * PANEL


def _own_priors(preset: JointPreset, fine: int, is_torque: bool) -> Vector:
    speed = np.full(SPEED_CELLS, preset.speed_cells)
    speed[SPEED_CELLS // 2] = 0.0  # What a joint holds at rest depends on its past, which a cell cannot know.
    finest = preset.fine_cells * ((max(fine, LEAST_CELLS) / MAX_CELLS) ** 2.2 if is_torque else 1.0)
    cells = [*[finest] * fine, *[preset.coarse_cells] * COARSE_CELLS, *speed] if fine else []
    return np.concatenate([cells, preset.priors])


def _joints(arm: Arm, sizes: Sizes, is_rigid: bool) -> NDArray[Any]:
    joints = np.zeros(len(arm.joints), JOINT)
    joints["low"], joints["high"] = np.transpose([joint.position for joint in arm.joints])
    joints["speed"] = [joint.velocity for joint in arm.joints]
    joints["acceleration"] = [joint.acceleration for joint in arm.joints]
    joints["periodic"] = periodic = np.array([joint.periodic for joint in arm.joints])
    joints["scale"], joints["middle"] = sizes.scales, sizes.scales * (joints["low"] + joints["high"]) / 2
    joints["farthest"] = np.where(sizes.sliding, TRUSTED_RANGE * sizes.spans / 2, math.inf)
    for most, key, brisk in (
        ("fastest", "speed", BRISK_SPEED),
        ("hardest", "acceleration", BRISK_ACCELERATION),
    ):
        least = is_rigid * _ORDINARY * np.take(brisk, sizes.sliding)
        joints[most] = np.maximum(TRUSTED_RANGE * joints[key] * sizes.scales, least)
    joints["wave"] = np.where(sizes.sliding, 2 / sizes.spans, 1.0)
    joints["soft"], joints["sharp"] = np.outer(_DRY_WIDTHS, sizes.speeds)
    joints["rest"], joints["creep"] = _REST * sizes.speeds, _CREEP * sizes.speeds
    # What a gear adds repeats at every turn, so a wider range shares the fine cells of one turn.
    wraps = periodic | (~sizes.sliding & (sizes.spans >= math.tau))
    joints["fine_density"] = np.where(wraps, arm.cells / math.tau, (arm.cells - 1) / sizes.spans)
    joints["coarse_density"] = (COARSE_CELLS - ~periodic) / sizes.spans
    return joints


def _file_parameters(body: Body) -> Matrix:
    gravity, motion, kilogram = file = np.zeros((3, *body.parameters.shape))
    gravity[:, MOTION_PARAMETERS:] = body.parameters[:, MOTION_PARAMETERS:]
    motion[:, :MOTION_PARAMETERS] = body.parameters[:, :MOTION_PARAMETERS]
    mass, *moments = gravity[body.payload_link, MOTION_PARAMETERS:]
    kilogram[body.payload_link, MOTION_PARAMETERS:] = 1.0, *(2 * np.array(moments) / (mass or math.inf))
    return file.reshape(-1, LINK_PARAMETERS)


def _link_columns(body: Body) -> Ints:
    """Depth first, so that the links which a joint carries are neighbours."""
    order = body.tree.order
    lineages = [order[body.carries[order, link]].tolist() for link in range(len(order))]
    return LINK_PARAMETERS * np.argsort(sorted(range(len(order)), key=lineages.__getitem__))


def _shared_priors(body: Body, columns: Ints) -> tuple[Vector, Vector, Ints, Ints]:
    links = link_priors(body)[np.argsort(columns)].ravel()
    deviations = np.zeros(_padded(len(links) + COMMON))
    deviations[: len(links) + COMMON] = [*links, *told_priors(body), *load_priors(body), 1.0, 1.0]
    common = set(range(len(links) // PANEL, len(deviations) // PANEL))
    ends = np.stack([columns, columns + LINK_PARAMETERS - 1]) // PANEL
    panels = [sorted(common.union(ends[:, carried].ravel().tolist())) for carried in body.carries]
    load = np.array([1.0, *[payload_reach(body) ** 2] * 3])
    return deviations**2, load, np.concatenate(panels), np.cumsum([0, *map(len, panels)])
