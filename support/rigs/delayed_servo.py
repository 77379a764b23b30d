"""Two servos of a few lines, whose inverse is known, and a soft simulated pair."""

from collections import deque
from functools import cache

import numpy as np

from arm_demo.trajectories import Workspace, moves
from cmac_service import Model
from cmac_service.model import from_state
from support.plants.servos import servo_trial

RATE = 50
SPACE = Workspace(np.zeros(2), np.full(2, 0.8))
SOFT = servo_trial("two", RATE, 0.02, seed=1, tuning=(30, 0.8), encoder=0.0015, smoothing_s=0.02)


def spec(unit=1.0, arm=None, **keys):
    joint = {"position": [-2 * unit, 2 * unit], "velocity": 3 * unit, "acceleration": 15 * unit} | keys
    joints = [joint | {"name": name} for name in ("a", "b")]
    return {"arm": {"command": "position", "rate_hz": RATE, "joints": joints} | (arm or {})}


def path(seconds, seed=0, motion=moves):
    return motion(SPACE, seed)(np.arange(seconds * RATE) / RATE)


def drive(model, desired, late=3, sag=0.0, read=lambda q: q, limit=lambda c: c, **named):
    """A servo that is where it was told to be `late` ticks ago, less `sag`. Returns errors and offsets."""
    queue, errors, offsets = deque([desired[0, :2]] * late), [], []
    for row in desired:
        position = queue.popleft() - sag
        offsets.append(model.step(row, position=read(position), **named))
        errors.append(row[:2] - position)
        queue.append(limit(row[:2] + offsets[-1]))
    return np.array(errors), np.array(offsets)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@cache
def _taught_state():
    model = Model(spec())
    drive(model, path(20), sag=0.02)
    return model.engine.state()


def taught():
    """A model that has learned `drive`'s usual lag, and a sag of 0.02."""
    return from_state(*_taught_state())
