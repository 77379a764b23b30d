"""`Dynamics` in NumPy and in C, held to the model and to MuJoCo by the same cases."""

import json
import subprocess
from functools import cache, partial
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cmac_client import Dynamics
from cmac_client.errors import BadInput, Mismatch, NewerFormat, NotFinite, Unsupported, WrongShape
from cmac_service import Model, arm_spec
from cmac_service.arm.dynamics import Packer
from support.plants.coupled_arm import KINDS, CoupledArm
from support.plants.traffic import arm_spec as plain_spec
from support.rigs.cpp_client import CppDynamics, fetch_numbers

# A tree on a tilted base, with an endless joint and a sliding one. The spec lists children before parents.
TREE = """<mujoco><compiler angle="radian"/><default><joint armature=".05" range="-1.5 1"/></default>
<worldbody><body euler=".3 .2 0">
  <joint name="turret" axis="0 0 1" limited="false"/><geom size=".1" pos=".1 0 0" mass="3"/>
  <body pos=".1 0 .3" euler="0 .4 1">
    <joint name="left" axis="0 1 .2"/><geom size=".06" pos=".3 .1 0" mass="2"/>
    <body pos=".3 0 0">
      <joint name="ram" type="slide" axis="1 0 .1" range="-.1 .3"/><geom size=".05" mass="1"/>
      <body><geom size=".02" pos=".05 0 .02" mass="{load}"/></body></body></body>
  <body pos="-.1 0 .3"><joint name="right" axis="1 0 0"/><geom size=".06" pos="0 .3 .1" mass="1.5"/></body>
</body></worldbody></mujoco>"""
NAMES, ORDER = ["right", "turret", "ram", "left"], [3, 0, 2, 1]  # And their places in MuJoCo.
SCALE = np.array([np.pi / 180, np.pi / 180, 1e-3, np.pi / 180])  # The spec is in degrees and millimetres.
LOW, HIGH = np.array([[-1.5, -np.pi, -0.1, -1.5], [1, np.pi, 0.3, 1]]) / SCALE
FAST, DRY, VISCOUS = np.array([2, 2, 0.5, 2]) / SCALE, np.array([0.5, 0.8, 2, 0.6]), 0.4 * SCALE
LOAD = 0.8


@cache
def truth(load):
    model = mujoco.MjModel.from_xml_string(TREE.format(load=load + 1e-9))
    return model, mujoco.MjData(model)


def true_terms(q, v, load=0.0):
    """The mass matrix, and gravity plus the Coriolis torque, in the spec's order and units."""
    (model, data), matrix = truth(load), np.empty((4, 4))
    data.qpos[ORDER], data.qvel[ORDER] = q * SCALE, v * SCALE
    mujoco.mj_forward(model, data)
    mujoco.mj_fullM(model, data, matrix)
    return matrix[np.ix_(ORDER, ORDER)] * SCALE, data.qfrc_bias[ORDER]


