"""`step` with each learner, on a simulated arm."""

import pytest

from arm_demo.rivals import FeedbackOnly
from arm_demo.robot import load_robot
from arm_demo.simulation import Conditions
from arm_demo.trajectories import cyclic
from arm_demo.trial import Trial
from cmac_service import Model
from tests.learners.kinds import LEARNERS

RATE_HZ = 250


@pytest.fixture(scope="module")
def trial():
    robot = load_robot("two")
    return Trial(robot, Conditions(RATE_HZ), cyclic(robot.space, 0), cycles=3)


@pytest.mark.parametrize("contact", ["yield", "resist"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_tracks_better_than_feedback_alone_from_the_first_cycle(trial, learner, contact):
    spec = {"arm": trial.robot.spec(RATE_HZ)["arm"] | {"contact": contact}, "learner": LEARNERS[learner]}
    if LEARNERS[learner]["kind"] == "averaging":  # It cannot learn the preset's products.
        names = [column.name for column in Model(trial.robot.spec(RATE_HZ)).spec.inputs]
        spec["terms"] = [
            {"inputs": names, "layers": 16, "resolution": 64, "basis": "tent", "offsets": "spread"}
        ]
    elif LEARNERS[learner]["kind"] == "regularized-lms":
        spec["learner"] = spec["learner"] | {"regularization": 0.01}
    model = Model(spec, threads=1)
    errors, alone = trial.errors(model), trial.errors(FeedbackOnly())
    assert model.status()["mode"] == "learning"
    assert max(errors) < min(alone) / 2
    # Without a variance, a rule cannot tell its own error from a contact, and pauses its learning.
    if contact == "resist" or LEARNERS[learner]["kind"].endswith("rls"):
        assert errors[-1] < min(errors[0], alone[-1] / 5)
