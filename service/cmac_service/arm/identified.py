"""An arm's weights as physical quantities, each with its deviation."""

import math
from typing import Any

import numpy as np

from cmac_service.arm import signals as s
from cmac_service.arm.friction import STATES
from cmac_service.arm.gears import mean_loads, under_loads
from cmac_service.arm.physical import Posterior, is_physical, project
from cmac_service.arm.plan import GRAVITY_SHARE, LOAD, LOAD_PARAMETERS
from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS
from cmac_service.arm.rows import write_feature_rows
from cmac_service.arm.sizes import Body
from cmac_service.arm.torque_preset import payload_reach
from cmac_service.arm.two_stage import combined_variance, empty_sample
from cmac_service.kernels.jit import Matrix, Vector

Measured = dict[str, float]

_PROBES = (0.1, 0.3)  # Of a brisk speed: friction is reported as the line through its values at these two.
_CERTAIN = 3.0  # A payload's center is reported once its mass is so many deviations from zero.


def report(posterior: Posterior) -> dict[str, Any]:
    """Masses in kg, the payload beyond the file's, and friction: dry and offset in Nm, viscous in Nm·s/rad.

    The masses are those of possible links. Friction is as it was learned, so a wrong sign shows. Its units
    follow the joint's: N for a sliding joint, and degrees or mm where the arm says so.
    """
    arm, body = posterior.arm, posterior.sizes.body
    found: dict[str, Any] = {"links": [], "gravity_share": None, "friction": [], "payload": None}
    if arm.command == "torque":
        loads = mean_loads(posterior.plan)
        found["friction"] = [
            {"joint": joint.name, **_friction(posterior, j, loads)} for j, joint in enumerate(arm.joints)
        ]
    if body and is_physical(posterior):
        found |= _bodies(posterior, body)
    return found


def weigh(body: Body, regressors: Any, missed: Matrix, noise: Matrix) -> dict[str, Any]:
    """The mass in kg and the center in m that best explain `missed`, whose noise has these variances.

    If the arm is lighter than the model, the mass is zero, and `missing` says by how many kg.
    """
    rows = (regressors / np.sqrt(noise)[..., None]).reshape(-1, LOAD_PARAMETERS)
    prior = body.capacities.max() * np.array([1.0, *[payload_reach(body)] * 3])
    covariance = np.linalg.inv(rows.T @ rows + np.diag(prior**-2.0))
    load = covariance @ (rows.T @ (missed / np.sqrt(noise)).ravel())
    mass = {"value": float(load[0]), "deviation": math.sqrt(covariance[0, 0])}
    return _payload(mass, load[1:]) | {"missing": max(0.0, -mass["value"])}


def _payload(mass: Measured, moments: Vector) -> dict[str, Any]:
    """A link that is lighter than expected carries no load."""
    kilograms = mass["value"]
    return {
        "mass": mass | {"value": max(0.0, kilograms)},
        "center": (moments / kilograms).tolist() if kilograms > _CERTAIN * mass["deviation"] else None,
    }


def _bodies(posterior: Posterior, body: Body) -> dict[str, Any]:
    names, shared = [joint.name for joint in posterior.arm.joints], posterior.shared
    common, physical = LINK_PARAMETERS * len(names), project(posterior)

    def measure(link: int, *places: int) -> Measured:
        combination = np.zeros(len(shared))
        combination[list(places)] = 1.0
        return _measure(posterior, link, np.zeros(posterior.own.shape[1]), combination)

    masses = np.column_stack([body.parameters[:, 0], physical.links[:, 0], physical.mass_deviations])
    links = [
        {"joint": name, "file_mass": file, "mass": {"value": mass, "deviation": deviation}}
        for name, (file, mass, deviation) in zip(names, masses.tolist(), strict=True)
    ]
    tip, load = posterior.plan.joints["column"][body.payload_link] + MOTION_PARAMETERS, common + LOAD
    moments = shared[tip + 1 : tip + LOAD_PARAMETERS] + shared[load + 1 : load + LOAD_PARAMETERS]
    payload = {"joint": names[body.payload_link], **_payload(measure(body.payload_link, tip, load), moments)}
    return {"links": links, "gravity_share": measure(0, common + GRAVITY_SHARE), "payload": payload}


def _friction(posterior: Posterior, j: int, loads: Vector) -> dict[str, Measured]:
    """From the joint's own weights at four steady speeds, since cells and dry friction share the work."""
    sizes, plan, priors = posterior.sizes, posterior.plan, posterior.priors
    count, joints = len(plan.joints), plan.joints
    slow, fast = np.array(_PROBES) * sizes.speeds[j] / sizes.scales[j]
    rows = np.zeros((4, (3 + STATES) * count + 1))
    rows[:, :count], rows[:, count + j] = (joints["low"] + joints["high"]) / 2, (slow, -slow, fast, -fast)
    rows[:, 3 * count + STATES * j :][:, :STATES] = np.sign(rows[:, count + j, None])
    own, shared = np.zeros((4 * count, priors.own.shape[1])), np.zeros((4 * count, len(priors.shared)))
    write_feature_rows(plan, rows, own, shared)
    steady = under_loads(plan, own.reshape(4, count, -1).swapaxes(0, 1), loads)[j]
    at_slow, at_fast = (steady[0::2] - steady[1::2]) / 2
    viscous, constant = (at_fast - at_slow) / (fast - slow), np.zeros(own.shape[1])
    is_constant = (plan.products[j].reshape(-1, s.FACTORS) == s.ONE).all(axis=1)
    constant[plan.shape["cells"][0] + is_constant.argmax()] = 1.0
    combinations = {"dry": at_slow - slow * viscous, "viscous": viscous, "offset": constant}
    return {key: _measure(posterior, j, x, shared[0] * 0) for key, x in combinations.items()}


def _measure(posterior: Posterior, j: int, own: Vector, shared: Vector) -> Measured:
    sample = empty_sample(posterior.priors)
    sample.own[j], sample.shared[j] = own, shared
    return {
        "value": float(own @ posterior.own[j] + shared @ posterior.shared),
        "deviation": math.sqrt(combined_variance(posterior.priors, posterior.covariance, sample, j)),
    }
