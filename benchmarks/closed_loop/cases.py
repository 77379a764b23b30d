"""Each case runs some trials on the rigs, and prints a table."""

from collections import Counter
from dataclasses import replace
from itertools import count, islice, product

import numpy as np

from benchmarks.markdown import row, table
from cmac_service import Model, arm_spec
from support.plants.torque_arms import still
from support.plants.torque_plant import HARSH
from support.rigs import contact_trials
from support.rigs import torque_trials as trials

HEADER = ["Figure", "Target", "Worst", "Median", "Met in", "Worst run"]


def report(label, rigs, values, least=None, most=None):
    values = np.array(values, float)
    if not len(values):
        return
    worst = values.argmin() if most is None else values.argmax()
    met = (values >= least if most is None else values <= most).sum()
    target = f"≥ {least:g}" if most is None else f"≤ {most:g}"
    figures = (
        f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
        for value in (values[worst], np.median(values))
    )
    row(label, target, *figures, f"{met} of {len(values)}", rigs[worst])


def by_geometry(rigs):
    return [
        (label, [rig for rig in rigs if rig.geometry == has])
        for label, has in (("with geometry", True), ("without", False))
    ]


def slow_and_first(rigs):
    """For long runs: each arm at the lowest rate, with the first seed."""
    return [rig for rig in rigs if rig.loop == rigs[0].loop]


def repeating(rigs, _):
    table(HEADER)
    for label, some in by_geometry(rigs):
        third, tenth = zip(*map(trials.repeating, some), strict=True)
        report(f"Cycle 1, PD / learner, {label}", some, list(map(trials.first_cycle, some)), least=15)
        report(f"Cycle 3, PD / learner, {label}", some, third, least=300 if some[0].geometry else 150)
        report(f"Cycle 10, observer / learner, {label}", some, tenth, least=20)


def new_targets(rigs, _):
    table(HEADER)
    for label, some in by_geometry(slow_and_first(rigs)):
        report(f"New targets, PD / learner, {label}", some, list(map(trials.new_targets, some)), least=1)
        harsh = [rig.changed(**HARSH) for rig in some]
        report(f"The same on flexible joints, {label}", harsh, list(map(trials.new_targets, harsh)), least=1)


def new_task(rigs, _):
    table(HEADER)
    for label, some in by_geometry(slow_and_first(rigs)):
        for drive, changes in ("rigid", {}), ("flexible", HARSH):
            runs = [
                each for rig in some for each in (rig.changed(**changes), rig.changed(**changes).softened())
            ]
            gains, flagged, reasons = zip(*map(trials.new_task, runs), strict=True)
            report(f"Cycle 3 of a second task, PD / learner, {drive}, {label}", runs, gains, least=10)
            report("The same: share flagged", runs, flagged, most=0)
            report("The same: trips", runs, list(map(bool, reasons)), most=0)


def contact(rigs, _):
    table(HEADER)
    for moving in (False, True):
        force, overshoot, after, reasons = zip(*(trials.hand(rig, moving) for rig in rigs), strict=True)
        name = "Hand, in motion" if moving else "Hand, at rest"
        report(f"{name}: force / PD's", rigs, force, most=1.25)
        report(f"{name}: overshoot, mm", rigs, overshoot, most=10)
        report(f"{name}: error afterwards / without", rigs, after, most=1.5)
        report(f"{name}: trips", rigs, list(map(bool, reasons)), most=0)
    growth, reasons = zip(*map(trials.table, rigs), strict=True)
    report("Table: largest force in 8 cycles / the first", rigs, growth, most=1.1)
    report("Table: trips", rigs, list(map(bool, reasons)), most=0)
    report("From 10% of the limit to the flag, ms", rigs, list(map(trials.flag_delay, rigs)), most=50)


def people(rigs, _):
    """Hands that shake or carry a trained arm, or come to a new one."""
    table(HEADER)
    for label, some in by_geometry(rigs):
        runs = [
            (rig, contact_trials.shake(rig, path, speed)[0])
            for rig in [*some, *(rig.softened() for rig in some)]
            for path in (still(rig.arm.home, rig.loop.rate_hz, 4), rig.shuttle, rig.task)
            for speed in (4, 7, 11)
        ]
        report(f"Shaken, {label}: the model's change over PD's error", *zip(*runs, strict=True), most=0.1)
        carried = [contact_trials.carry(rig, 1.0)[0] for rig in some]
        lost = [not (status["output_on"] or status["holding"]) for status in carried]
        report(f"Carried, {label}: gravity is lost", some, lost, most=0)
        for start_s in (1, 3, 5, 8):
            kept, _, after = zip(*(contact_trials.early_push(rig, start_s) for rig in some), strict=True)
            report(f"Pushed after {start_s} s, {label}: the output's share", some, kept, least=0.5)
            report(f"Pushed after {start_s} s, {label}: error afterwards / PD's", some, after, most=0.5)