def states(count, seed):
    low, high = np.concatenate([LOW, -FAST, -5 * FAST]), np.concatenate([HIGH, FAST, 5 * FAST])
    return np.random.default_rng(seed).uniform(low, high, (count, 12))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Trained on that tree: with geometry, without, and on a robot that carries its own weight."""
    file = tmp_path_factory.mktemp("tree") / "tree.xml"
    file.write_text(TREE.format(load=1e-9))
    links = {joint["name"]: joint["link"] for joint in arm_spec(file, NAMES)["arm"]["joints"]}
    arm = {"angle_unit": "deg", "length_unit": "mm", "gravity": arm_spec(file, NAMES)["arm"].get("gravity")}
    joints = [
        {"name": name, "position": [low, high], "velocity": fast, "acceleration": 5 * fast, "torque": 60}
        | {"periodic": name == "turret", "sliding": name == "ram"}
        for name, low, high, fast in zip(NAMES, LOW, HIGH, FAST, strict=True)
    ]
    linked = [joint | {"link": links[joint["name"]]} for joint in joints]
    for joint in linked:
        joint["link"]["mass"] *= 1.25
    arm = {key: value for key, value in arm.items() if value}
    made = {
        kind: Model({"arm": arm | {"joints": linked, "payload_joint": "ram"}}) for kind in ("links", "own")
    }
    made["waves"] = Model({"arm": arm | {"joints": joints}})
    x = states(1500, 0)
    rows = x.reshape(-1, 3, 4)
    held = np.array([true_terms(q, 0 * v)[1] for q, v, _ in rows])
    for load in 0.0, LOAD:
        terms = [(true_terms(q, v, load), v, a) for q, v, a in rows]
        y = np.array([mass @ a + bias + VISCOUS * v + DRY * np.sign(v) for (mass, bias), v, a in terms])
        made["links"].update(x, y, payload=load)
        made["own"].update(x, y - held, payload=load)
        if not load:
            made["waves"].update(x, y)
    return made


@pytest.mark.parametrize("payload", [0.0, LOAD])
@pytest.mark.parametrize("kind", ["links", "own"])
def test_each_term_is_the_true_robots_and_their_sum_is_the_models(models, evaluator, kind, payload):
    robot, x = evaluator(models[kind].dynamics().numbers), states(10, 1)
    for (q, v, a), predicted in zip(
        x.reshape(-1, 3, 4), models[kind].predict(x, payload=payload), strict=True
    ):
        (mass, bias), gravity = true_terms(q, v, payload), true_terms(q, 0 * v, payload)[1]
        carried = true_terms(q, 0 * v)[1] * (kind == "own")
        terms = robot.gravity(q, payload), robot.coriolis(q, v, payload), robot.friction(v, payload)
        assert_allclose(terms[0], gravity - carried, atol=0.15)
        assert_allclose(terms[1], bias - gravity, atol=0.1)
        assert_allclose(terms[2], VISCOUS * v + DRY * np.sign(v), atol=0.3)
        assert_allclose(robot.mass_matrix(q, payload) / SCALE, mass / SCALE, atol=0.03)
        assert_allclose(sum(terms) + robot.mass_matrix(q, payload) @ a, predicted, atol=0.3)
        assert_allclose(sum(terms) + robot.mass_matrix(q, payload) @ a, robot.torque(q, v, a, payload))


@pytest.mark.parametrize(("kind", "payload"), [("links", 0.0), ("links", 1.7), ("waves", None)])
def test_the_copy_to_fall_back_on_is_the_model_at_rest_also_past_the_ranges(models, evaluator, kind, payload):
    packer, x = Packer(models[kind].network), 3 * states(12, 2) * np.repeat([1, 0, 0], 4)
    robot = evaluator(packer.pack(packer.copy_weights()))
    gravity = [robot.gravity(row[:4], payload or 0) for row in x]
    assert_allclose(gravity, models[kind].predict(x, payload=payload), atol=1e-9)
    assert_array_equal([robot.torque(*row.reshape(3, 4), payload or 0) for row in x], gravity)


def test_the_copy_to_fall_back_on_is_the_model_in_motion(models, evaluator):
    packer, x = Packer(models["links"].network), states(10, 5)
    robot = evaluator(packer.pack(packer.copy_weights()))
    torques = [robot.torque(*row.reshape(3, 4), LOAD) for row in x]
    assert_allclose(torques, models["links"].predict(x, payload=LOAD), atol=0.1)


def test_without_geometry_the_copy_has_each_joints_own_inertia_at_the_given_pose(models):
    model, pose, packer = models["waves"], HIGH / 2, Packer(models["waves"].network)
    robot, rest = Dynamics(packer.pack(packer.copy_weights(), pose)), np.zeros(4)
    for j, a in enumerate(np.diag(FAST)):
        assert robot.torque(pose, rest, a)[j] == pytest.approx(model.predict(np.r_[pose, rest, a])[j])


def test_c_gives_what_numpy_gives(models, bridge):
    ours = models["links"].dynamics()
    theirs = CppDynamics(bridge, ours.numbers)
    for (q, v, a), pace in zip(
        2 * states(8, 3).reshape(-1, 3, 4), [0, 0.003, 0.01, 0.03, 0.1, 1, 1, 9], strict=True
    ):
        cases = {"gravity": [q], "mass_matrix": [q], "friction": [pace * v], "torque": [q, pace * v, a]}
        for method, state in (cases | dict.fromkeys(["coriolis", "guide"], (q, pace * v))).items():
            assert_allclose(
                getattr(theirs, method)(*state, 0.3), getattr(ours, method)(*state, 0.3), atol=1e-9
            )


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 3, 100]))
def test_whatever_was_learned_mass_is_positive_and_friction_brakes(models, seed, count):
    model, random = Model(models["links"].spec), np.random.default_rng(seed)
    model.update(states(count, seed), random.normal(0, 20, (count, 4)), payload=1.0)
    robot = model.dynamics()
    for q, v, _ in states(10, seed + 1).reshape(-1, 3, 4):
        matrix = robot.mass_matrix(q, payload=random.uniform(0, 3)) / SCALE
        assert_allclose(matrix, matrix.T, atol=1e-9)
        assert np.linalg.eigvalsh(matrix).min() > 0
        assert (robot.friction(v * random.random() ** 4) * v >= 0).all()


def test_without_geometry_there_is_gravity_and_friction_but_no_mass(models, evaluator):
    robot, (q, v, _) = evaluator(models["waves"].dynamics().numbers), states(1, 4).reshape(3, 4)
    assert_allclose(robot.gravity(q), models["waves"].predict(np.r_[q, 0 * q, 0 * q]), atol=1e-9)
    assert_allclose(robot.friction(FAST / 2), VISCOUS * FAST / 2 + DRY, rtol=0.3)
    for call in lambda: robot.mass_matrix(q), lambda: robot.coriolis(q, v):
        with pytest.raises(Unsupported, match="geometry"):
            call()
    with pytest.raises(BadInput, match="needs geometry"):
        robot.gravity(q, 1.0)


def test_bad_arguments_and_damaged_numbers_are_refused(models, evaluator):
    numbers, q = models["links"].dynamics().numbers, np.zeros(4)
    for error, words, arguments in [
        (WrongShape, "takes 4 numbers", (q[:3], q)),
        (NotFinite, "v must be finite", (q, q + np.nan)),
        (BadInput, "is in kg", (q, q, 800.0)),
        (BadInput, "is in kg", (q, q, -1.0)),
    ]:
        with pytest.raises(error, match=words):
            evaluator(numbers).guide(*arguments)
    looped = Dynamics(numbers)._data["parent"] + np.array(
        [0, 3, 0, 0]
    )  # The base's child hangs from its own.
    place = np.flatnonzero([np.array_equal(numbers[k : k + 4], [1, -1, 3, 1]) for k in range(len(numbers))])[
        0
    ]
    loop = np.r_[numbers[:place], looped, numbers[place + 4 :]]
    for damaged in numbers[:-1], np.r_[numbers, 0], np.r_[numbers[:-1], np.nan], numbers[:3], loop:
        with pytest.raises(BadInput, match="cut short"):
            evaluator(damaged).gravity(q)
    with pytest.raises(NewerFormat):
        evaluator(np.r_[2, numbers[1:]]).gravity(q)


def test_a_server_gives_both_clients_the_models_numbers(models, client, bridge, tmp_path):
    local = models["links"].dynamics()
    models["links"].save(tmp_path / "tree.safetensors")
    client.upload("tree", tmp_path / "tree.safetensors")
    remote = client.dynamics("tree")
    assert remote.joints == local.joints == NAMES
    assert_allclose(remote.numbers, local.numbers, atol=1e-6)
    assert_array_equal(fetch_numbers(bridge, client.url, "tree", joints=NAMES), remote.numbers)
    assert_array_equal(Dynamics(json.loads(json.dumps(remote.numbers.tolist()))).numbers, remote.numbers)
    with pytest.raises(Mismatch):
        fetch_numbers(bridge, client.url, "tree", joints=NAMES[::-1])
    client.delete("tree")


def test_only_an_arm_with_torque_commands_has_dynamics(client, create, bridge):
    servos = plain_spec(1)
    servos["arm"]["command"] = "position"
    servos["arm"]["joints"] = [
        {k: v for k, v in j.items() if k not in ("kp", "kd")} for j in servos["arm"]["joints"]
    ]
    for spec in servos, {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}:
        name = create(spec)
        for call in (
            Model(spec).dynamics,
            partial(client.dynamics, name),
            partial(fetch_numbers, bridge, client.url, name),
        ):
            with pytest.raises(Unsupported, match="torque commands"):
                call()


@pytest.mark.external("gcc")
def test_the_evaluation_is_plain_c99():
    header = Path(__file__).parents[2] / "clients/cpp/include/cmac/dynamics.h"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    subprocess.run(["gcc", *flags, "-include", header, "-x", "c", "-"], input=b"int x;", check=True)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_each_term_honours_a_coupling(tmp_path, evaluator, kind):
    arm = CoupledArm(tmp_path, kind, -0.7)
    model = arm.trained()
    packer = Packer(model.network)
    robot, copy = evaluator(model.dynamics().numbers), evaluator(packer.pack(packer.copy_weights()))
    for q, v, a in arm.rows(9, 8, dt=1).reshape(-1, 3, 3):
        weight, bias, whole = arm.rigid([[q, 0 * v, 0 * a], [q, v, 0 * a], [q, v, a]])
        assert_allclose(robot.gravity(q), weight, atol=0.15)
        assert_allclose(robot.coriolis(q, v), bias - weight, atol=0.1)
        assert_allclose(robot.mass_matrix(q) @ a, whole - bias, atol=0.15)
        assert_allclose(copy.torque(q, v, a) - copy.torque(q, v, 0 * a), whole - bias, atol=0.15)
    v = np.array([1.0, -1.5, 0.5])
    assert_allclose(robot.friction(v), arm.friction(v), rtol=0.1, atol=0.2)
    assert_allclose(robot.guide(q, v) - robot.gravity(q), 0.7 * robot.friction(v), rtol=0.01)
