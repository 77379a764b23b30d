"""A model and its three verbs."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadFile, BadInput, BadSpec, Frozen
from cmac_client.prediction import Prediction
from cmac_client.wire import Step
from cmac_service.control.loop import Loop, Mode, Tick
from cmac_service.kernels.jit import compile_all
from cmac_service.network.choice import build_network, memory_needed
from cmac_service.network.network import Network
from cmac_service.spec import SpecSource, load_spec, parse_spec
from cmac_service.storage import modelfile

__all__ = ["Mode", "Model", "Prediction", "Tick", "memory_needed"]

Floats = NDArray[np.float64]


class Model:
    """A CMAC that learns online. Call it from one thread at a time.

    `spec` is a dict, JSON or TOML text, or a file. A large model learns on up to `threads` cores.
    With `mode="shadow"`, `step` learns and returns zeros until `resume`.
    """

    def __init__(self, spec: SpecSource, *, threads: int | None = None, mode: str = "learning") -> None:
        if mode not in ("learning", "shadow"):
            raise BadInput(f"a new model's mode is 'learning' or 'shadow', got {mode!r:.40}")
        self.spec = load_spec(spec)
        compile_all()  # Now, so that no tick of a control loop waits for it.
        self.network = build_network(self.spec, threads)
        self.loop = Loop(self.spec, self.network)
        if mode == "shadow":
            self.shadow()

    @property
    def mode(self) -> Mode:
        """`learning`, `frozen`, `shadow` or `tripped`."""
        return self.loop.mode

    @property
    def reason(self) -> str | None:
        """Why the output is off, and what to do about it."""
        return self.loop.reason

    @property
    def samples(self) -> int:
        """How many samples the model has learned."""
        return self.network.samples

    @overload
    def predict(
        self,
        x: ArrayLike,
        *,
        confidence: Literal[False] = False,
        dt: float | None = None,
        payload: float | None = None,
    ) -> Floats: ...
    @overload
    def predict(
        self,
        x: ArrayLike,
        *,
        confidence: Literal[True],
        dt: float | None = None,
        payload: float | None = None,
    ) -> Prediction: ...

    def predict(
        self, x: ArrayLike, *, confidence: bool = False, dt: float | None = None, payload: float | None = None
    ) -> Floats | Prediction:
        """The output for one row or many. It never changes the model.

        `dt` says that the rows follow one another, so many seconds apart. `payload` is in kg.
        """
        y = self.network.predict(x, dt=dt, payload=payload)[0]
        if not confidence:
            return y
        variance, familiarity = self.network.confidence(x, dt=dt, payload=payload)
        deviation = self.deviation(x, dt=dt, payload=payload)
        return Prediction.of(y, variance, familiarity, deviation)

    def identified(self) -> dict[str, Any] | None:
        """An arm's masses in kg, its friction and its payload, with deviations. None for other models."""
        return self.network.identified()

    def weigh(self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None) -> dict[str, Any] | None:
        """The payload, in kg and m, that best explains what the model misses on these rows.

        It changes nothing. Without geometry it is None.
        """
        return self.network.weigh(x, y, dt=dt)

    def update(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: float | None = None
    ) -> None:
        """Learn that `x` gives `y`: one row or many, all or none. `dt` and `payload` are as in `predict`."""
        if self.mode == "frozen":
            raise Frozen("the model is frozen; resume it to learn")
        self.learn_rows(x, y, dt=dt, payload=payload)

    def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        *,
        position: ArrayLike | None = None,
        payload: float | None = None,
        applied: ArrayLike | None = None,
        learn: bool = True,
        elapsed: int = 1,
    ) -> Floats:
        """One tick of feedback-error learning: return the feedforward to add to `feedback`, and learn.

        `velocity` and `position` are measured. `payload` is the mass now carried, in kg. `applied` is the
        total torque that was really applied on the tick before. `learn=False` keeps this tick out of
        learning. `elapsed` counts the ticks since the last call.
        """
        tick = self.loop.tick(desired, feedback, velocity, applied=applied, learn=learn, elapsed=elapsed)
        if (samples := self.take_samples()) is not None:
            self.learn(samples)
        return tick.output

    def restart(self) -> None:
        """Begin a new run, as after a pause: the output starts from zero. What was learned stays."""
        self.loop.begin()

    # A server splits the verbs over threads. One thread ticks, one learns, and any may recall and check.

    def recall(
        self, x: ArrayLike, *, dt: float | None = None, payload: float | None = None, alone: bool = False
    ) -> tuple[Floats, int]:
        """`predict`, with the number of clamped rows. `alone` spares the other cores."""
        return self.network.predict(x, alone, dt=dt, payload=payload)

    def check_inputs(self, x: ArrayLike) -> Floats:
        """`x` as a matrix, or the error that `predict` would raise."""
        return self.network.check_inputs(x)

    def check_samples(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """`x` and `y` as matrices, or the error that `update` would raise."""
        return self.network.check_samples(x, y)

    def confidence(
        self, x: Floats, *, dt: float | None = None, payload: float | None = None
    ) -> tuple[Floats, Floats]:
        """The variance and the familiarity of each row. For the thread that learns."""
        return self.network.confidence(x, dt=dt, payload=payload)

    def deviation(self, x: ArrayLike, *, dt: float | None = None, payload: float | None = None) -> Floats:
        """The expected error of each output at each row, in its unit. For the thread that learns."""
        return self.network.deviation(x, dt=dt, payload=payload)

    @property
    def most_row_s(self) -> float:
        """A pessimistic estimate of the seconds that learning one row takes."""
        return self.network.most_row_s

    def copy(self) -> Self:
        """A model with an exact copy of the network, for `learn_rows` alone. For the thread that learns."""
        twin = copy.copy(self)
        twin.network = self.network.copy()
        return twin

    def adopt(self, twin: Self) -> None:
        """Take over what a `copy` has learned. Other threads may tick and recall meanwhile."""
        self.network.adopt(twin.network)

    def abandon(self) -> None:
        """From any thread: make a `copy`'s running `learn_rows` raise `Abandoned`."""
        self.network.abandon()

    def learn_rows(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: float | None = None
    ) -> int:
        """`update` for rows accepted earlier, whatever the mode is now. Returns how many were clamped."""
        return self.network.update(x, y, dt=dt, payload=payload)

    def tick(self, step: Step) -> Tick:
        """The answering half of `step`. It only reads the weights, and a refusal leaves no trace."""
        return _tick(self.loop, step)

    def check_step(self, step: Step) -> None:
        """Raise what `tick` would raise, and change nothing."""
        _tick(Loop(self.spec, self.network), step)

    def take_samples(self) -> Floats | None:
        """The rows for `learn` that ticks have made since the last call. For the thread that ticks."""
        return self.loop.take_lessons()

    @property
    def sample_width(self) -> int:
        """The numbers in a row of `take_samples`."""
        return len(self.spec.inputs) + len(self.spec.outputs) + 3

    def learn(self, samples: Floats) -> None:
        """The learning half of `step`. The same rows in the same batches give the same weights."""
        if isinstance(self.network, Network):
            self.network.absorb(samples)
            return
        x, y, weight, cap, decay = np.hsplit(
            samples, np.cumsum([len(self.spec.inputs), len(self.spec.outputs), 1, 1])
        )
        weights = np.repeat(weight, y.shape[1], axis=1) * 100
        self.network.learn(np.hstack([self.network.full_rows(x), y, weights, cap, decay / 100, 0 * decay]))

    def recent(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The last tick's desired state, feedforward, feedback, and the torque that the model misses."""
        return self.loop.recent()

    def mode_state(self) -> Any:
        """The mode and its reason as JSON data, for `restore_mode`."""
        return [self.mode, self.reason]

    def restore_mode(self, state: Any) -> None:
        """Go back to a `mode_state` of this or an earlier format. Anything else raises `BadFile`."""
        if not isinstance(state, list) or len(state) != 2:
            raise BadFile("a record holds no mode")
        if state[0] not in get_args(Mode) or not isinstance(state[1], str | None):
            raise BadFile("a record holds an unknown mode")
        self.loop.mode, self.loop.reason = state

    def take_over(self, running: "Model") -> None:
        """Replace a model of the same spec in its loop, as in a rollback. It may be called again.

        The weights and the adapted state are this model's. The mode, the counts and the output go on.
        """
        self.loop.take_over(running.loop)

    def freeze(self) -> None:
        """Stop learning. The output stays on if it was on, and off if it was off."""
        self.loop.freeze()

    def shadow(self) -> None:
        """Learn, and let `step` output nothing."""
        self.loop.shadow()

    def resume(self) -> None:
        """Learn and output again, after `freeze`, `shadow` or the guard."""
        self.loop.resume()

    def reset(self) -> None:
        """Forget all that was learned."""
        self.network.reset()
        self.loop.disturb()

    def status(self) -> dict[str, Any]:
        return self.network.status() | self.loop.status()

    def save(self, path: str | os.PathLike[str]) -> None:
        modelfile.write(path, *self.state())

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, threads: int | None = None) -> Self:
        return cls.from_state(*modelfile.read(path), threads=threads)

    def state(self) -> tuple[modelfile.Arrays, modelfile.Meta]:
        """Copies of all that the model needs to go on."""
        arrays, loop = self.loop.state()
        meta = {"spec": self.spec.model_dump(mode="json"), "samples": self.network.samples, "loop": loop}
        return self.network.state() | arrays, meta

    @classmethod
    def from_state(
        cls, arrays: Mapping[str, NDArray[Any]], meta: Mapping[str, Any], threads: int | None = None
    ) -> Self:
        if not all(isinstance(meta.get(key), dict) for key in ("spec", "loop")):
            raise BadFile("the stored model lacks its spec or the state of its loop")
        try:
            model = cls(parse_spec(meta["spec"]), threads=threads)
        except BadSpec as error:
            raise BadFile(f"the stored spec is not valid: {error}") from None
        model.network.load(arrays)
        model.loop.load(arrays, meta["loop"])
        return model


def _tick(loop: Loop, step: Step) -> Tick:
    return loop.tick(
        step.desired,
        step.feedback,
        step.velocity,
        number=step.tick,
        applied=step.applied,
        used=step.used,
        ahead=step.ahead,
        lead=step.lead,
        learn=step.learn,
        elapsed=step.elapsed,
    )
