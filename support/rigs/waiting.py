"""Waiting for what another thread or process must bring about."""

import time

PATIENCE_S = 90  # It only keeps a broken build from hanging.


def eventually(condition, meanwhile=lambda: None, pause=0.001):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        meanwhile()
        time.sleep(pause)
