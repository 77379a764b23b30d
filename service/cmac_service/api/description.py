"""A stream's first frame: what a client has to know about the model."""

from cmac_client.messages import Description
from cmac_service.arm.dynamics import has_dynamics
from cmac_service.control.torque.settings import total_rates
from cmac_service.hosting.hosted import Hosted


def describe(hosted: Hosted, max_frame_bytes: int) -> Description:
    """Real-time clients keep the limits in it themselves, since they alone know which reply they use."""
    spec = hosted.spec
    control = None if hosted.lacking else spec.control
    command = control.command if control else "torque"
    usual_total_rate = total_rate_limit = position_range = None
    if command == "position":
        joints = spec.inputs[: len(spec.outputs)]
        position_range = [None if joint.periodic else (joint.min, joint.max) for joint in joints]
    elif control:
        usual_total_rate, total_rate_limit = total_rates(spec, control).tolist()
    falls_back = has_dynamics(hosted.model.network)
    return Description(
        name=hosted.name,
        inputs=[column.name for column in spec.inputs],
        outputs=[column.name for column in spec.outputs],
        rate_hz=control.rate_hz if control else None,
        limit=[column.limit for column in spec.outputs],
        rate_limit=[column.rate_limit for column in spec.outputs],
        mode=hosted.model.mode,
        max_rows=hosted.max_rows,
        max_frame_bytes=max_frame_bytes,
        command=command,
        total_rate_limit=total_rate_limit,
        usual_total_rate=usual_total_rate,
        position_range=position_range,
        outside_torque=control is not None,
        dynamics=falls_back,
        motion_limit=[column.max for column in spec.inputs[len(spec.outputs) :]] if falls_back else None,
        units=[*spec.arm.units, spec.arm.effort_unit] if spec.arm else None,
        max_payload=hosted.model.network.max_payload,
    )
