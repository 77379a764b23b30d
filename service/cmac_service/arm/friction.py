"""Friction's memory: a joint at rest still holds the friction of its last motion.

This is Dahl's model. For a length ℓ, a travel Δq moves the state z towards the sign of Δq:

    z ← sign(Δq) + (z − sign(Δq))·exp(−|Δq| / ℓ)

Each joint has three states, of three lengths, and a weight for each. Entry 3·j + k belongs to joint j.
"""

import math

from cmac_service.kernels.jit import Vector, inlined

TURNING_LENGTHS = (2e-5, 3e-4, 4e-3)  # rad: presliding in a bare bearing, a stiff gear and a soft one.
SLIDING_LENGTHS = (2e-6, 3e-5, 4e-4)  # m: the same at a radius of 0.1 m.
STATES = len(TURNING_LENGTHS)
_STEADY_S = 0.1  # A row without a history is taken to have moved at its speed for so long.


@inlined
def advance_memory(lengths: Vector, memory: Vector, travel: Vector) -> None:
    """Move every state by its joint's `travel`, which is in the unit of `lengths`."""
    for i in range(len(lengths)):
        step = travel[i // STATES]
        direction = math.copysign(1.0, step)
        memory[i] = direction + (memory[i] - direction) * math.exp(-abs(step) / lengths[i])


@inlined
def guess_memory(lengths: Vector, memory: Vector, velocity: Vector) -> None:
    """Set every state from its joint's speed alone: full in steady motion, and zero at rest."""
    for j in range(len(lengths) // STATES):
        for i in range(STATES * j, STATES * (j + 1)):
            memory[i] = min(max(velocity[j] * _STEADY_S / lengths[i], -1.0), 1.0)
