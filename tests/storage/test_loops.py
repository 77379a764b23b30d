"""What a loop has adapted beside the weights outlasts a kill."""

import pytest

from cmac_client.wire import Step
from cmac_service import Model
from cmac_service.storage import store as storing
from support.plants.traffic import Plant, arm_spec
from support.rigs import delayed_servo
from tests.storage.models import left_by_a_kill, replace, restarted, save


class Stored:
    """Steps a model as a server does."""

    def __init__(self, store):
        self.store = store

    def step(self, desired, feedback=None, velocity=None, *, position=None):
        engine = self.store.model.engine
        tick = engine.tick(Step(0, desired, feedback, velocity, None, None, None, None, 0, True, position))
        if (samples := engine.take_samples()) is not None:
            self.store.absorb(samples)
        return tick.output


def adapted(model):
    return {name: values.ravel().tolist() for name, values in model.engine.controller.state().items()}


@pytest.mark.parametrize("command", ["torque", "position"])
def test_a_kill_keeps_the_usual_error_and_a_pending_relearn(folder, tmp_path, monkeypatch, command):
    monkeypatch.setattr(storing, "FLUSH_S", 0)
    store = folder.create("arm", Model(arm_spec(1) if command == "torque" else delayed_servo.spec()))
    new = adapted(store.model)
    if command == "torque":
        Plant(1).run(Stored(store).step, 1000)
    else:
        delayed_servo.drive(Stored(store), delayed_servo.path(3))
    with restarted(left_by_a_kill(store, folder, tmp_path / "moving")) as again:
        for name, values in adapted(store.model).items():
            assert adapted(again.model)[name] == pytest.approx(values, rel=0.1)
        assert adapted(again.model) != new
    store.model.relearn()
    store.keep_loop()
    with restarted(left_by_a_kill(store, folder, tmp_path / "told")) as again:
        assert adapted(again.model) == adapted(store.model)
        assert adapted(again.model)["control.is_changed"] == [1]
    store.close()


def test_a_loop_that_has_not_run_since_a_rollback_writes_nothing(folder):
    store = folder.create("arm", Model(arm_spec(1)))
    save(store, "new")
    Plant(1).run(Stored(store).step, 200)
    replace(store, "new")
    store.keep_loop()
    assert store.status()["journal_bytes"] == 0
    store.close()
