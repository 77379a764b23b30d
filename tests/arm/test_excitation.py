"""A designed motion keeps every limit, by Pinocchio's torques, and teaches more than sums of sines do."""

import copy
from functools import partial

import numpy as np
import pinocchio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmac_client.errors import BadInput, Unsupported, WrongShape
from cmac_service import Model, arm_spec, excitation
from cmac_service.arm import excitation as search
from cmac_service.arm.excitation_plot import places
from cmac_service.arm.excitation_variance import Criterion
from cmac_service.arm.unknown import remaining_variance, workspace
from cmac_service.cli.main import main
from support.oracles import identification as sim
from support.oracles.sines import random_sines
from support.plants.robots import random_urdf

ONE = {"name": "a", "position": [-1, 1], "velocity": 2, "acceleration": 9, "torque": 10}
FULL_SEARCH = {"ROUNDS": search.ROUNDS, "LEAST_INSTANTS": search.LEAST_INSTANTS}
bold = partial(excitation, reach=1, pace=1)


@pytest.fixture(autouse=True, scope="module")
def few_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "ROUNDS", 30)
        patch.setattr(search, "LEAST_INSTANTS", 150)
        yield


def at_100_hz(spec):
    return copy.deepcopy(sim.with_keys(spec, rate_hz=100))


def column(spec, key):
    return np.array([joint[key] for joint in spec["arm"]["joints"]])


def left_after(spec, *motions):
    model = Model(spec)
    for x in motions:
        model.update(x, np.zeros((len(x), len(model.spec.outputs))), dt=sim.DT)
    return model, np.mean(remaining_variance(model.network)["whole"].variance / model.network.noise**2)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.floats(1, 6), st.sampled_from([0, 0.3, 1]), st.floats(0.02, 1))
def test_every_row_keeps_every_limit(tmp_path_factory, seed, seconds, place, spare):
    (path := tmp_path_factory.mktemp("arm") / "arm.urdf").write_text(random_urdf(seed, links=3))
    spec = sim.with_keys(arm_spec(path), rate_hz=500)
    oracle, (low, high) = sim.oracle_of(path, spec), column(spec, "position").T
    start = (1 - place) * low + place * high
    holding = abs(oracle.torques(np.pad(start, (0, 2 * len(start)))))
    for joint, torque in zip(spec["arm"]["joints"], holding, strict=True):
        joint["torque"] = (torque + 1) * (1 + spare)
    rows = bold(spec, seconds, start, seed=seed)
    q, v, a = np.hsplit(rows, 3)
    bounded = ["periodic" not in joint for joint in spec["arm"]["joints"]]
    assert len(rows) == round(500 * seconds) and np.ptp(q, axis=0).min() > 0
    assert ((low <= q) & (q <= high))[:, bounded].all()
    assert (abs(v) <= column(spec, "velocity")).all() and (abs(a) <= column(spec, "acceleration")).all()
    assert (abs(sim.rigid_torques(oracle, rows)) < column(spec, "torque")).all()
    assert (q[[0, -1]] == start).all() and not rows[[0, -1], len(start) :].any()
    for values, rates in ((q, v), (v, a)):
        assert (
            abs(np.diff(values, axis=0) * 500 - (rates[1:] + rates[:-1]) / 2).max() < 2e-3 * abs(rates).max()
        )


@pytest.mark.parametrize("form", [dict, sim.without_geometry])
def test_it_leaves_less_variance_than_the_best_of_five_sums_of_sines(chain, form):
    spec = at_100_hz(form(chain.spec))
    rivals = [left_after(spec, random_sines(chain.spec, chain.oracle, 10, seed))[1] for seed in range(5)]
    assert left_after(spec, bold(spec, 10))[1] < min(rivals) / 1.5


def test_the_criterion_is_the_variance_that_learning_leaves(chain):
    spec = sim.with_keys(chain.spec, cells=12)
    model, ranges = left_after(spec, chain.x[:200])[0], column(spec, "position")
    rows, steps = workspace(model.network, count=40)[10:], np.full(12, 1e-6)
    criterion = Criterion.of(model.network, ranges)
    variance, slopes = criterion.slopes(rows, len(rows) * sim.DT, steps)
    nudge = 1e-5 * np.sign(slopes)
    change = np.log(criterion.slopes(rows + nudge, len(rows) * sim.DT, steps)[0] / variance)
    assert np.vdot(slopes, nudge) == pytest.approx(change, rel=0.02)
    model.update(rows, np.zeros((len(rows), 4)))
    said = model.predict(workspace(model.network, count=1500), confidence=True).variance
    assert variance == pytest.approx(said.mean(), rel=0.02)


def test_a_trained_model_gets_what_it_lacks_and_stays_as_it_was(chain, monkeypatch):
    for name, value in FULL_SEARCH.items():
        monkeypatch.setattr(search, name, value)
    spec = at_100_hz(chain.spec)
    first = bold(spec, 20, ranges={"j2": (0, 0), "j3": (0, 2.4)})
    assert not first[:, 1::4].any() and first[:, 2].min() >= 0
    model, before = left_after(spec, first)
    informed, blind = (left_after(spec, first, bold(source, 3))[1] for source in (model, spec))
    assert informed < 0.93 * blind
    assert np.mean(remaining_variance(model.network)["whole"].variance / model.network.noise**2) == before


