"""All that the torque law takes from the spec. Nothing here changes while the loop runs."""

from typing import Annotated, TypeAlias

import numpy as np

from cmac_service.arm.sizes import torque_in_use
from cmac_service.control.intake import find_places
from cmac_service.control.records import Table, new_table, table_of
from cmac_service.kernels.jit import Matrix
from cmac_service.network.base import BaseNetwork
from cmac_service.spec import Spec
from cmac_service.spec.control import USUAL_TORQUE_RATE, ControlSettings, total_rate_limits

CROSSING_S = 1.0  # Without a range of positions, a joint is taken to cross its own in this time.
LEAST_NOISE = 3e-3  # Of a joint's scale. Trusting samples further lets their small faults bend the masses.
MOST_HIDING = 9  # The largest factor on that, without geometry.
# A fault of the model's form recurs in each cycle of a task. Counted anew each time, it would bend the
# weights that one motion of several joints hardly determines. So a sample counts half where the model's
# variance is so many times the usual squared error, and ever less as the model grows surer.
RECURRING = 40.0
RATE_MARGIN = 0.99  # Of a limit on the total's rate, so that rounding cannot pass it.


class Joint:
    """A joint is an output of the model, and a torque is in that output's unit."""

    kp: float
    kd: float
    limit: float
    scale: float  # The limit, or less if that is far above any torque in use. Thresholds are shares of it.
    span: float  # Of its positions.
    top_speed: float
    usual_step: float  # How far the total command may change in a tick,
    largest_step: float  # and how far if the feedback alone would need more.
    brisk: float  # An acceleration within its range.
    inertia: float  # What the robot's file says, at the middle of the ranges. The model may know of more.
    biased: float  # The share of the feedback's bias that the output cancels.
    restrained: float  # The largest share of the prediction that is withheld.
    is_arm: bool  # It has the arm's own network, whose variances are in the output's unit.
    may_ring: bool  # Its fit can keep a swing up. A sum of terms, or one link, swings with cogging instead.
    recurring: float  # Zero for a single joint, all of whose weights one motion determines.
    least_noise: float  # Free-form terms hide faults from the usual error, the more so with more joints.
    noise: float  # Of a sample of weight 1, or 0 for a learner that keeps no variance.


Joints: TypeAlias = Annotated[Table[Joint], table_of(Joint)]


def total_rates(spec: Spec, control: ControlSettings) -> Matrix:
    """Two rows, per second: how fast the total command may change, and how fast if a motion needs more."""
    largest = np.array(total_rate_limits(control, spec.outputs))
    is_default = [not (j.torque_rate or j.total_torque_rate) for j in spec.arm.joints] if spec.arm else False
    usual = np.where(is_default, np.minimum(largest, USUAL_TORQUE_RATE), largest)
    rates: Matrix = RATE_MARGIN * np.array([usual, largest])
    return rates


def read_joints(spec: Spec, control: ControlSettings, network: BaseNetwork) -> Joints:
    """Each joint's settings."""
    joints, places = new_table(Joint, len(spec.outputs)), find_places(spec, control)
    spans = np.array([column.max - column.min for column in spec.inputs])
    joints["kp"], joints["kd"] = kp, kd = np.array([control.kp, control.kd])
    joints["limit"] = [output.limit for output in spec.outputs]
    joints["top_speed"] = top_speed = spans[places["velocity"]] / 2
    joints["span"] = spans[places["position"]] if control.positions else top_speed * CROSSING_S
    joints["scale"] = np.minimum(joints["limit"], torque_in_use(kp, kd, top_speed, joints["span"]))
    joints["usual_step"], joints["largest_step"] = total_rates(spec, control) / control.rate_hz
    joints["is_arm"] = spec.has_arm_network
    general = 2 * LEAST_NOISE * joints["scale"] * spec.learner.is_least_squares
    joints["noise"] = network.noise if spec.has_arm_network else general
    bent = len(joints) if spec.has_arm_network else 1
    joints["recurring"], joints["biased"], joints["restrained"] = RECURRING * (bent > 1), 1, 1
    has_geometry = bool(spec.arm and spec.arm.has_geometry)
    joints["may_ring"] = spec.has_arm_network and (bent > 1 or not has_geometry)
    hiding = 1 if has_geometry else bent - 2
    joints["least_noise"] = LEAST_NOISE * joints["scale"] * np.clip(hiding, 1, MOST_HIDING)
    joints["brisk"] = spans[places["acceleration"]] / 8
    middle = [(column.min + column.max) / 2 for column in spec.inputs[: len(joints)]]
    if (filed := network.mass_matrix(middle)) is not None:
        joints["inertia"] = filed.diagonal()
    elif not control.accelerations:  # Nothing tells, so it is the mass that the gains would damp critically.
        joints["inertia"] = kd**2 / (4 * kp)
    return joints
