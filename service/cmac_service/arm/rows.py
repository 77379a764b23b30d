"""From a full row to an arm's features. Nothing here depends on what was learned.

A full row is all positions, velocities and accelerations, then friction's memory, then the payload in kg.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cmac_service.arm import signals as s
from cmac_service.arm.friction import STATES, guess_memory
from cmac_service.arm.plan import (
    COARSE_CELLS,
    GRAVITY_SHARE,
    LOAD,
    LOAD_PARAMETERS,
    MOTION_SHARE,
    SPEED_CELLS,
    TOLD,
    TRUSTED_RANGE,
    Plan,
    Priors,
)
from cmac_service.arm.rigid_body import (
    LINK_PARAMETERS,
    MOTION_PARAMETERS,
    SCRATCH_COLUMNS,
    move_links,
    sum_torques,
    write_link_regressor,
)
from cmac_service.arm.signals import FACTORS, SIGNALS
from cmac_service.kernels.jit import Matrix, Vector, expanded, inlined, inner, kernel
from cmac_service.kernels.simd import at, put, stack_floats, stack_matrix


class Sensed(NamedTuple):
    """Scratch space that `sense` fills."""

    state: Vector  # Positions, velocities and accelerations, in SI units.
    signals: Vector
    links: Matrix  # As `move_links` leaves it.
    spare: Vector  # Room for a memory, or for three sets of torques.


@expanded
def scratch_sensed(plan: Plan) -> Sensed:
    """Space on the stack of the kernel that calls this."""
    count = len(plan.joints)
    return Sensed(
        stack_floats(3 * count),
        stack_floats(1 + SIGNALS * (count + plan.shape[0]["motors"])),
        stack_matrix(count + 1, SCRATCH_COLUMNS),
        stack_floats(STATES * count),
    )


@inlined
def payload_of(plan: Plan, row: Vector) -> float:
    """The told payload in kg, of a full row or of one with inputs alone."""
    return float(row[len(row) - 1]) if len(row) > 3 * len(plan.joints) else 0.0


@inlined
def sense(plan: Plan, row: Vector, into: Sensed, with_motion: bool) -> bool:
    """Fill `into`, for a full row or one with inputs alone. Return whether an input left its range."""
    count, shape, outside = len(plan.joints), plan.shape[0], False
    state, signals, memory = into.state, into.signals, row[3 * count :]
    if not len(memory):
        memory = into.spare
        guess_memory(plan.lengths, memory, row[count:])
    signals[s.ONE] = 1.0
    for j in range(count):
        joint, own = plan.joints[j], signals[1 + SIGNALS * j :]
        position, speed, acceleration = row[j], row[count + j], row[2 * count + j]
        outside |= abs(speed) > joint["speed"] or abs(acceleration) > joint["acceleration"]
        angle = position * joint["scale"] - joint["middle"]
        state[j] = joint["middle"] + _within(angle, joint["farthest"])
        if not joint["periodic"]:
            outside |= not joint["low"] <= position <= joint["high"]
            angle = _within(angle, TRUSTED_RANGE * (joint["high"] - joint["low"]) * joint["scale"] / 2)
        own[s.ANGLE] = 0.0 if joint["periodic"] else angle
        state[count + j] = own[s.SPEED] = speed = _within(speed * joint["scale"], joint["fastest"])
        own[s.ACCELERATION] = _within(acceleration * joint["scale"], joint["hardest"])
        state[2 * count + j] = own[s.ACCELERATION]
        own[s.DRY_SOFT], own[s.DRY_SHARP] = _sign(speed, joint["soft"]), _sign(speed, joint["sharp"])
        for k in range(STATES):
            own[s.MEMORY_0 + k] = memory[STATES * j + k]
        if shape["has_waves"]:
            sine, cosine = math.sin(angle * joint["wave"]), math.cos(angle * joint["wave"])
            own[s.SIN], own[s.COS] = sine, cosine
            own[s.SIN_2], own[s.COS_2] = 2 * sine * cosine, cosine * cosine - sine * sine
    if shape["motors"]:
        _sense_motors(plan, row[:0], into)
    if len(plan.file):
        move_links(plan.tree, state, into.links)
        _sense_file(plan, payload_of(plan, row), into, with_motion or not shape["is_shared"])
    return outside


@inlined
def _sign(speed: float, width: float) -> float:
    return speed / math.sqrt(speed * speed + 3 * width**2)


@inlined
def _within(value: float, most: float) -> float:
    return min(max(value, -most), most)


@inner
def _sense_motors(plan: Plan, path: Vector, into: Sensed) -> None:
    """The signs are means over `path`, if it has points, and as wide as the widest of the joints'."""
    count = len(plan.joints)
    for m in range(plan.shape[0]["motors"]):
        own = into.signals[1 + SIGNALS * (count + m) :]
        speed = acceleration = soft = sharp = 0.0
        for j in range(count):
            joint, ratio = plan.joints[j], plan.joints[j]["ratios"][m]
            speed += ratio * into.state[count + j]
            acceleration += ratio * into.state[2 * count + j]
            soft, sharp = max(soft, abs(ratio) * joint["soft"]), max(sharp, abs(ratio) * joint["sharp"])
        own[s.SPEED], own[s.ACCELERATION], share = speed, acceleration, 0.0 if len(path) else 1.0
        own[s.DRY_SOFT], own[s.DRY_SHARP] = share * _sign(speed, soft), share * _sign(speed, sharp)
        for point in range(0, len(path), 1 + 2 * count):
            speed = 0.0
            for j in range(count):
                speed += plan.joints[j]["ratios"][m] * plan.joints[j]["scale"] * path[point + 1 + count + j]
            own[s.DRY_SOFT] += path[point] * _sign(speed, soft)
            own[s.DRY_SHARP] += path[point] * _sign(speed, sharp)


