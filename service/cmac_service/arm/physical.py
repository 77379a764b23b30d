"""The physically possible robot that is nearest to what an arm has learned. All is in SI units.

    τ = Y(q, v, a)·(links + kg·payload) + rotors·a + viscous·v + dry·sign(v) + offsets + springs·q

Motion reveals only some combinations of the links' parameters, so an estimate may hold a negative mass and
still predict well. Nearness is measured in the estimate's own covariance: what the samples have fixed stays,
and the rest gives way. No sample is needed again.

    physical = project(copy_posterior(network))  # Only the copy needs the thread that learns.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from cmac_service.arm import signals as s
from cmac_service.arm.gears import mean_loads
from cmac_service.arm.motors import motor_products
from cmac_service.arm.plan import GRAVITY_SHARE, LOAD, LOAD_PARAMETERS, MOTION_SHARE, TOLD
from cmac_service.arm.possible import nearest_possible, parameters_of, pseudo_inertia
from cmac_service.arm.posterior import Gaussian, Posterior, copy_posterior, without_cells
from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS, inverse_dynamics
from cmac_service.arm.sizes import Body
from cmac_service.arm.torque_preset import link_priors, payload_reach
from cmac_service.kernels.jit import Matrix, Vector

__all__ = ["Physical", "Posterior", "copy_posterior", "is_physical", "project"]

# An arm whose commands hold more than this share of its weight compensates none of it. It is under a half
# because motion alone overstates the masses of a geared arm.
_CARRIED = 1 / 3
_POSES = 32  # At which that share is measured,
_TOOL_WEIGHT = 0.01  # and how much torques count there that a tool could give.
_PLACEHOLDER = 0.01  # Of a mass's prior deviation. A file that says less does not know the mass.
_FLAT = 1e-3  # Of a link's length. A file's body that is thinner has no inertia, or an impossible one,
_THICK = 0.2  # and is taken to be so thick.
_DRY = (s.DRY_SOFT, s.DRY_SHARP, s.MEMORY_0, s.MEMORY_1, s.MEMORY_2)  # In steady motion each is its sign.


class Physical(NamedTuple):
    """An entry for each joint, in the spec's order. Units are kg, m, rad and Nm, or N for a sliding joint."""

    links: Matrix
    """14 parameters, as in `rigid_body`. The first ten are the whole, possible link. The last four give the
    gravity torque that must be commanded: they repeat the first four, unless the robot compensates."""
    payload: Vector  # The same 14 for each kilogram of a told payload, on `Body.payload_link`.
    rotors: Vector  # These three are positive.
    viscous: Vector
    dry: Vector
    offsets: Vector  # The torque at q = 0 that no mass explains,
    springs: Vector  # and its slope, such as a cable's.
    gravity_share: float  # Of the links' weight, what the commands hold: 1, or near 0 if the robot does it.
    mass_deviations: Vector
    motors: Matrix  # For each coupling: its rotor, its viscous and its dry friction.

    @property
    def compensates(self) -> bool:
        """Whether the robot holds its own weight."""
        return self.gravity_share <= _CARRIED


def is_physical(posterior: Posterior) -> bool:
    """Whether there is a robot to find: that takes geometry and torque commands."""
    return bool(len(posterior.shared))


def project(posterior: Posterior, *, bare: bool = False) -> Physical:
    """The robot, for an arm that `is_physical`. Untrained, it has the file's links and commands no gravity.

    With `bare`, offsets and springs are zero, and the rest makes up for them as well as it can.
    """
    body = posterior.sizes.body
    assert body is not None
    fit = partial(_fit, *_quantities(posterior, body), _guesses(body), is_bare=bare)
    links, numbers, rest, deviations = fit(is_tied=False)
    if (share := _gravity_share(posterior, body, links[:-1])) > _CARRIED:
        share = 1.0
        links, numbers, rest, deviations = fit(is_tied=True)
    own, motors = np.split(numbers, [3 * len(body.rotors)])
    (rotors, viscous, dry), (offsets, springs) = own.reshape(3, -1), rest.reshape(2, -1)
    return Physical(
        links[:-1],
        links[-1],
        rotors,
        viscous,
        dry,
        offsets,
        springs,
        share,
        deviations[:-1],
        motors.reshape(-1, 3),
    )


