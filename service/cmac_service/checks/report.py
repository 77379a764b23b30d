"""The checks in their order, and the verdict."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cmac_client.errors import Unsupported
from cmac_client.wire import pause_ticks
from cmac_service.checks.mount import describe_mount
from cmac_service.checks.regression import Floats, rms
from cmac_service.checks.signals import check_feedback, check_measurements
from cmac_service.checks.timing import check_rate, check_servo_lag, check_torque_delay
from cmac_service.checks.trace import Check, Trace, even_trace, verdict
from cmac_service.checks.wiring import examine
from cmac_service.spec import Spec
from cmac_service.spec.arm import Arm

LEAST_S, LEAST_TICKS = 3.0, 50  # Of the loop's own time.
LEAST_TURN, LEAST_SLIDE = 0.05, 0.005  # rad and m, to and fro. A tenth of a smaller range does too.
RANGE_SLACK = 1.02  # A path that is planned up to a limit passes it by rounding.
ALIKE = 0.98  # The correlation past which two joints' motions cannot be told apart.
LEAST_EXPLAINED = 0.5  # Of the mean square that learning is to remove.


def assess(spec: Spec, arrival_s: Floats, ticks: Mapping[str, Floats], trip: str | None) -> dict[str, Any]:
    """Judge a loop by its recent ticks. `trip` is the supervisor's reason, if it has tripped.

    Later checks rest on earlier ones, so they are left out once one of those has failed.
    """
    control = spec.control
    if not (control and control.positions and control.velocities and control.accelerations):
        raise Unsupported(
            "commissioning needs the arm form, or positions, velocities and accelerations in `control`"
        )
    figures: dict[str, float | None] = dict.fromkeys(["rate_hz", "delay_s", "explained", "gain"])
    if len(arrival_s):  # Only the last run counts.
        gaps = np.diff(ticks["tick"].ravel(), prepend=-np.inf)
        run = slice(np.flatnonzero(gaps > pause_ticks(control.rate_hz))[-1], None)
        arrival_s, ticks = arrival_s[run], {field: rows[run] for field, rows in ticks.items()}
    seconds = float(np.ptp(ticks["tick"])) / control.rate_hz if len(arrival_s) else 0.0
    if seconds < LEAST_S or len(arrival_s) < LEAST_TICKS:
        message = (
            f"the loop has run for {seconds:.1f} s without a pause; let it move for 10 s, then ask again"
        )
        checks = [Check("motion", False, message)]
    else:
        checks = _check(even_trace(spec, control, arrival_s, ticks), figures)
    if trip:
        checks.append(Check("supervisor", False, trip))
    fit = all(check.passed for check in checks)
    return {"fit": fit, "checks": [check._asdict() for check in checks], **figures}


def _check(trace: Trace, figures: dict[str, float | None]) -> list[Check]:
    checks = [_check_motion(trace), _check_ranges(trace)]
    if not checks[0].passed:
        return checks
    rate, figures["rate_hz"] = check_rate(trace)
    checks += [rate, check_measurements(trace)]
    if not all(check.passed for check in checks[2:]):
        return checks
    if trace.feedback is not None and trace.velocity is not None:
        checks.append(check_feedback(trace, trace.feedback, trace.velocity))
        if checks[-1].passed and (arm := trace.spec.arm) and arm.has_geometry:
            checks.append(_check_geometry(trace, arm, trace.feedback, trace.velocity))
        if not all(check.passed for check in checks):
            return checks
        delay, figures["delay_s"] = check_torque_delay(trace, trace.feedback, trace.velocity)
        subject, burden = "feedback", trace.feedback + trace.output
    else:
        assert trace.position is not None
        delay, figures["delay_s"] = check_servo_lag(trace, trace.position)
        subject, burden = "servos' error", trace.desired_position + trace.output - trace.position
    learning, figures["explained"], figures["gain"] = _check_learning(trace, subject, burden)
    return [*checks, delay, learning]


def _check_motion(trace: Trace) -> Check:
    path, spec = trace.desired_position, trace.spec
    out = (path - np.minimum.accumulate(path)).max(axis=0)
    back = (np.maximum.accumulate(path) - path).max(axis=0)
    slides = [joint.sliding for joint in spec.arm.joints] if spec.arm else False
    spans = [column.max - column.min for column in trace.columns(trace.control.positions)]
    least = np.minimum(np.where(slides, LEAST_SLIDE, LEAST_TURN) / trace.scales, np.divide(spans, 10))
    is_still = (np.minimum(out, back) < least) | (trace.desired_velocity.std(axis=0) == 0)
    if is_still.any():
        names = ", ".join(np.compress(is_still, trace.names))
        advice = (
            f"by {least[is_still].max():.2g} or more in the spec's unit, with a desired velocity to match"
        )
        return Check("motion", False, f"move {names} to and fro, {advice}")
    message = f"every joint moved to and fro in the last {len(path) * trace.dt:.0f} s"
    correlations = np.abs(np.triu(np.atleast_2d(np.corrcoef(trace.desired_velocity.T)), 1))
    if correlations.max() > ALIKE:
        one, other = np.unravel_index(correlations.argmax(), correlations.shape)
        message += f", but {trace.names[one]} and {trace.names[other]} moved alike, which can hide a swap"
    return Check("motion", True, message)


def _check_ranges(trace: Trace) -> Check:
    """A share of 1 is the end of a range, counted from its middle."""
    control, shares, faults = trace.control, {}, []
    for names, values in (
        (control.positions, trace.desired_position),
        (control.velocities, trace.desired_velocity),
        (control.accelerations, trace.desired_acceleration),
    ):
        for column, used, scale in zip(trace.columns(names), values.T, trace.scales, strict=True):
            middle, reach = (column.max + column.min) / 2, (column.max - column.min) / 2
            shares[column.name] = 0.0 if column.periodic else np.abs(used - middle).max() / reach
            if shares[column.name] > RANGE_SLACK:
                is_degrees = (
                    scale == 1 and shares[column.name] > 3 and np.abs(np.radians(used) - middle).max() < reach
                )
                hint = ", as if it were in degrees" if is_degrees else ""
                faults.append(
                    f"{column.name} goes from {used.min():.3g} to {used.max():.3g}, "
                    f"outside {column.min:.3g} to {column.max:.3g}{hint}"
                )
    for output, wanted in zip(trace.spec.outputs, trace.predicted.T, strict=True):
        shares[f"the output of {output.name}"] = np.abs(wanted).max() / (output.limit or np.inf)
    if len(faults) > 3:
        faults[3:] = [f"{len(faults) - 3} more leave their ranges"]
    nearest = max(shares, key=shares.__getitem__)
    return verdict("ranges", faults, f"least room is left to {nearest}: {max(0, 1 - shares[nearest]):.0%}")


def _check_geometry(trace: Trace, arm: Arm, feedback: Floats, velocity: Floats) -> Check:
    states, torques = trace.smooth(trace.measured_states(velocity)), trace.smooth(feedback + trace.output)
    _, gravity, rewiring = examine(states, torques, arm)
    faults = []
    if rewiring:
        remedy = f": add {rewiring.entries} to the spec's `arm.couplings`" if rewiring.couplings else ""
        faults.append(f"the torques would fit the robot's file far better if {rewiring.claim}{remedy}")
    elif gravity is not None:
        faults.append(f"{describe_mount(gravity)}: set the spec's `arm.gravity`, or check the joints' zeros")
    return verdict("geometry", faults, "no other mount, sign or order of the joints fits the file better")


def _check_learning(trace: Trace, subject: str, burden: Floats) -> tuple[Check, float, float]:
    """The check, the share of `burden` that the model explains, and the factor that the error should fall by.

    Each tick was predicted before it was learned. Torque counts as the error that it causes under `kp`.
    """
    late = slice(len(burden) // 2, None)
    weights = trace.scales / np.array(trace.control.kp if trace.feedback is not None else 1.0)
    left = rms(trace.unexplained[late])
    if trace.feedback is None:  # The loop's own residual is smoothed, and hides the quick part of an error.
        left = np.hypot(left, rms(np.diff((burden - trace.predicted)[late], axis=0)))
    before, after = (np.linalg.norm(weights * sizes) + 1e-300 for sizes in (rms(burden[late]), left))
    explained, gain = float(max(0.0, 1 - (after / before) ** 2)), float(before / after)
    passed = explained >= LEAST_EXPLAINED
    advice = f"expect an error roughly {gain:.0f} times smaller" if passed else "let it learn on, untouched"
    message = f"the model explains {min(explained, 0.999):.1%} of the {subject}; {advice}"
    return Check("learning", passed, message), explained, gain
