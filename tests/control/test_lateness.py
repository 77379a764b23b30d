"""Stale weights, late replies and missing ticks, as a server and a real-time client cause them."""

from collections import deque

import numpy as np
import pytest

from cmac_client.wire import Flag
from cmac_service import Model
from tests.control.rig import Rig, arm_spec, needed, rms, sines, swing


class Distant:
    """A caller whose replies come in order, 1 to 6 ticks late, and a share of whose ticks are lost."""

    def __init__(self, model, *, lead=0, reference=None, lost=0.0, share=1.0):
        self.model, self.lead, self.reference, self.lost, self.share = model, lead, reference, lost, share
        self.random, self.replies, self.newest, self.number = np.random.default_rng(0), deque(), None, -1

    def step(self, desired, feedback, velocity):
        self.number += 1
        while self.replies and self.replies[0][0] <= self.number:
            self.newest = self.replies.popleft()[1]
        used = 0 * feedback if self.newest is None else self.share * self.newest
        if self.random.random() >= self.lost:
            known = self.reference is not None
            ahead = self.reference[(self.number + self.lead) % len(self.reference)] if known else None
            reply = self.model.loop.tick(
                desired, feedback, velocity, number=self.number, used=used, ahead=ahead, lead=self.lead
            )
            self.replies.append((self.number + self.random.integers(1, 7), reply.output))
            if (lessons := self.model.loop.take_lessons()) is not None:
                self.model.network.absorb(lessons)
        return used


@pytest.mark.parametrize(("knows", "lost"), [(True, 0), (False, 0), (False, 0.2)])
def test_jitter_and_lost_ticks_leave_tracking_far_better_than_feedback_alone(knows, lost):
    rig = Rig()
    caller = Distant(rig.model, lead=4, reference=rig.task if knows else None, lost=lost)
    assert rig.errors(3, caller.step)[2] < Rig().alone(1)[0] / 100
    assert rig.model.status()["trips"] == 0


def test_extrapolation_makes_up_for_most_of_a_late_reply():
    ours, naive = Rig(), Rig()
    error = ours.errors(3, Distant(ours.model, lead=4).step)[2]
    assert error < naive.errors(3, Distant(naive.model).step)[2] / 3


@pytest.mark.parametrize("share", [1.0, 0.9])
def test_the_model_is_not_biased_by_what_the_caller_did_with_its_replies(share):
    model, desired = Model(arm_spec()), sines(1, 12)
    swing(Distant(model, lost=0.2, share=share).step, desired)
    assert rms(model.predict(desired) - needed(desired)) < 0.01 * rms(needed(desired))


def test_weights_that_are_fifty_ticks_stale_learn_as_well():
    rig, queue = Rig(), deque([None] * 50)

    def step(*row):
        output = rig.model.loop.tick(*row).output
        queue.append(rig.model.loop.take_lessons())
        if (lessons := queue.popleft()) is not None:
            rig.model.network.absorb(lessons)
        return output

    assert (rig.errors(3, step) < 1.5 * Rig().errors(3)).all()


def test_a_tick_that_comes_again_is_answered_but_not_learned():
    loop, desired = Model(arm_spec()).loop, sines(1, 0.2)

    def replay():
        flags = [loop.tick(row, [0], row[1:2], number=n).flags for n, row in enumerate(desired)]
        return np.array(flags) & Flag.NOT_LEARNED, loop.take_lessons()

    assert replay()[1] is not None
    flags, lessons = replay()
    assert flags.all()
    assert lessons is None
    loop.begin()
    assert replay()[1] is not None
