"""The supervisor: signs that the output does harm, or that the signals it learns from are false.

It sees the caller's signals, the output and the model's gravity, and its thresholds come from the spec.
"""

from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from cmac_service.control.gate import Gating, in_contact, is_far_off
from cmac_service.control.records import Table, new_table, table_of
from cmac_service.control.torque import faults
from cmac_service.control.torque.doubling import Doubling, Doublings, Likeness
from cmac_service.control.torque.evidence import ALIKE, MEAN_S, WORSE, Evidence, EvidenceTable, WholeArm
from cmac_service.control.torque.faults import DWELLS
from cmac_service.control.torque.settings import Joint
from cmac_service.kernels.jit import Matrix, Vector, inlined, inner
from cmac_service.spec.control import SupervisorSettings

DYING = 0.7  # A swing's mean square over its peak of late, below which it is dying down by itself.
NOTABLE = 0.1  # A joint's squared error below this share of the arm's, under feedback alone, is no fault.
MOVING = 0.05  # The share of its top speed at which a joint must be seen to move.
ADRIFT = 0.8  # A sensor's squared error over the squared desired speed. It is 1 for a dead one.
UNSEEN = 0.02  # The share of that error's square that the feedback shows, at most.


class Limits:
    """`spec.control.SupervisorSettings`, for kernels."""

    proof_s: float
    least_error: float
    large: float
    oscillation: float


LimitsTable: TypeAlias = Annotated[Table[Limits], table_of(Limits)]


class Watch(NamedTuple):
    limits: LimitsTable
    evidence: EvidenceTable
    doublings: Doublings
    carried_s: Vector  # For so long the output has carried each joint in this run, as no wrong sign can.
    proofs: Matrix  # For each joint and fault, how much of its time it has lasted.


def new_watch(settings: SupervisorSettings, joints: int) -> Watch:
    """A supervisor that has seen nothing."""
    limits = new_table(Limits)
    for name, value in settings:
        limits[name] = value
    tables = new_table(Evidence, joints), new_table(Doubling, joints)
    return Watch(limits, *tables, np.zeros(joints), np.zeros((joints, len(DWELLS))))


def clear(watch: Watch) -> None:
    """Forget all evidence of a fault."""
    watch.evidence[:] = watch.doublings[:] = watch.proofs[:] = 0


@inlined
def note_carried(watch: Watch, j: int, dt: float) -> None:
    """Count `dt` seconds if the feedback is small beside the output."""
    watch.carried_s[j] += dt * (watch.evidence[j].level_ff < ALIKE**3 * watch.evidence[j].level_oo)


@inner
def suspicions(
    watch: Watch, j: int, joint: Joint, arm: WholeArm, like: Likeness, gating: Gating, is_negated: bool
) -> int:
    """A bit for each fault that joint `j` shows now."""
    is_contact, twice = in_contact(gating.arm[0]), watch.doublings[j]
    seen, limits, stiffness = watch.evidence[j], watch.limits[0], (joint.kp * joint.span) ** 2
    ff, fo, oo = seen.level_ff, seen.level_fo, seen.level_oo
    dff, dfo, doo = seen.change_ff, seen.change_fo, seen.change_oo
    matters = ff / stiffness > max(limits.least_error**2, NOTABLE * arm.alone)
    opposed = matters and ff > WORSE * (ff + 2 * fo + oo) and dff > WORSE * (dff + 2 * dfo + doo)
    alike = matters and ff - 2 * fo + oo < ALIKE * ff and dff - 2 * dfo + doo < ALIKE * dff
    is_large = min(ff, dff) > (limits.large * joint.scale) ** 2
    is_adrift = seen.velocity > ADRIFT * seen.path
    is_unseen = arm.shown * joint.top_speed**2 < UNSEEN * seen.velocity
    moves = seen.path > (MOVING * joint.top_speed) ** 2
    swings = seen.swing > max((limits.oscillation * joint.scale) ** 2, DYING * seen.earlier)
    disagree = seen.position > ADRIFT * seen.path
    doubled = like.in_size and WORSE * twice.extra < oo and twice.spring > limits.least_error**2 * stiffness
    echoes = min(oo, doo) * ALIKE**3 > twice.extra and (is_contact or doubled)
    doubled |= like.in_change and moves and twice.hidden_hh > limits.least_error**2 * stiffness
    # Under gains that are softer than stated, a hand looks the same. But the feedback resists that at once.
    doubled &= not (is_contact or twice.along > UNSEEN * twice.spring) or watch.proofs[j, faults.DOUBLED] > 0
    # Another fault, or a joint that needs next to no torque, can give the same means by chance.
    is_sound = not (swings or (moves and (is_adrift or disagree))) and oo > (MOVING * joint.scale) ** 2
    # What touches an arm that was tracking well can make its feedback oppose a sound output.
    opposed, was_right = opposed and arm.is_worse, watch.carried_s[j] > MEAN_S
    is_lifted = opposed and was_right and not is_far_off(gating)
    outweighs = ff > WORSE * oo and (arm.is_reversed or not was_right)
    return (
        opposed << (faults.LIFTED if is_lifted else faults.OPPOSED)
        | (alike and (is_large or outweighs)) << faults.REVERSED
        | (alike and ff + 2 * fo + oo > joint.limit**2) << faults.RUNAWAY
        | (is_sound and echoes) << faults.ECHOED
        | (is_sound and doubled) << faults.DOUBLED
        | swings << faults.OSCILLATION
        | (moves and is_adrift and (is_unseen or disagree or is_negated)) << faults.VELOCITY
        | (is_negated and not (moves and is_adrift)) << faults.SIGN
        | (moves and disagree and not is_adrift) << faults.POSITION
    )


@inner
def is_proven(watch: Watch, j: int, suspected: int, dt: float) -> bool:
    """Run each fault's clock up while joint `j` shows it, and else down. Return whether one has run out."""
    is_done, proofs, limits = False, watch.proofs, watch.limits[0]
    for fault in range(len(DWELLS)):
        step = dt / (DWELLS[fault] * limits.proof_s)
        proofs[j, fault] = max(0.0, proofs[j, fault] + (step if suspected >> fault & 1 else -step))
        is_done |= proofs[j, fault] >= 1
    return is_done