@inner
def _sense_file(plan: Plan, payload: float, into: Sensed, with_motion: bool) -> None:
    count, torques = len(plan.joints), into.spare
    for k, share in enumerate((1.0, 1.0 * with_motion, payload)):
        if share:
            sum_torques(plan.tree, into.links, plan.file[count * k : count * (k + 1)], torques)
        for j in range(count):
            into.signals[1 + SIGNALS * j + s.FILE_GRAVITY + k] = share * torques[j]
    for j in range(count * plan.shape[0]["is_shared"]):
        own = into.signals[1 + SIGNALS * j :]
        own[s.LOAD] = abs(own[s.LOAD] + own[s.FILE_GRAVITY])


@inlined
def find_cells(plan: Plan, j: int, position: float, speed: float) -> Any:
    """For each of a joint's three sets of tents: the two active cells, and the second one's activation."""
    joint, fine = plan.joints[j], plan.shape[0]["fine_cells"]
    low, high = joint["low"] * joint["scale"], joint["high"] * joint["scale"]
    along = position - low if joint["periodic"] else min(max(position, low), high) - low
    warped = (SPEED_CELLS - 1) / 2 * (1 + speed / (abs(speed) + joint["creep"]))
    return (
        _tents(along * joint["fine_density"], 0, fine),
        _tents(along * joint["coarse_density"], fine, COARSE_CELLS),
        _tents(warped, fine + COARSE_CELLS, SPEED_CELLS),
    )


@inlined
def _tents(place: float, first: int, cells: int) -> tuple[int, int, float]:
    if not 0 <= place < cells:
        place = max(0.0, place - cells * np.floor(place / cells))
    cell = min(int(place), cells - 1)
    return first + cell, first + (cell + 1 if cell + 1 < cells else 0), min(place - cell, 1.0)


@inlined
def product(plan: Plan, sensed: Sensed, j: int, k: int) -> float:
    """A joint's product number `k`."""
    first, value = plan.products.shape[1] * j + FACTORS * k, 1.0
    for factor in range(FACTORS):
        value *= at(sensed.signals, at(plan.products, first + factor))
    return value


