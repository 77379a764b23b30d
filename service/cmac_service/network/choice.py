"""The network that suits a spec."""

from cmac_service.network.arm import ArmNetwork
from cmac_service.network.base import BaseNetwork
from cmac_service.network.network import Network
from cmac_service.spec import Spec


def build_network(spec: Spec, threads: int | None = None) -> BaseNetwork:
    """A network that has learned nothing. A large one works on up to `threads` cores."""
    return ArmNetwork(spec, threads) if spec.has_arm_network else Network(spec, threads)


def memory_needed(spec: Spec) -> int:
    """The most bytes that a network of this spec holds, once full. No factor is allocated to find out."""
    return (ArmNetwork if spec.has_arm_network else Network).memory_needed(spec)
