"""Guessing the desired state a few ticks on, for a caller whose replies come late and who cannot say."""

from cmac_service.control.records import Arms, Joints, milder
from cmac_service.kernels.jit import Matrix, kernel

BEFORE, DESIRED, AHEAD, EARLIER = range(4)  # Rows of the loop's desired states.
LONGEST_S = 0.05


@kernel
def extrapolate(arms: Arms, joints: Joints, states: Matrix, lead: int, gap: int) -> None:
    """Fill the row `AHEAD` by a Taylor step. The jerk is the milder of the last two, to ignore a jump."""
    dt, now, ahead = arms[0].dt, states[DESIRED], states[AHEAD]
    for i in range(len(now)):
        ahead[i] = now[i]
    h = min(lead * dt, LONGEST_S)
    for j in range(len(joints)):
        q, v, a = joints[j].position_at, joints[j].velocity_at, joints[j].acceleration_at
        if q >= 0:
            ahead[q] += h * now[v]
        if a >= 0:
            new, old = now[a] - states[BEFORE, a], states[BEFORE, a] - states[EARLIER, a]
            jerk = milder(new, old) / (gap * dt) if gap else 0.0
            ahead[a] += h * jerk
            ahead[v] += h * (now[a] + h * jerk / 2)
            if q >= 0:
                ahead[q] += h * h * now[a] / 2
