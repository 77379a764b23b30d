"""MuJoCo and Pinocchio load the twin, and find in it the robot that gave the samples."""

import difflib
import re
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cmac_client.errors import BadFile, BadInput, Unsupported
from cmac_service import Model, arm_spec
from cmac_service.export.twin.writing import twin
from support.oracles import identification as sim
from support.oracles.simulators import inverse_dynamics
from support.plants.robots import PinocchioArm, random_urdf

MESH = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIA = '<inertia ixx="0.02" iyy="0.02" izz="0.01" ixy="0" ixz="0" iyz="0"/>'
URDF = f"""<?xml version="1.0" encoding="utf-8"?>
<!-- 机械臂 ---- as its maker wrote it -->
<robot name='maker'>
\t<link name="base">
\t\t<inertial><mass value="4"/><inertia ixx="1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
\t\t<collision><geometry><box size="0.3 0.3 0.5"/></geometry></collision>
\t</link>
\t<link name="upper">
\t\t<inertial><origin xyz="0.2 0 0" rpy="0 1 0"/><mass value="3"/>{INERTIA}</inertial>
\t\t<collision><geometry><mesh filename="meshes/part.obj"/></geometry></collision>
\t</link>
\t<link name="fore">
\t\t<inertial><origin xyz="0.1 0 0"/><mass value="2"/>{INERTIA}</inertial>
\t</link>
\t<link name="camera">
\t\t<inertial><mass value="0.25"/>{INERTIA.replace("0.0", "0.000")}</inertial>
\t</link>
\t<link name="cover"><collision><geometry><box size="0.2 0.2 0.2"/></geometry></collision></link>
\t<link name="tool0"/>
\t<joint name="a &amp; b" type="revolute">
\t\t<parent link="base"/><child link="upper"/><origin xyz="0 0 0.2"/><axis xyz="0 1 0"/>
\t\t<limit lower="-2" upper="2"
\t\t       effort="80" velocity="3"/>
\t\t<dynamics damping="7" friction="0" K="7000"/>
\t</joint>
\t<joint name="elbow" type="continuous">
\t\t<parent link="upper"/><child link="fore"/><origin xyz="0.4 0 0" rpy="1 0 0"/><axis xyz="0 1 0"/>
\t\t<limit effort="40" velocity="3"/>
\t</joint>
\t<joint name="c" type="fixed"><parent link="fore"/><child link="camera"/><origin xyz="0.15 0 0.03"/></joint>
\t<joint name="d" type="fixed"><parent link="fore"/><child link="cover"/><origin xyz="0.3 0 0"/></joint>
\t<joint name="e" type="fixed"><parent link="camera"/><child link="tool0"/></joint>
\t<gazebo><sensor:camera name="eye"/></gazebo>
</robot>
"""
MJCF = """<mujoco model="maker">
  <!-- degrees, defaults, a frame, a joint away from its body's origin, and masses from shapes -->
  <compiler meshdir="meshes" {compiler}/>
  <default>
    <joint damping="9" armature="0.01" stiffness="2" range="-120 120" actuatorfrcrange="-90 90"/>
  </default>
  <asset><mesh file="part.obj"/></asset>
  <worldbody>
    <body name="upper" pos="0 0 1" euler="10 0 0" gravcomp="1">
      <joint name="shoulder" axis="0 1 0" pos="-0.1 0 0" ref="20"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.04" contype="0" conaffinity="0"/>
      <frame pos="0.3 0 0" euler="50 0 0"><include file="fore.xml"/></frame>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder" gear="10" armature="0.001" damping="0.01"/></actuator>
</mujoco>
"""
FORE = """<mujocoinclude><body>
  <inertial pos="0.1 0 0" mass="1" fullinertia="0.01 0.012 0.014 0.001 0 0"/><joint axis="0 1 0"/>
  <body name="hand" pos="0.2 0 0"><geom type="mesh" mesh="part" contype="0" conaffinity="0"/></body>
</body></mujocoinclude>
"""


@pytest.fixture
def maker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warnings to a file there.
    (tmp_path / "maker/meshes").mkdir(parents=True)
    files = {"meshes/part.obj": MESH, "arm.urdf": URDF, "arm.xml": MJCF.format(compiler=""), "fore.xml": FORE}
    for name, text in files.items():
        (tmp_path / "maker" / name).write_text(text, encoding="utf-8")
    return tmp_path / "maker"


def drives(spec, x, rotors=True):
    return sim.plain_friction(spec, x) + rotors * 0.004 * sim.limits_of(spec) * np.hsplit(x, 3)[2]


