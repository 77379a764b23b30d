"""The law for torque commands: a sampler, a gate, explanations, an observer, a limiter and a supervisor."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_client.errors import BadFile
from cmac_service.control import law
from cmac_service.control.explanations import ALL, Explanations
from cmac_service.control.gate import is_far_off, new_gating, release, unexplained
from cmac_service.control.intake import find_places, look_ahead
from cmac_service.control.law import DESIRED, Exchange, Fault
from cmac_service.control.records import new_table
from cmac_service.control.torque.bias import Fit
from cmac_service.control.torque.faults import FAULTS
from cmac_service.control.torque.margins import Margins
from cmac_service.control.torque.observer import TUNINGS, design
from cmac_service.control.torque.restraint import Restraint
from cmac_service.control.torque.sampler import LONGEST_DELAY_S, POINTS, new_sampler
from cmac_service.control.torque.settings import read_joints
from cmac_service.control.torque.signals import Rates
from cmac_service.control.torque.standin import Standin
from cmac_service.control.torque.supervisor import clear, new_watch
from cmac_service.control.torque.tick import Loop, Parts, advance
from cmac_service.control.torque.weighing import PATIENT_S, PROBES, STILL, Grip, Scales, Weighing, weigh
from cmac_service.kernels.jit import Matrix
from cmac_service.kernels.stored import stored_array
from cmac_service.network.base import BaseNetwork
from cmac_service.network.samples import FORGETTING, UNDO, VERDICT, parts_of, sample_width
from cmac_service.spec import Spec
from cmac_service.spec.control import ControlSettings

DRIFT = 1e3  # An arm network's weights may drift by their prior deviation in so many times `memory_s`.
# Shares of a joint's scale:
ALLOWANCE = 0.7 * TUNINGS["yield"].clip  # So an observer that stays at its clip always pins its joint.
LARGE = 0.05  # Half of the smallest outside torque that must be flagged at once.
UNKNOWN = 0.2  # The usual error at first, where a general network may be wrong and cannot tell.
_USUAL, _WANDER, _DELAY = "control.usual", "control.wander", "control.delay"


class TorqueLaw:
    """A `Law` whose output is added to the caller's feedback torque."""

    needs: tuple[str, ...] = ("feedback", "velocity")

    def __init__(
        self, spec: Spec, control: ControlSettings, network: BaseNetwork, exchange: Exchange
    ) -> None:
        self.refuses: tuple[str, ...] = () if control.positions else ("position",)
        self._spec, self._network, self._exchange = spec, network, exchange
        self._tick_s, self._yields = 1 / control.rate_hz, control.contact == "yield"
        self.parts = parts = _new_parts(spec, control, network)
        count, width, joints = len(spec.outputs), network.row_width, parts.joints
        self.asked, self.sample = np.zeros((3, width)), np.zeros(sample_width(width, count, POINTS))
        self._sample, self._unknown = parts_of(self.sample, width, count), joints["scale"] ** 2 * 1e6
        self._watch = new_watch(control.supervisor, count)
        self._read = network.reader(parts.scales.rows, parts.scales.answers)
        self._weighed = parts.scales, joints, parts.places, parts.observers, parts.sampler, parts.gating
        slowest = 2 * STILL * joints["top_speed"]
        self.explanations = Explanations(network, joints["scale"], parts.places["velocity"], slowest)
        self._is_led = parts.scales.grips["is_led"]
        self._margins = Margins(network, joints, parts.places, parts.observers)
        # Records are views, and far quicker to reach than a table's columns.
        self._window: Any = parts.sampler.window[0]
        self._gate: Any = parts.gating.arm[0]
        self._loop: Any = parts.loop[0]
        self._lead = self._barred = self._contact = 0
        self.is_changed = self._is_undone = False
        self._payload = exchange.rows[DESIRED, len(spec.inputs) :][-1:]  # Empty in a sum of terms.
        self._told = network.edits, self._payload.tolist()
        self._doubt()

    def prepare(self, gap: int, lead: int, request: int) -> None:
        parts, self._lead = self.parts, lead
        ahead_s = self._window["delay_s"] + self._tick_s / 2  # An output acts for a whole tick.
        rows, dt = self._exchange.rows, gap * self._tick_s
        look_ahead(parts.places, rows, parts.lengths, self.asked, ahead_s, dt, request & law.HOLD > 0)

    def advance(self, predicted: Matrix, gap: int, lead: int, request: int) -> int:
        result = advance(self.parts, self._watch, self._exchange, self._sample, predicted, gap, lead, request)
        if request & law.LEARN or not gap:
            self._barred = max(self._barred - gap, 0)
        else:
            self._barred = int(self._window["longest"] + 2 * self._window["stride"])
        if result & law.SAMPLE and not self._weigh(request):
            result ^= law.SAMPLE
        if result & law.TRIP and request & law.ADAPT:  # What was learned while the fault showed is undone.
            self._sample.weights[:] = self._sample.friction[:] = 0
            self._sample.options[:] = 1, 0, 0, UNDO
            result |= law.SAMPLE
            self._is_undone = is_far_off(self.parts.gating)
        return result | self._contact | (0 if request & law.LEARN and gap else law.NOT_LEARNED)

    def fault(self) -> Fault:
        joint, row = divmod(int(self._watch.proofs.argmax()), len(FAULTS))
        fault, name = FAULTS[row], repr(self._spec.outputs[joint].name)
        clear(self._watch)
        holds = fault.holds and self._spec.arm is not None
        return fault._replace(message=fault.message.format(joint=name), holds=holds)

    def restart(self) -> None:
        parts = self.parts
        for table in (
            parts.rates,
            parts.fits,
            parts.standins,
            parts.restraints,
            parts.scales.grips,
            parts.demands,
        ):
            table[:] = 0
        for field in ("disturbance", "acceleration", "torque", "missing"):
            parts.observers[field] = 0
        self._loop["waited"] = self._loop["swing"] = self._loop["acceleration"] = self._window["ticks"] = 0
        parts.sampler.jitter[:] = parts.scales.state["apart"] = 0
        self._gate["weight"], self._gate["is_touched"], parts.gating.joints["slow"] = 1, False, 0
        # An arm that nothing carries yet is falling, so its first samples do not wait for a whole window.
        self._window["shortest"] = max(3, self._window["longest"] // (1 if self._network.samples else 6))
        self._contact = self._barred = 0
        self._release(False)
        self.explanations.forget()
        self.rearm()

    def rearm(self) -> None:
        clear(self._watch)
        self._watch.carried_s[:] = 0
        # Undoing has left a model that was still far off sure of what it does not know.
        self.is_changed, self._is_undone = self.is_changed or self._is_undone, False

    def take_over(self, running: "TorqueLaw") -> None:
        self.asked[:], own, theirs = running.asked, self.parts, running.parts
        if all((own.joints[k] == theirs.joints[k]).all() for k in ("kp", "kd")):  # The fits hold for these.
            own.rates[:], own.fits[:], own.standins[:] = theirs.rates, theirs.fits, theirs.standins

    def state(self) -> dict[str, NDArray[Any]]:
        joints = self.parts.gating.joints
        delay = np.array([self._window["delay_s"], self.parts.scales.state["delay_evidence"][0]])
        return {_USUAL: joints["usual"].copy(), _WANDER: joints["wander"].copy(), _DELAY: delay}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """A model that was stored without some of this state is taken to have learned its arm."""
        joints, found = self.parts.gating.joints, self.state()
        if self._network.samples:
            found[_USUAL] = found[_WANDER]
        for name in found.keys() & arrays.keys():
            found[name] = stored_array(arrays, name, np.float64, found[name].shape)
            if (found[name] < 0).any() or (name == _DELAY and found[name][0] > LONGEST_DELAY_S):
                raise BadFile(f"the stored {name!r} is out of its range")
        joints["usual"], joints["wander"] = found[_USUAL], found[_WANDER if _WANDER in arrays else _USUAL]
        self._window["delay_s"], self.parts.scales.state["delay_evidence"] = found[_DELAY]

    def status(self) -> dict[str, Any]:
        parts = self.parts
        is_pushed = np.abs(parts.gating.joints["slow"]) > parts.gating.joints["large"]
        blocked = np.flatnonzero(is_pushed & (parts.scales.grips["stuck_s"] > 0) & bool(self._contact))
        return {
            "load_changes": self.explanations.changes,
            "unexplained": unexplained(parts.gating, self.explanations.load_kg),
            "blocked": [self._spec.outputs[j].name for j in blocked],
            "slowdown": float(1 + 2 * self._lead * self._tick_s / parts.observers["quickest_s"].min()),
            "delay_s": float(self._window["delay_s"]),
            "delay_margin_s": self._margins.at(self._exchange.rows[DESIRED]),
        }

    def _weigh(self, request: int) -> bool:
        """Judge the sample that the tick has made. Return whether it is to be learned."""
        parts, sample, gate, learns = self.parts, self._sample, self._gate, not self._barred
        dt, self._loop["waited"] = self._loop["waited"] * self._tick_s, 0
        # A model without samples explains nothing, so it cannot tell what is outside.
        knows = self._network.samples > 0
        variances, outside = (
            self._network.variance if knows else self._unknown,
            self._exchange.signals[law.OUTSIDE],
        )
        told = self._network.edits, self._payload.tolist()
        if told != self._told:  # Other weights, or another payload, have yet to show that they carry the arm.
            self._told, self._watch.carried_s[:] = told, 0
        self._read()
        weigh(
            *self._weighed,
            sample,
            variances,
            outside,
            self._loop["calm"],
            self._tick_s,
            request & law.OUTPUT_ON > 0,
            learns,
            dt,
        )
        self._contact = (
            law.CONTACT | law.NOT_LEARNED if knows and (gate["is_touched"] or gate["pinned_s"]) else 0
        )
        if not learns:
            return False
        self._is_undone = bool(gate["pinned_s"]) and is_far_off(parts.gating)
        if self.is_changed:
            sample.options[FORGETTING], self.is_changed, is_adopted = ALL, False, True
        elif self._yields:
            # The cause takes over from what has stood in for it. A new model has nothing to go back to, and
            # the last mark of a free-form one may know nothing of this pose.
            is_adopted = self.explanations.see(sample, parts.scales.errors, self._is_led)
            if is_adopted and not (is_far_off(parts.gating) or gate["is_free_form"]):
                sample.options[VERDICT] = UNDO
        else:
            moved_s = 0.0 if parts.scales.grips["stuck_s"].all() else dt
            is_adopted = self.explanations.resist(sample, parts.scales.errors, gate["weight"] < 0.5, moved_s)
        if is_adopted:
            self._release(is_changed := not sample.friction.any())
            if is_changed:
                self._doubt()
        return True

    def _release(self, is_changed: bool) -> None:
        release(self.parts.gating, is_changed)
        self.parts.gating.joints["unsure"] = math.inf  # The next sample's variance counts, however large.

    def _doubt(self) -> None:
        share, joints = 2 * ALLOWANCE if self._spec.has_arm_network else UNKNOWN, self.parts.joints
        self.parts.gating.joints["usual"] = (share * joints["scale"]) ** 2


def _new_parts(spec: Spec, control: ControlSettings, network: BaseNetwork) -> Parts:
    count, joints, yields = len(spec.outputs), read_joints(spec, control, network), control.contact == "yield"
    loop, state = new_table(Loop), new_table(Weighing)
    loop["tick_s"], loop["restless"] = 1 / control.rate_hz, yields
    state["memory_s"], state["patient_s"] = (
        control.memory_s * (DRIFT if spec.has_arm_network else 1),
        PATIENT_S,
    )
    asked = PROBES + POINTS * spec.has_arm_network
    rows, answers = np.zeros((asked, network.row_width)), np.zeros((asked, count))
    dwell_s = math.inf if spec.learner.kind == "averaging" else 0.0  # It alone never removes an error.
    free_form = not (spec.arm and spec.arm.has_geometry)
    loop_s = float(np.median(joints["kd"] / joints["kp"]))
    return Parts(
        loop=loop,
        joints=joints,
        places=find_places(spec, control),
        lengths=network.memory_lengths,
        rates=new_table(Rates, count),
        fits=new_table(Fit, count),
        standins=new_table(Standin, count),
        sampler=new_sampler(len(spec.inputs), network.row_width, count, control.rate_hz, loop_s),
        scales=Scales(state, new_table(Grip, count), rows, answers, np.zeros(count)),
        gating=new_gating(ALLOWANCE * joints["scale"], LARGE * joints["scale"], yields, dwell_s, free_form),
        observers=design(joints, control.contact, 1 / control.rate_hz),
        restraints=new_table(Restraint, count),
        demands=np.zeros(count),
    )
