"""Position commands on simulated servos.

python -m benchmarks.servos ROBOTS [--only TABLE ...] [--seeds 3] [--settings 300] [--minutes 10]

ROBOTS is a folder with so101_new_calib.xml and ur10e.urdf. `--seeds 1 --settings 40 --minutes 1` is short.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from arm_demo.rivals import FeedbackOnly
from arm_demo.simulation import POSITION_NOISE
from arm_demo.trajectories import cyclic, moves, wandering
from arm_demo.tuning import tune_lead
from benchmarks.markdown import table
from cmac_service import Model
from support.plants.servos import disturbed, random_trial, servo_trial
from support.rigs.servo_contact import first_wipe, lean, long_run, wipe

FIRST_SEED = 2000  # The defaults were chosen on seeds below it.
SKIPPED = 5  # Cycles of 4 s before the score begins.
SPANS_S = (0, 2), (4, 8)  # From the disturbance's start: while it lasts, and once the servo has rung out.
STEP = 2 * np.pi / 4096  # Of the SO-101's encoders.
HOBBY_KP = 17.8  # Nm/rad: the softer of the two servos that the SO-101's makers publish.


def settings(so101, ur10e):
    """A title, the arm, the rate in Hz, the delay in s, and the servos' flaws."""
    soft = {"kp": HOBBY_KP, "encoder": STEP}
    industrial = {"smoothing_s": 0.03, "ki": 3.0, "lead": 1.0}
    return [
        ("SO-101, its file's servos", so101, 30, 0, {"encoder": STEP}),
        ("SO-101, its file's servos", so101, 50, 0.02, {"encoder": STEP}),
        ("SO-101, its file's servos", so101, 100, 0.06, {"encoder": STEP}),
        ("SO-101, soft servos", so101, 50, 0.02, soft),
        ("SO-101, soft servos, 1° of backlash", so101, 50, 0.02, soft | {"backlash": np.radians(1)}),
        ("SO-101, soft servos, 30 ms filter", so101, 30, 0.06, soft | {"smoothing_s": 0.03}),
        ("UR10e, 30 ms filter", ur10e, 125, 0.016, {"smoothing_s": 0.03}),
        ("UR10e, 100 ms average", ur10e, 125, 0.06, {"average_s": 0.1}),
        ("UR10e", ur10e, 500, 0, {}),
        ("seven, 2 mrad of backlash", "seven", 250, 0.03, {"backlash": 0.002, "tuning": (40, 0.7)}),
        ("UR10e, 30 ms filter, own integral and feedforward", ur10e, 125, 0.016, industrial),
    ]


def settled(errors):
    return np.sqrt(np.mean(np.square(errors[SKIPPED:])))


def learned(trial, geometry):
    """Each cycle's error, and the number of trips."""
    spec = trial.robot.spec(trial.conditions.rate_hz, geometry=geometry, command=trial.command)
    model = Model(spec, threads=1)
    return trial.errors(model), model.status()["trips"]


def tracking(arms, seeds, _):
    def rows():
        for title, arm, rate_hz, delay_s, flaws in settings(*arms):
            runs, trips = [], 0
            for seed in seeds:
                trial = servo_trial(arm, rate_hz, delay_s, seed=seed, **flaws)
                others = [
                    trial.errors(rival) for rival in (FeedbackOnly(), tune_lead(trial, SKIPPED).controller)
                ]
                ours, tripped = zip(*(learned(trial, geometry) for geometry in (True, False)), strict=True)
                runs.append([settled(errors) for errors in (*others, *ours)])
                trips += sum(tripped)
            alone, lead, *ours = np.transpose(runs)
            coarseness = np.hypot(flaws.get("encoder", 0), flaws.get("backlash", 0)) / np.sqrt(12)
            floor = 1000 * np.hypot(coarseness, POSITION_NOISE)
            figures = [f"{e.max():.2g} ({min(alone / e):.0f}×, {min(lead / e):.1f}×)" for e in ours]
            conditions = f"{rate_hz} Hz, {1000 * delay_s:g} ms"
            yield (
                title,
                conditions,
                f"{alone.max():.3g}",
                f"{lead.max():.2g}",
                *figures,
                f"{floor:.2g}",
                trips,
            )

    header = "Servos", "Rate, delay", "Alone, mrad", "Lead and integral", "With geometry", "Without", "Floor"
    table([*header, "Trips"], rows())


def parts(trial, controller):
    """The error in each 2 s: of the true position, and of that position as late as it is read."""
    traces, late = list(trial.traces(controller)), trial.flaws.late_ticks
    desired, true = (
        np.vstack([getattr(trace, name) for trace in traces]) for name in ("desired", "position")
    )
    read = np.vstack([true[:late], true[: len(true) - late]])
    return np.sqrt(np.mean(np.reshape([desired - true, desired - read], (2, 4, -1)) ** 2, axis=2))


def random(arms, _, args):
    """The first 8 s, in parts of 2 s: each holds a move."""
    groups = {"Plain": [], "An integral of its own": [], "A reading one tick old": []}
    for seed in range(FIRST_SEED, FIRST_SEED + args.settings):
        trial = random_trial(seed, ["two", "six", "seven", *arms], [moves, moves, wandering, cyclic], 2)
        model = Model(trial.spec(geometry=seed % 2 == 0), threads=1)
        true, read = parts(trial, model) / parts(trial, FeedbackOnly())
        kind = 2 if trial.flaws.late_ticks else bool(trial.flaws.ki)
        list(groups.values())[kind].append([*true, read.max(), model.status()["trips"]])

    def rows():
        for title, runs in groups.items():
            if runs:
                *true, read, trips = np.transpose(runs)
                worst, medians = np.max(true, axis=0), ", ".join(f"{np.median(part):.2f}" for part in true)
                figures = f"{worst.max():.4f}", sum(worst > 1), f"{read.max():.4f}", int(trips.sum())
                yield title, len(runs), medians, *figures

    header = "Servo", "Settings", "Median error / servo alone", "Worst", "Settings above 1"
    table([*header, "Worst, by the reading", "Trips"], rows())


