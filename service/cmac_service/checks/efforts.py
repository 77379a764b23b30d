"""Efforts follow gravity and inertia, and friction takes energy.

Each joint's effort is fitted to a few physical terms. A term counts as evidence only if the effort cannot do
without it, so wrong masses, a payload and a robot that compensates gravity all pass.
"""

from typing import NamedTuple

import numpy as np

from cmac_service.arm.sizes import Body
from cmac_service.checks.regression import Floats, fit_terms, least_squares, solve
from cmac_service.checks.rigid import drags, rigid_torques, waves

_HEAVY = 0.3  # Of the largest swing of gravity's torque. On lighter joints a tool outweighs the file.
_LOADED = 0.1  # Of that swing. An effort that never changes under so much is dead, though its joint stands.
# A file's masses are right within these factors: on the whole, and on one joint.
_MASSES, _ONE_MASS = 3.3, 7.0
_AS_GOOD = 2.0  # One reading of the efforts is as good as another within this factor of its squared error.
_MOST_NM_PER_A = 20.0  # Of a geared motor. Less gravity than that leaves is what a compensation misses.


class Comparison(NamedTuple):
    """The joints whose effort contradicts the file."""

    backwards: list[int]
    dead: list[int]
    opposed: list[int]  # Gravity pulls the other way.
    scaled: dict[int, float]  # By this factor, which wrong masses hardly explain.


def is_backwards(x: Floats, effort: Floats, joint: int) -> bool:
    """Without geometry: whether the effort goes against its joint's acceleration, and with its friction."""
    q, v, a = np.hsplit(x, 3)
    terms = fit_terms(effort, [a[:, joint], _drags(v[:, joint])[0]], [waves(q), np.delete(a, joint, axis=1)])
    return all(term.weight < 0 for term in terms) and any(term.is_evident for term in terms)


def compare_efforts(x: Floats, y: Floats, body: Body, moving: list[int]) -> Comparison:
    """Hold each moving joint's effort against the file's torques."""
    v, (gravity, motion, loads) = x[:, y.shape[1] :], rigid_torques(x, body)
    swing, backwards, dead, gains = gravity.std(axis=0), [], [], {}
    for j in moving:
        effort, rubs = y[:, j], _drags(v[:, j])
        (weight,) = fit_terms(effort, [gravity[:, j]], [motion[:, j], *rubs])
        (inertia,) = fit_terms(effort, [motion[:, j]], [gravity[:, j], loads[:, j], *rubs])
        (friction,) = fit_terms(effort, rubs[:1], [gravity[:, j], loads[:, j], motion[:, j]])
        is_heavy = bool(swing[j] > max(_HEAVY * swing.max(), 1e-6))
        terms = (inertia, friction, weight) if is_heavy else (inertia, friction)
        evidence = [term.weight for term in terms if term.is_evident]
        if evidence and max(evidence) < 0 and inertia.weight < 0:
            backwards.append(j)
        is_compensated = abs(weight.weight) < 1 / _MASSES < inertia.weight or not weight.is_evident
        if is_heavy and (term := inertia if is_compensated else weight).is_evident:
            gains[j] = term.weight
        elif is_heavy and _ONE_MASS * effort.std() < min(motion[:, j].std(), swing[j]):
            dead.append(j)
    dead += [j for j in range(y.shape[1]) if not np.ptp(y[:, j]) and swing[j] > _LOADED * swing.max() > 1e-6]
    if (misfit := _tool_misfit(v, y, gravity, motion, loads)) < _AS_GOOD:
        gains = {j: gain for j, gain in gains.items() if abs(gain) > 1 / _MASSES}
    elif not gains and misfit > _AS_GOOD**2:  # In too little motion, only gravity's level shows.
        whole, level = gravity + motion, abs(gravity).mean(axis=0)
        levels = {
            j: least_squares(np.column_stack([whole[:, j], *_drags(v[:, j])]), y[:, j])[0][0]
            for j in np.flatnonzero(level > max(_HEAVY * level.max(), 1e-6)).tolist()
        }
        are_currents = all(1 / _MOST_NM_PER_A < gain < 1 / _MASSES for gain in levels.values())
        gains = levels if are_currents else {}
    factors = {j: max(abs(gain), 1 / abs(gain)) for j, gain in gains.items()}
    off = {j: gains[j] for j in gains if factors[j] > _ONE_MASS or min(factors.values()) > _MASSES}
    return Comparison(backwards, dead, [j for j in gains if gains[j] < 0], off)


def _drags(speed: Floats) -> list[Floats]:
    """The first is dry and viscous friction in equal parts, as one term whose weight has one sign."""
    scaled = speed / (speed.std() or 1.0)
    return [np.tanh(10 * scaled) + scaled, *drags(speed)]


def _tool_misfit(v: Floats, y: Floats, gravity: Floats, motion: Floats, loads: Floats) -> float:
    """The squared error if the arm compensates its own weight and holds a load, over that in other units.

    In slow motion one joint cannot tell the two apart, but the load must be the same for all.
    """

    def beside(j: int, *terms: Floats) -> Floats:
        rest = np.column_stack([y[:, j] - (0 if terms else motion[:, j]), loads[:, j]])
        return least_squares(np.column_stack([*_drags(v[:, j]), *terms]), rest)[1] / (y[:, j].std() or np.inf)

    compensated = np.vstack([beside(j) for j in range(y.shape[1])])
    scaled = np.vstack([beside(j, gravity[:, j] + motion[:, j]) for j in range(y.shape[1])])
    one, other = (solve(rows[:, 0], [rows[:, 1:]])[1] for rows in (compensated, scaled))
    return one / (other + 1e-300)
