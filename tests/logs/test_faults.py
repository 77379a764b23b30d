"""A fault in a clean log gives the clean result, or a refusal that names it."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cmac_client.errors import BadInput
from cmac_service.logs.request import Request
from cmac_service.logs.source import Observer
from support.plants.arm_log import arm_columns, write_csv, write_urdf
from support.rigs.log_faults import FAULTS, as_rows, fit_and_score, logged, verdict, with_fault
from tests.logs.reading import read_samples

LOG = logged(arm_columns(1200, 3))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    robot, other = write_urdf(folder / "arm.urdf", 3), as_rows(arm_columns(400, 3, first=9000))

    @cache
    def fit(setup, name=None, seed=0):
        return fit_and_score(folder, with_fault(LOG, name, seed) if name else LOG, setup, robot, other)

    return fit


@pytest.mark.parametrize("name", FAULTS)
@settings(max_examples=2, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999))
def test_a_fault_is_repaired_or_refused_by_name(fitted, name, seed):
    setup = FAULTS[name].setups[-1 - seed % len(FAULTS[name].setups)]
    assert fitted(setup).nmse < 0.03
    assert verdict(name, fitted(setup, name, seed), fitted(setup)) != "wrong", fitted(setup, name, seed)


def read(path, columns, **options):
    observer = Observer()
    samples = read_samples(Request([write_csv(path, columns)], ["q*"], ["tau*"], **options), None, observer)
    return samples, observer.notes


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    joints=st.integers(1, 7),
    rate=st.sampled_from([25, 100, 500]),
    digits=st.sampled_from([3, 4, 15]),
    rest=st.sampled_from([0, 100, 2000]),
)
def test_a_clean_log_passes_untouched(tmp_path_factory, joints, rate, digits, rest):
    """It may end at rest, without noise, after slowing down within a second."""
    columns = arm_columns(1000, joints, rate, rest=rest)
    columns = {name: values.round(digits if name != "t" else 9) for name, values in columns.items()}
    samples, notes = read(tmp_path_factory.mktemp("clean") / "log.csv", columns)
    assert notes == []
    assert_array_equal(np.hstack([samples.x, samples.y]), np.column_stack(list(columns.values()))[:, 1:])
    assert samples.step == 1 / rate


def test_a_repair_names_its_lines(tmp_path):
    log = with_fault(LOG, "lost_rows", 0)
    log["tau1"][[460, 700, 701]], log["q0"][30] = 6553.5, log["q0"][30] + 0.5
    notes = " ".join(read(tmp_path / "log.csv", log)[1])
    assert "log.csv, lines 462, 702-703: 6553.5 in 'tau1'" in notes


@pytest.mark.parametrize(
    ("units", "factors", "kept"),
    [
        (("deg", "deg/s"), (180 / np.pi, 180 / np.pi), "deg"),
        (("°", "rpm"), (180 / np.pi, 30 / np.pi), "deg"),
        (("mrad", "rev/s"), (1000, 0.5 / np.pi), "rad"),
        (("mm", "m/s"), (1000, 1), "mm"),
    ],
)
def test_stated_units_reach_the_samples(tmp_path, units, factors, kept):
    log = {"t": LOG["t"], "tau0": LOG["tau0"]}
    log |= {f"{name} [{u}]": LOG[name] * k for name, u, k in zip(("q0", "qd0"), units, factors, strict=True)}
    samples, _ = read(tmp_path / "log.csv", log, force=True)
    size = {"deg": 180 / np.pi, "rad": 1, "mm": 1000}[kept]
    assert samples.units == [kept]
    assert_allclose(samples.x[:, :2], size * np.column_stack([LOG["q0"], LOG["qd0"]]))


def test_wrong_accelerations_are_derived_anew(tmp_path):
    columns = arm_columns(500)
    for factor in (0, -1, 57.3):
        samples, _ = read(tmp_path / "log.csv", columns | {"qdd1": columns["qdd1"] * factor})
        assert_allclose(samples.x[5:-5, 5], columns["qdd1"][5:-5], atol=0.1)


@pytest.mark.parametrize("rate", [2000, 10_000])
def test_milliseconds_at_a_high_rate_are_not_taken_for_seconds(tmp_path, rate):
    columns = arm_columns(2 * rate, 1, rate)
    with pytest.raises(BadInput, match="--time-unit"):
        read(tmp_path / "log.csv", {"t": 1000 * columns["t"], "q0": columns["q0"], "tau0": columns["tau0"]})


@pytest.mark.parametrize("name", ["times", "t_monotonic_s", "host_time", "robot.timestamp_us"])
def test_a_clock_is_found_by_its_name_and_its_rise(tmp_path, name):
    log = {"cycle_time": np.sin(LOG["t"]), name: LOG["t"] * (1e6 if "us" in name else 1)}
    assert (
        read(tmp_path / "log.csv", log | {key: LOG[key] for key in ("q0", "tau0")}, force=True)[0].step
        == 0.02
    )


def test_rows_lost_among_late_stamps_shift_no_others(tmp_path):
    columns = arm_columns(1500, 1)
    kept = np.arange(1500) % 300 < 297
    late = np.random.default_rng(0).uniform(0, 0.01, 1500)
    log = {"t": columns["t"] + late, "q0": columns["q0"], "tau0": columns["tau0"]}
    samples, _ = read(tmp_path / "log.csv", {name: values[kept] for name, values in log.items()})
    assert np.ptp(samples.table.time - columns["t"][kept]) < 0.01


def test_pauses_within_one_motion_keep_the_rate(tmp_path):
    columns = arm_columns(3000, 1)
    log = {"t": columns["t"] + 5 * (np.arange(3000) // 200), "q0": columns["q0"], "tau0": columns["tau0"]}
    assert read(tmp_path / "log.csv", log)[0].step == 0.02


def test_runs_on_one_counter_do_not_cast_doubt_on_their_velocities(tmp_path):
    runs = [arm_columns(400, 2, rate=200, first=7000 * n) for n in range(30)]
    log = {name: np.concatenate([run[name] for run in runs]) for name in runs[0] if "qdd" not in name}
    samples, _ = read(tmp_path / "log.csv", log | {"t": np.arange(12000) / 200})
    true = np.concatenate([run["qdd0"] for run in runs])[np.isin(log["tau0"], samples.y[:, 0])]
    assert len(true) > 11900
    assert np.std(samples.x[:, 4] - true) < true.std() / 50


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("fast_rows", [2000, 5000])
def test_a_far_faster_run_is_learned_beside_a_slow_one(tmp_path, fast_rows, files):
    runs = arm_columns(3000, 1), arm_columns(fast_rows, 1, rate=500, first=40_000)
    runs = [{name: run[name] for name in ("t", "q0", "tau0")} for run in runs]
    runs = runs if files == 2 else [{name: np.append(runs[0][name], runs[1][name]) for name in runs[0]}]
    paths = [write_csv(tmp_path / f"{n}.csv", run) for n, run in enumerate(runs)]
    samples = read_samples(Request(paths, ["q*"], ["tau*"]), None, Observer())
    assert len(samples.x) >= 3000 + fast_rows / 10
    assert abs(samples.x[:, 2]).max() < 1.2 * abs(arm_columns(5000, 1)["qdd0"]).max()


def test_a_joint_that_logs_only_zeros_under_a_changing_load_is_refused(run, tmp_path):
    write_urdf(tmp_path / "arm.urdf", 2)
    log = {name: values * (name[-1] != "1") for name, values in arm_columns(1500, 2).items()}
    assert "dead in 'tau1'" in run(["fit", "log.csv", "--robot", "arm.urdf"], log)
