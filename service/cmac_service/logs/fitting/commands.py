"""`fit` and `evaluate`, without their command lines."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmac_client.errors import BadInput
from cmac_service.logs.fitting import arm_form, scoring
from cmac_service.logs.fitting.coverage import Holdout, hold_out
from cmac_service.logs.fitting.general_spec import Json
from cmac_service.logs.fitting.tuning import derive_spec
from cmac_service.logs.fitting.verdict import judge, weigh
from cmac_service.logs.preparing.columns import Catalog
from cmac_service.logs.preparing.loading import load, open_catalog
from cmac_service.logs.preparing.servo import ServoSamples, is_servo_log, to_servo_samples
from cmac_service.logs.preparing.stages import Target, check_length, to_samples
from cmac_service.logs.repairing.efforts import drop_wild_efforts
from cmac_service.logs.request import Request
from cmac_service.logs.samples import Samples
from cmac_service.logs.source import Floats, Observer, listing
from cmac_service.logs.table import is_constant
from cmac_service.model import Model
from cmac_service.spec import Spec, parse_spec
from cmac_service.spec.arm import MAX_JOINTS
from cmac_service.storage import modelfile


class RobotFile(NamedTuple):
    path: Path
    joints: list[str] | None = None


@dataclass
class Result:
    model: Model
    samples: Samples
    holdout: Holdout
    frozen: Floats
    """For the scored rows, as is `linear`."""
    linear: Floats
    online: scoring.Online | None = None
    written_spec: Json | None = None
    """The spec, in its short form unless the user gave it."""
    failures: list[str] = field(default_factory=list)
    payload: dict[str, Any] | None = None

    def save(self, path: Path) -> None:
        """Write the model, with the names of its columns for `evaluate`."""
        arrays, meta = self.model.engine.state()
        modelfile.write(path, arrays, meta | {"columns": self.samples.chosen})


def fit(request: Request, given: Spec | RobotFile | None, observer: Observer) -> Result:
    """Learn up to the held-out rows, score those frozen, then learn them too while scoring them online."""
    catalog = open_catalog(request, observer)
    robot = arm_form.from_file(*given, catalog, request, observer) if isinstance(given, RobotFile) else None
    spec = given if isinstance(given, Spec) else robot and parse_spec(robot.spec)
    # The positions vouch for the velocities, and a file's limit on them is often a cautious one.
    guessed = {name: ["velocity", *keys] for name, keys in robot.guessed.items()} if robot else {}
    target = Target(spec, guessed=guessed)
    samples = _read(catalog, request, target, observer, is_free=not isinstance(given, Spec))
    is_servo = isinstance(samples, ServoSamples)

    def stated(observer: Observer) -> Json | None:
        """The given spec, with what the log has shown of the robot."""
        if not spec:
            return None
        found = arm_form.widened(robot.spec, samples, observer) if robot else spec.written()
        if samples.gravity is not None:
            found["arm"]["gravity"] = samples.gravity.tolist()
        if samples.couplings:
            more = [coupling.model_dump(mode="json", exclude_none=True) for coupling in samples.couplings]
            found["arm"]["couplings"] = [*found["arm"].get("couplings", []), *more]
        return found

    observer.progress("Loading the kernels, which the first run also compiles", 0)
    if 0 < samples.joints <= MAX_JOINTS and not is_servo:
        trial = Model(stated(Observer()) or arm_form.from_log(samples))
        if (arm := trial.spec.arm) and trial.spec.has_arm_network:
            most = scoring.MOST_ARM_ROWS if arm.has_geometry else scoring.MOST_BARE_ROWS
            scoring.thin(samples, most, observer)
        drop_wild_efforts(trial, samples, observer)
    holdout = first, stop, scored, _ = hold_out(samples, observer)
    written = stated(observer) or derive_spec(samples, first, observer)
    model = Model(written)
    _check_ranges(model.spec, samples, observer)
    scoring.learn(model, samples, 0, first, observer)
    frozen = scoring.predict(model, samples, first, stop)[scored - first]
    linear = scoring.linear_prediction(samples.x[:first], samples.y[:first], samples.x[scored])
    online = None if is_servo else scoring.learn_online(model, samples, first, stop, observer)
    scoring.learn(model, samples, stop if online else first, len(samples.x), observer)
    if failures := judge(model, samples, scored, frozen):
        model.shadow()
    return Result(model, samples, holdout, frozen, linear, online, written, failures)


def evaluate(request: Request, path: Path, observer: Observer) -> Result:
    """Score every row and learn none. The linear rival is fitted to the very rows that it is scored on."""
    model, fitted = Model.load(path), modelfile.read_summary(path).meta.get("columns", {})
    earlier = {side: fitted.get(side, []) for side in ("inputs", "outputs") if not getattr(request, side)}
    catalog = open_catalog(replace(request, **earlier), observer)
    request = replace(request, **{side: names for side, names in earlier.items() if catalog.has(names)})
    if not (request.time or request.rate) and all(fitted.get("time") in s.names for s in catalog.sources):
        request = replace(request, time=fitted["time"])
    samples = _read(catalog, request, Target(model.spec, is_learned=False), observer)
    x, y = samples.x, samples.y
    _check_ranges(model.spec, samples, observer)
    observer.progress("Predicting", 0)
    frozen, linear = scoring.predict(model, samples, 0, len(x)), scoring.linear_prediction(x, y, x)
    can_weigh = not isinstance(samples, ServoSamples) and not request.force
    payload = weigh(model, samples, observer) if can_weigh else None
    return Result(model, samples, Holdout(0, len(x), np.arange(len(x))), frozen, linear, payload=payload)


def _read(
    catalog: Catalog, request: Request, target: Target, observer: Observer, is_free: bool = False
) -> Samples:
    """`is_free` lets the request or the log say what the outputs command. Otherwise the spec does."""
    if not is_free:
        stated = target.spec.arm.command if target.spec and target.spec.arm else "torque"
        if request.commands not in (None, stated):
            raise BadInput(f"--command is {request.commands}, but the model's `arm.command` is {stated!r}")
        request = replace(request, commands=stated)
    elif not (request.commands or request.outputs) and catalog.find("observation.state"):
        request = replace(request, commands="position")
    log = load(catalog, request, target.spec, observer)
    check_length(log.table)
    inputs, outputs = list(log.inputs), list(log.outputs)  # Before they are put in the joints' order.
    if is_servo := request.commands == "position" or (request.commands is None and is_servo_log(log)):
        observer.note("the outputs are commanded positions, so the model gives an offset to the command")
    samples = (to_servo_samples if is_servo else to_samples)(log, request, target, observer)
    samples.chosen = {"inputs": inputs, "outputs": outputs, "time": request.time}
    _check_constants(samples, observer, is_learned=target.is_learned)
    return samples


def _check_constants(samples: Samples, observer: Observer, *, is_learned: bool) -> None:
    sides = [("output", samples.outputs, samples.y, "have no nMSE and are not in the mean")]
    if is_learned:
        sides.append(("input", samples.inputs, samples.x, "have no effect that could be learned"))
    for side, names, values, effect in sides:
        constant = [name for name, flat in zip(names, is_constant(values), strict=True) if flat]
        if constant == names:
            raise BadInput(f"every {side} is constant ({listing(names)}): there is nothing to learn or score")
        if constant:
            observer.note(f"constant {side}s {effect}: {listing(constant)}")


def _check_ranges(spec: Spec, samples: Samples, observer: Observer) -> None:
    outside, counts = np.zeros(len(samples.x), dtype=np.bool_), {}
    for name, column, values in zip(samples.inputs, spec.inputs, samples.x.T, strict=True):
        if not column.periodic:
            beyond = (values < column.min) | (values > column.max)
            outside |= beyond
            counts[name, column.min, column.max] = beyond.sum()
    if outside.any():
        name, low, high = max(counts, key=counts.__getitem__)
        observer.note(
            f"{outside.sum()} of {len(outside)} rows leave the model's ranges and may be clamped; "
            f"most often {name!r}, whose range is {low:g} to {high:g}"
        )
