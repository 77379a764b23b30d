"""One control loop: each tick gets a feedforward, and leaves lessons for the network."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from cmac_client.errors import NotFinite, Unsupported, WrongShape
from cmac_service.spec.control import lacking_for_step


class Tick(NamedTuple):
    output: Any
    flags: int


class Loop:
    def __init__(self, spec: Any, network: Any) -> None:
        self.spec, self.network = spec, network
        self.mode = "learning"
        self.reason: str | None = None
        self._lacking = lacking_for_step(spec.control, spec.outputs)
        self._lessons: list[Any] = []
        self.begin()
        if not self._lacking:
            names = [column.name for column in spec.inputs]
            self._speeds = [names.index(name) for name in spec.control.velocities]
            self._mass = np.square(spec.control.kd) / (4 * np.array(spec.control.kp))
            self._dt = 1 / spec.control.rate_hz
            self._span = 2 * max(1, round(0.01 / self._dt))
            self._limit = np.array([output.limit for output in spec.outputs])
            self._step = np.array([output.rate_limit for output in spec.outputs]) * self._dt

    def begin(self) -> None:
        self._window: deque[Any] = deque()
        self._output = self._observer = self._feedback = np.zeros(len(self.spec.outputs))
        self._desired = np.zeros(len(self.spec.inputs))

    def tick(self, desired: Any, feedback: Any, velocity: Any, *, number: int | None = None,
             applied: Any = None, used: Any = None, ahead: Any = None, lead: int = 0,
             learn: bool = True) -> Tick:  # fmt: skip
        if self._lacking:
            raise Unsupported(f"step needs {'; '.join(self._lacking)}")
        desired, feedback, velocity = (np.array(row, float) for row in (desired, feedback, velocity))
        if feedback.shape != self._output.shape or velocity.shape != self._output.shape:
            raise WrongShape(f"feedback and velocity need {len(self._output)} numbers each")
        if not np.isfinite(feedback + velocity).all():
            raise NotFinite("feedback and velocity must be finite")
        model, clamped = self.network.predict(desired)
        target = model if ahead is None else self.network.predict(ahead)[0]
        learn = learn and self.mode != "frozen"
        wanted = np.clip((target + self._observer) * (self.mode != "shadow"), -self._limit, self._limit)
        self._output = np.clip(wanted, self._output - self._step, self._output + self._step)
        self._desired, self._feedback = desired, feedback
        total = feedback + (self._output if used is None else used)
        self._window.append((desired, total, desired[self._speeds] - velocity, model))
        if not learn:
            self._window.clear()
        if len(self._window) > self._span:
            middle = self._window[self._span // 2]
            change = self._window[-1][2] - self._window.popleft()[2]
            y = np.mean([row[1] for row in self._window], 0) + self._mass * change / (self._span * self._dt)
            self._observer = self._observer + self._dt / 0.03 * (y - middle[3] - self._observer)
            self._lessons.append(np.concatenate([middle[0], y, [1, self._dt / 0.03, self._dt / 30]]))
        flags = bool(clamped) + 4 * (not learn) + {"frozen": 8, "shadow": 16}.get(self.mode, 0)
        return Tick(self._output.copy(), flags)

    def take_lessons(self) -> Any:
        lessons, self._lessons = self._lessons, []
        return np.array(lessons) if lessons else None

    def disturb(self) -> None:
        self._window.clear()

    def freeze(self) -> None:
        self.mode = "frozen"

    def resume(self) -> None:
        self.mode = "learning"

    def shadow(self) -> None:
        self.mode = "shadow"

    def status(self) -> dict[str, Any]:
        return {"mode": self.mode, "reason": self.reason}

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, self.status()

    def load(self, arrays: Any, meta: Any) -> None:
        self.mode, self.reason = meta["mode"], meta["reason"]

    def recent(self) -> tuple[Any, Any, Any, Any]:
        return self._desired, self._output, self._feedback, self._observer