def contact(arms, seeds, _):
    """The second joint is blocked or pushed for 2 s, and the run is compared with an undisturbed one."""

    def measure(trial, kind, start_s):
        rate_hz, models = trial.conditions.rate_hz, [Model(trial.spec(True), threads=1) for _ in range(2)]
        (errors, offsets), (free_errors, free_offsets) = (
            disturbed(trial, model, how, start_s, start_s + 2, joint=1)
            for model, how in zip(models, (kind, "free"), strict=True)
        )
        during, after = (
            slice(round(a * rate_hz), round(b * rate_hz)) for a, b in start_s + np.array(SPANS_S)
        )
        wound = 1000 * np.abs(offsets - free_offsets)[during].max()
        return wound, errors[after].std() / free_errors[after].std(), models[0].status()["trips"]

    def rows():
        for title, arm, rate_hz, delay_s, flaws in (settings(*arms)[k] for k in (3, 6)):
            for kind in ("blocked", "pushed"):
                trials = [
                    replace(servo_trial(arm, rate_hz, delay_s, seed=s, **flaws), cycles=7) for s in seeds
                ]
                wound, after, trips = np.transpose([measure(trial, kind, 20) for trial in trials])
                yield title, kind, f"{wound.max():.2g}", f"{after.max():.2f}", int(trips.sum())

    table(
        ["Servos", "For 2 s", "Change of the offset, mrad", "Error afterwards / undisturbed", "Trips"], rows()
    )


def leaning(arms, seeds, _):
    """Someone leans on the second joint for 10 s. The servo alone rings too when they let go."""

    def rows():
        for k, gives in ((3, (0.004, 0.008, 0.016, 0.05)), (6, (0.001, 0.002))):
            title, arm, rate_hz, delay_s, flaws = settings(*arms)[k]
            for give in gives:
                trials = [
                    servo_trial(arm, rate_hz, delay_s, seed=s, motion=wandering, **flaws) for s in seeds
                ]
                kept, overshoot, flagged = np.transpose([lean(t, t.spec(True), 1, give) for t in trials])
                alone = max(lean(trial, None, 1, give)[1] for trial in trials)
                without = min(lean(trial, trial.spec(False), 1, give)[0] for trial in trials)
                figures = kept.min(), without, overshoot.max(), alone, flagged.min()
                yield title, f"{1000 * give:g}", *(f"{figure:.2f}" for figure in figures)

    header = "Servos", "Give, mrad", "Least share kept", "Without geometry", "Overshoot"
    table([*header, "Of the servo alone", "Flagged"], rows())


def surfaces(arms, seeds, args):
    """Each seed takes a wall or a floor in turn, and every other row has geometry."""
    hobby = "SO-101, soft servos", arms[0], 200, {"kp": HOBBY_KP, "encoder": STEP}, (2, 4)
    stiff = "Six joints", "six", 125, {"tuning": (40, 1)}, (2, 10, 60)

    def rows():
        for title, arm, rate_hz, servos, forces in hobby, stiff:
            for number, (newtons, hardness) in enumerate(product(forces, (1, 10))):
                runs = []
                for seed in seeds:
                    trial = servo_trial(arm, rate_hz, 0.02, seed=seed, motion=cyclic, **servos)
                    case = trial, trial.spec((number + seed) % 2 == 0), 2 * (seed % 2), hardness, newtons
                    force, frozen, flagged, mode = wipe(*case, 15 * args.minutes)
                    share = force / (1.25 * frozen + 3)
                    runs.append([share, flagged, mode == "tripped", *first_wipe(*case, 15)])
                share, flagged, trips, *pressed = np.transpose(runs)
                fresh = "; ".join(f"{force.max():.1f}" for force in pressed)
                figures = f"{share.max():.2f}", f"{flagged.min():.2f}", int(trips.sum()), fresh
                yield title, newtons, hardness, *figures

    header = "Arm", "N", "Surface / servos' stiffness", "Trained / (1.25 frozen + 3 N)", "Flagged", "Trips"
    table([*header, "New at most; at last; servos alone, N"], rows())


def hour(arms, seeds, _):
    """The settled error is that of the second minute."""

    def rows():
        for number, k in enumerate((0, 4, 5, 6, 10)):
            title, arm, rate_hz, delay_s, flaws = settings(*arms)[k]
            for motion in cyclic, wandering:
                trial = servo_trial(arm, rate_hz, delay_s, seed=seeds[0], motion=motion, **flaws)
                errors, status = long_run(trial, trial.spec(number % 2 == 0), 60)
                figures = (f"{e:.2g}" for e in (errors[1], errors[2:].max(), errors[-1]))
                yield title, motion.__name__, *figures, status["contacts"], status["trips"]

    table(["Servos", "Motion", "Settled, mrad", "Worst minute", "Last", "Contacts", "Trips"], rows())


TABLES = {table.__name__: table for table in (tracking, random, contact, leaning, surfaces, hour)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", type=Path)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--settings", type=int, default=300)
    parser.add_argument("--minutes", type=int, default=10, help="on a surface")
    args = parser.parse_args()
    arms = args.robots / "so101_new_calib.xml", args.robots / "ur10e.urdf"
    for name in args.only:
        TABLES[name](arms, range(FIRST_SEED, FIRST_SEED + args.seeds), args)


if __name__ == "__main__":
    main()
