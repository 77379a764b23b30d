"""Which old snapshots to keep: many of the last minutes, fewer of the last hours, a few of the last days.

A snapshot goes when the gap that it leaves is small for its age. How many came after it plays no part, so
no burst of saves, downloads, rollbacks or restarts pushes out the past.
"""

from collections.abc import Sequence
from typing import NamedTuple

HISTORY_BYTES = 2 * 2**30  # The default budget for one model.
HORIZON_S = 7 * 86400.0  # Of what is older than this, only the newest snapshot stays.
GAP_SHARE = 1 / 3  # The gap that may open at a given age, as a share of that age: about 45 files for a week.
FINEST_S = 60.0  # Snapshots that are this far apart are never too close, however long the timer's interval.
FEWEST = 12  # A history of so few snapshots is left whole, if the budget allows.
KEPT_UNDOS = 5  # The models that the last rollbacks and resets replaced are not thinned,
UNDO_SHARE = 1 / 4  # as far as they fit in this share of the budget.


class Dated(NamedTuple):
    """A snapshot in the history."""

    time: float  # Seconds since 1970.
    bytes: int
    is_needed: bool = False  # By a restart.
    is_undo: bool = False


def thin(history: Sequence[Dated], interval_s: float, budget: int) -> list[int]:
    """The places in `history`, which is in the order of writing, of the snapshots to delete.

    `interval_s` is the time between snapshots of a model that learns. `budget` is in bytes. The newest
    snapshot, those that are needed and the last undo stay even if they exceed it.
    """
    finest_s = min(interval_s, FINEST_S)
    ages = _ages(history, finest_s)
    fixed = {len(history) - 1, *(place for place, each in enumerate(history) if each.is_needed)}
    fixed |= _kept_undos(history, ages, budget)
    expired = [place for place, age in enumerate(ages) if age > HORIZON_S][:-1]
    kept = [place for place in range(len(history)) if place in fixed or place not in expired]

    def gap_share(rank: int) -> float:
        if rank == 0:
            return float("inf")  # Nothing could stand in for the oldest.
        older, newer = ages[kept[rank - 1]], ages[kept[rank + 1]]
        return (older - newer) / max(newer, finest_s / GAP_SHARE)

    while free := [(gap_share(rank), rank) for rank, place in enumerate(kept) if place not in fixed]:
        share, rank = min(free)
        is_sparse = share > GAP_SHARE or len(kept) <= FEWEST
        if is_sparse and sum(history[place].bytes for place in kept) <= budget:
            break
        del kept[rank]
    return sorted(set(range(len(history))) - set(kept))


def _ages(history: Sequence[Dated], finest_s: float) -> list[float]:
    """In seconds before the newest. Where the clock was set back, one interval is taken to have passed."""
    ages = [0.0] * len(history)
    for place in reversed(range(len(history) - 1)):
        gap = history[place + 1].time - history[place].time
        ages[place] = ages[place + 1] + (gap if gap >= 0 else finest_s)
    return ages


def _kept_undos(history: Sequence[Dated], ages: Sequence[float], budget: int) -> set[int]:
    undos = [place for place, each in enumerate(history) if each.is_undo][::-1][:KEPT_UNDOS]
    kept, size = set(undos[:1]), 0
    for place in undos:
        size += history[place].bytes
        if size <= UNDO_SHARE * budget and ages[place] <= HORIZON_S:
            kept.add(place)
    return kept