def learned(spec, rigid):
    """A model of a robot with these rigid torques, friction and rotors; and new rows in motion."""
    model, x, new_x = Model(spec), sim.wander(spec, 0, 40)[::4], sim.wander(spec, 1, 20)[::10]
    model.update(x, rigid(x) + drives(spec, x), dt=0.1)
    return model, new_x[(np.abs(np.hsplit(new_x, 3)[1]) > 0.06).all(axis=1)]


def written(model, out, robot=None):
    text, notes = twin(model, out, robot)
    out.write_text(text, encoding="utf-8")
    return " ".join(notes)


def names_of(spec):
    return [joint["name"] for joint in spec["arm"]["joints"]]


def heavier(path, spec, factor=1.3):
    oracle = sim.oracle_of(path, spec)
    return lambda x: factor * sim.rigid_torques(oracle, x)


def assert_possible(path, spec):
    for body in PinocchioArm(path, names_of(spec)).model.inertias.tolist()[1:]:
        least, middle, most = np.linalg.eigvalsh(body.inertia)
        assert body.mass > 0 and least + middle > most


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.booleans())
def test_a_tree_on_a_tilted_base_comes_back_in_both_formats(tmp_path_factory, seed, keeps_file):
    folder = tmp_path_factory.mktemp("tree")
    (path := folder / "robot.urdf").write_text(random_urdf(seed, 5, forks=0.4))
    spec = arm_spec(path)
    model, x = learned(spec, rigid := heavier(path, spec))
    for out in (folder / "twin.xml", folder / "twin.urdf"):
        notes = written(model, out, path if keeps_file else None)
        assert ("rotor inertia" in notes) == (out.suffix == ".urdf")
        expected = rigid(x) + drives(spec, x, rotors=out.suffix == ".xml")
        found = inverse_dynamics(out, names_of(spec), x)
        assert (np.abs(found - expected).max(axis=0) < 0.01 * sim.limits_of(spec)).all()
    assert_possible(out, spec)
    in_pinocchio = sim.rigid_torques(sim.oracle_of(out, spec), x)
    assert_allclose(in_pinocchio, inverse_dynamics(out, names_of(spec), x, friction=False), atol=1e-4)


@pytest.mark.filterwarnings("ignore:arm.urdf")
@pytest.mark.parametrize("encoding", ["utf-8", "gb2312", "utf-16"])
def test_a_urdf_keeps_all_but_its_numbers(maker, encoding):
    spec = arm_spec(path := maker / "arm.urdf")
    model, x = learned(spec, rigid := heavier(path, spec))
    path.write_text(URDF.replace("utf-8", encoding), encoding=encoding)
    notes = written(model, out := maker / "twin.urdf", path)
    changes = difflib.ndiff(URDF.splitlines(), out.read_text(encoding="utf-8").splitlines())
    gone = [line for line in changes if line.startswith("- ")]
    assert len(gone) == 5 and all(re.search("<inertial>|<dynamics|cover", line) for line in gone)
    assert 'K="7000"' in out.read_text(encoding="utf-8")
    assert "impossible inertia, and now have a possible one: base" in notes
    assert_possible(out, spec)
    mujoco.MjModel.from_xml_path(str(out))
    assert_allclose(inverse_dynamics(out, names_of(spec), x, friction=False), rigid(x), atol=0.3)


@pytest.mark.filterwarnings("ignore:arm.urdf")
@pytest.mark.parametrize("name", ["twin.urdf", "twin.xml"])
def test_in_another_folder_a_twin_finds_its_meshes(maker, name):
    spec = arm_spec(path := maker / "arm.urdf")
    written(learned(spec, heavier(path, spec))[0], out := maker.parent / name, path)
    loaded = mujoco.MjModel.from_xml_path(str(out))
    assert loaded.nmesh == 1 and str(maker) not in out.read_text(encoding="utf-8")
    assert {each.name for each in maker.parent.iterdir()} == {"maker", name}
    if name == "twin.xml":
        mujoco.mj_forward(loaded, data := mujoco.MjData(loaded))
        assert loaded.body("tool0") and loaded.nu == 2 and data.ncon == 0


@pytest.mark.filterwarnings("ignore:arm.urdf")
def test_a_link_lighter_than_what_is_fixed_to_it_stays_possible(maker):
    (path := maker / "arm.urdf").write_text(URDF.replace('"0.25"', '"5"'), encoding="utf-8")
    spec = arm_spec(path)
    model, x = learned(spec, rigid := heavier(path, spec, 0.4))
    written(model, out := maker / "twin.xml", path)
    assert mujoco.MjModel.from_xml_path(str(out)).body("camera").mass < 4
    assert_allclose(inverse_dynamics(out, names_of(spec), x), rigid(x) + drives(spec, x), atol=0.4)


