"""The loop's real rate and delay."""

import numpy as np

from cmac_service.arm.rigid_body import plan_tree, regressor
from cmac_service.checks.regression import Floats, least_squares, rms, slopes
from cmac_service.checks.trace import Check, Trace, verdict

RATE_TOLERANCE = 1.15  # As a factor.
DEGREES = 180 / np.pi
MOVING = 0.1  # Of a joint's RMS speed. Below it friction is no simple sign, so the rows are left out.
DELAY_JOINTS = 7  # So many joints, those whose torque varies most, are enough to time the loop.


def check_rate(trace: Trace) -> tuple[Check, float]:
    """The check, and the real rate in Hz. A path and its velocity say how long a tick really is."""
    stated, faults = trace.control.rate_hz, []
    ticks = _tick_lengths(trace, trace.desired_position, trace.desired_velocity)
    usual = float(np.median(ticks))
    if odd := [name for name, tick in zip(trace.names, ticks, strict=True) if not _is_near(tick, abs(usual))]:
        faults.append(f"the desired velocity of {', '.join(odd)} is not the rate of change of its position")
    elif _is_near(usual, DEGREES) or _is_near(usual, 1 / DEGREES):
        faults.append("of the desired positions and velocities, one is in degrees and one in radians")
    elif trace.feedback is not None and (wrong := _wrong_accelerations(trace, usual)):
        faults.append(f"the desired acceleration of {wrong} is not the rate of change of its velocity")
    real = stated if faults else _real_rate(trace, usual)
    if not _is_near(real, stated):
        faults.append(f"the loop's real rate is {real:.0f} Hz, and the spec's rate_hz is {stated:g}")
    message = f"{real:.0f} Hz"
    if not _is_near(trace.arrival_hz, real):
        message += f" in the robot's time, and {trace.arrival_hz:.0f} Hz by the clock, as in a simulation"
    return verdict("rate", faults, message), real


def _wrong_accelerations(trace: Trace, tick: float) -> str:
    """Those with a wrong sign, or far too large. One that is too small, or zero, only helps less."""
    changes = trace.smooth(trace.desired_velocity, 1) / tick
    shares = slopes(trace.smooth(trace.desired_acceleration), changes)
    return ", ".join(np.compress(np.abs(shares - 0.5) > 1, trace.names))


def _real_rate(trace: Trace, desired_tick: float) -> float:
    """A caller that counts ticks for its time is wrong without knowing, so the robot or the clock decides."""
    stated = trace.control.rate_hz
    if not _is_near(desired_tick, 1.0):
        return stated / desired_tick
    if trace.velocity is None:
        return min(stated, trace.arrival_hz)
    path = trace.desired_position if trace.position is None else trace.position
    ticks = _tick_lengths(trace, path, trace.velocity)
    tick = float(np.median(ticks))
    is_shared = all(_is_near(own, tick, RATE_TOLERANCE**2) for own in ticks)
    return stated / tick if is_shared and 0.1 < tick < 9 else stated  # Others are faults of sign or unit.


def check_servo_lag(trace: Trace, position: Floats) -> tuple[Check, float]:
    """The check, and the joints' median lag behind their commands in seconds. The offset must cover it."""
    errors = trace.smooth(trace.desired_position + trace.output - position)
    motions = zip(errors.T, trace.smooth(position, 1).T, trace.smooth(position, 2).T, strict=True)
    lags = np.array([least_squares(np.column_stack([v, a, v**0]), error)[0][0] for error, v, a in motions])
    needs = lags * np.abs(trace.desired_velocity).max(axis=0)
    faults = [
        f"{output.name!r} lags {1000 * lag:.0f} ms and needs an offset of {need:.3g}: raise its `offset`"
        for output, lag, need in zip(trace.spec.outputs, lags, needs, strict=True)
        if need > (output.limit or np.inf)
    ]
    message = f"the joints follow their commands {1000 * lags.min():.0f} to {1000 * lags.max():.0f} ms late"
    return verdict("delay", faults, message), float(np.median(lags))


def check_torque_delay(trace: Trace, feedback: Floats, velocity: Floats) -> tuple[Check, float | None]:
    """The check, and the seconds from a torque command to its measured effect, if the geometry is known.

    A late torque is τ(t − d) ≈ τ − d·τ̇, so d is the factor of τ̇ in a fit of τ to the measured motion. Only
    an exact model of the arm leaves that factor unbiased.
    """
    if not (trace.spec.arm and trace.spec.arm.has_geometry):
        return Check("delay", True, "not measured: that needs the arm's geometry"), None
    tree, torque, states = plan_tree(trace.spec.arm), feedback + trace.output, trace.measured_states(velocity)
    joints = np.argsort(-torque.std(axis=0))[:DELAY_JOINTS]
    bodies = np.array([regressor(tree, state)[joints] for state in states])
    _, speeds, accelerations = np.hsplit(states, 3)
    delays = []
    for j, body in zip(joints, bodies.transpose(1, 0, 2), strict=True):
        direction = np.sign(speeds[:, j]) * (np.abs(speeds[:, j]) > MOVING * rms(speeds[:, j]))
        drive = [direction, speeds[:, j], accelerations[:, j], direction**0]
        known = trace.smooth(np.column_stack([*drive, body[:, rms(body) > 1e-9]]))
        rows = np.isclose(np.abs(known[:, 0]), 1)
        if rows.sum() > known.shape[1]:
            columns = np.column_stack([trace.smooth(torque[:, j], 1), known])
            delays.append(least_squares(columns[rows], trace.smooth(torque[:, j])[rows])[0][0])
    if not delays:
        return Check("delay", True, "not measured: that needs longer moves in one direction"), None
    delay = max(0.0, float(np.median(delays)))
    # With a delay d, PD on an inertia that it damps critically turns unstable near d = kd / 3kp.
    bearable = float(np.min(np.divide(trace.control.kd or [], trace.control.kp or []))) / 3
    message = (
        f"about {1000 * delay:.0f} ± {1000 * np.std(delays):.0f} ms from a command to its measured effect"
    )
    is_long = delay - np.std(delays) > bearable
    return verdict("delay", [f"{message}, too long for these gains"] if is_long else [], message), delay


def _tick_lengths(trace: Trace, position: Floats, velocity: Floats) -> Floats:
    """For each joint, a tick's length as a multiple of the stated one. Lag between the two does not count."""
    change, speed = trace.smooth(position, 1), trace.smooth(velocity)
    return np.asarray(np.sign(slopes(change, speed)) * rms(change) / (rms(speed) + 1e-300))


def _is_near(one: float, other: float, factor: float = RATE_TOLERANCE) -> bool:
    return bool(other / factor <= one <= other * factor)
