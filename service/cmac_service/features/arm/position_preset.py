"""What to expect of a servo's command minus its position. Each has its own stiffness: none is shared."""

from cmac_service.features.arm import signals as s
from cmac_service.features.arm.signals import JointPreset, listed, signal
from cmac_service.features.arm.sizes import Sizes

NOISE = 1e-3  # rad
LAG_S = 0.1
SAG = 0.02  # rad
COMPLIANCE = 0.1  # rad at the joint's torque limit.
FRICTION = 0.005  # rad
CELLS = 1e-4  # rad


def position_preset(sizes: Sizes) -> list[JointPreset]:
    """Each joint's noise, own weights and cells."""
    return [_joint(sizes, joint) for joint in range(len(sizes.torques))]


def _joint(sizes: Sizes, joint: int) -> JointPreset:
    own = {s.SPEED: LAG_S, s.ACCELERATION: LAG_S**2, s.SIN: SAG, s.COS: SAG}
    own |= dict.fromkeys((s.MEMORY_0, s.MEMORY_1, s.MEMORY_2), FRICTION)
    if sizes.body:
        own |= dict.fromkeys((s.FILE_GRAVITY, s.FILE_MOTION, s.LOAD), COMPLIANCE / sizes.torques[joint])
    entries = [([], SAG), *(([signal(joint, kind)], prior) for kind, prior in own.items())]
    return JointPreset(NOISE, *listed(entries), CELLS, CELLS, CELLS)
