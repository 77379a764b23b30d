"""A robot ready to be driven: its arm, the room that it moves in, its torque limits and its PD gains."""

import logging
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

import mujoco
import numpy as np

from arm_demo.chain import Servo, arm_joints, bare_arm, stated_servo
from arm_demo.dynamics import InverseDynamics, inertias, set_payload
from arm_demo.trajectories import CYCLE_S, TOP_ACCELERATION, TOP_SPEED, Array, Workspace, cyclic, wandering
from cmac_client.errors import BadFile
from cmac_service.spec.robot_files import arm_spec
from cmac_service.spec.robot_files.joints import SLIDE, joint_name, stated_torque
from cmac_service.spec.robot_files.reading import read_robot

BUILT_IN = {name: Path(__file__).parent / "arms" / f"{name}.xml" for name in ("two", "six", "seven")}
BANDWIDTH = 20.0  # Of the PD loop, in rad/s.
MOST_LAG = 0.65  # Radians of phase that the loop's latency may cost its fastest mode.
SERVO_BANDWIDTH, SERVO_SMOOTHING_S = 80.0, 0.02  # Of a servo that the file lacks: an industrial arm's.
MASS_ERROR = 0.25  # The learner's copy of each link is up to this much too light or too heavy.
LIGHTEST_KG = 1e-3
HINGE_REACH, SLIDE_REACH = 0.8, 0.15  # In radians and metres.

# Left alone, MuJoCo prints its warnings and appends them to a file in the working folder.
mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)


@dataclass(frozen=True)
class Robot:
    name: str
    joints: list[str]
    arm: mujoco.MjSpec
    space: Workspace
    torque: Array
    inertia: Array
    """The mass matrix's diagonal, averaged over the workspace."""
    kp: Array
    kd: Array
    payload_kg: float
    """A load that suits the arm."""
    notes: list[str]
    """Where the simulation departs from the file."""
    path: Path
    servos: list[Servo]
    """For position commands: the file's, or else typical ones."""
    own_servos: list[str]
    """The joints whose servo is the file's."""

    def spec(self, rate_hz: float, *, geometry: bool = False, command: str = "torque") -> dict[str, Any]:
        """All that the learner is told: ranges, limits, gains, and perhaps geometry with wrong masses."""
        home, reach = self.space
        joints: list[dict[str, Any]] = [
            {
                "name": name,
                "position": [float(home[j] - 1.25 * reach[j]), float(home[j] + 1.25 * reach[j])],
                "velocity": float(TOP_SPEED * reach[j]),
                "acceleration": float(TOP_ACCELERATION * reach[j]),
                "torque": float(self.torque[j]),
                "sliding": int(self.arm.joints[j].type) == SLIDE,
                "kp": float(self.kp[j]),
                "kd": float(self.kd[j]),
            }
            for j, name in enumerate(self.joints)
        ]
        arm = arm_spec(self.path, self.joints)["arm"] if geometry else {}
        errors = np.random.default_rng(0).uniform(-MASS_ERROR, MASS_ERROR, len(joints)).tolist()
        for joint, described, error in zip(joints, arm.get("joints", []), errors, strict=False):
            link = described["link"]
            joint["link"] = link | {"mass": (1 + error) * link.get("mass", 0)}
        if command == "position":
            arm["command"] = command
            joints = [{k: v for k, v in j.items() if k not in ("kp", "kd")} for j in joints]
        return {"arm": arm | {"rate_hz": rate_hz, "joints": joints}}


