"""Desired motions. Each starts at rest at home, and the cyclic ones are there again after every cycle."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Trajectory = Callable[[Array], Array]
"""Times in seconds -> one row for each: all positions, then all velocities, then all accelerations."""

CYCLE_S = 4.0
TOP_SPEED = 3.5  # Reaches a second.
TOP_ACCELERATION = 14.0  # Reaches a second squared.
SHORTEST_MOVE_S = 1.1  # Across the whole workspace, it stays within the top speed.


class Workspace(NamedTuple):
    """Each joint moves within `reach` of `home`."""

    home: Array
    reach: Array


def cyclic(space: Workspace, seed: int) -> Trajectory:
    """Three harmonics of a 4 s cycle on each joint, as large as the workspace allows. A seed is a task."""
    random = np.random.default_rng([seed, 0])
    order = np.array([[1.0], [2.0], [3.0]])
    sines, cosines = random.normal(size=(2, 3, len(space.home))) / order
    sines[2] = -(order[:2] * sines[:2]).sum(axis=0) / 3  # No speed at the start.
    cosines[2] = -(order[:2] ** 2 * cosines[:2]).sum(axis=0) / 9  # No acceleration either.

    def shape(times: Array) -> Array:
        motion = _waves(times, order * 2 * np.pi / CYCLE_S, cosines - 1j * sines)
        motion[0] -= cosines.sum(axis=0)
        return motion

    peaks = np.abs(shape(np.linspace(0, CYCLE_S, 400))).max(axis=1)
    scale = 0.95 / _share_of_limits(peaks)
    return lambda times: _placed(space, scale * shape(times))


def wandering(space: Workspace, seed: int) -> Trajectory:
    """Four sines of unrelated frequencies on each joint, faded in over 2 s. It never repeats."""
    random = np.random.default_rng([seed, 1])
    shape = (4, len(space.home))
    speeds = np.array([[0.5], [1.1], [2.2], [3.8]]) * random.uniform(0.8, 1.25, shape)
    amplitudes = np.exp(2j * np.pi * random.random(shape)) / np.sqrt(speeds)
    peaks = np.stack([(np.abs(amplitudes) * speeds**order).sum(axis=0) for order in range(3)])
    amplitudes /= _share_of_limits(peaks)

    def trajectory(times: Array) -> Array:
        q, v, a = _waves(times, speeds, amplitudes)
        s = np.minimum(times / 2, 1)[:, None]
        fade = s**3 * (10 - 15 * s + 6 * s**2)
        slope, bend = 15 * (s * (1 - s)) ** 2, 15 * s * (1 - s) * (1 - 2 * s)
        motion = [fade * q, fade * v + slope * q, fade * a + 2 * slope * v + bend * q]
        return _placed(space, np.stack(motion))

    return trajectory


def moves(space: Workspace, seed: int) -> Trajectory:
    """Minimum-jerk moves of 1.1 to 1.7 s, each to a new target, with stops of up to 0.5 s between them."""

    def trajectory(times: Array) -> Array:
        count, joints = int(times.max() / SHORTEST_MOVE_S) + 1, len(space.home)
        draws = np.random.default_rng([seed, 3]).random((count, 2 + joints))  # More rows extend fewer.
        lengths, targets = SHORTEST_MOVE_S + 0.6 * draws[:, 0], 2 * draws[:, 2:] - 1
        ends = np.cumsum(0.5 * draws[:, 1] + lengths)
        move = np.searchsorted(ends, times)
        length, way = lengths[move, None], np.diff(targets, axis=0, prepend=0)[move]
        s = np.maximum(1 + (times - ends[move])[:, None] / length, 0)
        position = targets[move] + way * (s**3 * (10 - 15 * s + 6 * s**2) - 1)
        speed, acceleration = 30 * (s * (1 - s)) ** 2 / length, 60 * s * (1 - s) * (1 - 2 * s) / length**2
        return _placed(space, np.stack([position, way * speed, way * acceleration]))

    return trajectory


def standstill(space: Workspace, seed: int = 0) -> Trajectory:
    """No motion: the arm holds its home pose."""
    return lambda times: _placed(space, np.zeros((3, len(times), len(space.home))))


TRAJECTORIES = {"cycle": cyclic, "moves": moves, "wander": wandering, "still": standstill}


def _waves(times: Array, speeds: Array, amplitudes: NDArray[np.complex128]) -> Array:
    """Re Σ c·exp(iωt) and its two derivatives, shaped (3, times, joints)."""
    turning = amplitudes * np.exp(1j * speeds * times[:, None, None])
    return np.stack([(turning * (1j * speeds) ** order).real.sum(axis=1) for order in range(3)])


def _share_of_limits(peaks: Array) -> Array:
    """For each joint, the largest share of its reach, speed or acceleration that a motion uses."""
    return np.asarray((peaks / [[1], [TOP_SPEED], [TOP_ACCELERATION]]).max(axis=0))


def _placed(space: Workspace, motion: Array) -> Array:
    positions, velocities, accelerations = motion * space.reach
    return np.hstack([space.home + positions, velocities, accelerations])
