"""A gear's friction grows with its load. What has no pose takes friction at a load that it chooses."""

import numpy as np

from cmac_service.arm import signals as s
from cmac_service.arm.plan import Plan
from cmac_service.arm.rigid_body import inverse_dynamics
from cmac_service.kernels.jit import Matrix, Vector

_POSES = 64


def mean_loads(plan: Plan) -> Vector:
    """Each joint's `signals.LOAD` over its ranges, without a payload."""
    joints, count = plan.joints, len(plan.joints)
    if not len(plan.file):
        return np.zeros(count)
    poses = joints["scale"] * np.random.default_rng(0).uniform(joints["low"], joints["high"], (_POSES, count))
    torques = inverse_dynamics(plan.tree, np.pad(poses, ((0, 0), (0, 2 * count))), plan.file[:count])
    return np.asarray(np.abs(torques).mean(axis=0))


def under_loads(plan: Plan, features: Matrix, loads: Vector) -> Matrix:
    """For each joint, rows of its own features as they would be under its load."""
    features = features.copy()
    for j, products in enumerate(features[..., plan.shape["cells"][0] :]):
        factors = plan.products[j].reshape(-1, s.FACTORS)
        for k in np.flatnonzero(factors[:, 0] == s.signal(j, s.LOAD)):
            products[:, k] = loads[j] * products[:, factors[:, 0].tolist().index(factors[k, 1])]
    return features