@inlined
def _add_cells(plan: Plan, j: int, position: float, speed: float, share: float, features: Vector) -> None:
    if plan.shape[0]["cells"]:
        for left, right, activation in find_cells(plan, j, position, speed):
            features[left] += share * (1 - activation)
            features[right] += share * activation


@inner
def write_features(
    plan: Plan, row: Vector, path: Vector, sensed: Sensed, own: Matrix, shared: Matrix
) -> bool:
    """Write each joint's features, and return whether an input left its range.

    Cells and the signs of speeds are means over the points of `path`, if it has any. The rest is nearly
    linear within a sample's window. `shared` must start as zeros: entries that are zero at every row are
    never written.
    """
    count, shape = len(plan.joints), plan.shape[0]
    outside = sense(plan, row, sensed, True)
    for j in range(count):
        features = own[j]
        for cell in range(shape["cells"]):
            features[cell] = 0.0
        if not len(path):
            _add_cells(plan, j, sensed.state[j], sensed.state[count + j], 1.0, features)
            continue
        joint, signals = plan.joints[j], sensed.signals[1 + SIGNALS * j :]
        signals[s.DRY_SOFT] = signals[s.DRY_SHARP] = 0.0
        for point in range(0, len(path), 1 + 2 * count):
            share, speed = path[point], path[point + 1 + count + j] * joint["scale"]
            _add_cells(plan, j, path[point + 1 + j] * joint["scale"], speed, share, features)
            signals[s.DRY_SOFT] += share * _sign(speed, joint["soft"])
            signals[s.DRY_SHARP] += share * _sign(speed, joint["sharp"])
    if shape["motors"] and len(path):
        _sense_motors(plan, path, sensed)
    for j in range(count):
        features = own[j, shape["cells"] :]
        for k in range(plan.joints[j]["products"]):
            put(features, k, product(plan, sensed, j, k))
    if shape["is_shared"]:
        for link in range(count):
            write_link_regressor(plan.tree, sensed.links, link, shared, plan.joints[link]["column"])
        for j in range(count):
            tip, common = (
                shared[j, plan.joints[shape["payload_link"]]["column"] :],
                shared[j, LINK_PARAMETERS * count :],
            )
            for k in range(LINK_PARAMETERS):
                common[TOLD + k] = payload_of(plan, row) * tip[k]
            for k in range(LOAD_PARAMETERS):
                common[LOAD + k] = tip[k] + tip[MOTION_PARAMETERS + k]
            common[MOTION_SHARE] = sensed.signals[1 + SIGNALS * j + s.FILE_MOTION]
            common[GRAVITY_SHARE] = sensed.signals[1 + SIGNALS * j + s.FILE_GRAVITY]
    return outside


@kernel
def write_feature_rows(plan: Plan, rows: Matrix, own: Matrix, shared: Matrix) -> None:
    """`write_features` for many rows, one below the other. Both matrices must start as zeros."""
    count, sensed = len(plan.joints), scratch_sensed(plan)
    for i in range(len(rows)):
        first, last = count * i, count * (i + 1)
        write_features(plan, rows[i], rows[i, :0], sensed, own[first:last], shared[first:last])


@kernel
def write_load_regressors(plan: Plan, rows: Matrix, regressors: Matrix) -> None:
    """The 14 columns of the payload's link for many rows, one below the other, into zeros."""
    count, sensed = len(plan.joints), scratch_sensed(plan)
    for i in range(len(rows)):
        sense(plan, rows[i], sensed, False)
        part = regressors[count * i : count * (i + 1)]
        write_link_regressor(plan.tree, sensed.links, plan.shape[0]["payload_link"], part, 0)


def features_at(plan: Plan, priors: Priors, row: Vector) -> tuple[Matrix, Matrix]:
    """Each joint's own and shared features at a full row."""
    own, shared = np.zeros(priors.own.shape), np.zeros((len(priors.own), len(priors.shared)))
    write_feature_rows(plan, row[None], own, shared)
    return own, shared
