"""Each case drives the learner in one setting and yields a score for each of its targets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from arm_demo.rivals import FeedbackOnly
from arm_demo.trajectories import cyclic, standstill
from arm_demo.tuning import EDGY_LMS, EDGY_OBSERVER, LMS, OBSERVER, PD
from benchmarks.closed_loop.setting import UNLOADED

SETTLING = 20  # Cycles. The settled error is the mean of the last five of them.


class Score(NamedTuple):
    """Two errors in mrad. Their ratio should be at least `factor`, or, if not `gain`, at most."""

    target: str
    ours: float
    other: float
    factor: float
    gain: bool = True

    @property
    def ratio(self):
        return self.other / self.ours if self.gain else self.ours / self.other

    @property
    def margin(self):
        """At least 1 when the target is met."""
        return self.ratio / self.factor if self.gain else self.factor / self.ratio


def cycles(setting, curves):
    rivals, ours = setting.rival_errors(), setting.trial.errors(setting.learner())
    curves.update(rivals, learner=ours)
    third = UNLOADED + 2
    for cycle, rival, factor in [
        (0, OBSERVER, 1),
        (0, EDGY_OBSERVER, 1),
        (2, PD, 50),
        (2, LMS, 4),
        (2, EDGY_LMS, 4),
        (9, OBSERVER, 8),
        (9, EDGY_OBSERVER, 8),
    ]:
        yield Score(f"Cycle {cycle + 1}: {rival} / learner", ours[cycle], rivals[rival][cycle], factor)
    yield Score(f"Third cycle with a payload: {PD} / learner", ours[third], rivals[PD][third], 50)
    later = np.array(ours[third:])
    yield Score("Worst later cycle / that third cycle", later[1:].max(), later[0], 1, gain=False)
    best = np.minimum.accumulate(later)
    creep = np.argmax(later / best)
    yield Score("A later cycle / the best before it", later[creep], best[creep], 1.25, gain=False)


def wander(setting, curves):
    ours = setting.frozen_error(setting.learner())
    yield Score(f"Never repeating, frozen: {LMS} / learner", ours, setting.frozen_lms_error(), 2)


def tasks(setting, curves):
    simulation, learner = setting.simulation(), setting.learner()
    a, b = setting.trial.trajectory, cyclic(setting.trial.robot.space, setting.seed + 1000)
    errors = curves["A, B, A"] = _drive(simulation, learner, (a, 10), (b, 10), (a, 1))
    yield Score("Back on task A / its settled error", errors[-1], errors[9], 3, gain=False)


def stress(setting, curves):
    for name, trial in replace(setting.trial, cycles=10, unloaded=6).stressed().items():
        ours, alone = trial.errors(setting.learner()), trial.errors(FeedbackOnly())
        curves[name] = ours
        worst = np.argmax(np.divide(ours, alone))
        yield Score(f"Worst cycle, {name}: {PD} / learner", ours[worst], alone[worst], 1)


def hour(setting, curves):
    errors = _drive(setting.simulation(), setting.learner(), (setting.trial.trajectory, setting.hour_cycles))
    curves["hour, ten cycles of it"] = errors[:: len(errors) // 10]
    settled = np.mean(errors[SETTLING - 5 : SETTLING])
    yield Score("Worst cycle of an hour / settled error", max(errors[SETTLING:]), settled, 1.25, gain=False)
    # The worst of 900 cycles is mostly noise; a minute's mean shows drift.
    minutes = np.convolve(errors[SETTLING - 5 :], np.ones(15) / 15, "valid")
    yield Score("Worst minute of an hour / settled error", minutes.max(), settled, 1.25, gain=False)


def rest(setting, curves):
    """The model learns the task first, as one that waits for an hour has, and so has something to lose."""
    task, still = setting.trial.trajectory, standstill(setting.trial.robot.space)
    errors = _drive(
        setting.simulation(), setting.learner(), (task, 5), (still, setting.hour_cycles), (task, 3)
    )
    curves["before and after the standstill"] = errors[:5] + errors[-3:]
    yield Score("First cycle: fresh / after an hour at a standstill", errors[-3], errors[0], 1)


def _drive(simulation, controller, *legs):
    errors = []
    for trajectory, count in legs:
        reference = simulation.reference(trajectory)
        errors += [simulation.run(controller, reference).rms_mrad for _ in range(count)]
    return errors


CASES = {case.__name__: case for case in (cycles, wander, tasks, stress, hour, rest)}
