"""Whether a log is an arm's, and which of its columns are which."""

from cmac_service.logs.preparing import roles
from cmac_service.logs.preparing.loading import Log
from cmac_service.logs.preparing.matching import in_joint_order, joints_of, named_joints
from cmac_service.logs.preparing.roles import EFFORT, Motion, role_of
from cmac_service.logs.request import Request
from cmac_service.logs.source import Observer, listing
from cmac_service.spec import Spec

_GLANCE = 20_000  # Rows in which to recognise an arm by its motion.


def find_motion(log: Log, request: Request, spec: Spec | None, observer: Observer) -> Motion | None:
    """The columns of an arm's motion, in the order of the spec's joints. None if the log is no arm's."""
    joints = joints_of(spec) if spec else []
    if spec and not joints and not request.derive:
        return None
    motion = _recognise(log, len(joints), bool(request.derive), observer)
    if motion is None or not joints:
        return motion
    positions = in_joint_order(joints, motion.positions, observer)
    order = [motion.positions.index(name) for name in positions]
    ordered = Motion(*([names[n] for n in order] if names else [] for names in motion))
    log.inputs = [name for name in log.inputs if name in ordered.names or name not in motion.names]
    if spec and spec.arm:
        if named_joints(joints, log.outputs) or len(log.outputs) != len(order) or order == sorted(order):
            log.outputs = in_joint_order(joints, log.outputs, Observer())
        else:  # The outputs name no joint, so they move with their positions.
            paired = roles.in_joint_order(log.outputs, motion.positions)
            log.outputs = [paired[n] for n in order]
    return ordered


def _recognise(log: Log, joints: int, is_asked: bool, observer: Observer) -> Motion | None:
    motion, count = roles.by_name(log.inputs), len(log.inputs)
    # One signal that holds positions and velocities gives them all the name of a position.
    is_stacked = (
        motion and motion.positions == log.inputs and count in (2 * len(log.outputs), 3 * len(log.outputs))
    )
    if motion and not is_stacked and (all(motion) or len(motion.names) == count):
        return motion
    rows = slice(max(0, (len(log.table) - _GLANCE) // 2), (len(log.table) + _GLANCE) // 2)
    if count != joints and (moving := roles.by_motion({n: log.table.columns[n][rows] for n in log.inputs})):
        rates = "velocities and accelerations" if moving.accelerations else "velocities"
        observer.note(
            f"by how they move, {listing(moving.positions, 3)} are positions, and the rest their {rates}"
        )
        return moving
    is_arm = count == len(log.outputs) and {role_of(name)[0] for name in log.outputs} == {EFFORT}
    if is_arm and motion is None and not (joints or is_asked):
        is_asked = count > 1 and log.table.time is not None and {role_of(n)[0] for n in log.inputs} == {None}
        observer.note(
            f"{listing(log.inputs, 3)} are taken for the joints' positions; --no-derive uses them alone"
            if is_asked
            else "if the inputs are joints' positions, --derive adds their velocities and accelerations"
        )
    if motion is None and (joints or is_asked):  # The columns are taken to be in the spec's order.
        blocks, rest = divmod(count, size := joints or count)
        if not rest and blocks <= 3:
            return Motion(*(log.inputs[n * size : (n + 1) * size] for n in range(3)))
        if len(named := [name for name in log.inputs if role_of(name)[0] is not None]) == count:
            return Motion([name for name in named if role_of(name)[0] == roles.POSITION], [], [])
    return motion


def must_derive(log: Log, motion: Motion, request: Request, spec: Spec | None) -> bool:
    """Whether the model needs the derivatives that the log lacks."""
    if all(motion) or request.derive is not None:
        return bool(request.derive) and not all(motion)
    if spec is not None:
        return len(log.inputs) - len(motion.names) + 3 * len(motion.positions) == len(spec.inputs)
    measured = {role_of(name)[0] for name in log.outputs}
    if motion.velocities or motion.accelerations:
        return measured <= {EFFORT, None}
    return measured == {EFFORT} and motion.positions == log.inputs
