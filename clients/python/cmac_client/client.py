"""The entry point: a server's models, and the ways to stream to one."""

import os
import time
from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from cmac_client.async_stream import AsyncStream
from cmac_client.calls import checked_elapsed, numbers, scalar
from cmac_client.dynamics import Dynamics
from cmac_client.endpoint import Endpoint
from cmac_client.errors import BadInput, ConnectionLost, NotFinite, NotReady, Timeout
from cmac_client.policy import FADE_S, HOLD_S
from cmac_client.prediction import Prediction
from cmac_client.realtime import Realtime
from cmac_client.rest import Json, Rest
from cmac_client.snapshots import FilePath, SnapshotCalls
from cmac_client.specs import SpecSource, spec_body
from cmac_client.stream import Stream
from cmac_client.wire import Array


class Client(SnapshotCalls):
    """One server. Making a client connects to nothing, and threads and forks may share one.

    `token` defaults to the environment's CMAC_TOKEN. `timeout` bounds every wait, in seconds.
    `ca_file` is the authority to trust for an https:// URL, in place of the system's.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        timeout: float = 30.0,
        ca_file: FilePath | None = None,
    ):
        token = os.environ.get("CMAC_TOKEN") if token is None else token
        self._endpoint = Endpoint(url, token, timeout, ca_file)
        self._rest = Rest(self._endpoint)
        self.url = self._endpoint.url

    # Streams

    def stream(self, name: str, *, timeout: float | None = None) -> Stream:
        """The three verbs, blocking and in order: for simulation and slow loops."""
        return Stream(self._endpoint, name, self._endpoint.timeout if timeout is None else timeout)

    def async_stream(self, name: str, *, timeout: float | None = None) -> AsyncStream:
        """The same verbs to await, in `async with`."""
        return AsyncStream(lambda: self.stream(name, timeout=timeout))

    def realtime(
        self,
        name: str,
        *,
        joints: Sequence[str] | None = None,
        rate_hz: float | None = None,
        limit: ArrayLike | None = None,
        rate_limit: ArrayLike | None = None,
        total_rate_limit: ArrayLike | None = None,
        hold_s: float = HOLD_S,
        fade_s: float = FADE_S,
    ) -> Realtime:
        """A `step` that never waits: for hardware.

        `joints` (in order) and `rate_hz` are checked against the model. `limit` (Nm, or rad for position
        commands) and `rate_limit` (the same a second) tighten the model's own; `total_rate_limit` does so for
        feedback plus feedforward. A late reply is held for `hold_s` seconds, and then fades over `fade_s`:
        to the learned gravity for an arm with torque commands, and otherwise to zero.
        """
        limits = limit, rate_limit, total_rate_limit
        return Realtime(self._endpoint, name, joints, rate_hz, *limits, hold_s, fade_s)

    # The three verbs over HTTP

    @overload
    def predict(
        self,
        name: str,
        x: ArrayLike,
        *,
        confidence: Literal[False] = False,
        dt: float | None = None,
        payload: float | None = None,
    ) -> Array: ...
    @overload
    def predict(
        self,
        name: str,
        x: ArrayLike,
        *,
        confidence: Literal[True],
        dt: float | None = None,
        payload: float | None = None,
    ) -> Prediction: ...
    def predict(
        self,
        name: str,
        x: ArrayLike,
        *,
        confidence: bool = False,
        dt: float | None = None,
        payload: float | None = None,
    ) -> Array | Prediction:
        """As `Model.predict`. It reflects every update acknowledged before it."""
        asked = {"confidence": True, "deviation": True} if confidence else {}
        reply = self._rest.model("POST", name, "predict", body=_finite(x=x, dt=dt, payload=payload) | asked)
        y = np.array(reply["y"], float)
        if not confidence:
            return y
        parts = (np.array(reply[key], float, ndmin=1) for key in ("variance", "familiarity", "deviation"))
        return Prediction.of(y, *parts)

    def update(
        self, name: str, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: float | None = None
    ) -> None:
        """As `Model.update`: one row or many, all or none."""
        self._rest.model("POST", name, "update", body=_finite(x=x, y=y, dt=dt, payload=payload))

    def step(
        self,
        name: str,
        desired: ArrayLike,
        feedback: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        *,
        position: ArrayLike | None = None,
        payload: float | None = None,
        applied: ArrayLike | None = None,
        learn: bool = True,
        elapsed: int = 1,
        restart: bool = False,
    ) -> Array:
        """As `Model.step`. With `restart`, this tick begins a new run, and its output starts from zero."""
        body = _finite(
            desired=desired,
            feedback=feedback,
            velocity=velocity,
            position=position,
            payload=payload,
            applied=applied,
        )
        body |= {"learn": bool(learn), "elapsed": checked_elapsed(elapsed), "restart": bool(restart)}
        return np.array(self._rest.model("POST", name, "step", body=body)["y"], float)

    # Models

    def models(self) -> list[Json]:
        """Each model's name and status."""
        return list(self._rest.json("GET", "/v1/models")["models"])

    def create(
        self, name: str, spec: SpecSource, *, mode: Literal["learning", "shadow"] | None = None
    ) -> Json:
        """From a dict, JSON or TOML text, or a file. With `mode="shadow"`, a new model's output starts off.

        Repeating the same spec is harmless. A different one raises `Conflict` and erases nothing.
        """
        return self._rest.model("PUT", name, body=spec_body(spec), mode=mode)

    def spec(self, name: str, *, expanded: bool = False) -> Json:
        """The spec as it was written. `expanded` adds every default, and all that `arm` implies."""
        return self._rest.model("GET", name, expanded="true" if expanded else None)

    def configure(self, name: str, spec: SpecSource | None = None, **settings: Any) -> Json:
        """As `Model.configure`. The checkpoints stay too. It raises `Busy` while a loop steps the model."""
        if spec is not None and settings:
            raise BadInput("give a whole spec or single settings, not both")
        return self._rest.model("PATCH", name, body=settings if spec is None else spec_body(spec))

    def status(self, name: str) -> Json:
        """The mode, the counts, the tracking error and the state of the model's files."""
        return self._rest.model("GET", name, "status")

    def parameters(self, name: str) -> Json:
        """An arm's identified masses (kg), friction (Nm, Nm s/rad) and payload, with their deviations."""
        return self._rest.model("GET", name, "parameters")

    def dynamics(self, name: str) -> Dynamics:
        """As `Model.dynamics`: a copy of the learned arm, which needs no server from then on."""
        reply = self._rest.model("GET", name, "dynamics")
        return Dynamics(reply["numbers"], reply["joints"])

    def commission(self, name: str) -> Json:
        """Whether the loop's last seconds show it `fit` to go live, and the `checks` that say why."""
        return self._rest.model("GET", name, "commissioning")

    def delete(self, name: str) -> None:
        """Delete the model and end its streams."""
        self._rest.model("DELETE", name)

    def recover(self, name: str, *, back: int = 1) -> Json:
        """Bring back a model that was deleted recently. `back=2` takes the last but one of that name."""
        return self._rest.model("POST", name, "recover", back=str(back))

    def freeze(self, name: str) -> Json:
        """Go on answering, and stop learning. A model in shadow mode stays silent."""
        return self._rest.model("POST", name, "freeze")

    def shadow(self, name: str) -> Json:
        """Go on learning, while `step` returns zero."""
        return self._rest.model("POST", name, "shadow")

    def resume(self, name: str, *, force: bool = False) -> Json:
        """Answer and learn, also after a trip. Unless forced, wrong wiring keeps a model in shadow mode."""
        return self._rest.model("POST", name, "resume", force="true" if force else None)

    def relearn(self, name: str) -> Json:
        """Say that the robot has changed and that nothing touches it: `step` learns what it now misses."""
        return self._rest.model("POST", name, "relearn")

    def reset(self, name: str) -> Json:
        """Forget everything learned."""
        return self._rest.model("POST", name, "reset")

    # The server

    def wait_ready(self, timeout: float = 60.0) -> None:
        """Wait for a server that is starting, for at most `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._rest.send("GET", "/readyz", timeout=max(0.01, deadline - time.monotonic()))
                return
            except (ConnectionLost, NotReady, Timeout) as error:
                if time.monotonic() > deadline:
                    raise Timeout(f"{self.url} was not ready within {timeout:g} s: {error}") from None
            time.sleep(0.05)

    def close(self) -> None:
        """Close the idle HTTP connections. Streams are closed on their own."""
        self._rest.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _finite(**arguments: Any) -> Json:
    """Those that are given. JSON has no way to write NaN or infinity, so they are refused here."""
    body: Json = {}
    for what, given in arguments.items():
        if given is not None:
            array = numbers(given, what)
            if not np.isfinite(array).all():
                raise NotFinite(f"{what} must be finite, but holds {array[~np.isfinite(array)][0]}")
            body[what] = scalar(given, what) if what in ("dt", "payload") else array
    return body
