"""What the plugin adds to a follower that has one bus of position servos."""

import threading
import time
from functools import partial
from typing import Any

import numpy as np
from lerobot.robots import Robot

from cmac_client.wire import Array
from lerobot_robot_cmac.alarm import Alarm
from lerobot_robot_cmac.arm import Arm
from lerobot_robot_cmac.hosts import Local, Remote
from lerobot_robot_cmac.loop import Loop
from lerobot_robot_cmac.settings import Settings

Values = dict[str, Any]

_FRESH_S = 0.008  # An older observation, as after a policy's inference, is read again.


def mark(robot: Any) -> None:
    """A dataset then states the plugin, and LeRobot will not continue it without, nor the other way round."""
    robot.name = robot.robot_type = f"cmac_{robot.name}"


class Corrected(Robot):
    """Put it before the follower's class, whose calibration, cameras and limits stay as they are."""

    def __init__(self, config: Any, settings: Settings | None = None) -> None:
        self._settings: Settings = settings or config.cmac
        self._lock = threading.RLock()  # Of the bus, which the alarm uses too.
        self._running: tuple[Loop, Alarm] | None = None
        self._observed: tuple[float, Values] = -np.inf, {}
        super().__init__(config)
        mark(self)

    def connect(self, calibrate: bool = True) -> None:
        super().connect(calibrate)
        if calibrate:  # Otherwise a calibration may follow, and the first action starts the model.
            try:
                self._start()
            except BaseException:
                super().disconnect()
                raise

    def calibrate(self) -> None:
        was_running = self._running is not None
        self._stop()
        super().calibrate()
        if was_running:
            self._start()

    def get_observation(self) -> Values:
        with self._lock:
            now, observation = time.perf_counter(), super().get_observation()
            self._observed = now, {key: observation[key] for key in self.action_features}
        return dict(observation)

    def send_action(self, action: Values) -> Values:
        """Return the action without the offsets, so that it can be recorded, or sent again to hold a pose."""
        if self.is_connected and not self._running:
            self._start()
        with self._lock:
            if not self._running:
                return dict(super().send_action(action))  # It raises LeRobot's own error.
            (loop, alarm), now = self._running, time.perf_counter()
            keys = loop.arm.keys
            target = np.array([float(action.get(key, np.nan)) for key in keys])
            if not np.isfinite(target).all():  # Some joints are left out, or LeRobot will refuse it.
                if not action.keys().isdisjoint(keys):
                    alarm.ring()
                return dict(super().send_action(action))
            position = self._position(keys, now)
            sent = super().send_action(action | _values(keys, loop.command(target, position, now)))
            loop.applied = np.array([sent[key] for key in keys])
            plain = _values(keys, loop.reachable(target, position))
            # A command leads the motion. If no other came, the arm would run on past its last target.
            alarm.set(now + loop.pace.pause_s, partial(self._settle, loop, sent | plain))
            return dict(sent | plain)

    def disconnect(self) -> None:
        try:
            self._stop()
        finally:
            super().disconnect()

    def _start(self) -> None:
        settings = self._settings
        arm = Arm(self, settings.gripper)
        host = Remote(arm, settings.server) if settings.server else Local(arm, self.calibration_dir, settings)
        self._running = Loop(arm, host, settings.smoothness), Alarm(self._lock)

    def _stop(self) -> None:
        if self._running:
            (loop, alarm), self._running = self._running, None
            alarm.close()
            loop.host.close()

    def _position(self, keys: list[str], now: float) -> Array:
        when, values = self._observed
        if now - when > _FRESH_S:
            values = {
                f"{name}.pos": q for name, q in self.bus.sync_read("Present_Position", num_retry=2).items()
            }
        return np.array([values[key] for key in keys], float)

    def _settle(self, loop: Loop, action: Values) -> None:
        loop.interrupt()
        super().send_action(action)


def _values(keys: list[str], numbers: Array) -> Values:
    return dict(zip(keys, numbers.tolist(), strict=True))
