"""How much of the past each lesson lets go of."""

from cmac_service.control.records import Joints, Record, smoothed
from cmac_service.jit import inner

LASTING_S = 0.15  # A residual that learning has not removed in this time is one that the model is sure of.
SETTLE_S = 2.0  # After a start or a surprise, before the next surprise.
IDLE_S = 0.5  # A pose that is held counts for about so long, however long it is held.


@inner
def pace(arm: Record, joints: Joints, elapsed_s: float) -> tuple[float, float]:
    """The weight of a lesson and its decay.

    Memory is counted in time spent moving, so a standstill neither erases the past nor outweighs it. When the
    load changes, the model is confident and wrong: its residual lasts. Then its confidence is cut once, deeply.
    """
    surprised = False
    arm.settled_s += elapsed_s
    for j in range(len(joints)):
        joint = joints[j]
        joint.lasting = smoothed(joint.lasting, joint.residual + joint.excess, elapsed_s, LASTING_S)
        surprised |= joint.lasting**2 > arm.t[6] * joint.usual + arm.t[7] ** 2 * joint.level + (0.001 * joint.limit) ** 2
        joint.usual = smoothed(joint.usual, joint.lasting**2, elapsed_s, min(arm.settled_s / 2, 3.0))
        joint.level = smoothed(joint.level, joint.predicted**2, elapsed_s, min(arm.now_s, 3.0))
    arm.idle_s = arm.idle_s + elapsed_s if arm.speed < 1e-6 else 0.0
    if surprised and arm.settled_s > SETTLE_S:
        arm.surprises += 1
        arm.idle_s = arm.settled_s = 0.0
        return 1.0, arm.t[5]
    weight = 1 / (1 + arm.idle_s / IDLE_S) ** 2
    return weight, weight * elapsed_s / arm.memory_s
