"""The demo's result as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from arm_demo.outcome import Outcome
from arm_demo.trajectories import CYCLE_S

# Told apart with any kind of colour vision.
PD_COLOUR, LEARNING_COLOUR = "#D55E00", "#0072B2"
RIVAL_STYLES = [
    ("#E69F00", "s-"),
    ("#009E73", "^-"),
    ("#009E73", "^:"),
    ("#CC79A7", "D-"),
    ("#CC79A7", "D:"),
    ("#777777", "x-"),
]


def save_plot(outcome: Outcome, path: Path) -> None:
    figure = Figure(figsize=(10, 4.6), dpi=100, layout="constrained")
    panels = figure.subplot_mosaic([["cycles", "error"], ["cycles", "torque"]], width_ratios=[2, 3])
    robot, rate_hz = outcome.trial.robot, outcome.trial.conditions.rate_hz
    title = f"A simulated {len(robot.joints)}-joint arm learns its own dynamics at {rate_hz:g} Hz"
    figure.suptitle(title, fontweight="bold")
    _draw_cycles(panels["cycles"], outcome)
    draw_error(panels["error"], outcome)
    _draw_torque(panels["torque"], outcome)
    figure.savefig(path)


def draw_error(axes: Axes, outcome: Outcome) -> None:
    for record, colour in (outcome.feedback_only, PD_COLOUR), (outcome.learning, LEARNING_COLOUR):
        error = 1000 * np.sqrt(np.mean(record.series("error") ** 2, axis=1))
        axes.semilogy(record.times[1:], error[1:], color=colour, linewidth=0.8)  # The start is exactly zero.
    axes.set(ylabel="error (mrad)", xlim=(0, outcome.trial.cycles * CYCLE_S))
    _finish(axes, outcome, outcome.trial.unloaded * CYCLE_S)


def _draw_cycles(axes: Axes, outcome: Outcome) -> None:
    cycles = np.arange(1, outcome.trial.cycles + 1)
    axes.semilogy(cycles, outcome.feedback_only.errors_mrad, "o-", color=PD_COLOUR, label="PD alone")
    for (name, record), (colour, style) in zip(outcome.rivals.items(), RIVAL_STYLES, strict=False):
        axes.plot(cycles, record.errors_mrad, style, color=colour, markersize=4, lw=1, label=name)
    axes.plot(cycles, outcome.learning.errors_mrad, "o-", color=LEARNING_COLOUR, label="PD + learning")
    axes.set(xlabel=f"cycle ({CYCLE_S:g} s each)", ylabel="RMS tracking error (mrad)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if outcome.rivals:
        axes.figure.legend(loc="outside lower center", ncols=8, frameon=False, fontsize=9, columnspacing=1)
    else:
        axes.legend(frameon=False)
    pickup = outcome.trial.unloaded + 0.5
    _finish(axes, outcome, pickup)
    if outcome.payload_cycle:
        label = f" {outcome.trial.payload_kg:g} kg picked up"
        axes.text(pickup, 1, label, transform=axes.get_xaxis_transform(), va="bottom", color="0.35")


def _draw_torque(axes: Axes, outcome: Outcome) -> None:
    """On the joint that works hardest."""
    record = outcome.learning
    feedforward, feedback = record.series("feedforward"), record.series("feedback")
    joint = np.abs(feedforward + feedback).mean(axis=0).argmax()
    axes.plot(record.times, feedforward[:, joint], color=LEARNING_COLOUR, lw=1, label="learned feedforward")
    axes.plot(record.times, feedback[:, joint], color="0.25", lw=0.8, label="what PD still adds")
    axes.set(xlabel="time (s)", xlim=(0, outcome.trial.cycles * CYCLE_S))
    axes.set_ylabel(f"{outcome.trial.robot.joints[joint]}\ntorque (Nm)", parse_math=False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=2, frameon=False, borderaxespad=0)
    _finish(axes, outcome, outcome.trial.unloaded * CYCLE_S)


def _finish(axes: Axes, outcome: Outcome, pickup: float) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    if axes.get_yscale() == "log":
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, high / 20), high)  # Room for at least one labelled decade.
        axes.yaxis.set_major_locator(LogLocator(numticks=10))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    if outcome.payload_cycle:
        axes.axvline(pickup, color="0.5", linestyle=":")
