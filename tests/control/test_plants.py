"""Loops unlike the demo's: other sensors, limits, gains and starts."""

from functools import partial

import pytest

from support.pendulums import FAULTS, Bench, Plant, random_plant

HEALTHY = {
    "tight limit, start off the path": random_plant(13),
    "tight limit, jump of the velocity": random_plant(54),
    "loose limit, little damping": random_plant(22),
    "one gain for both joints, slow to turn round": random_plant(89),
    "jump of the velocity, which looks like lag": Plant(links=1, start="moving", headroom=100, cycle_s=2),
}


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_loop_learns_without_an_alarm(case):
    bench = Bench(HEALTHY[case])
    model = bench.model()
    gains, status = bench.errors() / bench.errors(model.step), model.status()
    assert (status["trips"], status["blocked"]) == (0, [])
    assert gains[0] > 0.99 and gains[2] > 50


@pytest.mark.parametrize("seed", [1030, 1033])
def test_a_wrong_sign_that_acts_slowly_or_seems_excused_trips_too(seed):
    bench = Bench(random_plant(seed))
    model = bench.model()
    bench.run(partial(FAULTS["feedforward subtracted"], model.step), 2)
    assert model.status()["reason"].startswith("wrong sign")


def test_ringing_from_tick_to_tick_is_not_taken_for_noise():
    bench = Bench(random_plant(108))
    assert bench.is_calm(bench.run(bench.model().step)[1][-1])


def test_a_loop_that_had_to_slow_its_observer_still_learns():
    bench = Bench(random_plant(104))
    model = bench.model()
    gains = bench.errors() / bench.errors(model.step)
    assert model.status()["slowdown"] > 4
    assert gains[2] > 5


@pytest.mark.parametrize("headroom", [2, 1000])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_trips_however_loose_the_limit(fault, headroom):
    bench = Bench(Plant(rate_hz=250, sensor="quantized", headroom=headroom, cycle_s=2))
    model = bench.model()
    errors, _ = bench.run(partial(FAULTS[fault], model.step), 1)
    assert model.status()["mode"] == "tripped"
    assert abs(errors).max() < 0.6