def _quantities(posterior: Posterior, body: Body) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """The links and the payload; rotors, viscous and dry friction; offsets and springs; and what is zero.

    Along the last axis, each number has its mean and then its row of the Gaussian's root.
    """
    plan, priors, count = posterior.plan, posterior.priors, len(posterior.own)
    shared, products = (_joined(gaussian) for gaussian in without_cells(posterior))
    factors, cells = plan.products.reshape(count, -1, s.FACTORS), int(plan.shape["cells"][0])

    def chosen(*kinds: int) -> Matrix:
        wanted = [[s.signal(j, kind) for kind in kinds] or [s.ONE] for j in range(count)]
        found: Matrix = (factors[:, :, :1] == np.array(wanted)[:, None]).any(axis=2).astype(float)
        return found

    def summed(*kinds: int) -> Matrix:
        return np.asarray(np.einsum("jk,jke->je", chosen(*kinds), products))

    common, rotors = shared[LINK_PARAMETERS * count :], summed(s.ACCELERATION)
    # A network starts from zero, so that its first output is safe. A robot starts from its file instead, as
    # far as the samples have left the matter open.
    starts = np.vstack([common[MOTION_SHARE], rotors])
    variances = np.append(
        priors.shared[LINK_PARAMETERS * count + MOTION_SHARE],
        (chosen(s.ACCELERATION) * priors.own[:, cells : cells + factors.shape[1]]).sum(axis=1),
    )
    wanted = np.append(1.0, np.where(body.rotors > 0, body.rotors, rotors[:, 0]))
    shift = ((wanted - starts[:, 0]) / variances) @ starts[:, 1:]
    shared[:, 0] += shared[:, 1:] @ shift
    products[..., 0] += products[..., 1:] @ shift

    links = shared[plan.joints["column"][:, None] + np.arange(LINK_PARAMETERS)]
    shares = np.repeat([MOTION_SHARE, GRAVITY_SHARE], [MOTION_PARAMETERS, LOAD_PARAMETERS])
    links += body.parameters[..., None] * common[shares]
    for first in (0, MOTION_PARAMETERS):
        links[body.payload_link, first : first + LOAD_PARAMETERS] += common[LOAD : LOAD + LOAD_PARAMETERS]
    bodies = np.concatenate([links, common[None, TOLD : TOLD + LINK_PARAMETERS]])
    springs = summed(s.ANGLE) * (plan.joints["periodic"] == 0)[:, None]
    offsets = summed() - plan.joints["middle"][:, None] * springs
    dry = summed(*_DRY) + mean_loads(plan)[:, None] * summed(s.LOAD)
    drives, gaps = [summed(s.ACCELERATION), summed(s.SPEED), dry], [springs[:0]]
    for picked, feels in zip(motor_products(plan.products, body.motors), body.motors.shares, strict=True):
        rotor, viscous, soft, sharp = np.einsum("cjk,jke->cje", picked, products)[:, feels != 0]
        parts = np.array([rotor, viscous, soft + sharp])
        drives.append(parts.sum(axis=1))
        gaps += list(np.diff(parts / feels[feels != 0, None] ** 2, axis=1))  # All joints feel the same motor.
    return bodies, np.vstack(drives), np.vstack([offsets, springs]), np.vstack(gaps)


def _joined(gaussian: Gaussian) -> Matrix:
    return np.concatenate([gaussian.mean[..., None], gaussian.root], axis=-1)


