"""`fit` and `evaluate`, from the command line to the model."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from cmac_client import Client
from cmac_service import Model
from cmac_service.cli.main import main
from cmac_service.logs.fitting import scoring
from support.plants.arm_log import arm_columns, arm_motion, arm_torque, write_csv

ARM = ["--inputs", "q*", "--outputs", "tau*"]


def matrices(columns):
    table = np.column_stack(list(columns.values()))
    return table[:, 1:7], table[:, 7:]


def nmse(predicted, measured):
    return np.mean(np.mean((predicted - measured) ** 2, axis=0) / measured.var(axis=0))


def test_stdout_is_only_json_and_the_base_install_suffices(tmp_path):
    log = write_csv(tmp_path / "log.csv", arm_columns(1500))
    program = "import sys; sys.modules.update(matplotlib=None, rosbags=None, pyarrow=None); "
    program += "from cmac_service.cli.main import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", program, "fit", log, *ARM, "--json"], capture_output=True, check=True
    )
    report = json.loads(done.stdout)
    assert report["holdout_nmse"] < 0.01 < report["linear_nmse"]
    assert b"Learning" in done.stderr


@pytest.mark.parametrize("online_rows", [5000, 40])
def test_scores_and_model_equal_those_of_streaming_the_rows(run, monkeypatch, online_rows):
    monkeypatch.setattr(scoring, "ONLINE_ROWS", online_rows)
    columns = arm_columns(2500)
    report = run(["fit", "log.csv", *ARM, "--save", "arm.model", "--save-spec", "arm.json"], columns)
    (x, y), streamed, online = matrices(columns), Model("arm.json"), []
    for row in range(2500):
        if row == 2000:
            frozen = streamed.predict(x[2000:], dt=0.02)
        online.append(streamed.predict(x[row], dt=0.02))
        streamed.update(x[row], y[row], dt=0.02)
    rows = np.concatenate([np.arange(*window) for window in report["online_rows"]])
    affine = np.column_stack([x, np.ones(2500)])
    linear = affine[2000:] @ np.linalg.lstsq(affine[:2000], y[:2000])[0]
    assert len(rows) == min(500, online_rows)
    assert report["holdout_nmse"] == pytest.approx(nmse(frozen, y[2000:]), rel=1e-5)
    assert report["linear_nmse"] == pytest.approx(nmse(linear, y[2000:]))
    assert report["online_nmse"] == pytest.approx(nmse(np.array(online)[rows], y[rows]), rel=1e-5)
    assert report["previous_nmse"] == pytest.approx(nmse(y[rows - 1], y[rows]))
    fitted = Model.load("arm.model")
    for model in (fitted, streamed):
        model.update(x[:50], y[:50] + 1)
    assert_allclose(fitted.predict(x), streamed.predict(x), atol=1e-6)


def test_the_derived_ranges_cover_the_whole_log(run):
    columns = arm_columns(500)
    growth = 1 + 3 * (np.arange(500) / 500) ** 8
    report = run(
        ["fit", "log.csv", *ARM, "--save", "arm.model"],
        {"t": columns["t"]} | {name: columns[name] * growth for name in ("q0", "q1", "tau0", "tau1")},
    )
    assert "clamped" not in " ".join(report["notes"])
    assert Model.load("arm.model").spec.inputs[0].max > (columns["q0"] * growth).max()


def test_a_log_with_no_names_and_fewer_outputs_gets_the_arm_preset(run):
    report = run(["fit", "log.csv", "--inputs", "1-6", "--outputs", "7"], arm_columns(1500), header=False)
    assert report["arm_joints"] == 2
    assert report["holdout_nmse"] < 0.01


def test_an_arm_may_have_further_inputs(run):
    columns = arm_columns(1500)
    columns["load"] = np.random.default_rng(0).uniform(0, 2, 1500)
    columns["tau0"] += 3 * columns["load"]
    report = run(["fit", "log.csv", "--inputs", "load", *ARM], columns)
    assert (report["arm_joints"], report["inputs"][-1]) == (2, "load")
    assert report["holdout_nmse"] < 0.01


def test_other_functions_are_learned_in_any_units(run):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 600))
    columns = {"a": 5e4 + 1e3 * a, "b": 1e-4 * b, "z": 7 + 1e-3 * np.sin(3 * a) * np.cos(2 * b)}
    assert run(["fit", "log.csv", "--inputs", "a", "b", "--outputs", "z"], columns)["holdout_nmse"] < 0.005


def test_a_rare_mode_of_another_function_is_no_glitch(run):
    x = np.random.default_rng(0).uniform(-1, 1, 300)
    columns = {"x": x, "mode": 1.0 * (x > 0.9), "y": x + 100 * (x > 0.9)}
    assert run(["fit", "log.csv", "--inputs", "x", "mode", "--outputs", "y"], columns)["rows"] == 300


def test_constant_columns_are_named_and_stay_out_of_the_mean(run):
    columns = {"x": np.sin(np.arange(100)), "level": np.ones(100), "idle": np.zeros(100)}
    columns["y"] = columns["x"] ** 2
    report = run(["fit", "log.csv", "--inputs", "x", "level", "--outputs", "y", "idle"], columns)
    assert [each["holdout_nmse"] for each in report["outputs"]] == [report["holdout_nmse"], None]
    assert all(name in " ".join(report["notes"]) for name in ("'level'", "'idle'"))
    assert "every output is constant" in run(["fit", "log.csv", "--inputs", "x", "--outputs", "idle"])
    assert "every input is constant" in run(["fit", "log.csv", "--inputs", "level", "--outputs", "y"])


def arm_spec(path):
    joint = {"position": [-1.5, 1.5], "velocity": 5, "acceleration": 20, "torque": 60, "kp": 200, "kd": 10}
    joints = [{"name": name, **joint} for name in ("shoulder", "elbow")]
    path.write_text(json.dumps({"arm": {"rate_hz": 500, "joints": joints}}))
    return str(path)


def tracking_error(feedforward):
    """Over the last of three seconds of the logged arm under PD control, at 500 Hz."""
    desired = np.hstack(arm_motion(50 + np.arange(1500) / 500, 2))
    q, qd, errors = desired[0, :2].copy(), desired[0, 2:4].copy(), []
    for row in desired:
        errors.append(row[:2] - q)
        feedback = 200 * errors[-1] + 10 * (row[2:4] - qd)
        torque = feedback + feedforward(row, feedback, qd)
        bias, *pushed = arm_torque(np.tile(q, (3, 1)), np.tile(qd, (3, 1)), np.eye(3, 2, -1))
        qd = qd + np.linalg.solve(pushed - bias, torque - bias) / 500
        q = q + qd / 500
    return np.sqrt(np.mean(np.square(errors[1000:])))


def test_a_model_fitted_with_gains_goes_on_to_step(run, tmp_path):
    positions = {name: v for name, v in arm_columns(2000).items() if not name.startswith("qd")}
    run(["fit", "log.csv", *ARM, "--spec", arm_spec(tmp_path / "arm.json"), "--save", "arm.model"], positions)
    model = Model.load("arm.model")
    assert tracking_error(model.step) < tracking_error(lambda *tick: 0) / 30
    assert model.status()["samples"] > 2000


def test_columns_named_after_the_specs_joints_are_matched_by_name(run, tmp_path):
    fields = {"q": "position", "qd": "velocity", "tau": "effort"}
    columns = arm_columns(200)
    joints = {1: "elbow", 0: "shoulder"}
    named = {
        f"{j}.{field}": columns[f"{stem}{n}"] for n, j in joints.items() for stem, field in fields.items()
    }
    command = ["fit", "log.csv", "--spec", arm_spec(tmp_path / "arm.json")]
    for choice in ([], ["--inputs", "*position", "*velocity", "--outputs", "*effort"]):
        report = run(command + choice, named | {"time": columns["t"]})
        assert report["inputs"][1::2] == ["elbow.position", "elbow.velocity", "d(elbow.velocity)/dt"]
        assert [each["name"] for each in report["outputs"]] == ["shoulder.effort", "elbow.effort"]
    assert "the model has 2 joints" in run([*command, "--outputs", "elbow.effort"])


def test_evaluate_scores_another_log_and_changes_nothing(run, tmp_path):
    def renamed(columns):
        return {re.sub(r"(.+)(\d)", r"\1_arm_\2", name): values for name, values in columns.items()}

    run(["fit", "log.csv", *ARM, "--save", "arm.model"], renamed(arm_columns(1000)))
    saved, later = (tmp_path / "arm.model").read_bytes(), arm_columns(300, first=5000)
    report = run(["evaluate", "arm.model", "log.csv"], renamed(dict(reversed(later.items()))))
    x, y = matrices(later)
    assert report["nmse"] == pytest.approx(nmse(Model.load("arm.model").predict(x, dt=0.02), y))
    assert (tmp_path / "arm.model").read_bytes() == saved


def test_the_table_and_the_plot_keep_names_as_text(tmp_path, capsys):
    x = np.sin(np.arange(100))
    log = write_csv(tmp_path / "log.csv", {"x": x, "[/b]$\\oops$": x**2})
    assert (
        main(["fit", str(log), "--inputs", "0", "--outputs", "1", "--plot", str(tmp_path / "fit.png")]) == 0
    )
    assert "[/b]$\\oops$" in capsys.readouterr().out
    assert imread(tmp_path / "fit.png")[..., :3].std() > 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--plot", "fit.png"], "pip install matplotlib"),
        (["--save", "nowhere/arm.model"], "its folder does not exist"),
        (["--save", "log.csv"], "what is being read"),
        (["--robot", "arm.urdf", "--save", "./arm.urdf"], "what is being read"),
        (["--robot", "arm.urdf", "--save-spec", "arm.urdf"], "what is being read"),
        (["--spec", "arm.json", "--save", "arm.json"], "what is being read"),
        (["--save", "locked/arm.model"], "a file that you may write"),
        (["--spec", "absent.toml"], "cannot read the spec"),
    ],
)
def test_what_cannot_work_is_refused_before_the_work(run, monkeypatch, tmp_path, options, cause):
    arm_spec(tmp_path / "arm.json")
    (tmp_path / "arm.urdf").touch()
    (tmp_path / "locked").mkdir()
    monkeypatch.setattr("os.access", lambda path, _: "locked" not in str(path))  # Root may write anywhere.
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    message = run(["fit", "log.csv", *ARM, *options], arm_columns(100))
    assert cause in message
    assert "Reading" not in message


def test_upload_never_replaces_a_model_that_has_learned(run, server, tmp_path):
    spec, columns = arm_spec(tmp_path / "arm.json"), arm_columns(1500)
    command = ["fit", "log.csv", *ARM, "--spec", spec, "--save", "arm.model", "--url", server.url, "--upload"]
    x = matrices(columns)[0][:20]
    with Client(server.url) as client:
        client.create("fit-blank", json.loads((tmp_path / "arm.json").read_text()))
        for name in ("fit-new", "fit-blank"):
            run([*command, name], columns)
            first = client.predict(name, x)
            assert_allclose(first, Model.load("arm.model").predict(x))
        run([*command, "fit-blank"], columns | {"tau0": -columns["tau0"]})
        assert_array_equal(client.predict("fit-blank", x), first)
        client.restore("fit-blank", "fitted")
        assert_allclose(client.predict("fit-blank", x), Model.load("arm.model").predict(x))


def test_an_upload_arrives_in_shadow_mode_and_only_if_it_passed(run, server, tmp_path):
    spec, columns = arm_spec(tmp_path / "arm.json"), arm_columns(600)
    command = ["fit", "log.csv", *ARM, "--spec", spec, "--save", "arm.model", "--url", server.url, "--upload"]
    with Client(server.url) as client:
        client.create("shadow-blank", json.loads((tmp_path / "arm.json").read_text()))
        for name in ("shadow-new", "shadow-blank"):
            assert run([*command, name], columns)["failures"] == []
        assert Model.load("arm.model").mode == "learning"
        shuffled = {name: np.random.default_rng(0).permutation(columns[name]) for name in ("tau0", "tau1")}
        assert "not uploaded, since the model failed its checks" in run(
            [*command, "shadow-bad"], columns | shuffled
        )
        assert Model.load("arm.model").mode == "shadow"
        assert run([*command, "shadow-forced", "--force"])["failures"]
        modes = {each["name"]: each["mode"] for each in client.models() if each["name"].startswith("shadow-")}
    assert modes == dict.fromkeys(["shadow-new", "shadow-blank", "shadow-forced"], "shadow")


def test_an_upload_advises_commissioning_and_not_going_live(server, tmp_path, capsys):
    write_csv(log := tmp_path / "log.csv", arm_columns(600))
    assert main(["fit", str(log), *ARM, "--url", server.url, "--upload", "advised"]) == 0
    advice = capsys.readouterr().err
    assert "cmac-service commission advised" in advice and "resume" not in advice


def test_general_terms_replace_an_arm_form_that_lacks_products_for_a_fast_motion(run):
    columns = arm_columns(2500, joints=6, rate=25.0)
    report = run(["fit", "log.csv", *ARM, "--save-spec", "chosen.json"], columns)
    arm_form = Model("chosen.json").spec.written()
    assert arm_form.pop("learner") and any("no gravity to fall back on" in note for note in report["notes"])
    Path("arm.json").write_text(json.dumps(arm_form))
    assert report["holdout_nmse"] < 0.9 * run(["fit", "log.csv", *ARM, "--spec", "arm.json"])["holdout_nmse"]
