"""The law for torque commands: feedback-error learning, an observer and a supervisor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_client.errors import BadFile
from cmac_service.control.feedback import Fit
from cmac_service.control.intake import find_places
from cmac_service.control.law import Exchange
from cmac_service.control.loads import LoadWatch
from cmac_service.control.observer import delay_margins, design
from cmac_service.control.records import new_table
from cmac_service.control.samples import CONTACT, MOST_USUAL, Residual, Window, new_ring
from cmac_service.control.settings import read_joints
from cmac_service.control.signals import Rates
from cmac_service.control.supervisor import FAULTS, Evidence, Limits
from cmac_service.control.torque_tick import STILL, UNEXPLAINED, Loop, Parts, Use, advance
from cmac_service.kernels.jit import Matrix
from cmac_service.kernels.stored import stored_array
from cmac_service.network.base import BaseNetwork
from cmac_service.spec import Spec
from cmac_service.spec.control import ControlSettings

DRIFT_S = 3000.0  # An arm network's weights may drift by their prior deviation in so much motion.
UNKNOWN = 0.2  # The usual residual over the scale, where a general network may be wrong and cannot tell.
_USUAL = "control.usual"


class TorqueLaw:
    """A `Law` whose output is added to the caller's feedback torque."""

    needs: tuple[str, ...] = ("feedback", "velocity")

    def __init__(
        self, spec: Spec, control: ControlSettings, network: BaseNetwork, exchange: Exchange
    ) -> None:
        self.refuses: tuple[str, ...] = () if control.positions else ("position",)
        self._spec, self._network, self._exchange = spec, network, exchange
        count, places, joints = (
            len(spec.outputs),
            find_places(spec, control),
            read_joints(spec, control, network),
        )
        loop, limits = new_table(Loop), new_table(Limits)
        loop["tick_s"], loop["yields"] = 1 / control.rate_hz, control.contact == "yield"
        loop["memory_s"] = DRIFT_S * control.memory_s / 30 if spec.has_arm_network else control.memory_s
        for name, value in control.supervisor:
            limits[name] = value
        tops = np.array([max(column.max, -column.min) for column in spec.inputs] + [1e-9])
        observers = design(
            joints, joints["limit"] / tops[places["acceleration"]], control.contact, 1 / control.rate_hz
        )
        self._margins = delay_margins(joints, observers, joints["kd"] ** 2 / (4 * joints["kp"])).tolist()
        self._parts = Parts(
            loop=loop,
            joints=joints,
            places=places,
            rates=new_table(Rates, count),
            fits=new_table(Fit, count),
            residuals=new_table(Residual, count),
            window=new_table(Window),
            ring=new_ring(network.row_width + count, control.rate_hz),
            observers=observers,
            uses=new_table(Use, count),
            limits=limits,
            evidence=new_table(Evidence, count),
            proofs=np.zeros((count, len(FAULTS))),
        )
        self._loads = LoadWatch(joints, network, control.contact)
        self._lead = 0
        self._doubt()

    def prepare(self, gap: int, lead: int) -> None:
        self._lead = lead

    def advance(self, predicted: Matrix, gap: int, lead: int, request: int) -> int:
        parts = self._parts
        result = advance(parts, self._exchange, self._network.variance, predicted, gap, lead, request)
        if result & UNEXPLAINED and self._loads.see(
            self._exchange.sample, parts.residuals["value"], parts.loop["unexplained_s"][0]
        ):
            parts.loop["unexplained_s"] = parts.window["idle_s"] = 0
            if not self._spec.has_arm_network:
                self._doubt()
        return result

    def fault(self) -> str:
        joint, fault = divmod(int(self._parts.proofs.argmax()), len(FAULTS))
        return FAULTS[fault].format(joint=repr(self._spec.outputs[joint].name))

    def restart(self) -> None:
        parts = self._parts
        for table in (parts.rates, parts.fits, parts.window, parts.uses):
            table[:] = 0
        parts.residuals["value"] = parts.residuals["jump"] = parts.observers["disturbance"] = 0
        parts.loop["in_contact"] = parts.loop["unexplained_s"] = 0
        self._loads.clear()
        self.rearm()

    def rearm(self) -> None:
        self._parts.evidence[:] = self._parts.proofs[:] = 0

    def state(self) -> dict[str, NDArray[Any]]:
        return {_USUAL: self._parts.residuals["usual"].copy()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Format 1 has other adapted state, of no use here. Such a model is taken to have learned its arm."""
        residuals, scales = self._parts.residuals, self._parts.joints["scale"]
        if _USUAL in arrays:
            residuals["usual"] = stored_array(arrays, _USUAL, np.float64, scales.shape)
        elif self._network.samples:
            residuals["usual"] = (MOST_USUAL * scales) ** 2
        if (residuals["usual"] < 0).any():
            raise BadFile(f"the stored {_USUAL!r} is a mean square, and must not be negative")

    def status(self) -> dict[str, Any]:
        parts = self._parts
        is_pushed = np.abs(parts.residuals["value"]) > CONTACT * parts.joints["scale"]
        is_still = np.abs(parts.rates["velocity"]) < STILL * parts.joints["top_speed"]
        blocked = np.flatnonzero(is_pushed & is_still & parts.loop["in_contact"])
        return {
            "load_changes": self._loads.changes,
            "blocked": [self._spec.outputs[j].name for j in blocked],
            "slowdown": float(1 + 2 * self._lead * parts.loop["tick_s"][0] / parts.observers["time_s"].min()),
            "delay_margin_s": self._margins,
        }

    def _doubt(self) -> None:
        share = MOST_USUAL if self._spec.has_arm_network else UNKNOWN
        self._parts.residuals["usual"] = (share * self._parts.joints["scale"]) ** 2
