"""How much each lesson counts, and how much of the past it lets go of."""

from cmac_service.control.records import Joints, Record, smoothed
from cmac_service.kernels.jit import inlined

IDLE_S = 0.5  # A pose that is held counts for about so long, however long it is held.
LASTING_S = 0.15  # A residual that learning has not removed in this time is one that the model is sure of.
SETTLING_S = 2.0  # After a start or a change of load, the usual residual is measured anew for so long.
CUT = 7.0  # The decay at a change of load: what was known counts e⁻⁷ as much.


@inlined
def pace(arm: Record, joints: Joints, trusted: bool, elapsed_s: float) -> tuple[float, float]:
    """The weight of a lesson and its decay.

    Memory is counted in time spent moving, so a standstill neither erases the past nor outweighs it.
    """
    if trusted and _load_changed(arm, joints, elapsed_s):
        arm.load_changes += 1
        arm.idle_s = arm.settled_s = 0.0
        return 1.0, CUT
    arm.idle_s = arm.idle_s + elapsed_s if arm.speed < 1e-6 else 0.0
    weight = 1 / (1 + arm.idle_s / IDLE_S) ** 2
    return weight, weight * elapsed_s / arm.memory_s


@inlined
def _load_changed(arm: Record, joints: Joints, elapsed_s: float) -> bool:
    """On a new task the model is unsure and learns its errors away. Under a new load they last."""
    arm.settled_s += elapsed_s
    settled, lasting, usual, level = arm.settled_s > SETTLING_S, 0.0, 0.0, 1e-4
    for j in range(len(joints)):
        joint = joints[j]
        joint.lasting = smoothed(
            joint.lasting, (joint.residual + joint.excess) / joint.limit, elapsed_s, LASTING_S
        )
        joint.level = smoothed(
            joint.level, (joint.predicted / joint.limit) ** 2, elapsed_s, min(arm.now_s, 3.0)
        )
        # The surprise itself must not raise the yardstick before it is judged.
        square = min(joint.lasting**2, 9 * joint.usual + 1e-8) if settled else joint.lasting**2
        joint.usual = smoothed(joint.usual, square, elapsed_s, min(arm.settled_s / 4, 3.0))
        lasting, usual, level = lasting + joint.lasting**2, usual + joint.usual, level + joint.level
    large, clear = 5**2 * usual + 0.15**2 * level, 20**2 * usual + 0.03**2 * level
    return bool(settled and lasting > min(large, clear))
