"""Either real-time client closes the loop around a position servo, which is a delay and a sag."""

from collections import deque

import numpy as np

from arm_demo.pacing import Paced
from arm_demo.trajectories import Workspace, wandering

RATE_HZ, LATE_TICKS, SAG = 50, 3, 0.02


def test_a_model_that_starts_empty_cuts_the_servos_error(client, create, realtime):
    joint = {"name": "j", "position": [-2, 2], "velocity": 3, "acceleration": 15}
    name = create({"arm": {"command": "position", "rate_hz": RATE_HZ, "joints": [joint]}})
    desired = wandering(Workspace(np.zeros(1), np.ones(1)), 0)(np.arange(5 * RATE_HZ) / RATE_HZ)
    sent, errors = deque([np.zeros(1)] * LATE_TICKS), []
    with realtime(client.url, name) as model:
        paced = Paced(model, RATE_HZ)
        for row in desired:
            position = sent.popleft() - SAG
            sent.append(row[:1] + paced.step(row, position=position))
            errors.append(row[0] - position[0])
    alone = desired[LATE_TICKS:, 0] - desired[:-LATE_TICKS, 0] + SAG
    assert np.linalg.norm(errors[-RATE_HZ:]) < np.linalg.norm(alone[-RATE_HZ:]) / 3
    assert client.status(name)["trips"] == 0
