"""An arm's own network as C. It follows `arm.rows.sense` and `arm.recall`, and `arm.in` `arm.history`."""

import math
from typing import Any

import numpy as np

from cmac_service.arm import history
from cmac_service.arm import signals as s
from cmac_service.arm.friction import _STEADY_S, STATES
from cmac_service.arm.network import ArmNetwork
from cmac_service.arm.plan import COARSE_CELLS, SPEED_CELLS, TOLD, TRUSTED_RANGE, Plan
from cmac_service.arm.rigid_body import LINK_PARAMETERS
from cmac_service.export.c.program import Number, Program, Value, array, horner
from cmac_service.export.c.rigid_body import move_links, sum_torques

Signals = dict[int, Number]  # One joint's, by kind.


def arm_parts(network: ArmNetwork, program: Program) -> dict[str, Any]:
    """What fills the places in `arm.in`."""
    plan, weights = network.plan, network.estimate.weights
    count, shape = len(plan.joints), plan.shape[0]
    states, signals = zip(*(_sense(program, plan, j) for j in range(count)), strict=True)
    outputs = _add_rigid_body(network, program, states, signals)
    motors = (_sense_motor(program, plan, m, states) for m in range(shape["motors"]))
    flat = [1.0, *(own.get(kind, 0.0) for own in (*signals, *motors) for kind in range(s.SIGNALS))]
    for j, joint in enumerate(plan.joints):
        products = plan.products[j].reshape(-1, s.FACTORS)[: joint["products"]]
        terms = [
            _term([flat[factor] for factor in factors], weight)
            for factors, weight in zip(products, weights.own[j, shape["cells"] :].tolist(), strict=False)
        ]
        outputs[j] = outputs[j] + horner(terms) + _cells(program, plan, j, *states[j][:2])
    rows = [
        ", ".join([*map(program.literal, [joint["scale"], *1 / lengths]), str(joint["periodic"])])
        for joint, lengths in zip(plan.joints, plan.lengths.reshape(count, STATES), strict=True)
    ]
    constants = {
        "heaviest": network.max_payload or 0.0,
        "steady_s": _STEADY_S,
        "jump": history._JUMP,
        "derivative_s": history._DERIVATIVE_S,
        "recent_s": history._RECENT_S,
        "steepest": history._STEEPEST,
        "turn": math.tau,
    }
    return {name: program.literal(number) for name, number in constants.items()} | {
        "joints": array("cmac_joint cmac_joints", (f"{{{row}}}" for row in rows)),
        "cells": program.table("cmac_cells", weights.own[:, : shape["cells"]]),
        "outputs": program.assign("y", outputs),
    }


def _sense(program: Program, plan: Plan, j: int) -> tuple[tuple[Value, Value, Value], Signals]:
    """A joint's position, speed and acceleration as the rigid body takes them, and its own signals."""
    joint, count = (
        dict(zip(plan.joints.dtype.names or (), plan.joints[j].item(), strict=True)),
        len(plan.joints),
    )
    position, speed, acceleration = (program.value(f"x[{count * k + j}]") * joint["scale"] for k in range(3))

    def within(value: Value, most: float) -> Value:
        return program.clamp(value, -most, most) if most < math.inf else value

    angle = position - joint["middle"]
    position = within(angle, joint["farthest"]) + joint["middle"]
    if not joint["periodic"]:
        angle = within(angle, TRUSTED_RANGE * (joint["high"] - joint["low"]) * joint["scale"] / 2)
    speed, acceleration = within(speed, joint["fastest"]), within(acceleration, joint["hardest"])
    sine, cosine = (program.math(function, angle * joint["wave"]) for function in ("sin", "cos"))
    signals: Signals = {
        s.ANGLE: 0.0 if joint["periodic"] else angle,
        **_drive(program, speed, acceleration, joint["soft"], joint["sharp"]),
        **{s.MEMORY_0 + k: program.value(f"memory[{STATES * j + k}]") for k in range(STATES)},
        s.SIN: sine,
        s.COS: cosine,
        s.SIN_2: 2 * sine * cosine,
        s.COS_2: cosine * cosine - sine * sine,
    }
    return (position, speed, acceleration), signals


def _sense_motor(program: Program, plan: Plan, m: int, states: Any) -> Signals:
    ratios = plan.joints["ratios"][:, m]
    _, speed, acceleration = ratios.astype(object) @ np.array(states, object)
    soft, sharp = (float(np.abs(ratios * plan.joints[width]).max()) for width in ("soft", "sharp"))
    return _drive(program, speed, acceleration, soft, sharp)


def _drive(program: Program, speed: Value, acceleration: Value, soft: float, sharp: float) -> Signals:
    return {
        s.SPEED: speed,
        s.ACCELERATION: acceleration,
        s.DRY_SOFT: speed / program.math("sqrt", speed * speed + 3 * soft**2),
        s.DRY_SHARP: speed / program.math("sqrt", speed * speed + 3 * sharp**2),
    }


def _add_rigid_body(
    network: ArmNetwork, program: Program, states: Any, signals: tuple[Signals, ...]
) -> list[Number]:
    """Give each joint the signals of the file's links, and return the torques of the learned ones."""
    plan, weights, count = network.plan, network.estimate.weights, len(signals)
    if not len(plan.file):
        return [0.0] * count
    links, payload = move_links(program, plan.tree, states), program.value("payload")
    for kind, file in zip((s.FILE_GRAVITY, s.FILE_MOTION, s.LOAD), np.split(plan.file, 3), strict=True):
        for own, torque in zip(signals, sum_torques(plan.tree, links, file), strict=True):
            own[kind] = payload * torque if kind == s.LOAD else torque
    if not plan.shape[0]["is_shared"]:
        return [0.0] * count
    for own in signals:
        own[s.LOAD] = program.math("fabs", own[s.LOAD] + own[s.FILE_GRAVITY])
    learned, told = weights.links.astype(object), weights.shared[LINK_PARAMETERS * count + TOLD :]
    learned[plan.shape[0]["payload_link"]] += told[:LINK_PARAMETERS].astype(object) * payload
    return sum_torques(plan.tree, links, learned)


def _term(factors: list[Number], weight: float) -> tuple[list[Value], float]:
    known = [factor for factor in factors if not isinstance(factor, Value)]
    return [factor for factor in factors if isinstance(factor, Value)], weight * math.prod(known)


def _cells(program: Program, plan: Plan, j: int, position: Value, speed: Value) -> Number:
    joint, fine, cells = plan.joints[j], int(plan.shape[0]["fine_cells"]), int(plan.shape[0]["cells"])
    if not cells:
        return 0.0
    low, high = (float(joint[end] * joint["scale"]) for end in ("low", "high"))
    along = (position if joint["periodic"] else program.clamp(position, low, high)) - low
    warped = (speed / (program.math("fabs", speed) + joint["creep"]) + 1) * ((SPEED_CELLS - 1) / 2)
    total: Number = 0.0
    for place, first, count in (
        (along * joint["fine_density"], 0, fine),
        (along * joint["coarse_density"], fine, COARSE_CELLS),
        (warped, fine + COARSE_CELLS, SPEED_CELLS),
    ):
        total += program.value(f"cmac_tents(cmac_cells + {cells * j + first}, {count}, {{}})", place)
    return total