def load_robot(source: str | Path, latency_s: float = 0.004) -> Robot:
    """A built-in arm by name, or a file. The gains allow for `latency_s`: the delay plus half a tick."""
    path = BUILT_IN.get(str(source), Path(source))
    if not path.is_file():
        raise BadFile(f"no file {str(source)!r}; give an MJCF or URDF file, or one of {', '.join(BUILT_IN)}")
    whole, _, coupled, notes = read_robot(path)
    if coupled:
        notes.append("couplings between joints are not simulated")
    joints = arm_joints(whole)
    if whole.body_subtreemass[whole.jnt_bodyid[joints[0]]] < LIGHTEST_KG:
        raise BadFile(f"the arm in {path} has no mass; give its links inertials, or shapes to take them from")
    names = [joint_name(whole, joint) for joint in joints]
    if locked := [joint_name(whole, joint) for joint in range(whole.njnt) if joint not in joints]:
        notes.append(f"not part of the arm, so held still: {shorten(', '.join(locked), 70)}")
    if (whole.jnt_type[joints] == SLIDE).any():
        notes.append("a sliding joint's error counts in mm beside the others' mrad")
    arm, space = bare_arm(whole, joints), _workspace(whole, joints)
    samples = wandering(space, 0)(np.linspace(0, 200, 200))
    notes += _add_missing_drive_train(arm, samples)
    model = arm.compile()
    matrices = inertias(model, samples)
    inertia = matrices.mean(axis=0).diagonal()
    # Gains follow each joint's own inertia, but coupled joints have a mode that is this much faster.
    coupling = np.linalg.eigvals(np.linalg.solve(matrices, np.diag(inertia))).real.max()
    bandwidth = min(BANDWIDTH, MOST_LAG / (2 * coupling * latency_s))
    payload_kg = _suitable_payload(whole, model)
    set_payload(model, payload_kg)
    tasks = [cyclic(space, seed)(np.linspace(0, CYCLE_S, 40)) for seed in range(10)]
    needed = _peak_torque(model, np.vstack([samples, *tasks]))
    torque = np.array([stated_torque(whole, joint) for joint in joints])
    if (unfit := np.isinf(torque) | (torque < needed)).any():
        listed = ", ".join(np.compress(unfit, names))
        notes.append(
            f"torque limit missing or too low for the motion, so set to three times the need: {listed}"
        )
        torque[unfit] = 3 * needed[unfit]
    kp, kd = inertia * bandwidth**2, 2 * inertia * bandwidth
    stated = [stated_servo(whole, joint) for joint in joints]
    servos = [
        servo or Servo(mass * SERVO_BANDWIDTH**2, 2 * mass * SERVO_BANDWIDTH, SERVO_SMOOTHING_S)
        for servo, mass in zip(stated, inertia, strict=True)
    ]
    own = [name for name, servo in zip(names, stated, strict=True) if servo]
    return Robot(path.stem, names, arm, space, torque, inertia, kp, kd, payload_kg, notes, path, servos, own)


def _workspace(model: mujoco.MjModel, joints: list[int]) -> Workspace:
    """Around the file's first keyframe, or else the middle of each range, and clear of the limits."""
    limited = model.jnt_limited[joints].astype(bool)
    low, high = np.where(limited, model.jnt_range[joints].T, [[-np.inf], [np.inf]])
    reach = np.minimum(np.where(model.jnt_type[joints] == SLIDE, SLIDE_REACH, HINGE_REACH), (high - low) / 3)
    home = np.where(limited, model.jnt_range[joints].mean(axis=1), model.qpos0[model.jnt_qposadr[joints]])
    if model.nkey:
        home = model.key_qpos[0, model.jnt_qposadr[joints]]
    return Workspace(np.clip(home, low + 1.25 * reach, high - 1.25 * reach), reach)


def _add_missing_drive_train(arm: mujoco.MjSpec, samples: Array) -> list[str]:
    """Geared joints have rotor inertia and friction. URDF cannot state the one and seldom does the other."""
    notes = []
    if not any(joint.armature for joint in arm.joints):
        links = inertias(arm.compile(), samples).mean(axis=0).diagonal()
        kinds = np.array([int(joint.type) for joint in arm.joints])
        for joint, own, kind in zip(arm.joints, links, kinds, strict=True):
            joint.armature = 0.2 * own + 0.05 * links[kinds == kind].max()
        notes.append("no rotor inertia in the file, so a typical one is added")
    if not any(joint.frictionloss for joint in arm.joints):
        for joint, peak in zip(arm.joints, _peak_torque(arm.compile(), samples), strict=True):
            joint.frictionloss = 0.04 * peak
        notes.append("no dry friction in the file, so 4% of each joint's peak torque is added")
    return notes


def _suitable_payload(whole: mujoco.MjModel, arm: mujoco.MjModel) -> float:
    """The file's `payload_kg`, or else a twentieth of the moving mass."""
    if mujoco.mj_name2id(whole, mujoco.mjtObj.mjOBJ_NUMERIC, "payload_kg") >= 0:
        return float(whole.numeric("payload_kg").data[0])
    return float(f"{arm.body_mass.sum() / 20:.2g}")


def _peak_torque(model: mujoco.MjModel, samples: Array) -> Array:
    return np.asarray(np.abs(list(map(InverseDynamics(model), samples))).max(axis=0))