def _guesses(body: Body) -> Matrix:
    """The file's links where those are possible, else bodies of a likely size; and a kilogram of payload."""
    deviations = link_priors(body)[:, 0]
    pseudo = pseudo_inertia(np.vstack([body.parameters, np.eye(1, LINK_PARAMETERS)]))
    given, lengths = pseudo[:, 3, 3], np.append(body.lengths, payload_reach(body))[:, None]
    is_known = given > np.append(_PLACEHOLDER * deviations, 0.0)
    pseudo = np.where(is_known[:, None, None], pseudo, np.diag([0.0, 0.0, 0.0, 1.0]))
    pseudo /= pseudo[:, 3:, 3:].copy()
    centered = pseudo[:, :3, 3:] * pseudo[:, 3:, :3]
    spreads, axes = np.linalg.eigh(pseudo[:, :3, :3] - centered)
    spreads = np.where(spreads > (_FLAT * lengths) ** 2, spreads, (_THICK * lengths) ** 2)
    pseudo[:, :3, :3] = centered + axes * spreads[:, None] @ axes.mT
    return parameters_of(pseudo) * np.where(is_known, given, np.append(deviations, 1.0))[:, None]


def _fit(
    bodies: Matrix,
    drives: Matrix,
    statics: Matrix,
    gaps: Matrix,
    guesses: Matrix,
    *,
    is_tied: bool,
    is_bare: bool,
) -> tuple[Matrix, Vector, Vector, Vector]:
    """The bodies, the drives, the statics, and each mass's deviation. Tied, gravity acts on those masses."""
    width = bodies.shape[-1]
    motion, gravity = bodies[:, :MOTION_PARAMETERS], bodies[:, MOTION_PARAMETERS:]
    zeros = [(gravity - motion[:, :LOAD_PARAMETERS]).reshape(-1, width)] * is_tied
    zeros += [statics[statics.any(axis=1)]] * is_bare
    # Given that the first rows are zero, the triangle's last block is the root of the others' covariance.
    rows = np.vstack([*zeros, gaps, motion.reshape(-1, width), drives])
    known = len(rows) - guesses.size - len(drives)
    basis, triangle = qr(rows[:, 1:].T, mode="economic")
    whitening = solve_triangular(triangle, np.eye(len(rows)), trans="T")
    targets, sizes = whitening @ rows[:, 0], np.linalg.norm(drives[:, 1:], axis=1) + np.abs(drives[:, 0])
    theta = nearest_possible(whitening[known:, known:], targets[known:], guesses, sizes)
    draw = np.append(1.0, basis @ (whitening[:, known:] @ theta - targets))
    possible = theta[: guesses.size].reshape(guesses.shape)
    links = np.hstack([possible, possible[:, :LOAD_PARAMETERS] if is_tied else gravity @ draw])
    deviations = np.linalg.norm(triangle[known:, known : known + guesses.size : MOTION_PARAMETERS], axis=0)
    return links, theta[guesses.size :], statics @ draw * (not is_bare), deviations


def _gravity_share(posterior: Posterior, body: Body, links: Matrix) -> float:
    """The commanded gravity torque over that of the links which the motion shows, by least squares.

    A robot that holds its own weight may still leave a heavy tool's to the commands. So what a tool could
    explain counts little, and decides only on an arm so short that there is nothing else.
    """
    sizes, count = posterior.sizes, len(links)
    states, tools = np.zeros((_POSES, 3 * count)), np.zeros((LOAD_PARAMETERS, *links.shape))
    places = np.random.default_rng(0).uniform(-0.5, 0.5, (_POSES, count))
    states[:, :count] = posterior.plan.joints["middle"] + places * sizes.spans
    tools[:, body.payload_link, MOTION_PARAMETERS:] = np.eye(LOAD_PARAMETERS)
    weighed = np.hstack([links[:, :MOTION_PARAMETERS], links[:, :LOAD_PARAMETERS]])
    commanded, whole, *by_tool = (
        (inverse_dynamics(body.tree, states, parameters) / sizes.torques).ravel()
        for parameters in (links, weighed, *tools)
    )
    tool = np.transpose(by_tool)
    telling = whole - (1 - _TOOL_WEIGHT) * tool @ np.linalg.lstsq(tool, whole, rcond=1e-9)[0]
    return float(commanded @ telling / (whole @ telling + np.finfo(float).eps))
