"""The learner with default settings against PD alone, over random gains, delays and arms."""

import argparse
from dataclasses import replace

import numpy as np

from arm_demo.rivals import FeedbackOnly
from arm_demo.robot import load_robot
from arm_demo.simulation import Conditions
from arm_demo.trajectories import cyclic
from arm_demo.trial import Trial
from cmac_service import Model

RATE_HZ = 250
BANDS = [(0.15, 0.35), (0.35, 0.5), (0.5, 0.8), (0.8, 2.2)]  # Of the damping ratio that really acts.


def random_trial(robots, seed):
    """Three cycles, the last with a payload, and the loop's damping ratio."""
    random = np.random.default_rng(seed)
    robot = robots[seed % len(robots)]
    speed, damping = np.exp(random.uniform(np.log([6, 0.25]), np.log([45, 1.5])))
    kp, kd = robot.inertia * np.exp(random.normal(0, 0.2, (2, len(robot.joints))))
    robot = replace(robot, kp=kp * speed**2, kd=kd * 2 * damping * speed)
    delay_s, gains = random.choice([0, 0.002, 0.004, 0.008, 0.014]), random.choice([0.5, 1, 1, 2])
    conditions = Conditions(RATE_HZ, delay_s, gains=gains, seed=seed)
    return Trial(robot, conditions, cyclic(robot.space, seed), 3, robot.payload_kg, 2), damping * gains**0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loops", type=int, default=240, help="how many to draw; unstable ones are skipped")
    robots, rows = [load_robot(name) for name in ("two", "six", "seven")], []
    for seed in range(parser.parse_args().loops):
        trial, damping = random_trial(robots, seed)
        alone = list(trial.traces(FeedbackOnly()))
        if not any(map(trial.saturates, alone)):
            model = Model(trial.robot.spec(RATE_HZ), threads=1)
            ratios = np.divide(trial.errors(model), [trace.rms_mrad for trace in alone])
            rows.append((damping, ratios[1], ratios.max(), model.status()["mode"] == "tripped"))
    print("| Damping ratio | Loops | Cycle 2 / PD, median | Worst cycle / PD | Worse than PD | Tripped |")
    print("|---|---|---|---|---|---|")
    for low, high in BANDS:
        if band := [row[1:] for row in rows if low <= row[0] < high]:
            second, worst, tripped = np.transpose(band)
            counts = f"{(worst > 1).sum()} | {tripped.sum():.0f}"
            print(
                f"| {low} to {high} | {len(band)} | {np.median(second):.3f} | {worst.max():.2f} | {counts} |"
            )


if __name__ == "__main__":
    main()
