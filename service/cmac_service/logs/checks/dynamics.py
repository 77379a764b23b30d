"""Efforts follow gravity and inertia, and friction takes energy.

Each joint's effort is fitted to a few physical terms. A term counts as evidence only if the effort cannot do
without it, so wrong masses, a payload and a robot that compensates gravity all pass.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cmac_client.errors import BadFile
from cmac_service.features.rigid_body import inverse_dynamics, link_parameters, plan_tree
from cmac_service.logs.source import Floats, listing
from cmac_service.logs.table import glance
from cmac_service.spec.arm import Arm

_ROWS, _SEARCH_ROWS = 2000, 300
_TRAVEL = 0.1  # rad or m. A joint that moves less shows nothing.
_EVIDENT = 0.5  # Without an evident term, the rest of the fit leaves at least 1 / (1 − this) times the error,
_LARGE = 0.02  # and the term holds this share of the effort's variance.
_HEAVY = 0.3  # Of the largest swing of gravity's torque. On lighter joints a tool outweighs the file.
_MASSES = 3.3  # A file's masses are right within this factor.
_MISFIT, _BETTER = 0.03, 3.0  # Another wiring must cut a misfit of this share of the variance so many times.
_FORCE = "; --force goes on regardless"


class _Term(NamedTuple):
    weight: float
    is_evident: bool


def check_dynamics(x: Floats, y: Floats, efforts: list[str], arm: Arm) -> None:
    """Refuse efforts whose sign, size or joints contradict the motion. `x` is in the arm's units."""
    x, y = glance(x, _ROWS) * np.tile(arm.scales, 3), glance(y, _ROWS)
    moving = np.flatnonzero(np.ptp(x[:, : len(efforts)], axis=0) > _TRAVEL)
    if not len(moving) or len(x) < 10 * x.shape[1]:
        return
    if arm.has_geometry:
        _check_geometry(x, y, efforts, arm, moving.tolist())
        return
    q, v, a = np.split(x, 3, axis=1)
    poses = np.hstack([q, q.cumsum(axis=1)[:, 1:], q[:, 1:].cumsum(axis=1)[:, 1:]])
    for j in moving:
        others = [np.sin(poses), np.cos(poses), np.delete(a, j, axis=1)]
        inertia, friction = _fit(y[:, j], [a[:, j], _friction(v[:, j])], others)
        if inertia.weight < 0 > friction.weight and (inertia.is_evident or friction.is_evident):
            raise _reversed([efforts[j]])


def _check_geometry(x: Floats, y: Floats, efforts: list[str], arm: Arm, moving: list[int]) -> None:
    v, (gravity, motion) = x[:, len(efforts) :], _rigid_torques(x, arm)
    swing, backwards, gains = gravity.std(axis=0), [], {}
    for j in moving:
        weight, inertia, friction = _fit(y[:, j], [gravity[:, j], motion[:, j], _friction(v[:, j])], [])
        is_heavy = bool(swing[j] > max(_HEAVY * swing.max(), 1e-6))
        evidence = [term.weight for term in (inertia, friction, *[weight] * is_heavy) if term.is_evident]
        if evidence and max(evidence) < 0 and inertia.weight < 0:
            backwards.append(efforts[j])
        is_compensated = abs(weight.weight) < 1 / _MASSES < inertia.weight or not weight.is_evident
        if is_heavy and (term := inertia if is_compensated else weight).is_evident:
            gains[j] = term.weight
    off = [j for j, gain in gains.items() if not 1 / _MASSES < abs(gain) < _MASSES]
    # Efforts within their limits may as well show that the file's masses are placeholders.
    if off := [j for j in off if abs(gains[j]) < 1 or abs(y[:, j]).max() > (arm.joints[j].torque or 0)]:
        _check_wiring(x, y, arm, moving)
        raise BadFile(
            f"{efforts[off[0]]!r} is {gains[off[0]]:.2g} times the torque that this robot's gravity and "
            "inertia ask for, so it is not in Nm. For motor currents, give --torque-constant with each "
            f"joint's Nm per ampere{f' (negative for {listing(backwards)})' * bool(backwards)}{_FORCE}"
        )
    if backwards:
        raise _reversed(backwards)
    _check_wiring(x, y, arm, moving)
    if opposed := [efforts[j] for j, gain in gains.items() if gain < 0]:
        raise BadFile(
            f"gravity pulls the other way in {listing(opposed)} than in the robot's file. Check the joints' "
            f"signs and zeros, and how the base is mounted (`arm.gravity` in a spec){_FORCE}"
        )


