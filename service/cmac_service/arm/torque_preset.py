"""What to expect of an arm's torques before any sample. Every weight's mean is zero."""

import numpy as np

from cmac_service.arm import signals as s
from cmac_service.arm.signals import JointPreset, listed, signal
from cmac_service.arm.sizes import Body, Sizes
from cmac_service.arm.waves import wave_products
from cmac_service.kernels.jit import Matrix, Vector

# Deviations, as shares of the joint's torque limit.
# A real model's errors last for many rows, so 10 ms of them are worth far less than the sensor's noise says.
NOISE = 0.03
OFFSET = 0.01
SPRING = 0.005  # For a radian, or the whole range of a sliding joint.
VISCOUS = 0.2  # At a brisk speed.
ROTOR = 0.15  # At a brisk acceleration.
# Without geometry that weight has the links' inertia too, and that for other joints' accelerations gets a
# factor. With narrower priors, the terms for gravity take up a new model's swing instead, and feed it.
WHOLE_INERTIA, OTHERS_INERTIA = 0.6, 4.0
DRY, HELD = 0.012, 0.025  # For each smooth sign of the speed, and for each state of friction's memory.
GEAR = 0.03  # For each smooth sign again, but as a share of the joint's load.
# The first holds with the most fine cells, as on a direct drive with cogging. Fewer get less:
# the default of a geared arm gets 0.004.
FINE_CELLS, COARSE_CELLS, SPEED_CELLS = 0.12, 0.005, 0.006

# Deviations of the link parameters.
MASS_ERROR = 0.3  # Of the link's mass.
LEAST_MASS = 0.1  # Of what its joints can hold: a link whose file says less, or nothing, may weigh this.
TOOL_MASS = 0.1  # Of the same: a file seldom holds the tool. With less, a heavy one passes for contact.
CENTER_ERROR = 0.5  # Of the link's length.
TOLD_MASS_ERROR = 0.2  # Of a payload's told mass.
PAYLOAD_REACH = 1.5  # How far a payload's center may be from its link's origin, in lengths of that link.
NO_LOAD = 1e-4  # Of the tool's deviation: an unannounced load is ruled out until the controller finds one.


def torque_preset(sizes: Sizes) -> list[JointPreset]:
    """Each joint's noise, own weights and cells."""
    return [_joint(sizes, joint) for joint in range(len(sizes.torques))]


def link_priors(body: Body) -> Matrix:
    """The deviations of each link's 14 parameters from a multiple of its file's."""
    held = _held(body)
    masses = MASS_ERROR * np.maximum(body.parameters[:, 0], LEAST_MASS * held)
    priors = np.array([_body(*pair) for pair in zip(masses, CENTER_ERROR * body.lengths, strict=True)])
    tool = _body(TOOL_MASS * held[body.payload_link], payload_reach(body))
    priors[body.payload_link] = np.hypot(priors[body.payload_link], tool)
    return priors


def told_priors(body: Body) -> Vector:
    """The deviations of the 14 parameters of each kilogram of a told payload."""
    priors = _body(1.0, payload_reach(body))
    priors[[0, 10]] = TOLD_MASS_ERROR
    return priors


def load_priors(body: Body) -> Vector:
    """The deviations of an unannounced load's mass and first moments."""
    return _body(NO_LOAD * TOOL_MASS * _held(body)[body.payload_link], payload_reach(body))[:4]


def payload_reach(body: Body) -> float:
    """The deviation of a payload's center, in m."""
    return float(PAYLOAD_REACH * body.lengths[body.payload_link])


def _held(body: Body) -> Vector:
    """For each link, the mass in kg that the weakest of the joints that carry it can hold."""
    held: Vector = np.where(body.carries, body.capacities[:, None], np.inf).min(axis=0)
    return held


def _body(mass: float, radius: float) -> Vector:
    return np.array([mass * radius**power for power in (0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 0, 1, 1, 1)])


def _joint(sizes: Sizes, joint: int) -> JointPreset:
    torque, signs = sizes.torques[joint], (s.DRY_SOFT, s.DRY_SHARP)
    rotor, inertia = (sizes.body.rotors[joint], ROTOR) if sizes.body else (0.0, WHOLE_INERTIA)
    products, priors = listed(
        [
            ([], OFFSET * torque),
            ([signal(joint, s.ANGLE)], SPRING * torque / (sizes.spans[joint] if sizes.sliding[joint] else 1)),
            ([signal(joint, s.SPEED)], VISCOUS * torque / sizes.speeds[joint]),
            ([signal(joint, s.ACCELERATION)], max(rotor, inertia * torque / sizes.accelerations[joint])),
            *(([signal(joint, kind)], DRY * torque) for kind in signs),
            *(([signal(joint, kind)], HELD * torque) for kind in (s.MEMORY_0, s.MEMORY_1, s.MEMORY_2)),
            *(([signal(joint, s.LOAD), signal(joint, kind)], GEAR) for kind in signs if sizes.body),
        ]
    )
    if not sizes.body:
        more, their_priors = wave_products(sizes, joint, OTHERS_INERTIA)
        products, priors = np.vstack([products, more]), np.concatenate([priors, their_priors])
    cells = (share * torque for share in (FINE_CELLS, COARSE_CELLS, SPEED_CELLS))
    return JointPreset(NOISE * torque, products, priors, *cells)
