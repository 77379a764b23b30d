"""Kernels' caches, and the checks that a test run can turn on."""

import os
import subprocess
import sys

import numpy as np
import pytest

from cmac_service import Model
from cmac_service.arm import estimate, rows, signals
from cmac_service.kernels import jit
from cmac_service.learners.inverse_qr import passes, sweep
from cmac_service.terms import activation, recall

OVERRUNS = """
import numpy as np, pytest
from cmac_service.kernels.jit import Vector, kernel
from cmac_service.kernels.simd import simd_sum, load8

@kernel
def read(values: Vector, index: int, first: int) -> float:
    return values[index] + simd_sum(load8(values, first))

assert read(np.ones(9), 8, 1) == 9
for places in ((9, 0), (0, 2), (0, -1)):
    with pytest.raises(IndexError):
        read(np.ones(9), *places)
with pytest.raises(TypeError):
    read(np.ones(18)[::2], 0, 0)
"""
LIKE_PYTHON = """
from typing import NamedTuple
import numpy as np
from cmac_service.kernels.jit import Indices, Matrix, Vector, kernel

class Inside(NamedTuple):
    places: Indices
    values: Matrix

class Outside(NamedTuple):
    found: Vector
    inside: Inside

def probe(given: Outside, row: int, number: float) -> int:
    values, found = given.inside.values, given.found
    found[0], found[1] = values[row, given.inside.places[-1]], values[row][-2]
    found[2], found[3] = min(number, row, 0.5), max(row, number)
    found[-1] = int(values[row, 0] - 0.5) + len(values[row]) + values[1:].size
    return values.size

inside, compiled = Inside(np.array([0, -1], np.int32), np.arange(12.0).reshape(3, 4) - 5), kernel(probe)
for row, number in ((0, 0.25), (-1, np.nan), (2, 7.5)):
    ours, python = Outside(np.zeros(5), inside), Outside(np.zeros(5), inside)
    assert compiled(ours, row, number) == probe(python, row, number)
    np.testing.assert_array_equal(ours.found, python.found)
"""
BY_HELPERS = """
import numpy as np
from cmac_service.kernels import building, jit
from cmac_service.network.checks import are_within

jit.KernelCompiler = jit.NoCompiler
building.compile_all(without=("arm", "control", "learners", "terms"))
assert [are_within(np.full((1, 1), value), np.ones(1), 3.0) for value in (2.0, 4.0)] == [True, False]
"""
NONE_LATE = """
import sys
import numpy as np
from cmac_service import Model
from cmac_service.kernels import jit

command = sys.argv[1]
joint = {"name": "j", "position": [-1, 1], "velocity": 3, "acceleration": 9}
joint |= {"torque": 30, "kp": 400, "kd": 40} if command == "torque" else {}
model = Model({"arm": {"rate_hz": 100, "command": command, "joints": [joint]}})
jit.numba = None  # Loading a kernel now fails.
for t in np.arange(300) / 100:
    q, v = np.sin([t]) / 2, np.cos([t]) / 2
    model.step(np.r_[q, v, -q], *([q, v] if command == "torque" else []), position=q)
assert model.status()["samples"]
"""


@pytest.mark.parametrize(
    ("user", "holder", "constant"),
    [
        (passes, sweep, "PANEL"),
        (recall, activation, "MAX_FACTORS"),
        (estimate, recall, "MAX_MAGNITUDE"),
        (rows, signals, "COS"),
    ],
)
def test_a_cache_is_renamed_when_an_imported_constant_changes(monkeypatch, user, holder, constant):
    before = jit._digest(user.__name__)
    monkeypatch.setattr(holder, constant, 2 * getattr(holder, constant))
    monkeypatch.setattr(jit, "_digest", jit._digest.__wrapped__)
    assert jit._digest(user.__name__) != before


def test_checked_kernels_raise_on_a_wrong_index_or_layout(tmp_path):
    (script := tmp_path / "overruns.py").write_text(OVERRUNS)
    subprocess.run(
        [sys.executable, script], env=os.environ | {"CMAC_CHECK_KERNELS": "1"}, check=True, timeout=120
    )


def test_a_kernel_reads_tuples_and_indices_as_python_does(tmp_path):
    (script := tmp_path / "like_python.py").write_text(LIKE_PYTHON)
    subprocess.run([sys.executable, script], check=True, timeout=120)


@pytest.mark.parametrize(("rows", "batch"), [(300, 300), (1000, 50), (400, 1)])
def test_the_residual_and_the_band_are_near_the_true_error(rows, batch):
    spec = {"inputs": [{"name": name, "min": -1, "max": 1} for name in "ab"], "outputs": [{"name": "y"}]}
    model, random = Model(spec), np.random.default_rng(0)
    x = random.uniform(-1, 1, (rows + 2000, 2))
    y = np.sin(3 * x[:, :1]) * x[:, 1:] + 0.05 * random.normal(size=(len(x), 1))
    for first in range(0, rows, batch):
        model.update(x[first : first + batch], y[first : first + batch])
    found = model.predict(x[rows:], confidence=True)
    true = np.sqrt(np.mean((found.y - y[rows:]) ** 2))
    assert true / 2 < model.status()["residual"] < 2 * true
    assert true / 2.5 < np.sqrt(np.mean(found.deviation**2)) < 2.5 * true


def test_helpers_fill_the_cache_and_the_caller_compiles_nothing(tmp_path):
    subprocess.run(
        [sys.executable, "-c", BY_HELPERS],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        check=True,
        timeout=300,
    )
    assert list(tmp_path.rglob("checks.are_within*.nbc"))


@pytest.mark.parametrize("command", ["torque", "position"])
def test_a_new_model_has_loaded_all_that_its_loop_calls(command):
    subprocess.run([sys.executable, "-c", NONE_LATE, command], check=True, timeout=300)
