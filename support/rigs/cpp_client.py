"""Builds the C++ client, and gives it the Python client's interface."""

import ctypes
import functools
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from filelock import FileLock

from cmac_client.errors import error_class

SOURCE = Path(__file__).parents[1] / "cpp"
BUILDS = Path(__file__).parents[2] / "build" / "cpp"
STATES = "live", "holding", "fading", "off", "gravity"


class ToolsMissing(Exception):
    pass


@functools.cache
def build(kind="Debug", target="all"):
    """The folder that holds the bridge and the example. It is kept, so only changed sources compile."""
    if not shutil.which("cmake"):
        raise ToolsMissing("the C++ client needs cmake")
    folder = BUILDS / kind.lower()
    BUILDS.mkdir(parents=True, exist_ok=True)
    with FileLock(BUILDS / "lock"):
        options = [f"-DCMAKE_BUILD_TYPE={kind}", "-DCMAKE_CXX_FLAGS_DEBUG=-D_GLIBCXX_ASSERTIONS"]
        setup = subprocess.run(
            ["cmake", "-S", SOURCE, "-B", folder, *options], capture_output=True, text=True
        )
        if setup.returncode:
            raise ToolsMissing(
                f"the C++ client needs a compiler, Boost, OpenSSL and nlohmann-json:\n{setup.stderr}"
            )
        command = ["cmake", "--build", folder, "--target", target, "--parallel", "2"]
        made = subprocess.run(command, capture_output=True, text=True)
        assert made.returncode == 0, made.stderr
    return folder


def load(folder):
    # PyDLL keeps the GIL, so that other Python threads do not show up in a step's timing.
    bridge = ctypes.PyDLL(folder / "libbridge.so")
    for name in "evaluate", "status", "encode_step", "encode_claim", "decode_step_reply", "run_policy":
        getattr(bridge, name).restype = ctypes.c_char_p
    bridge.step.restype = ctypes.c_double
    bridge.waiting = ctypes.CDLL(folder / "libbridge.so")  # For calls that wait on a server in this process.
    bridge.waiting.open_model.restype = bridge.waiting.fetch_dynamics.restype = ctypes.c_char_p
    return bridge


def _call(function, **given):
    answer = json.loads(function(json.dumps(given, default=str).replace("NaN", "null").encode()))
    if "error" in answer:
        raise error_class(answer["error"]["code"])(answer["error"]["message"])
    return answer


def fetch_numbers(bridge, url, model, **options):
    """Those of `cmac::fetch_dynamics`."""
    return _call(bridge.waiting.fetch_dynamics, url=url, model=model, **options)["numbers"]


class CppDynamics:
    """Each call is made `repeat` times, and leaves its `seconds`. One that allocates or locks fails."""

    def __init__(self, bridge, numbers, repeat=1):
        self._bridge, self._numbers, self._repeat = bridge, list(numbers), repeat

    def gravity(self, q, payload=0):
        return self._evaluate("gravity", q, (), payload)

    def mass_matrix(self, q, payload=0):
        return self._evaluate("mass_matrix", q, (), payload).reshape(len(q), -1)

    def coriolis(self, q, v, payload=0):
        return self._evaluate("coriolis", q, v, payload)

    def friction(self, v, payload=0):
        return self._evaluate("friction", (), v, payload)

    def torque(self, q, v, a, payload=0):
        return self._evaluate("torque", q, v, payload, a)

    def guide(self, q, v, payload=0):
        return self._evaluate("guide", q, v, payload)

    def _evaluate(self, method, q, v, payload, a=()):
        state = {"q": [*map(float, q)], "v": [*map(float, v)], "a": [*map(float, a)], "payload": payload}
        answer = _call(
            self._bridge.evaluate, numbers=self._numbers, method=method, repeat=self._repeat, **state
        )
        assert answer["allocations"] == answer["locks"] == 0
        self.seconds = answer["seconds"]
        return np.array(answer["result"])


class CppRealtime:
    def __init__(self, bridge, url, model, **options):
        opened = _call(bridge.waiting.open_model, url=url, model=model, **options)
        self._bridge = bridge
        self._handle = ctypes.c_void_p(opened["handle"])
        self._outputs = len(opened["outputs"])
        self.seconds = 0.0  # Inside the last step, by the C++ clock.

    def step(
        self,
        desired,
        feedback=(),
        velocity=(),
        *,
        position=(),
        payload=None,
        applied=(),
        ahead=(),
        lead=1,
        elapsed=1,
        learn=True,
    ):
        parts = desired, feedback, velocity, applied, ahead, position, () if payload is None else [payload]
        values, output = np.concatenate(parts, dtype=float), np.empty(self._outputs)
        sizes = (ctypes.c_size_t * len(parts))(*map(len, parts))
        self.seconds = self._bridge.step(
            self._handle, values.ctypes, sizes, lead, elapsed, learn, output.ctypes
        )
        return output

    def restart(self):
        self._bridge.restart(self._handle)

    def status(self):
        status = SimpleNamespace(**json.loads(self._bridge.status(self._handle)))
        status.state = STATES[status.state]
        status.error = error_class(status.error)() if status.error else None
        return status

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._bridge.waiting.close_model(self._handle)