def _reversed(efforts: list[str]) -> BadFile:
    return BadFile(
        f"the sign of {listing(efforts)} is wrong: an effort must push with its joint's acceleration, "
        f"and against gravity and friction. Give --scale COLUMN=-1{_FORCE}"
    )


def _rigid_torques(x: Floats, arm: Arm) -> tuple[Floats, Floats]:
    """Of the file's gravity, and of its inertia with the rotors'."""
    links = [joint.link for joint in arm.joints if joint.link]
    tree = plan_tree([j.name for j in arm.joints], links, [j.sliding for j in arm.joints], arm.gravity)
    parameters, count = link_parameters(links), len(links)
    gravity = inverse_dynamics(tree, x * (np.arange(3 * count) < count), parameters)
    rotors = x[:, 2 * count :] * [link.rotor for link in links]
    return gravity, inverse_dynamics(tree, x, parameters) - gravity + rotors


def _friction(speed: Floats) -> Floats:
    """Dry and viscous in equal parts, as one term whose weight has one sign."""
    scaled = speed / (speed.std() or 1.0)
    return np.asarray(np.tanh(10 * scaled) + scaled)


def _solve(effort: Floats, columns: list[Floats]) -> tuple[Floats, float]:
    """The weights, and the mean squared error."""
    basis = np.column_stack([*columns, np.ones(len(effort))])
    weights = np.linalg.lstsq(basis, effort, rcond=1e-9)[0]
    return weights, float(np.mean((basis @ weights - effort) ** 2))


def _fit(effort: Floats, terms: list[Floats], others: list[Floats]) -> list[_Term]:
    weights, error = _solve(effort, terms + others)
    lacking = [_solve(effort, terms[:n] + terms[n + 1 :] + others)[1] for n in range(len(terms))]
    return [
        _Term(weight, without - error > max(_EVIDENT * without, _LARGE * effort.var()))
        for weight, without in zip(weights, lacking, strict=False)
    ]


def _check_wiring(x: Floats, y: Floats, arm: Arm, moving: list[int]) -> None:
    """Refuse if the efforts fit the robot far better with one change to how columns meet joints."""

    def misfit(x: Floats, y: Floats) -> float:
        (gravity, motion), (_, v, a), total = _rigid_torques(x, arm), np.split(x, 3, axis=1), 0.0
        for j, effort in enumerate(y.T):
            terms = [gravity[:, j], motion[:, j], a[:, j], v[:, j], _friction(v[:, j])]
            weights, error = _solve(effort, terms)
            total += error if weights[0] >= 0 else _solve(effort, terms[1:])[1]
        return total

    x, y = glance(x, _SEARCH_ROWS), glance(y, _SEARCH_ROWS)
    if (given := misfit(x, y)) > _MISFIT * y.var(axis=0).sum():
        least, change = min((misfit(*rows), text) for text, *rows in _rewirings(x, y, arm, moving))
        if _BETTER * least < given:
            raise BadFile(
                f"the efforts do not follow this robot's gravity and inertia, but fit {given / least:.0f} "
                f"times better if {change}{_FORCE}"
            )


def _rewirings(x: Floats, y: Floats, arm: Arm, moving: list[int]) -> Iterator[tuple[str, Floats, Floats]]:
    count, names = len(arm.joints), [joint.name for joint in arm.joints]
    for j in range(count):
        signs = np.where(np.arange(count) == j, -1.0, 1.0)
        yield (
            f"{names[j]!r} has the other sign. Give --scale COLUMN=-1 for its columns",
            x * np.tile(signs, 3),
            y * signs,
        )
        for degrees in () if arm.joints[j].sliding else (90, -90, 180):
            moved = x + np.radians(degrees) * (np.arange(3 * count) == j)
            yield (
                f"the zero of {names[j]!r} is moved by {degrees} degrees. Use the file that the driver uses",
                moved,
                y,
            )
    for j, k in combinations(moving, 2):
        order = np.arange(count)
        order[[j, k]] = k, j
        swapped = x[:, np.r_[order, order + count, order + 2 * count]]
        yield (
            f"{names[j]!r} and {names[k]!r} are swapped. Give --joints in the log's order",
            swapped,
            y[:, order],
        )
        yield (
            f"the efforts of {names[j]!r} and {names[k]!r} are swapped. Give --outputs in the joints' order",
            x,
            y[:, order],
        )
