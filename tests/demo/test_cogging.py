"""The cogging axis obeys its physics, and its rival is a strong one."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from arm_demo.axis import Axis, AxisSimulation
from arm_demo.cogging import run_model, run_rival
from cmac_service import Model
from support.plants.axes import random_axis


def test_at_a_steady_speed_the_error_is_that_of_the_loops_transfer_function():
    axis, speed = Axis(harmonics=((4.0, 0.0),), unevenness=0), 0.3
    times = np.arange(2 * axis.rate_hz) / axis.rate_hz
    reference = np.column_stack([axis.cycle()[0, 0] + speed * times, speed + 0 * times, 0 * times])
    error = (
        AxisSimulation(axis).run(SimpleNamespace(step=lambda *_, **__: [0]), reference).error[axis.rate_hz :]
    )
    s, (kp, kd) = 2j * np.pi * speed / axis.pitch, axis.gains
    late = np.exp(-s * (axis.delay_ticks + 0.5) / axis.rate_hz)
    swing = 4.0 / abs(axis.mass * s**2 + axis.viscous * s + (kp + kd * s) * late)
    assert error.std() == pytest.approx(swing / np.sqrt(2), rel=0.02)
    assert error.mean() == pytest.approx((axis.dry + axis.viscous * speed) / kp, rel=0.02)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_rival_masters_the_task_and_nothing_else(seed):
    errors = run_rival(replace(random_axis(seed), rate_hz=1000, delay_ticks=1, move_s=1.0)).errors
    assert errors[-2] < errors[0] / 10
    assert errors[-1] > errors[0] / 2


def test_a_model_learns_a_rotary_table_from_its_spec():
    axis = replace(random_axis(3), rate_hz=1000, delay_ticks=1)
    errors = run_model(axis, Model(axis.spec())).errors
    assert max(errors[-2:]) < errors[0] / 3