def surfaces(rigs, options):
    table(HEADER)
    cycles = round(options.slide_s / 4)
    for label, some in by_geometry(slow_and_first(rigs)):
        for path, is_new in ("its task", False), ("a new path", True):
            runs = [
                [contact_trials.wipe(rig, newtons, cycles, is_new) for newtons in (2, 10, 60)] for rig in some
            ]
            report(
                f"Sliding on {path}: force / allowed, {label}",
                some,
                [max(r[0] for r in run) for run in runs],
                most=1,
            )
            report(
                f"The same: share flagged from 10 N, {label}",
                some,
                [min(r[1] for r in run[1:]) for run in runs],
                least=0.9,
            )
            report(f"The same: trips, {label}", some, [sum(bool(r[2]) for r in run) for run in runs], most=0)
        kinds = [[rig, contact_trials.weightless(rig)] for rig in some]
        fresh = [
            max(contact_trials.first_wipe(rig, n, 4)[0] for rig in kind for n in (5, 40)) for kind in kinds
        ]
        report(f"A fresh model: force / the feedback's alone, {label}", some, fresh, most=1.5)
        give, overshoot, _ = zip(*map(contact_trials.lean, some), strict=True)
        report(f"Leaning: late give / early, {label}", some, give, least=0.8)
        report(f"Leaning: overshoot / give, {label}", some, overshoot, most=0.25)


def first_touch(rigs, _):
    """How hard a fresh model presses before it finds the surface. The arm carries its own weight."""
    table(HEADER)
    for (label, some), newtons in product(by_geometry(slow_and_first(rigs)), (2, 10, 40)):
        peaks = [contact_trials.first_peak(contact_trials.weightless(rig), newtons) for rig in some]
        ours, alone = np.transpose(peaks)
        report(f"Peak at {newtons} N / the feedback's alone, {label}", some, ours / alone, most=1.5)
        row(f"The same: newtons more, {label}", "", f"{max(ours - alone):.0f}", "", "", "")


def truth(rigs, _):
    table(HEADER)
    for label, some in by_geometry(slow_and_first(rigs)):
        stepped, updated = np.transpose(list(map(trials.learned_inertia, some)))
        report(f"Error of M after one sine a joint, {label}", some, stepped, most=0.25)
        report(f"The same over that of `update`, {label}", some, stepped / updated, most=1.5)
        report(
            f"Friction up by half: error / without, {label}",
            some,
            list(map(contact_trials.more_friction, some)),
            most=2,
        )


def hours(rigs, options):
    table(HEADER)
    rigid = slow_and_first(rigs)
    for label, some, is_repeating in (
        ("one task", rigid, True),
        ("new moves, flexible", [rig.changed(**HARSH) for rig in rigid], False),
    ):
        growth, contacts, reasons = zip(
            *(trials.long_run(rig, options.drift_s, is_repeating) for rig in some), strict=True
        )
        report(f"Worst minute of {options.drift_s:g} s / the second, {label}", some, growth, most=2)
        report(f"The same: false contacts, {label}", some, contacts, most=0)
        report(f"The same: trips, {label}", some, list(map(bool, reasons)), most=0)


def free_motion(rigs, options):
    table(HEADER)
    rigid = slow_and_first(rigs)
    for label, some in ("rigid", rigid), ("flexible", [rig.changed(**HARSH) for rig in rigid]):
        for told, part in by_geometry(some):
            flags = [trials.false_flags(rig, options.free_s)[0] for rig in part]
            report(f"False contacts in {options.free_s:g} s, {label}, {told}", part, flags, most=0)


def roaming(rigs, _):
    table(HEADER)
    for label, some in by_geometry(slow_and_first(rigs)):
        some = [rig.changed(seed=rig.loop.seed + number) for rig in some for number in range(10)]
        shares, trips = zip(*map(trials.roam, some), strict=True)
        report(f"Roaming over wide ranges: the worst second / PD, {label}", some, shares, most=0.3)
        report(f"Trips, {label}", some, trips, most=0)


def loads(rigs, _):
    table(HEADER)
    some = by_geometry(rigs)[0][1]
    for label, told, least in ("told", True, 6), ("resisting untold", False, 1.8):
        ratios = [trials.pick_and_place(rig, told) for rig in some]
        report(f"Pick and place, {label}: observer / learner", some, ratios, least=least)
    for label, some in by_geometry(rigs):
        ratios = [min(trials.lasting_load(rig, task)[0] for task in (rig.task, rig.shuttle)) for rig in some]
        report(
            f"A load that stays, cycle 3: PD / learner, {label}",
            some,
            ratios,
            least=100 if some[0].geometry else 20,
        )


def laws(rigs, options):
    """Cartesian impedance has a Panda's gains, so it runs on arms of that kind alone."""
    table(HEADER)
    for law in trials.LAWS:
        some = [rig for rig in slow_and_first(rigs) if trials.suits(rig, law)]
        report(
            f"{law}: feedback alone / learner",
            some,
            [trials.other_law(rig, law)[0] for rig in some],
            least=20,
        )
        if law in ("stale gains", "overdamped gains", "Cartesian impedance"):
            some = [replace(rig, position=False) for rig in some if rig.geometry][-1:]
            drifts = [trials.other_law(rig, law, 5 * round(options.drift_s / 20))[1] for rig in some]
            report(f"{law}: worst 20 s of {options.drift_s:g} / settled", some, drifts, most=1.25)