@pytest.mark.filterwarnings("ignore:compiler attribute")
@pytest.mark.parametrize("compiler", ["", 'settotalmass="6"'])
def test_an_mjcf_is_rewritten_whatever_gives_its_numbers(maker, compiler):
    (path := maker / "arm.xml").write_text(MJCF.format(compiler=compiler))
    spec = arm_spec(path)

    def rigid(x):
        return 1.3 * inverse_dynamics(path, [0, 1], x, friction=False)

    model, x = learned(spec, rigid)
    written(model, out := maker.parent / "twin.xml", path)
    assert "<!-- degrees, defaults" in out.read_text() and mujoco.MjModel.from_xml_path(str(out)).nmesh == 1
    assert_allclose(inverse_dynamics(out, [0, 1], x), rigid(x) + drives(spec, x), atol=0.5)


def test_a_robot_that_compensates_gravity_has_a_whole_twin(tmp_path):
    (path := tmp_path / "robot.urdf").write_text(random_urdf(1, 4, kinds=("revolute",), forks=0))
    spec, still = arm_spec(path), np.repeat([1, 0, 0], 4)
    rigid = heavier(path, spec, 1.0)
    model, x = learned(spec, lambda x: rigid(x) - rigid(x * still))
    notes = written(model, out := tmp_path / "twin.xml")
    assert "add gravity's torque" in notes
    assert sim.nmse(inverse_dynamics(out, names_of(spec), x), rigid(x) + drives(spec, x)) < 0.05


def test_a_light_joint_does_not_creep_under_half_its_friction(tmp_path):
    link = {"mass": 0.1, "inertia": [1e-4, 1e-4, 1e-4, 0, 0, 0]}
    joint = {"name": "j", "position": [-2, 2], "velocity": 3, "acceleration": 15, "torque": 2, "link": link}
    model, x = Model(spec := {"arm": {"joints": [joint]}}), sim.wander(spec, 0, 30)
    model.update(x, 0.1 * np.sign(x[:, 1]) + 1e-4 * x[:, 2], dt=sim.DT)
    written(model, out := tmp_path / "twin.xml")
    data = mujoco.MjData(loaded := mujoco.MjModel.from_xml_path(str(out)))
    data.ctrl = 0.05
    mujoco.mj_step(loaded, data, nstep=500)
    assert abs(data.qpos[0]) < 0.003


@pytest.mark.parametrize("name", ["twin.xml", "twin.urdf"])
def test_a_bare_twin_has_the_specs_mount_units_and_names(tmp_path, name):
    limits = {"velocity": 180, "acceleration": 900, "torque": 50}
    link = {"axis": [0, 0, 2], "mass": 2, "center": [0.3, 0, 0], "inertia": [0.01, 0.01, 0.01, 0, 0, 0]}
    joints = [
        {"name": "<a href='x'>&\"", "position": [-90, 45], "link": link, **limits},
        {
            "name": "mount",
            "position": [0, 250],
            "sliding": True,
            "link": link | {"axis": [1, 0, 0]},
            **limits,
        },
    ]
    spec = {"arm": {"joints": joints, "angle_unit": "deg", "length_unit": "mm", "gravity": [-9.81, 0, 0]}}
    notes = written(Model(spec), out := tmp_path / name)
    assert "learned nothing" in notes
    ElementTree.parse(out)
    assert_allclose(mujoco.MjModel.from_xml_path(str(out)).jnt_range, [[-np.pi / 2, np.pi / 4], [0, 0.25]])
    holding = inverse_dynamics(out, names_of(spec), np.array([[-np.pi / 2, 0.1, 0, 0, 0, 0]]))
    assert_allclose(holding[0], [2 * 9.81 * 0.3, 2 * 9.81], rtol=0.01)


@pytest.mark.filterwarnings("ignore:arm.urdf")
def test_refusals_name_their_cause(maker):
    spec, out = arm_spec(path := maker / "arm.urdf"), maker / "twin.xml"
    for other in (sim.without_geometry(spec), sim.with_keys(spec, command="position")):
        with pytest.raises(Unsupported, match="geometry that has learned torques"):
            twin(Model(other), out)
    with pytest.raises(BadInput, match="no turning or sliding joint 'a & b'"):
        twin(Model(spec), out, maker / "arm.xml")
    with pytest.raises(BadInput, match=r"write an \.xml"):
        twin(Model(arm_spec(maker / "arm.xml")), maker / "twin.urdf", maker / "arm.xml")
    path.write_text(URDF.replace("0.4 0 0", "0.41 0 0"), encoding="utf-8")
    with pytest.raises(BadFile, match="'elbow' lies elsewhere"):
        twin(Model(spec), out, path)
    path.write_text(URDF.replace("</robot>", "<a>" * 2000 + "</a>" * 2000 + "</robot>"), encoding="utf-8")
    with pytest.raises(BadFile, match="nests deeper"):
        twin(Model(spec), out, path)
