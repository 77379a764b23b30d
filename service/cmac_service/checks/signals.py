"""Do the caller's signals fit one another? Signs, the joints' order and units, before any model is needed."""

import math

import numpy as np

from cmac_service.checks.regression import Floats, least_squares, rms, slopes
from cmac_service.checks.trace import Check, Trace, verdict

# What a reading is multiplied by, for each usual mistake.
MISREADINGS = {
    "": 1.0,
    "has the wrong sign": -1.0,
    "is in degrees": 180 / math.pi,
    "is in radians, not degrees": math.pi / 180,
    "is in turns a minute": 60 / math.tau,
    "is in thousandths": 1000.0,
    "is in metres, not millimetres": 1e-3,
}
LONGEST_LAG_S = 0.3  # Of a joint behind its desired motion.
ASTRAY = 0.7  # A joint that misses this share of its desired motion does not follow it.
DECISIVE = 3.0  # Another reading of a signal is believed if it leaves this many times less error,
EVIDENT = 0.15  # and if the plain one leaves at least this share.
WELL_EXPLAINED = 0.2  # The share of a feedback's RMS that PD may leave, for its gains to count as measured.
WRONG_GAIN = 10.0  # Gains may be stale, but not by this factor.
SAME_GAIN = 1.15


def check_measurements(trace: Trace) -> Check:
    """Each measured position and velocity must follow the desired one of the same joint."""
    faults = []
    for role, measured, desired in (
        ("position", trace.position, trace.desired_position),
        ("velocity", trace.velocity, trace.desired_velocity),
    ):
        if measured is not None:
            faults += _misreadings(trace, role, measured, desired)
    return verdict(
        "measurements", faults, "each joint follows its own desired motion, in the same sign and unit"
    )


def _misreadings(trace: Trace, role: str, measured: Floats, desired: Floats) -> list[str]:
    factors, spread = np.array(list(MISREADINGS.values())), desired.std(axis=0)
    # misfits[f, j, k]: how far joint j's reading is from joint k's motion, read through factor f.
    misfits = np.full((len(factors), len(spread), len(spread)), np.inf)
    astray = np.full(len(spread), np.inf)
    for lag in range(0, round(LONGEST_LAG_S / trace.dt) + 1, max(1, round(0.02 / trace.dt))):
        late, early = measured[lag:], desired[: len(desired) - lag]
        read = late / factors[:, None, None]
        squares = rms(read.transpose(1, 0, 2))[:, :, None] ** 2 + rms(early) ** 2
        errors = np.sqrt(np.maximum(squares - 2 * read.transpose(0, 2, 1) @ early / len(early), 0))
        misfits = np.minimum(misfits, errors / spread)
        astray = np.minimum(astray, (late - early).std(axis=0) / spread)
    faults: dict[str, list[str]] = {}
    for j, name in enumerate(trace.names):
        factor, other = np.unravel_index(misfits[:, j].argmin(), misfits[:, j].shape)
        if misfits[:, j, j].min() < DECISIVE * misfits[factor, j, other]:  # Joints may move alike.
            factor, other = misfits[:, j, j].argmin(), np.intp(j)
        plain, best = misfits[0, j, j], misfits[factor, j, other]
        if np.allclose(measured[:, j], desired[:, j], rtol=0, atol=1e-7 * spread[j]):
            fault = "is the desired one: pass the sensor's reading"
        elif plain > max(EVIDENT, DECISIVE * best) and best < DECISIVE:
            swapped = f"is that of {trace.names[other]}: the joints are swapped" if other != j else ""
            fault = ", and ".join(filter(None, [swapped, list(MISREADINGS)[factor]]))
        elif astray[j] > ASTRAY:
            fault = (
                "does not follow the desired one: look for a dead sensor, a blocked joint or too soft gains"
            )
        else:
            continue
        faults.setdefault(fault, []).append(name)
    return [f"the measured {role} of {', '.join(names)} {fault}" for fault, names in faults.items()]


def check_feedback(trace: Trace, feedback: Floats, velocity: Floats) -> Check:
    """Each feedback must push against its own joint's error, with about the spec's gains."""
    stated = np.array([trace.control.kp, trace.control.kd]).T
    error_rate = trace.desired_velocity - velocity
    summed = (np.cumsum(error_rate, axis=0) - error_rate / 2) * trace.dt
    error = summed if trace.position is None else trace.desired_position - trace.position
    time, swing = np.linspace(-1, 1, len(feedback)), feedback.std(axis=0) + 1e-300
    # gains[k, :, j] and left[k, j]: joint j's feedback as PD on joint k.
    fits = [  # The third column is for damping on the measured velocity alone.
        least_squares(np.column_stack([e, rate, v, time**0, time]), feedback)
        for e, rate, v in zip(error.T, error_rate.T, trace.desired_velocity.T, strict=True)
    ]
    gains, left = np.array([fit[0][:2] for fit in fits]), np.array([rms(fit[1]) / swing for fit in fits])
    own, faults = np.einsum("jgj->jg", gains), []
    pushes = slopes(feedback - feedback.mean(axis=0), stated[:, 0] * error + stated[:, 1] * error_rate)
    for j, name in enumerate(trace.names):
        source, is_measured = left[:, j].argmin(), left[j, j] < WELL_EXPLAINED
        twins = [
            k for k in range(len(own)) if _are_alike(own[j], stated[k]) and _are_alike(own[k], stated[j])
        ]
        if not np.ptp(feedback[:, j]):
            faults.append(f"the feedback of {name} never changes")
        elif left[j, j] > max(EVIDENT, DECISIVE * left[source, j]) and left[source, j] < WELL_EXPLAINED:
            faults.append(f"the feedback of {name} is that of {trace.names[source]}: the joints are swapped")
        elif is_measured and own[j, 0] < 0 and pushes[j] < 0:
            faults.append(f"the feedback of {name} has the wrong sign")
        elif is_measured and twins and not _are_alike(own[j], stated[j], SAME_GAIN**2):
            faults.append(f"{name} has the gains of {trace.names[twins[0]]}: the two are swapped")
        elif is_measured and not _are_alike(own[j, :1], stated[j, :1], WRONG_GAIN):
            faults.append(
                f"the feedback of {name} shows a kp of {own[j, 0]:.3g}, not {stated[j, 0]:.3g}: "
                "it or the spec is in another unit"
            )
    return verdict("feedback", faults, "no feedback has a wrong sign, joint or unit")


def _are_alike(measured: Floats, stated: Floats, factor: float = SAME_GAIN) -> bool:
    return bool(((measured > stated / factor) & (measured < stated * factor)).all())
