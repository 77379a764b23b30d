"""Learning and scoring a position model from a log of commanded and measured positions.

A stretch has no gap, and its rows are `dt` seconds apart. Each row holds the command that was sent when its
position was read: the delay between the two is part of what is learned.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cmac_client.errors import BadInput
from cmac_service.control.gate import OUTLIER
from cmac_service.control.position.samples import SLOWEST, ServoSampler, is_moving, radians, turns
from cmac_service.control.position.weighing import CORRELATED_S
from cmac_service.control.position.window import POSITION, SPEED, smoothing_taps
from cmac_service.kernels.jit import Ints, Matrix, Vector
from cmac_service.network.base import BaseNetwork
from cmac_service.network.samples import FORGETTING, PROVISIONAL, VERDICT, parts_of, sample_width
from cmac_service.spec.arm import Arm

LOG_LOAD_S = 3.0  # Nothing presses while a log is learned, so an error that lasts so long is the robot's.
KEPT_S = 0.05  # Between the samples that are learned in the end. The window leaves nothing as fast.


class ServoRows(NamedTuple):
    """Rows that follow one another, `dt` apart."""

    ticks: Ints  # The log's row at the middle of each one's window.
    x: Matrix  # The measured positions, velocities and accelerations.
    y: Matrix  # The command minus the position: the error of the servo alone.
    moving: NDArray[np.bool_]  # Which entries of `y` the motion determines.


def servo_rows(arm: Arm, commanded: Matrix, measured: Matrix, dt: float) -> ServoRows:
    """One stretch, smoothed as `step` does it, to score `predict(x, dt=dt)` on. A short one gives no rows."""
    taps, count = smoothing_taps(1 / dt), len(arm.joints)
    length = taps.shape[1]
    if len(measured) < length:
        return ServoRows(
            np.empty(0, np.int64), np.empty((0, 3 * count)), *(np.empty((0, count), t) for t in "d?")
        )
    commanded, measured = np.array(commanded, float), np.array(measured, float)
    for j in np.flatnonzero(turn := turns(arm)):
        commanded[:, j] = np.unwrap(commanded[:, j], period=turn[j])
        measured[:, j] += turn[j] * np.round((commanded[:, j] - measured[:, j]) / turn[j])
    command, motion = (
        np.einsum("tjk,ok->otj", sliding_window_view(signal, length, axis=0), taps)
        for signal in (commanded, measured)
    )
    moving = is_moving.py_func(motion[SPEED], command[SPEED], SLOWEST * radians(arm))  # type: ignore[attr-defined]
    ticks = np.arange(len(moving)) + length // 2
    return ServoRows(ticks, np.hstack(list(motion)), command[POSITION] - motion[POSITION], moving)


def learn_commands(network: BaseNetwork, stretches: list[tuple[Matrix, Matrix]], dt: float) -> None:
    """Learn from pairs of commanded and measured positions, with rows `dt` s apart.

    A copy learns first, as `step` would, and so finds the noise and what was pushed or blocked. But it trusts
    its last moves most. So all samples are then learned with one noise, less those that lie far from the fit.
    """
    if (arm := network.spec.arm) is None or arm.command != "position":
        raise BadInput("only a model with `arm.command = 'position'` learns from commanded positions")
    fitted = network.copy()
    if not (kept := list(_rehearse(arm, fitted, stretches, dt))):
        return
    samples, variances, seconds = map(np.array, zip(*kept, strict=True))
    rows, targets, weights, options, *_ = parts_of(samples.T, network.row_width, len(arm.joints))
    rows, predicted, is_heard = rows.T.copy(), np.empty_like(variances), weights.T > 0
    variance = np.nanmedian(np.where(is_heard | ~is_heard.any(axis=0), variances, np.nan), axis=0)
    full = is_heard * seconds[:, None] / CORRELATED_S * network.noise**2 / variance
    options[FORGETTING], options[VERDICT] = 0.0, PROVISIONAL
    for learner in network.copy(), network:
        fitted.read(rows, predicted)
        weights.T[:] = full / (1 + ((targets.T - predicted) ** 2 / (OUTLIER**2 * variance)) ** 2)
        (fitted := learner).learn(samples)


def _rehearse(
    arm: Arm, network: BaseNetwork, stretches: list[tuple[Matrix, Matrix]], dt: float
) -> Iterator[tuple[Vector, Vector, float]]:
    """Learn as `step` would. Yield some of the samples, with σ² and the seconds that each stands for."""
    count, waited_s = len(arm.joints), 0.0
    sample, no_offset = np.zeros((1, sample_width(network.row_width, count))), np.zeros(count)
    sampler = ServoSampler(arm, network, 1 / dt, sample[0], yields=False, load_s=LOG_LOAD_S)
    for stretch in stretches:
        commanded, measured = (np.ascontiguousarray(signal, np.float64) for signal in stretch)
        sampler.restart()
        for command, position in zip(commanded, measured, strict=True):
            due_s = sampler.add(command, no_offset, position, 0.0, 1)
            if due_s and sampler.weigh(due_s, learns=True):
                network.learn(sample)
                if (waited_s := waited_s + due_s) >= KEPT_S:
                    yield sample[0].copy(), sampler.servos["variance"].copy(), waited_s
                    waited_s = 0.0
