"""Giving rows their memory columns, from the rows before them."""

import math

from cmac_service.features.arm.plan import Plan
from cmac_service.features.friction import STATES, advance_memory, guess_memory
from cmac_service.kernels.jit import Matrix, Vector, inlined, kernel
from cmac_service.kernels.simd import stack_floats

_JUMP = 0.02  # rad or m. A row that is further from where its speed leads belongs to another run.
_DERIVATIVE_S = 0.01  # Jerk and snap are filtered, so that a step in the acceleration gives no impulse.
_STEEPEST = 1e5  # rad/s³ or rad/s⁴: far past any motion, and far below an overflow.


@kernel
def write_full_rows(
    plan: Plan, x: Matrix, dt: float, payload: Vector, previous: Vector, rows: Matrix
) -> None:
    """Fill `rows` from inputs that are `dt` seconds apart, or that stand alone if `dt` is zero.

    `payload` has one entry, or one for each row. `previous` is the full row before the first, or empty.
    """
    count = len(plan.joints)
    travel = stack_floats(count)
    for i in range(len(x)):
        row, before = rows[i], rows[i - 1] if i else previous
        for k in range(3 * count):
            row[k] = x[i, k]
        row[len(row) - 1] = payload[min(i, len(payload) - 1)]
        if dt and len(before) and _follows(plan, before, row, dt):
            _advance(plan, before, row, dt, travel)
        else:
            guess_memory(plan.lengths, row[3 * count :], row[count:])


@inlined
def _follows(plan: Plan, before: Vector, row: Vector, dt: float) -> bool:
    count, follows = len(plan.joints), True
    for j in range(count):
        joint = plan.joints[j]
        moved = (row[j] - before[j]) * joint["scale"]
        if joint["periodic"]:
            moved = abs((moved + math.pi) % math.tau - math.pi)
        follows &= abs(moved) <= _JUMP + dt * joint["scale"] * (abs(row[count + j]) + abs(before[count + j]))
    return follows


@inlined
def _advance(plan: Plan, before: Vector, row: Vector, dt: float, travel: Vector) -> None:
    """The travel comes from the speed, because a coarse encoder's position would flip the memory."""
    count = len(plan.joints)
    for k in range(3 * count, len(row) - 1):
        row[k] = before[k]
    for j in range(count):
        travel[j] = dt * row[count + j]
    advance_memory(plan.lengths, row[3 * count :], travel)
    for j in range(count):
        if math.isinf(plan.lengths[STATES * j + 1]):
            advance_derivatives(before, row, count, j, plan.joints[j]["scale"], dt)


@inlined
def advance_derivatives(before: Vector, row: Vector, count: int, j: int, scale: float, dt: float) -> None:
    """For position commands: write a joint's jerk and snap, in SI units, from the full row `dt` earlier.

    They take the place of the last two memory columns, whose lengths are infinite.
    """
    share, jerk = 1 - math.exp(-dt / _DERIVATIVE_S), 3 * count + STATES * j + 1
    change = (row[2 * count + j] - before[2 * count + j]) * scale
    for k in (jerk, jerk + 1):
        slope = min(max(change / dt, -_STEEPEST), _STEEPEST)
        change = share * (slope - before[k])
        row[k] = before[k] + change
