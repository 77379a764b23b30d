"""Each function prints a table, in microseconds a sample for `update` and the `predict` after it."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.kernel import rivals, roofline
from benchmarks.kernel import workloads as work
from benchmarks.kernel.arms import arm, cold_start, confidence, large_arms
from benchmarks.kernel.race import print_table, race
from cmac_service import Model
from cmac_service.model import from_state

SAMPLES = 4000


def streaming(model, x, y):
    x, y = list(x), list(y)

    def learn(number):
        model.update(x[number % len(x)], y[number % len(x)])
        return model.predict(x[number % len(x)])

    return learn


def batched(model, x, y, size=100):
    def learn(number):
        part = slice(first := size * number % len(x), first + size)
        model.update(x[part], y[part])
        return model.predict(x[part])

    return learn


def fed(rival, dense, y):
    samples = [rivals.Sample(row, np.flatnonzero(row), target) for row, target in zip(dense, y, strict=True)]
    return lambda number: rival(samples[number % len(samples)])


def _sinc_contestants(size, regularization, makers, threads=(1,)):
    """The number of weights, and learners that have all seen the same samples. Ours are named by threads."""
    spec = work.sinc_spec(size, regularization=regularization)
    x, y = work.sinc_samples(2 * SAMPLES)
    addresses, size = work.paper_addresses(spec, x)
    dense = np.zeros((len(x), size))
    np.put_along_axis(dense, addresses, 1.0, axis=1)
    warm, contestants = dense[SAMPLES:], {}
    for count in threads:
        model = Model(spec, threads=count)
        model.update(x[SAMPLES:], y[SAMPLES:])
        contestants[count] = streaming(model, x[:SAMPLES], y[:SAMPLES])
    information = warm.T @ warm + np.diag(regularization * warm.sum(axis=0) + 1e-4)
    weights = np.linalg.solve(information, (1 + regularization / 10) * warm.T @ y[SAMPLES:])
    for name, make in makers.items():
        contestants[name] = fed(make(information, weights, regularization), dense[:SAMPLES], y[:SAMPLES])
    answers = {name: np.ravel(contestant(0))[0] for name, contestant in contestants.items()}
    if regularization:
        del answers["paper"]  # Algorithm II as printed minimises another cost.
    assert np.ptp(list(answers.values())) < 1e-5, answers
    return size, contestants


def sinc(rounds, regularization=0.0):
    makers = {"paper": rivals.paper, "BLAS RLS": rivals.blas_rls}
    if not regularization:
        makers |= {
            "padasip": rivals.padasip_rls,
            "pyroomacoustics": rivals.pyroomacoustics_rls,
            "River": rivals.river_regression,
        }

    def row(size):
        size, contestants = _sinc_contestants(size, regularization, makers)
        times = race(contestants, rounds=rounds)
        ratios = [f"{times[name].median / times[1].median:.1f}×" for name in ("paper", "BLAS RLS")]
        return [f"{size:,}", *times.values(), *ratios]

    algorithm = "II" if regularization else "I"
    title = f"Two-input sinc on one thread, λ = {regularization}, against Algorithm {algorithm}"
    print_table(
        title, ["Weights", "ours", *makers, "paper / ours", "BLAS / ours"], map(row, (500, 1000, 2890))
    )


def regularized(rounds):
    sinc(rounds, 0.01)


def two_threads(rounds):
    """BLAS is timed on one thread and on two, and the better time counts."""
    makers = {"paper": rivals.paper, "BLAS RLS": rivals.blas_rls, "BLAS RLS on two": rivals.blas_rls}

    def row(regularization):
        contestants = _sinc_contestants(2560, regularization, makers, threads=(1, 2))[1]
        times = race(contestants, rounds=rounds, blas_threads={"BLAS RLS on two": 2})
        one, two, paper, *blas = (timing.median for timing in times.values())
        return [
            regularization,
            *times.values(),
            *(f"{other / two:.1f}×" for other in (one, paper, min(blas))),
        ]

    header = ["λ", "ours on one", "on two", *makers, "Second thread", "paper / ours", "BLAS / ours"]
    print_table("Two-input sinc, 2,560 weights, against Algorithms I and II", header, map(row, (0, 0.01)))


def _large_row(inputs, size, regularization):
    model = Model(work.sinc_spec(size, inputs=inputs, regularization=regularization))
    learn = batched(model, *work.sinc_samples(20_000, inputs))
    warm_up = 60 if inputs == 2 else 150
    with threadpool_limits(1):
        for number in range(warm_up):
            learn(number)
        start = time.perf_counter()
        for number in range(warm_up, warm_up + 20):
            learn(number)
        rate = 2000 / (time.perf_counter() - start)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return [inputs, f"{model.status()['weights']:,}", regularization, f"{rate:,.0f}", f"{peak:,.0f}"]


def large(_):
    cases = [
        (inputs, size, strength) for inputs, size in ((2, 20_000), (1, 10_000)) for strength in (0, 0.01)
    ]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        header = ["Inputs", "Weights", "λ", "Samples a second", "Peak memory of the process, MB"]
        print_table(
            "Large tilings, in random batches of 100",
            header,
            fresh.map(_large_row, *zip(*cases, strict=True)),
        )


def terms(rounds):
    def row(size):
        model, tick = work.warmed_arm(size)
        x, y = work.arm_samples(SAMPLES, tick - SAMPLES)
        for first in range(0, SAMPLES, 100):
            model.update(x[first : first + 100], y[first : first + 100])
        alone, state = from_state(*model.engine.state(), threads=1), model.status()
        warm, priors = work.association_matrix(
            model, work.arm_samples(SAMPLES, tick_s=tick / SAMPLES / 1000)[0]
        )
        rival = rivals.blas_rls(warm.T @ warm + np.diag(1 / priors), np.zeros((len(priors), 7)), 0)
        contestants = {
            "BLAS RLS": fed(rival, work.association_matrix(model, x)[0], y),
            "ours": streaming(model, x, y),
            "one thread": streaming(alone, x, y),
            "batches": batched(model, x, y),
            "batches, one thread": batched(alone, x, y),
        }
        times = race(
            contestants, rounds=rounds, samples_per_call={"batches": 100, "batches, one thread": 100}
        )
        rival, ours, one, batches, batches_one = (timing.median for timing in times.values())
        ratios = (
            f"{rival / one:.1f}×, {rival / batches_one:.1f}×",
            f"{one / ours:.2f}×, {batches_one / batches:.2f}×",
        )
        return [f"{state['weights']:,}", *times.values(), *ratios]

    header = [
        "Weights",
        "BLAS RLS",
        "ours",
        "on one thread",
        "batches of 100",
        "on one thread",
        "BLAS / ours on one thread, batches",
        "Gain from threads, batches",
    ]
    print_table(
        "A seven-joint arm as a sum of terms, along a trajectory", header, map(row, (1000, 3000, 4000))
    )


def threads(rounds):
    peak = roofline.multiply_adds_per_us(rounds)

    def row(size):
        x, y = work.sinc_samples(SAMPLES, 3)
        alone = Model(work.coupled_spec(size), threads=1)
        alone.update(x, y)
        pooled, state = from_state(*alone.engine.state(), threads=2), alone.status()
        verbs = {"rows": streaming, "batches": batched}
        contestants = {
            (name, model): verb(model, x, y) for name, verb in verbs.items() for model in (alone, pooled)
        }
        times = race(
            contestants,
            rounds=rounds,
            samples_per_call={key: 100 for key in contestants if key[0] == "batches"},
        )
        one, two, batches_one, batches_two = (timing.median for timing in times.values())
        elements = state["weights"] ** 2 // 2
        shares = roofline.pass_us(8 * elements, rounds) / one, 2 * elements / peak / batches_one
        gains = f"{one / two:.2f}×, {batches_one / batches_two:.2f}×"
        return [f"{state['weights']:,}", *times.values(), gains, *(f"{share:.0%}" for share in shares)]

    header = ["Weights", "one thread", "two", "batches, one", "batches, two", "Gain, in batches"]
    header += [
        "Rows: share of a bare pass over memory",
        f"Batches: share of {peak / 1e3:.0f} G multiply-adds a second",
    ]
    print_table("Densely coupled weights in random order", header, map(row, (1000, 3000)))


def predict(rounds):
    def row(name, model, x):
        rows, lists = list(x), x.tolist()
        contestants = {
            "row": lambda number: model.predict(rows[number % len(x)]),
            "list": lambda number: model.predict(lists[number % len(x)]),
            "batch": lambda _: model.predict(x),
            "confidence": lambda number: model.predict(rows[number % len(x)], confidence=True),
            "confidences": lambda _: model.predict(x[:100], confidence=True),
        }
        times = race(contestants, rounds=rounds, samples_per_call={"batch": len(x), "confidences": 100})
        return [
            name,
            f"{model.status()['weights']:,}",
            *times.values(),
            f"{1e6 / times['batch'].median:,.0f}",
        ]

    def cases():
        model, tick = work.warmed_arm(1000)
        yield row("seven-joint arm, as terms", model, work.arm_samples(10_000, tick_s=tick / 1e7)[0])
        for size in 1000, 10_000:
            model, (x, y) = Model(work.sinc_spec(size)), work.sinc_samples(10_000)
            model.update(x[:3000], y[:3000])
            yield row("sinc", model, x)

    header = [
        "Model",
        "Weights",
        "one row",
        "as a list",
        "10,000 rows",
        "with confidence",
        "100 rows with confidence",
        "Rows a second",
    ]
    print_table("`predict`, a row", header, cases())


PARTS = {
    part.__name__: part
    for part in (
        sinc,
        regularized,
        two_threads,
        large,
        arm,
        large_arms,
        terms,
        threads,
        predict,
        confidence,
        cold_start,
    )
}
