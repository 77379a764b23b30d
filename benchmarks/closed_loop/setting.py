"""One arm at one rate with one seed, and the rivals' errors on it."""

import hashlib
import inspect
import json
from dataclasses import dataclass, replace
from functools import cached_property

import platformdirs

from arm_demo import rivals, tuning
from arm_demo.robot import load_robot
from arm_demo.simulation import Conditions, Simulation
from arm_demo.trajectories import cyclic, wandering
from arm_demo.trial import Trial
from cmac_service import Model

CACHE = platformdirs.user_cache_path("cmac-service") / "rivals"
UNLOADED, LOADED = 10, 20  # Cycles before and after the payload is picked up.
TAUGHT, TESTED = 15, 5  # Cycles of a motion that never repeats, before and after freezing.
FROZEN_LMS_RATES_PER_S = [0.1, 0.4, 1.6, 6.4, 25]


@dataclass(frozen=True)
class Setting:
    """The seed picks the tasks as well as the noise."""

    arm: str
    rate_hz: int
    seed: int
    overrides: dict
    torque_rate: float | None
    hour_cycles: int

    def __str__(self):
        return f"{self.arm}, {self.rate_hz} Hz, seed {self.seed}"

    @cached_property
    def trial(self):
        robot = load_robot(self.arm)
        conditions = Conditions(self.rate_hz, seed=self.seed)
        task = cyclic(robot.space, self.seed)
        return Trial(robot, conditions, task, UNLOADED + LOADED, robot.payload_kg, UNLOADED)

    def learner(self):
        spec = self.trial.robot.spec(self.rate_hz)
        if self.torque_rate:
            for joint in spec["arm"]["joints"]:
                joint["torque_rate"] = self.torque_rate
        return Model(spec | self.overrides, threads=1)

    def simulation(self):
        return Simulation(self.trial.robot, self.trial.conditions)

    def rival_errors(self):
        """Name -> error for each cycle, up to the third with the payload."""
        trial = replace(self.trial, cycles=UNLOADED + 3)
        return {
            name: self._remembered(name, lambda tuned=tuned: trial.errors(tuned(trial).controller))
            for name, tuned in tuning.tuners(Model).items()
        }

    def frozen_error(self, controller):
        """RMS error on a motion that never repeats, after learning on its first minute."""
        simulation, motion = self.simulation(), wandering(self.trial.robot.space, self.seed)
        squares = []
        for cycle in range(TAUGHT + TESTED):
            if cycle == TAUGHT:
                controller.freeze()
            squares.append(simulation.run(controller, simulation.reference(motion, cycle)).rms_mrad ** 2)
        return (sum(squares[TAUGHT:]) / TESTED) ** 0.5

    def frozen_lms_error(self):
        """LMS at the rate that is best for this very test."""

        def least():
            errors = []

            def cost(rate):
                errors.append(self.frozen_error(tuning.classical_cmac(self.trial, Model, rate)))
                return errors[-1]

            tuning.search(cost, FROZEN_LMS_RATES_PER_S, factors=[2])
            return min(errors)

        return self._remembered("frozen LMS", least)

    def _remembered(self, name, compute):
        """Tuning takes longer than the benchmark, so results are kept until anything behind them changes."""
        depends_on = [name, str(self), self._plant, inspect.getsource(rivals), inspect.getsource(tuning)]
        if "LMS" in name:
            depends_on.append(Model(self.trial.robot.spec(self.rate_hz)).spec.model_dump(exclude={"control"}))
        path = CACHE / f"{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:32]}.json"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    @cached_property
    def _plant(self):
        """Changes with the arm, the task, the payload and the simulator."""
        alone = replace(self.trial, cycles=2, unloaded=1).errors(rivals.FeedbackOnly())
        return alone, self.trial.robot.torque.tolist()
