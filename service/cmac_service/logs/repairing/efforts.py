"""A log's efforts against its motion: their clock, their signs and sizes, and what no motion explains."""

import numpy as np

from cmac_client.errors import BadFile
from cmac_service.checks.efforts import compare_efforts, is_backwards
from cmac_service.checks.mount import describe_mount
from cmac_service.checks.rigid import TRAVEL, drags, waves
from cmac_service.checks.wiring import Findings, examine
from cmac_service.logs.preparing.clock import sample_at
from cmac_service.logs.samples import Samples
from cmac_service.logs.source import Floats, Mask, Observer, listing
from cmac_service.logs.table import extent, glance, is_constant
from cmac_service.model import Model
from cmac_service.spec.arm import Arm

_ROWS = 2000  # The most that a check uses.
_HARMLESS_DELAY_S, _LONGEST_DELAY_S = 0.025, 2.0
_MISFIT, _ALIGNED = 0.03, 1.6  # A shift must cut a misfit of this share of the variance so many times.
_WILD = 7.0  # Times the error that nine rows in ten stay below: 11 deviations of a normal noise,
_LARGE = 0.25  # and this share of the range of the effort that is explained,
_OF_LIMIT = 0.05  # and this share of its limit.
_FEW = 0.05  # Of the rows.
_EXPLAINED = 0.25  # The nMSE on the other rows.

_FORCE = "; --force goes on regardless"
_DEAD = "the effort is dead in {}: it stays put while the joint moves, or its load changes. Leave it out"
_REVERSED = (
    "the sign of {} is wrong: an effort must push with its joint's acceleration, and against gravity and "
    "friction. Give --scale COLUMN=-1"
)
_OPPOSED = "gravity pulls the other way in {} than in the robot's file. Check the joints' signs and zeros"
_REMEDIES = {
    "sign": "Give --scale COLUMN=-1 for its columns",
    "zero": "Use the file that the driver uses",
    "order": "Give --joints in the log's order",
    "efforts": "Give --outputs in the joints' order",
}


def align_efforts(samples: Samples, observer: Observer) -> None:
    """Shift the efforts in time if the motion then explains them far better, as after two loggers' clocks."""
    time, step = samples.table.time, samples.step
    if time is None or step is None or len(time) < 20 * samples.x.shape[1]:
        return
    rows = glance(np.arange(len(time)), _ROWS)
    q, v, a = np.hsplit(samples.in_si(rows), 3)
    basis = np.linalg.qr(np.column_stack([waves(q), *drags(v)[:2], a, np.ones(len(rows))]))[0]
    variance = np.where(is_constant(samples.y[rows]), np.inf, samples.y[rows].var(axis=0))

    def misfit(delay: float) -> float:
        efforts = samples.y[np.searchsorted(time, time[rows] + delay - step / 2).clip(max=len(time) - 1)]
        return float(np.mean(np.mean((efforts - basis @ (basis.T @ efforts)) ** 2, axis=0) / variance))

    longest = min(_LONGEST_DELAY_S, len(time) * step / 10)
    delay = min(
        (sign * each for each in np.geomspace(step, max(step, longest), 30) for sign in (1, -1)), key=misfit
    )
    delay = step * round(min(delay * np.linspace(0.85, 1.15, 13), key=misfit) / step)
    if abs(delay) > _HARMLESS_DELAY_S and misfit(0) > max(_ALIGNED * misfit(delay), _MISFIT):
        observer.note(
            f"the efforts are {abs(delay):.2g} s {'late' if delay > 0 else 'early'} against the motion, and "
            "are shifted"
        )
        samples.y = np.column_stack([sample_at(time + delay, time, each) for each in samples.y.T])
        samples.keep(np.isfinite(samples.y.sum(axis=1)))


