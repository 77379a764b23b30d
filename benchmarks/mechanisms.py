"""What gets worse without each mechanism of the torque law: python -m benchmarks.mechanisms"""

from dataclasses import replace
from functools import cache
from statistics import geometric_mean

import numpy as np

from arm_demo.cogging import run_model
from benchmarks.markdown import row, table
from cmac_service import Model
from cmac_service.model import from_state
from support.plants.axes import random_axis
from support.plants.soft_arm import trained
from support.plants.torque_arms import arm_from
from support.plants.torque_plant import HARSH, Loop
from support.rigs import contact_trials
from support.rigs import torque_trials as trials
from support.rigs.outages import Rider, local

SEED = 71


def setting(table_of, field, value):
    return lambda law: table_of(law.parts).__setitem__(field, value)


def no_explanations(law):
    law.explanations.see = lambda *_: False


def cogging(change):
    model = Model((axis := random_axis(SEED)).spec())
    if change:
        change(model.engine.controller._law)
    return run_model(axis, model).errors[-2]


@cache
def random_loops(change):
    return list(filter(None, (trials.any_loop(seed, 2, change) for seed in range(70_000, 72_000))))


def bad_loops(change):
    return sum(worst > 1.1 or bool(reason) for worst, _, reason in random_loops(change))


def on(trial, geometry=True, mean=geometric_mean):
    """The mean of a trial over the built-in arms."""
    rigs = [trials.Rig(arm_from(name), Loop(seed=SEED), geometry) for name in ("two", "six", "seven")]
    return lambda change: mean([trial(replace(rig, change=change)) for rig in rigs])


def third_cycle(rig):
    return rig.alone(rig.task) / rig.trained(rig.task, 3)[3][-1].mrad


def after_a_knock(rig):
    _, plant, step, _ = rig.trained(rig.task, 3)
    is_knocked = abs(np.arange(len(rig.task)) / rig.loop.rate_hz - 2) < 0.1
    plant.run(rig.task, step, push=0.2 * rig.arm.limit * is_knocked[:, None])
    return rig.alone(rig.task) / plant.run(rig.task, step).mrad


def flexible(rig):
    return trials.new_targets(rig.changed(**HARSH, delay_s=0.004), 6)


def roughness(rig):
    output = rig.changed(**HARSH, delay_s=0.004).trained(rig.task, 3)[3][-1].output
    return np.sqrt(np.mean(np.diff(output, 2, axis=0) ** 2))


def dead_sensor(change):
    model = from_state(*trained("seven").engine.state())
    if change:
        change(model.engine.controller._law)
    rider = Rider("seven", local(model.step), seed=SEED)
    for k in range(3000):
        if k == 750:
            rider.lose_sensor(1)
        rider.tick()
    return 1e3 * rider.drop(750)


def fresh(rig):
    return contact_trials.first_wipe(contact_trials.weightless(rig), 5, 4)[0]


FLEXIBLE = "New moves on flexible joints, times better than PD", on(flexible)
LOOPS = "Random loops that trip or are over 10% worse than PD, of about 1,100", bad_loops
FRESH = "A new model's force on a surface, over PD's", on(fresh, False, max)
MECHANISMS = {
    "The window's length": (setting(lambda parts: parts.sampler.window, "longest", 4), *FLEXIBLE),
    "The loop's delay": (
        setting(lambda parts: parts.scales.state, "delay_evidence", 1e30),
        "Cogging in cycle 6, µm",
        cogging,
    ),
    "Less weight where errors recur": (
        setting(lambda parts: parts.joints, "recurring", 0),
        "A second task on flexible joints, times better than PD",
        on(lambda rig: trials.new_task(rig.changed(**HARSH))[0]),
    ),
    "The weights' drift": (
        setting(lambda parts: parts.scales.state, "memory_s", 1e30),
        "Five minutes of new moves without geometry: the worst minute over the second",
        on(lambda rig: trials.long_run(rig, 300, False)[0], False, max),
    ),
    "Patience in a loop that swings": (setting(lambda parts: parts.scales.state, "patient_s", 0), *LOOPS),
    "The sample's weight": (
        setting(lambda parts: parts.gating.arm, "outlying", 0),
        "The cycle after a knock, times better than PD",
        on(after_a_knock),
    ),
    "The pin": (setting(lambda parts: parts.gating.arm, "dwell_s", np.inf), *FRESH),
    "Undoing more without geometry": (
        setting(lambda parts: parts.gating.arm, "is_free_form", False),
        "The force of short touches that recur, as a share of the allowance",
        on(lambda rig: contact_trials.dabs(rig, 10, 30), False, max),
    ),
    "The mass as an explanation": (
        no_explanations,
        "A load that stays, times better than PD",
        on(lambda rig: trials.lasting_load(rig, rig.task)[0]),
    ),
    "Friction as an explanation": (
        no_explanations,
        "Error once friction has tripled, over that before",
        on(lambda rig: contact_trials.more_friction(rig, 3)),
    ),
    "The observer": (
        setting(lambda parts: parts.observers, "clip", 0),
        "Cycle 3, times better than PD",
        on(third_cycle),
    ),
    "Its roll-off": (
        setting(lambda parts: parts.observers, "roll_off_s", 0),
        "The output's RMS second difference on flexible joints, Nm",
        on(roughness),
    ),
    "Its rest in a loop that swings": (setting(lambda parts: parts.loop, "restless", 0), *LOOPS),
    "Restraint": (
        setting(lambda parts: parts.joints, "restrained", 0),
        "Random loops that trip, of about 1,100",
        lambda change: sum(bool(reason) for *_, reason in random_loops(change)),
    ),
    "The feedback's bias": (
        setting(lambda parts: parts.joints, "biased", 0),
        "With a velocity 8 ms late, times better than PD",
        on(lambda rig: third_cycle(rig.changed(velocity_lag_s=0.008))),
    ),
    "The stand-in for a failed sensor": (
        setting(lambda parts: parts.joints, "biased", 0),
        "The tip's drop once a soft shoulder reads no velocity, mm",
        dead_sensor,
    ),
}


def main():
    whole = {}
    table(["Mechanism", "Figure", "With", "Without"])
    for name, (change, figure, measure) in MECHANISMS.items():
        if figure not in whole:
            whole[figure] = measure(None)
        row(name, figure, f"{whole[figure]:.3g}", f"{measure(change):.3g}")


if __name__ == "__main__":
    main()