@pytest.mark.parametrize(("rate_hz", "seconds"), [(100, 5), (1, 30)])
def test_learned_friction_counts_against_the_torque(rate_hz, seconds):
    model, x = (
        Model({"arm": {"joints": [ONE], "rate_hz": rate_hz}}),
        sim.wander({"arm": {"joints": [ONE]}}, 0, 60),
    )
    model.update(x, 9 * x[:, 1:2], dt=sim.DT)
    assert 5 < 9 * abs(bold(model, seconds)[:, 1]).max() < 10


def test_by_default_it_keeps_to_a_quarter_of_the_limits():
    rows = excitation({"arm": {"joints": [ONE], "rate_hz": 100}}, 5)
    shares = abs(rows).max(axis=0) / [1, ONE["velocity"], ONE["acceleration"]]
    assert 0.2 < shares.max() <= 0.25


def test_degrees_give_the_same_motion(chain):
    spec, degrees = at_100_hz(chain.spec), at_100_hz(sim.with_keys(chain.spec, angle_unit="deg"))
    for joint in degrees["arm"]["joints"]:
        joint |= {key: np.degrees(joint[key]).tolist() for key in ("position", "velocity", "acceleration")}
    assert np.radians(bold(degrees, 2, reach=0.5)) == pytest.approx(bold(spec, 2, reach=0.5), abs=0.05)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"seconds": float("nan")}, BadInput, "from 1 to 600"),
        ({"seconds": 1e9}, BadInput, "from 1 to 600"),
        ({"start": [0, 0]}, WrongShape, "each of 1 joints"),
        ({"start": [45]}, BadInput, "outside its range of -1 to 1 rad"),
        ({"start": [float("nan")]}, BadInput, "starts at nan"),
        ({"start": [0], "ranges": {"a": (0.5, 1)}}, BadInput, "outside its range"),
        ({"ranges": {"b": (0, 1)}}, BadInput, "the joints are a"),
        ({"ranges": {"a": (1, 0)}}, BadInput, "lowest position"),
        ({"ranges": {"a": (0, 2)}}, BadInput, "within its own"),
        ({"ranges": {"a": (0, 0)}}, BadInput, "any room"),
        ({"pace": 25}, BadInput, "at most 1"),
        (
            {"spec": {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}},
            Unsupported,
            "no `arm`",
        ),
        (
            {
                "spec": {
                    "arm": {"joints": [ONE | {"link": {"axis": [0, 1, 0], "mass": 2, "center": [1, 0, 0]}}]}
                }
            },
            BadInput,
            "torque of 19.6 to hold",
        ),
    ],
)
def test_a_bad_request_names_its_cause(options, error, words):
    with pytest.raises(error, match=words):
        bold(**{"spec": {"arm": {"joints": [ONE]}}, "seconds": 2} | options)


def test_the_drawn_tool_is_where_pinocchio_has_it(tree):
    network, oracle = Model(tree.spec).network, tree.oracle
    tool, count = np.array([0.1, 0.2, 0.3]), len(oracle.joints)
    drawn = places(network, network.sizes.body, tree.x[:1, :count], tool)[-2, 0]
    pinocchio.forwardKinematics(oracle.model, oracle.data, oracle._whole(tree.x[0])[0])
    assert drawn == pytest.approx(oracle.data.oMi[oracle.joints[network.sizes.body.payload_link]].act(tool))


def test_the_command_is_cautious_and_its_columns_make_a_log(tmp_path, capsys):
    (path := tmp_path / "arm.urdf").write_text(random_urdf(2, links=2, kinds=("revolute",), forks=0))
    out, plot, start = tmp_path / "motion.csv", tmp_path / "motion.png", np.array([0.5, -1])
    options = ["--seconds", "12", "--rate", "100", "--start", "0.5", "-1", "--range", "j2", "-1.1", "2"]
    assert main(["excite", str(path), str(out), "--plot", str(plot), *options]) == 0
    assert "obstacles" in capsys.readouterr().err and plot.stat().st_size
    rows = np.loadtxt(out, delimiter=",", skiprows=1)
    q, v, a = np.hsplit(rows[:, 1:], 3)
    assert (q >= [0.5 - 3 / 4, -1.1]).all() and (q <= start + (2.5 - start) / 4).all()
    assert abs(v).max() <= 3 / 4 and abs(a).max() <= 30 / 4
    torques = sim.rigid_torques(sim.oracle_of(path, arm_spec(path)), rows[:, 1:])
    header, saved = out.read_text().partition("\n")[0] + ",j1.torque,j2.torque", tmp_path / "arm.safetensors"
    np.savetxt(out, np.hstack([rows, torques + 2 * v]), delimiter=",", header=header, comments="")
    assert main(["fit", str(out), "--robot", str(path), "--save", str(saved)]) == 0
    assert sim.nmse(Model.load(saved).predict(rows[:, 1:]), torques + 2 * v) < 0.01
    capsys.readouterr()
    assert main(["excite", str(saved), "--seconds", "1"]) == 0
    assert capsys.readouterr().out.startswith("time,j1.position,j2.position,j1.velocity")


def test_the_command_s_summary_tells_long_names_apart(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = random_urdf(2, links=2, kinds=("revolute",), forks=0).replace(
        'name="j', 'name="shoulder_pan_joint_'
    )
    (path := tmp_path / "arm.urdf").write_text(text)
    assert main(["excite", str(path), "--seconds", "1", "--start", "-0.123", "-0.456"]) == 0
    summary = capsys.readouterr().err
    assert "shoulder_pan_joint_1" in summary and "shoulder_pan_joint_2" in summary
