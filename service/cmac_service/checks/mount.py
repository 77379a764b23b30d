"""Which way gravity points in the base's frame. A robot's file seldom says that it hangs on a wall.

    τ = G(q, θ + δ)·g + m·M(q, v, a, θ) + M(q, v, a, δ′) + the drives' own torques

θ are the file's parameters, and δ and δ′ their errors, with the priors that the model gives them: so a wrong
center of mass does not pass for a tilt. g is in units of the stated gravity. Gauss-Newton fits all of them.
"""

from typing import NamedTuple

import numpy as np

from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS, regressor
from cmac_service.arm.sizes import GRAVITY, Body
from cmac_service.arm.torque_preset import link_priors
from cmac_service.checks.regression import Floats, slopes
from cmac_service.checks.rigid import beyond_drives, error_sizes

_STEPS = 6
_INDEPENDENT = 10  # A model's errors last, so a log counts as so many rows against the priors.
_FELT = 0.3  # Of the file's gravity. Less is what a robot's own compensation leaves, and shows no direction.
_DECISIVE = 1.35  # A direction must cut the product of the joints' errors so many times to replace a plainer.
_LEAST_TILT = np.radians(1.5)  # Less may be a cable's pull, and the model learns as much without it.


class _Fit(NamedTuple):
    gravity: Floats
    motion: float
    misfit: float


def find_gravity(x: Floats, y: Floats, body: Body) -> Floats | None:
    """Gravity in m/s², if the efforts show that it is not the body's. An axis of the base is preferred."""
    size = float(np.linalg.norm(body.tree.lift)) or GRAVITY
    stated, priors, count = -body.tree.lift / size, link_priors(body), y.shape[1]
    links = np.array([[regressor(body.tree._replace(lift=-size * g), row) for g in np.eye(3)] for row in x])
    levels = links.mean(axis=0)
    links = np.array([beyond_drives(x, links[:, axis], body) for axis in range(3)])
    is_weight = np.arange(LINK_PARAMETERS * count) % LINK_PARAMETERS >= MOTION_PARAMETERS
    file, priors, left = body.parameters.ravel(), priors.ravel(), beyond_drives(x, y[..., None], body)[..., 0]
    weights, inertias = links[..., is_weight], links[0][..., ~is_weight]
    moving = np.dstack([inertias @ file[~is_weight], inertias * priors[~is_weight]])

    def fit(axes: Floats) -> _Fit:
        """With gravity within the span of the rows of `axes`. Each unknown is scaled to a prior of 1."""
        start = axes.T @ axes @ stated if len(axes) > 1 else axes[0]
        g, change, missed = 0 * start, np.zeros(is_weight.sum()), left
        for _ in range(_STEPS):
            pulls = np.moveaxis(weights @ (file[is_weight] + change), 0, 2)
            shifts = np.tensordot(g, weights, 1)
            columns = np.dstack([pulls @ axes.T, shifts * priors[is_weight], moving])
            target, sizes = left - pulls @ start - moving[..., 0] + shifts @ change, error_sizes(missed, y)
            rows = (columns / sizes[:, None]).reshape(y.size, -1)
            found = np.linalg.solve(rows.T @ rows + np.eye(rows.shape[1]), rows.T @ (target / sizes).ravel())
            turn, errors, motion = np.split(found, np.cumsum([len(axes), len(change)]))
            g, change, missed = start + turn @ axes, errors * priors[is_weight], target - columns @ found
        return _Fit(
            g, 1 + motion[0], np.log(error_sizes(missed, y)).sum() + found @ found / (2 * _INDEPENDENT)
        )

    def level_error(direction: Floats) -> float:
        """The fits leave each joint a free offset. What it would have to be, were gravity this way."""
        holding = direction @ (levels[..., is_weight] @ file[is_weight])
        return float(
            np.linalg.norm(y.mean(axis=0) - holding * max(0, float(slopes(y.mean(axis=0), holding))))
        )

    free = fit(np.eye(3))
    direction = free.gravity / (np.linalg.norm(free.gravity) or 1.0)
    # Reversed efforts turn the motion's share round with gravity, and efforts in another unit shrink both.
    is_reversed = free.motion < 0 and direction @ stated < -0.9
    if is_reversed or np.linalg.norm(free.gravity) < _FELT * np.clip(free.motion, _FELT, 1):
        return None
    if level_error(direction) > level_error(stated) + np.linalg.norm(y.std(axis=0)):
        return None  # In a narrow motion, friction can swing as another gravity would.
    axes = sorted(np.vstack([np.eye(3), -np.eye(3)]), key=lambda axis: -axis @ direction)
    for plain in (stated, *axes[:2]):
        along, is_near = fit(plain[None]), plain @ direction > np.cos(_LEAST_TILT)
        if is_near or (along.gravity @ plain > 0 and along.misfit - free.misfit < np.log(_DECISIVE)):
            return None if plain is stated else np.asarray(size * plain + 0.0)
    return np.asarray((size * direction).round(2) + 0.0)


def describe_mount(gravity: Floats) -> str:
    """For a message."""
    tilt = np.degrees(np.arccos(-gravity[2] / np.linalg.norm(gravity)))
    mounts = {0: "stands on the floor", 90: "is mounted on a wall", 180: "hangs from the ceiling"}
    mount = mounts.get(round(tilt), f"is tilted by {tilt:.0f} degrees")
    return (
        f"gravity is [{', '.join(f'{g:.3g}' for g in gravity)}] m/s² in the base's frame, as when it {mount}"
    )
