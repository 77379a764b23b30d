"""An arm's own network on one thread, beside BLAS and Pinocchio, and large arms through a server."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pinocchio

from benchmarks.kernel import rivals
from benchmarks.kernel.race import print_table, race
from cmac_client import Client
from cmac_service import Model, arm_spec
from support.oracles import identification as sim
from support.plants.robots import random_urdf
from support.rigs.servers import Server

RATE_HZ, SERVED_S = 1000, 5
DENSE_WEIGHTS = 1000
# The joints of each limb, and the joint that it hangs from.
SHAPES = {
    "Seven joints": [(7, None)],
    "Two arms, 14 joints": [(7, None), (7, None)],
    "A tree of 29": [(6, None), (6, None), (3, None), (7, 14), (7, 14)],
    "A chain of 29": [(29, None)],
}


def chain(joints):
    """A made-up chain's spec, and Pinocchio's view of it."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "arm.urdf")).write_text(random_urdf(0, joints, ("revolute",), forks=0))
        spec = arm_spec(path)
        return spec, sim.oracle_of(path, spec)


def robot(limbs):
    spec, first = chain(sum(count for count, _ in limbs))[0], 0
    joints = spec["arm"]["joints"]
    for count, parent in limbs:
        joints[first]["link"]["parent"] = None if parent is None else joints[parent]["name"]
        first += count
    for joint in joints:
        joint.update(kp=900, kd=60)
    return sim.with_keys(spec, rate_hz=RATE_HZ)


def _warmed(spec):
    """A model that has visited its whole range, so that no part of its factor is still zero."""
    model, x = Model(spec, threads=1), sim.wander(spec, 0, 100, dt=0.05)
    y = sim.plain_friction(spec, x)
    model.update(x, y)
    return model, list(x), list(y)


def _sample(model, x, y):
    def learn(number):
        model.update(x[number % len(x)], y[number % len(x)])
        return model.predict(x[number % len(x)])

    return learn


def arm(rounds):
    random, (spec, oracle) = np.random.default_rng(0), chain(7)
    blas = rivals.blas_rls(np.eye(DENSE_WEIGHTS), np.zeros((DENSE_WEIGHTS, 7)), 0)
    rows = [
        rivals.Sample(x, np.arange(DENSE_WEIGHTS), x[:7]) for x in random.normal(size=(50, DENSE_WEIGHTS))
    ]
    model, x, y = _warmed(spec)
    states, predict = [np.split(row, 3) for row in x], model.predict
    times = race(
        {
            "BLAS RLS, 1,000 dense weights": lambda number: blas(rows[number % 50]),
            "With geometry": _sample(model, x, y),
            "Without geometry": _sample(*_warmed(sim.without_geometry(spec))),
            "Pinocchio's `rnea`": lambda k: pinocchio.rnea(oracle.model, oracle.data, *states[k % 2000]),
            "`predict`": lambda k: predict(x[k % 2000]),
        },
        rounds=rounds,
    )
    (*samples, rnea, ours), rival = times.items(), next(iter(times.values())).median
    header = ["Seven joints, one thread", "µs", "BLAS / this"]
    print_table(
        "`update` and `predict`", header, [[name, t, f"{rival / t.median:.1f}×"] for name, t in samples]
    )
    ratio = f"{ours[1].median / rnea[1].median:.2f}×"
    print_table("One row", [rnea[0], ours[0], "Ours / Pinocchio"], [[rnea[1], ours[1], ratio]])


def confidence(rounds):
    """The one projection that confidence needs is most of its time, so a second would show as 2×."""

    def row(title, spec):
        model, x, _ = _warmed(spec)
        x = np.array(x[:1000])
        rows = model.network.full_rows(x)
        contestants = {
            "confidence": lambda _: model.predict(x, confidence=True),
            "projection": lambda _: model.network.variances(rows),
        }
        whole, part = race(
            contestants, rounds=rounds, samples_per_call=dict.fromkeys(contestants, len(x))
        ).values()
        return [title, whole, part, f"{whole.median / part.median:.2f}×"]

    spec = chain(7)[0]
    rows = [row("With geometry", spec), row("Without geometry", sim.without_geometry(spec))]
    print_table(
        "1,000 rows, µs a row", ["Seven joints", "`predict(confidence=True)`", "xᵀPx alone", "Ratio"], rows
    )


def cold_start(_):
    """From `serve` to the answer to an arm's first `step`."""
    spec, zeros = robot(SHAPES["Seven joints"]), np.zeros(7)

    def seconds(cache):
        with tempfile.TemporaryDirectory() as data:
            start = time.perf_counter()
            with Server(data, env={"NUMBA_CACHE_DIR": cache}) as server, Client(server.url) as client:
                client.create("arm", spec)
                with client.stream("arm") as stream:
                    stream.step(np.zeros(21), zeros, zeros)
                    return f"{time.perf_counter() - start:.1f}"

    with tempfile.TemporaryDirectory() as cache:
        print_table("Seconds to a first `step`", ["Compiling", "Cached"], [[seconds(cache), seconds(cache)]])


def large_arms(rounds):
    """The arm never rests, and its feedback is the friction that the output has not yet taken over."""

    def measure(client, title, spec):
        start = time.thread_time()
        Model(spec)
        created, sample = time.thread_time() - start, race({0: _sample(*_warmed(spec))}, rounds=rounds)[0]
        x = sim.wander(spec, 1, SERVED_S, dt=1 / RATE_HZ)
        needed, velocity, output = sim.plain_friction(spec, x) / 10, np.hsplit(x, 3)[1], 0.0
        client.create("arm", spec)
        with client.stream("arm") as stream:
            start = time.monotonic()
            for tick in range(len(x)):
                time.sleep(max(0, start + tick / RATE_HZ - time.monotonic()))
                output = stream.step(x[tick], needed[tick] - output, velocity[tick])
            rate = len(x) / (time.monotonic() - start)
        status = client.status("arm")
        client.delete("arm")
        return [
            title,
            f"{1e3 * created:.0f}",
            sample,
            f"{rate:,.0f}",
            status["mode"],
            status["samples"],
            status["shed"],
        ]

    specs = {title: robot(limbs) for title, limbs in SHAPES.items()}
    specs["29 without geometry"] = sim.without_geometry(specs["A tree of 29"])
    header = ["Arm", "Creation, ms", "A sample, µs", "Ticks a second", "Mode", "Samples", "Shed"]
    with tempfile.TemporaryDirectory() as data, Server(data) as server, Client(server.url) as client:
        Model(specs["Seven joints"])  # Kernels load outside the clock.
        rows = (measure(client, *entry) for entry in specs.items())
        print_table(f"{SERVED_S} s at {RATE_HZ} Hz through a server", header, rows)
