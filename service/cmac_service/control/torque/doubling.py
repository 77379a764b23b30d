"""Signs of a second feedforward in the caller's feedback f, such as gravity or the output o itself.

With a position, the gains give the spring kp·e + kd·ė, and what f has beside that has the size of o. Without
one, only changes can be told: h is the change of f that the gains do not give, and it is like the change of
o or of the model's gravity.
"""

from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.control.records import Table, smoothed, table_of
from cmac_service.control.torque.evidence import ALIKE, MEAN_S, TREND_S, WORSE, Evidence, EvidenceTable
from cmac_service.control.torque.settings import Joints
from cmac_service.kernels.jit import inner

UNLIKE = 0.7  # The share of h² that a likeness may leave. A lagging velocity leaves about half.


class Doubling:
    spring: float  # Its mean square,
    along: float  # its mean product with f,
    extra: float  # and the mean square of what f has beside it and o.
    hidden: float  # h.
    trend_g: float  # Of the model's gravity.
    hidden_hh: float  # The mean square of h,
    beside_g: float  # of h less the change of that gravity,
    beside_o: float  # and of h less the change of o.
    travel: float  # s: kp times the change of a position that only the velocity shows,
    travel_ss: float  # and the means of s² and h·s. A loop that runs off its rate makes h a share of s.
    travel_hs: float


Doublings: TypeAlias = Annotated[Table[Doubling], table_of(Doubling)]


class Likeness(NamedTuple):
    """Whether the whole arm's feedback is like a second feedforward."""

    in_size: bool
    in_change: bool


@inner
def note_size(twice: Doubling, f: float, o: float, spring: float, dt: float) -> None:
    """Add `dt` seconds to the means of the spring."""
    twice.spring = smoothed(twice.spring, spring**2, dt, MEAN_S)
    twice.along = smoothed(twice.along, spring * f, dt, MEAN_S)
    twice.extra = smoothed(twice.extra, (f - spring - o) ** 2, dt, MEAN_S)


@inner
def note_change(
    twice: Doubling, seen: Evidence, hidden: float, travel: float, o: float, gravity: float, dt: float
) -> None:
    """Add `dt` seconds to the means of h. `hidden` and `travel` are rates."""
    h = twice.hidden = smoothed(twice.hidden, TREND_S * hidden, dt, TREND_S)
    s = twice.travel = smoothed(twice.travel, TREND_S * travel, dt, TREND_S)
    twice.travel_ss = smoothed(twice.travel_ss, s * s, dt, TREND_S)
    twice.travel_hs = smoothed(twice.travel_hs, h * s, dt, TREND_S)
    twice.trend_g = smoothed(twice.trend_g, gravity, dt, TREND_S)
    twice.hidden_hh = smoothed(twice.hidden_hh, h * h, dt, TREND_S)
    twice.beside_g = smoothed(twice.beside_g, (h - gravity + twice.trend_g) ** 2, dt, TREND_S)
    twice.beside_o = smoothed(twice.beside_o, (h - o + seen.trend_o) ** 2, dt, TREND_S)


@inner
def likeness(doublings: Doublings, evidence: EvidenceTable, joints: Joints) -> Likeness:
    """Each joint counts by its tracking error, in spans."""
    better = change = hidden = beside_g = beside_o = ss = hs = 0.0
    for j in range(len(joints)):
        twice, seen, stiffness = doublings[j], evidence[j], (joints[j].kp * joints[j].span) ** 2
        better += (seen.level_oo - WORSE * twice.extra) / stiffness
        change, hidden = change + seen.change_ff / stiffness, hidden + twice.hidden_hh / stiffness
        beside_g, beside_o = beside_g + twice.beside_g / stiffness, beside_o + twice.beside_o / stiffness
        ss, hs = ss + twice.travel_ss / stiffness, hs + twice.travel_hs / stiffness
    beside_s = hidden - hs**2 / ss if ss else hidden
    return Likeness(better > 0, min(beside_g, beside_o) < UNLIKE * beside_s and change < ALIKE * hidden)
