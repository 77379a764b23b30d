"""Lasting contact, loads and long runs of an arm behind position servos. Each trial returns its figures."""

import mujoco
import numpy as np
from scipy.interpolate import CubicSpline

from arm_demo.rivals import FeedbackOnly
from arm_demo.trajectories import CYCLE_S
from cmac_service import Model

TRAINED_S = 24


def path_of(trial, seconds):
    return trial.trajectory(np.arange(round(seconds * trial.conditions.rate_hz)) / trial.conditions.rate_hz)


def lean(trial, spec, joint, give):
    """Someone leans on a trained, moving arm for 10 s, so that the joint's servo gives way by `give` rad.

    Returns, over `give` and against a run without them: the least give in any second after the first, the
    largest overshoot, and the share of the time that was flagged. Without a `spec`, the servos are alone.
    """
    rate_hz, path = trial.conditions.rate_hz, path_of(trial, TRAINED_S + 14)
    times, moved, flagged = np.arange(len(path)) / rate_hz - TRAINED_S, [], []
    push = np.zeros((len(path), len(trial.robot.joints)))
    push[:, joint] = give * trial.robot.servos[joint].kp * np.interp(times, [0, 0.3, 10, 10.1], [0, 1, 1, 0])
    for share in (0, 1):
        model, plant, parts = Model(spec, threads=1) if spec else FeedbackOnly(), trial.plant(), []
        for rows in np.array_split(np.arange(len(path)), 5 * (TRAINED_S + 14)):
            parts.append(plant.run(model, path[rows], share * push[rows]).position[:, joint])
            if share and 0.5 < times[rows[0]] < 9.9:
                flagged.append(bool(spec) and model.status()["contact"])
        moved.append(np.concatenate(parts))
    sunk = (moved[1] - moved[0]) / give
    gives = [sunk[(times >= second) & (times < second + 1)].mean() for second in range(1, 10)]
    return min(gives), -sunk[times > 10].min(), np.mean(flagged)


class Table:
    """An arm whose tip moves in a plane across an `axis` of the world, and a surface there without friction.

    The surface is `hardness` times as stiff as the servos are at the tip. The table is its plant's `push`.
    """

    def __init__(self, trial, axis, hardness):
        self._plant, self._axis, self._rate_hz = trial.plant(), axis, trial.conditions.rate_hz
        self._posed, home = mujoco.MjData(self._plant.model), trial.robot.space.home
        times, self._level = np.linspace(0, CYCLE_S, 81), self._tip(home)[0]
        poses = (home + trial.trajectory(times)[:, : len(home)]) / 2
        for pose in poses:
            for _ in range(8):
                height, lever = self._tip(pose)
                pose += (self._level - height) * lever / (lever @ lever)
        poses[-1], gains = poses[0], [servo.kp for servo in trial.robot.servos]
        spline = CubicSpline(times, poses, bc_type="periodic")
        ticks = np.arange(round(CYCLE_S * self._rate_hz)) / self._rate_hz
        self._path = np.hstack([spline(ticks, order) for order in range(3)])
        self.servos = 1 / np.mean([np.sum(self._tip(pose)[1] ** 2 / gains) for pose in poses])  # In N/m.
        self._stiffness = hardness * self.servos

    def hover(self, controller, cycles):
        for _ in range(cycles):
            self._plant.run(controller, self._path)

    def slide(self, controller, newtons, cycles):
        """The surface rises in 2 s to where servos without lag or sag would press on it with `newtons`.

        Returns the mean force in each cycle after the first, and the share of their time that was flagged.
        """
        self._depth, self._forces, flagged = newtons * (1 / self.servos + 1 / self._stiffness), [], []
        for rows in np.array_split(self._path, 8) * cycles:
            self._plant.run(controller, rows, self)
            flagged.append(isinstance(controller, Model) and controller.status()["contact"])
        return np.reshape(self._forces, (cycles, -1)).mean(axis=1)[1:], np.mean(flagged[8:])

    def __getitem__(self, _):
        height, lever = self._tip(self._plant.data.qpos)
        surface = self._level + self._depth - 0.03 * max(1 - len(self._forces) / self._rate_hz / 2, 0)
        self._forces.append(self._stiffness * max(surface - height, 0))
        return self._forces[-1] * lever

    def _tip(self, pose):
        """Its height along the axis, and how that changes with each joint."""
        model, self._posed.qpos[:], levers = self._plant.model, pose, np.zeros((3, len(pose)))
        mujoco.mj_kinematics(model, self._posed)
        mujoco.mj_comPos(model, self._posed)
        mujoco.mj_jacBodyCom(model, self._posed, levers, None, model.nbody - 1)
        return self._posed.xipos[-1, self._axis], levers[self._axis]


def wipe(trial, spec, axis, hardness, newtons, cycles):
    """A trained model's largest force, that of the same model frozen, the share flagged, and its mode."""
    forces = []
    for is_frozen in (True, False):
        model, table = Model(spec, threads=1), Table(trial, axis, hardness)
        table.hover(model, round(TRAINED_S / CYCLE_S))
        if is_frozen:
            model.freeze()
        found, flagged = table.slide(model, newtons, 3 if is_frozen else cycles)
        forces.append(found.max())
    return forces[1], forces[0], flagged, model.mode


def first_wipe(trial, spec, axis, hardness, newtons, cycles):
    """A new model's largest force and its last, and that of the servos alone, which may sag away."""
    new, alone = (
        Table(trial, axis, hardness).slide(controller, newtons, count)[0]
        for controller, count in ((Model(spec, threads=1), cycles), (FeedbackOnly(), 3))
    )
    return new.max(), new[-3:].max(), alone.max()


def carry(trial, spec, kg, cycles):
    """A trained arm gets a load that nobody tells it of.

    Returns each cycle's error over that of the same model frozen, and the status at the end.
    """
    errors = []
    for is_frozen in (True, False):
        model, plant = Model(spec, threads=1), trial.plant()
        plant.run(model, path_of(trial, TRAINED_S))
        if is_frozen:
            model.freeze()
        plant.set_payload(kg)
        first = round(TRAINED_S / CYCLE_S)
        paths = (plant.reference(trial.trajectory, first + cycle) for cycle in range(cycles))
        errors.append([plant.run(model, path).rms_mrad for path in paths])
    return np.divide(errors[1], errors[0]), model.status()


def long_run(trial, spec, minutes):
    """The error in each minute, and the status at the end."""
    model, plant, count = Model(spec, threads=1), trial.plant(), round(60 / CYCLE_S)
    paths = (plant.reference(trial.trajectory, cycle) for cycle in range(minutes * count))
    errors = np.reshape([plant.run(model, path).rms_mrad for path in paths], (minutes, count))
    return np.sqrt(np.mean(errors**2, axis=1)), model.status()
