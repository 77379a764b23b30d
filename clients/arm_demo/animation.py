"""The arm against its reference, as a moving stick figure. It needs no display and no GPU."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from arm_demo.chain import PAYLOAD
from arm_demo.outcome import ROWS_A_CYCLE, Outcome
from arm_demo.plot import LEARNING_COLOUR, PD_COLOUR, draw_error
from arm_demo.robot import Robot
from arm_demo.trajectories import CYCLE_S, Array

DRAWN_ERROR = 0.3  # A few mrad are less than a pixel, so PD's largest error is magnified to about this.
ROWS_A_FRAME = 5
SHOWN_CYCLES = 2  # From the start, and again from the pickup.
ELEVATION = np.radians(15)


def save_animation(outcome: Outcome, path: Path) -> None:
    """Played at the arm's own speed."""
    trial, times = outcome.trial, outcome.learning.times
    rows = np.arange(0, len(times), ROWS_A_FRAME)
    cycle = rows // ROWS_A_CYCLE
    since_change = np.where(cycle < trial.unloaded, cycle, cycle - trial.unloaded)
    rows = rows[(since_change < SHOWN_CYCLES) & (cycle < trial.cycles)]
    desired = outcome.learning.series("desired")[rows]
    errors = [record.series("error")[rows] for record in (outcome.feedback_only, outcome.learning)]
    magnified = int(np.clip(DRAWN_ERROR / np.abs(errors[0]).max(), 1, 20))
    poses = [desired, *(desired - magnified * error for error in errors)]
    skeletons = np.array([_skeletons(trial.robot, positions) for positions in poses])
    reference, *arms = skeletons @ _view(skeletons[0])

    figure = Figure(figsize=(7.2, 4.8), dpi=100, layout="constrained")
    panels = figure.subplot_mosaic([["alone", "learning"], ["error", "error"]], height_ratios=[3, 1])
    figure.suptitle(f"The reference is grey. Joint errors are drawn at {magnified} × their size.", size=10)
    points = np.vstack([reference, *arms]).reshape(-1, 2)
    stages = [
        _stage(panels["alone"], f"{outcome.baseline} alone", PD_COLOUR, points),
        _stage(panels["learning"], f"{outcome.baseline} + learning", LEARNING_COLOUR, points),
    ]
    draw_error(panels["error"], outcome)
    panels["error"].set_xlabel("time (s)")
    now = panels["error"].axvline(0, color="black", animated=True)

    # Only the lines are drawn again for each frame, over a saved background.
    canvas: Any = FigureCanvasAgg(figure)  # Its methods have no annotations.
    canvas.draw()
    background, frames = canvas.copy_from_bbox(figure.bbox), []
    for frame, row in enumerate(rows.tolist()):
        canvas.restore_region(background)
        for (ghost, links, load), arm in zip(stages, arms, strict=True):
            ghost.set_data(reference[frame].T)
            links.set_data(arm[frame].T)
            load.set_data(arm[frame, -1:].T)
            load.set_visible(trial.payload_kg > 0 and row >= trial.unloaded * ROWS_A_CYCLE)
        now.set_xdata([times[row]])
        for line in (*stages[0], *stages[1], now):
            figure.draw_artist(line)
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    duration_ms = round(1000 * CYCLE_S * ROWS_A_FRAME / ROWS_A_CYCLE)
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=duration_ms, loop=0)


def _stage(axes: Axes, title: str, colour: str, points: Array) -> list[Line2D]:
    """Lines for the reference, the arm and its load, in a panel that holds all `points`."""
    axes.set_title(title, color=colour, fontweight="bold")
    axes.update_datalim(points)
    axes.margins(0.06)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    return [
        *axes.plot([], [], color="0.8", linewidth=11, solid_capstyle="round", animated=True),
        *axes.plot([], [], "o-", color=colour, linewidth=3.5, markerfacecolor="white", animated=True),
        *axes.plot([], [], "o", color="0.2", markersize=13, animated=True),
    ]


def _skeletons(robot: Robot, positions: Array) -> Array:
    """For each pose, where the joints and the tip are."""
    model = robot.arm.compile()
    data, skeletons = mujoco.MjData(model), []
    for pose in positions:
        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        skeletons.append(np.vstack([data.xanchor, data.body(PAYLOAD).xpos]))
    return np.array(skeletons)


def _view(skeletons: Array) -> Array:
    """From space to the screen, facing the direction in which the arm reaches furthest."""
    ground = (skeletons - skeletons[:, :1]).reshape(-1, 3)[:, :2]
    x, y = np.linalg.eigh(ground.T @ ground).eigenvectors[:, -1]
    tilt = np.sin(ELEVATION)
    return np.array([[x, -y * tilt], [y, x * tilt], [0, np.cos(ELEVATION)]])