def check_efforts(samples: Samples, arm: Arm | None, is_forced: bool, observer: Observer) -> None:
    """Find gravity's direction and couplings, and refuse efforts that contradict the motion.

    Without a spec nothing says that they are a controller's commands, so the model only fails its checks.
    """
    rows, efforts = glance(np.flatnonzero(samples.moving_rows()), _ROWS), samples.outputs
    x, y = samples.in_si(rows), samples.y[rows]
    moving = np.flatnonzero(np.ptp(x[:, : len(efforts)], axis=0) > TRAVEL).tolist()
    if not moving or len(x) < 10 * x.shape[1]:
        return
    if dead := [efforts[j] for j in moving if is_constant(y[:, j])]:
        fault = _DEAD.format(listing(dead))
    elif arm and arm.has_geometry:
        while (wiring := (found := examine(x, y, arm)).rewiring) and wiring.couplings:
            observer.note(f"the efforts fit as if {wiring.claim}: in `arm.couplings`, {wiring.entries}")
            arm, samples.couplings = wiring.applied(arm), [*samples.couplings, *wiring.couplings]
        samples.gravity, fault = found.gravity, _likeliest_fault(x, y, efforts, arm, moving, found)
    else:
        backwards = [efforts[j] for j in moving if is_backwards(x, y[:, j], j)]
        fault = _REVERSED.format(listing(backwards)) if backwards else ""
    if fault and not is_forced:
        if arm:
            raise BadFile(fault + _FORCE)
        samples.doubts.append(fault)
    if samples.gravity is not None:
        observer.note(f"the efforts show that {describe_mount(samples.gravity)}, or a joint's zero is moved")


def _likeliest_fault(
    x: Floats, y: Floats, efforts: list[str], arm: Arm, moving: list[int], found: Findings
) -> str:
    """Empty if there is none."""
    body, _, rewiring = found
    *joints, scaled = compare_efforts(x, y, body, moving)
    backwards, dead, opposed = (listing([efforts[j] for j in each]) for each in joints)
    # Efforts within their limits may as well show that the file's masses are placeholders.
    off = [j for j in scaled if abs(scaled[j]) < 1 or abs(y[:, j]).max() > (arm.joints[j].torque or 0)]
    if rewiring and (off or not (backwards or dead)):
        remedy = _REMEDIES[rewiring.kind]
        return f"the efforts would fit the robot's file far better if {rewiring.claim}. {remedy}"
    if off:
        signs = f" (negative for {backwards})" if backwards else ""
        return (
            f"{efforts[off[0]]!r} is {scaled[off[0]]:.2g} times the torque that this robot's gravity and "
            "inertia ask for, so it is not in Nm, unless the robot compensates gravity and this is its "
            "tool's weight. For motor currents, give --torque-constant with each joint's Nm per "
            f"ampere{signs}"
        )
    faults = ((_REVERSED, backwards), (_DEAD, dead), (_OPPOSED, opposed))
    return next((fault.format(names) for fault, names in faults if names), "")


def drop_wild_efforts(trial: Model, samples: Samples, observer: Observer) -> None:
    """Drop a few rows if they hold most of a fresh model's squared error, as a knock or a glitch does.

    Least squares follows such rows, so the trial is learned again without them before they are judged.
    """
    x, y = glance(samples.x, _ROWS), glance(samples.y, _ROWS)
    wild = np.zeros(len(x), np.bool_)
    for is_final in (False, False, True):
        trial.reset()
        trial.update(x[~wild], y[~wild])
        predicted = trial.predict(x)
        errors = abs(predicted - y)
        least = np.maximum(
            _WILD * np.quantile(errors, 0.9, axis=0), [_LARGE * extent(p, 0.005) for p in predicted.T]
        )
        least = np.maximum(least, [_OF_LIMIT * (output.limit or 0) for output in trial.spec.outputs])
        least = least if is_final else least / 2
        beyond = errors > least
        matters = ((errors * beyond) ** 2).sum(axis=0) > (errors**2).sum(axis=0) / (2 if is_final else 4)
        matters &= beyond.mean(axis=0) <= (1 if is_final else 3) * _FEW
        if is_final:  # An output that is not explained elsewhere either has nothing to be wild against.
            matters &= np.mean((errors * ~beyond) ** 2, axis=0) < _EXPLAINED * y[~wild].var(axis=0)
        wild = beyond[:, matters].any(axis=1)
        if not wild.any():
            return
    rows: Mask = (abs(trial.predict(samples.x) - samples.y) > least)[:, matters].any(axis=1)
    names = listing([name for name, bad in zip(samples.outputs, matters, strict=True) if bad], 4)
    observer.note(
        f"{samples.table.where(rows)}: left out as glitches or knocks, since no motion explains {names} there"
    )
    samples.keep(~rows)