def rates(rigs, _):
    """Without the sensors' noise, which alone takes a heavy arm's feedback past 1,000 Nm/s."""
    table(["Trapezoidal moves", "Fastest total, Nm/s", "Under PD alone", "PD / learner"])
    for rig in by_geometry(slow_and_first(rigs))[0][1]:
        row(
            rig.arm.name, *(f"{value:.0f}" for value in trials.total_rate(rig.changed(rate_hz=1000, noise=0)))
        )


def random_loops(_, options):
    found = ((seed, trials.any_loop(seed)) for seed in count(options.first))
    loops = dict(islice(((seed, result) for seed, result in found if result), options.loops))
    worst, last, reasons = zip(*loops.values(), strict=True)
    table(
        [
            "Loops",
            "Worse than PD in a cycle",
            "By over 10%",
            "Worst",
            "Tripped",
            "Cycle 3, PD / learner, median",
        ]
    )
    counts = (np.greater(worst, bound).sum() for bound in (1, 1.1))
    row(len(loops), *counts, f"{max(worst):.2f}", sum(map(bool, reasons)), f"{1 / np.median(last):.0f}")
    failed = (
        (seed, f"{w:.2f}", (why or "").split(":")[0]) for seed, (w, _, why) in loops.items() if w > 1.1 or why
    )
    table(["Seed", "Worst cycle / PD", "Trip"], failed)


def wiring(rigs, _):
    table(["Fault", *(f"Tripped, {mode}" for mode in trials.WIRED)])
    for fault in trials.FAULTS:
        some = [rig for rig in slow_and_first(rigs) if rig.position or "position" not in fault]
        tripped = Counter(mode for mode in trials.WIRED for rig in some if trials.miswired(rig, fault, mode))
        row(fault, *(f"{tripped[mode]} of {len(some)}" for mode in trials.WIRED))
    table(["The feedback also holds", "With `position`", "Named"])
    for is_whole, position in product((False, True), (True, False)):
        some = [replace(rig, position=position) for rig in rigs if is_whole or not rig.arm.compensated]
        some += [rig.changed(**HARSH) for rig in some]
        reasons = [trials.doubled(rig, cycles, is_whole) or "" for rig in some for cycles in (0, 3)]
        named = sum(reason.startswith("feedforward counted twice") for reason in reasons)
        row("a nominal model" if is_whole else "gravity", position, f"{named} of {len(reasons)}")


def pushes(_, options):
    """A real UR10e, learned from one log and then pushed at rest. Its torque stands for the feedback."""
    if not options.data:
        return
    train, pushed = (
        np.genfromtxt(options.data / "ur10e" / f"{name}.csv.gz", delimiter=",", names=True)
        for name in ("train", "pushes")
    )

    def columns(log, *kinds):
        return np.column_stack(
            [log[name] for kind in kinds for name in log.dtype.names if name.rstrip("0123456789_") == kind]
        )

    spec = arm_spec(options.data / "robots" / "ur10e.urdf")
    spec["arm"]["rate_hz"] = 100
    for joint in spec["arm"]["joints"]:
        joint.update(kp=20 * joint["torque"], kd=2 * joint["torque"])
    model = Model(spec, mode="shadow")
    model.update(columns(train, "q", "qd", "qdd"), columns(train, "tau"), dt=0.01)
    torques, states, seen = columns(pushed, "tau"), columns(pushed, "q", "qd", "qdd"), []
    for state, torque in zip(states, torques, strict=True):
        model.step(state, torque, state[6:12], position=state[:6])
        status = model.status()
        seen.append([status["contact"], np.abs(status["outside_torque"]).max()])
    flagged, reported = np.array(seen).T
    shares = (
        np.abs(torques - np.median(torques[:50], axis=0))
        / [joint["torque"] for joint in spec["arm"]["joints"]]
    ).max(axis=1)
    edges = np.flatnonzero(np.diff(np.r_[0, shares > 0.1, 0])).reshape(-1, 2)
    table(["Push past 10% of a limit, s", "Largest share of a limit", "Reported, Nm", "Flagged ticks"])
    for a, b in edges[np.diff(edges).ravel() >= 5]:
        row(
            f"{a / 100:.1f} to {b / 100:.1f}",
            f"{shares[a:b].max():.0%}",
            f"{reported[a:b].max():.0f}",
            f"{flagged[a:b].mean():.0%}",
        )
    row("Ticks below 3%", "", f"{reported[shares < 0.03].max():.0f}", f"{flagged[shares < 0.03].mean():.0%}")


CASES = {
    case.__name__: case
    for case in (
        repeating,
        new_targets,
        new_task,
        contact,
        people,
        surfaces,
        first_touch,
        truth,
        hours,
        free_motion,
        roaming,
        loads,
        laws,
        rates,
        random_loops,
        wiring,
        pushes,
    )
}
