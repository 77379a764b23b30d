"""A model and its three verbs."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadFile, BadInput, BadSpec, Frozen
from cmac_client.prediction import Prediction
from cmac_client.wire import Step
from cmac_service.control.controller import Controller, Tick
from cmac_service.control.modes import Mode, restored
from cmac_service.control.servo_log import log_samples
from cmac_service.network.choice import build_network, load_kernels, memory_needed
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
        load_kernels(self.spec)
        self.network = build_network(self.spec, threads)
        self._controller = Controller(self.spec, self.network)
        if mode == "shadow":
            self.shadow()

    @property
    def mode(self) -> Mode:
        """`learning`, `frozen`, `shadow` or `tripped`."""
        return self._controller.modes.state.mode

    @property
    def output_on(self) -> bool:
        """Whether the mode lets `step` return anything but zero."""
        return self._controller.modes.state.output_on

    @property
    def reason(self) -> str | None:
        """Why the output is off, and what to do about it."""
        return self._controller.modes.reason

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

        `velocity` and `position` are measured, in the spec's units. `payload` is the mass now carried, in kg;
        it holds until another is given, or the run restarts. `applied` is the total torque that really acted
        on the tick before. `learn=False` keeps this tick out of learning. `elapsed` counts the ticks since
        the last call, and a pause of over 0.25 s is a `restart`.

        With position commands, give `position` alone, and add the result to the desired position.
        """
        controller = self._controller
        controller.tick(desired, (feedback, velocity, position, applied, None), payload, learn, elapsed)
        if (samples := controller.take_samples()) is not None:
            self.network.learn(samples)
        return controller.output()

    def restart(self) -> None:
        """Begin a new run, as after a pause: the output starts from zero. What was learned stays."""
        self._controller.restart()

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

    def update_bytes(self, rows: int) -> int:
        """The most working memory that one `update` of so many rows takes, beside the rows and the model."""
        return self.network.update_bytes(rows)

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

    def learn_commands(self, stretches: list[tuple[Floats, Floats]], dt: float) -> None:
        """Learn as `step` would from pairs of commanded and measured positions, with rows `dt` s apart."""
        if self.spec.arm is None or self.spec.arm.command != "position":
            raise BadInput("only a model with `arm.command = 'position'` learns from commanded positions")
        for sample in log_samples(self.spec.arm, self.network, stretches, dt):
            self.network.learn(sample)

    def learn_format_1(self, x: ArrayLike, y: ArrayLike) -> None:
        """Repeat an `update` from a journal of format 1, bit for bit as it was first learned."""
        if not isinstance(self.network, Network):
            raise BadFile("a journal of format 1 cannot belong to this model")
        self.network.update(x, y, scored=False)

    def tick(self, step: Step) -> Tick:
        """The answering half of `step`. It only reads the weights, and a refusal leaves no trace."""
        flags = self._tick(step, check_only=False)
        return Tick(self._controller.output(), flags, self._controller.outside_torque())

    def check_step(self, step: Step) -> None:
        """Raise what `tick` would raise, and change nothing."""
        self._tick(step, check_only=True)

    def take_samples(self) -> Floats | None:
        """The rows for `learn` that ticks have made since the last call. For the thread that ticks."""
        return self._controller.take_samples()

    @property
    def sample_width(self) -> int:
        """The numbers in a row of `take_samples`."""
        return self.network.sample_width

    def learn(self, samples: Floats) -> None:
        """The learning half of `step`. The same rows in the same batches give the same weights."""
        format_1_width = len(self.spec.inputs) + len(self.spec.outputs) + 3
        if isinstance(self.network, Network) and samples.shape[-1] == format_1_width:
            self.network.absorb(samples)
        else:
            self.network.learn(samples)

    def recent(self) -> Floats:
        """The last tick as one vector, which the next tick overwrites. What was not given is NaN."""
        return self._controller.recent()

    @property
    def recent_fields(self) -> dict[str, slice]:
        """Where `recent` has the desired state, each signal of all joints, the flags and the tick's count."""
        return self._controller.fields

    def mode_state(self) -> dict[str, Any]:
        """The mode and a trip's message as JSON data, for `restore_mode`."""
        return self._controller.modes.stored()

    def restore_mode(self, state: Any) -> None:
        """Go back to a `mode_state` of this or an earlier format. Anything else raises `BadFile`."""
        self._controller.modes = restored(state)

    def take_over(self, running: "Model") -> None:
        """Replace a model of the same spec in its loop, as in a rollback. It may be called again.

        The weights and the adapted state are this model's. The mode, the counts and the output go on.
        """
        self._controller.take_over(running._controller)

    def freeze(self) -> None:
        """Stop learning. The output stays on if it was on, and off if it was off."""
        self._controller.switch("freeze")

    def shadow(self) -> None:
        """Learn, and let `step` output nothing."""
        self._controller.switch("shadow")

    def resume(self) -> None:
        """Learn and output again, after `freeze`, `shadow` or a trip."""
        self._controller.switch("resume")

    def reset(self) -> None:
        """Forget all that was learned."""
        self.network.reset()
        running, self._controller = self._controller, Controller(self.spec, self.network)
        self._controller.take_over(running)

    def status(self) -> dict[str, Any]:
        """Counts, errors, the mode and contact, as JSON data. Any thread may call it."""
        return self.network.status() | self._controller.status()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, all or nothing."""
        modelfile.write(path, *self.state())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, threads: int | None = None, contact: str | None = None
    ) -> Self:
        """Read a model that `save` or a server wrote. `contact`, "yield" or "resist", replaces its spec's."""
        arrays, meta = modelfile.read(path)
        if contact is not None:
            if contact not in ("yield", "resist"):
                raise BadInput(f"contact is 'yield' or 'resist', got {contact!r:.40}")
            spec = meta.get("spec")
            if not isinstance(spec, dict) or not isinstance(spec.get("control"), dict):
                raise BadInput("`contact` needs a model that can step, and this one's spec has no `control`")
            parts = {
                key: spec[key] | {"contact": contact}
                for key in ("arm", "control")
                if isinstance(spec.get(key), dict)
            }
            meta = {**meta, "spec": spec | parts}
        return cls.from_state(arrays, meta, threads)

    def state(self) -> tuple[modelfile.Arrays, modelfile.Meta]:
        """Copies of all that the model needs to go on."""
        arrays, loop = self._controller.state(), self.mode_state()
        meta = {"spec": self.spec.model_dump(mode="json"), "samples": self.network.samples, "loop": loop}
        return self.network.state() | arrays, meta

    @classmethod
    def from_state(
        cls, arrays: Mapping[str, NDArray[Any]], meta: Mapping[str, Any], threads: int | None = None
    ) -> Self:
        """The model whose `state` this is."""
        if not all(isinstance(meta.get(key), dict) for key in ("spec", "loop")):
            raise BadFile("the stored model lacks its spec or the state of its loop")
        try:
            model = cls(parse_spec(meta["spec"]), threads=threads)
        except BadSpec as error:
            raise BadFile(f"the stored spec is not valid: {error}") from None
        model.network.load(arrays)
        model._controller.load(arrays)
        model.restore_mode(meta["loop"])
        return model

    def _tick(self, step: Step, check_only: bool) -> int:
        signals = step.feedback, step.velocity, step.position, step.applied, step.used
        timing = step.elapsed, step.tick, step.ahead, step.lead
        return self._controller.tick(step.desired, signals, step.payload, step.learn, *timing, check_only)
