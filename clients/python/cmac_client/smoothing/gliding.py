"""For torque commands: a smooth motion towards the targets.

    targets → Ruckig: within the speed and acceleration limits → a moving average

Ruckig alone would rush to each target and stop there, at the targets' rate. The average removes that ripple.
Its weights are positive, so it keeps every bound that its input keeps. A plan is read early by its delay.
"""

import math

import numpy as np

from cmac_client.errors import Unsupported
from cmac_client.smoothing.joints import Array, Joints
from cmac_client.smoothing.plans import between

KAISER_BETA = 6.0  # Of the average's weights: they pass under 1% above 2.2 cycles a window.
WINDOW_PERIODS = 2.5  # Of the targets, so that their ripple lies above that.
USUAL_WINDOW_S = 0.2  # Keeps out a policy's jitter, which no arm can follow.
# Position, velocity and acceleration of a cubic B-spline at a knot, from three points, the oldest first.
SPLINE = np.array([[1 / 6, 4 / 6, 1 / 6], [-1 / 2, 0, 1 / 2], [1, -2, 1]])


class Glide:
    """`target` is the latest one. The motion follows it `delay_s` late, or later where a limit binds."""

    def __init__(self, joints: Joints, target_hz: float, smoothness: float) -> None:
        try:
            import ruckig
        except ImportError:
            raise Unsupported(
                "smoothing targets for torque commands needs Ruckig: pip install ruckig"
            ) from None
        count, rate_hz = len(joints.names), joints.rate_hz
        self._ruckig = ruckig.Ruckig(count, 1 / rate_hz)
        self._given, self._result = ruckig.InputParameter(count), ruckig.OutputParameter(count)
        self._given.max_velocity = joints.velocity.tolist()
        self._given.max_acceleration = joints.acceleration.tolist()
        self._given.synchronization = ruckig.Synchronization.No  # No joint waits for a slower one.
        window_s = max(WINDOW_PERIODS / target_hz, USUAL_WINDOW_S * math.sqrt(smoothness))
        weights = np.kaiser(math.ceil(window_s * rate_hz) + 1, KAISER_BETA)
        self._taps = np.array(
            [np.convolve(weights / weights.sum(), row) * rate_hz**order for order, row in enumerate(SPLINE)]
        )
        self._length = self._taps.shape[1]
        self._points = np.empty((2 * self._length, count))  # Each twice, so that any window is one slice.
        self._rows_a_tick = target_hz / rate_hz
        # Times one tick's step, this gives the way to a stop, in ticks at that speed.
        self._braking = rate_hz**2 / (2 * joints.acceleration)
        self._rows: Array | None = None
        self.delay_s: float = (self._length - 1) / 2 / rate_hz

    def restart(self, position: Array) -> None:
        self.aim(position)
        self._points[:], self._oldest = position, 0
        self._given.current_position = position.tolist()
        self._given.current_velocity = self._given.current_acceleration = [0.0] * len(position)
        self._ruckig.reset()

    def aim(self, target: Array) -> None:
        self.target, self._rows = target, None

    def follow(self, rows: Array) -> None:
        self._rows, self._tick = rows, (self._length - 1) / 2

    def advance(self) -> Array:
        if self._rows is not None:
            now, then = between(self._rows, np.array([self._tick, self._tick + 1]) * self._rows_a_tick)
            # Ruckig is always ready to stop at its target, so that lies ahead by the way that it needs.
            places = (self._tick + np.abs(then - now) * self._braking) * self._rows_a_tick
            self.target, self._tick = between(self._rows, places).diagonal(), self._tick + 1
        self._given.target_position = self.target.tolist()
        self._ruckig.update(self._given, self._result)
        self._result.pass_to_input(self._given)
        newest = self._points[self._oldest]
        newest[:] = self._result.new_position
        self._points[self._oldest + self._length] = newest
        self._oldest = (self._oldest + 1) % self._length
        # Counted from the newest point, so that a joint at rest has exactly no speed.
        state: Array = self._taps @ (self._points[self._oldest : self._oldest + self._length] - newest)
        state[0] += newest
        return state
