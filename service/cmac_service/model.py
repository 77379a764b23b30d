"""A model and its three verbs."""

import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadFile, BadSpec, Frozen
from cmac_service.control.loop import Loop
from cmac_service.kernels.jit import compile_all
from cmac_service.network.network import Network
from cmac_service.spec import Spec, SpecSource, load_spec, parse_spec
from cmac_service.storage import modelfile

Floats = NDArray[np.float64]


class Prediction(NamedTuple):
    y: Floats
    variance: Floats  # xᵀPx: each output's variance, as a multiple of that of its targets' noise.
    familiarity: Floats  # From 0, where no sample has been, to 1.


class Model:
    """A CMAC that learns online. Call it from one thread at a time.

    `spec` is a dict, JSON or TOML text, or a file. A large model learns on up to `threads` cores.
    """

    def __init__(self, spec: SpecSource, *, threads: int | None = None) -> None:
        self.spec = load_spec(spec)
        compile_all()  # Now, so that no tick of a control loop waits for it.
        self.network = Network(self.spec, threads)
        self.loop = Loop(self.spec, self.network)

    @overload
    def predict(self, x: ArrayLike, *, confidence: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, x: ArrayLike, *, confidence: Literal[True]) -> Prediction: ...

    def predict(self, x: ArrayLike, *, confidence: bool = False) -> Floats | Prediction:
        """The output for one row or many. It never changes the model."""
        y = self.network.predict(x)[0]
        if not confidence:
            return y
        variance, familiarity = self.network.confidence(self.network.check_inputs(x))
        return (
            Prediction(y, variance, familiarity)
            if y.ndim == 2
            else Prediction(y, variance[0], familiarity[0])
        )

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn that `x` gives `y`: one row or many, all or none."""
        if self.loop.mode == "frozen":
            raise Frozen("the model is frozen; resume it to learn")
        self.network.update(x, y)

    def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike,
        velocity: ArrayLike,
        *,
        applied: ArrayLike | None = None,
        learn: bool = True,
    ) -> Floats:
        """One tick of feedback-error learning: return the feedforward to add to `feedback`, and learn.

        `velocity` is measured. `applied` is the total torque that was really applied on the tick before.
        `learn=False` keeps this tick out of learning, as in contact.
        """
        output: Floats = self.loop.tick(desired, feedback, velocity, applied=applied, learn=learn).output
        if (lessons := self.loop.take_lessons()) is not None:
            self.network.absorb(lessons)
        return output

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


def memory_needed(spec: Spec) -> int:
    """The most bytes that a model of this spec holds, once full. Nothing is allocated to find out."""
    return Network.memory_needed(spec)
