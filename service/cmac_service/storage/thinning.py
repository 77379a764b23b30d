"""Which old snapshots to keep: many of the last minutes, fewer of the last hours, a few of the last days.

A snapshot goes when the gap that it leaves is small for its age. How many came after it plays no part, so
no burst of saves, downloads, rollbacks or restarts pushes out the past.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

HISTORY_BYTES = 2 * 2**30  # The default budget for one model.
HORIZON_S = 7 * 86400.0  # Of what is older than this, only the newest snapshot stays.
GAP_SHARE = 1 / 3  # The gap that may open at a given age, as a share of that age: about 50 files for a week.
FINEST_S = 60.0  # Snapshots that are this far apart are never too close, however long the timer's interval.
FEWEST = 12  # A history of so few snapshots is left whole, if the budget allows.
KEPT_UNDOS = 5  # The models that the last rollbacks and resets replaced are not thinned,
UNDO_SHARE = 1 / 8  # as far as they fit in this share of the budget.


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
    # An undo is a model that someone rejected, so it stands in for no snapshot.
    snapshots = [place for place, each in enumerate(history) if not each.is_undo]
    expired = [place for place in snapshots if ages[place] > HORIZON_S][:-1]
    kept = {place for place in range(len(history)) if place in fixed or place not in expired}

    while kept - fixed:
        shares = _gap_shares([place for place in snapshots if place in kept], ages, finest_s)
        share, place = min((shares.get(place, 0.0), place) for place in kept - fixed)
        is_sparse = share > GAP_SHARE or len(kept) <= FEWEST
        if is_sparse and sum(history[place].bytes for place in kept) <= budget:
            break
        kept.remove(place)
    return sorted(set(range(len(history))) - kept)


def _gap_shares(places: Sequence[int], ages: Sequence[float], finest_s: float) -> dict[int, float]:
    """The gap that each would leave, as a share of that gap's age. Nothing stands in for either end."""
    shares = dict.fromkeys(places, math.inf)
    for older, place, newer in zip(places, places[1:], places[2:], strict=False):
        shares[place] = (ages[older] - ages[newer]) / max(ages[newer], finest_s / GAP_SHARE)
    return shares


def _ages(history: Sequence[Dated], finest_s: float) -> list[float]:
    """In seconds before the newest. Where the clock was set back, one interval is taken to have passed.

    Where it then catches up, as on a computer that boots in 1970, only time past its latest reading counts.
    """
    elapsed, latest = [0.0], -math.inf
    for before, after in pairwise(each.time for each in history):
        latest = max(latest, before)
        gap = after - (latest if after >= latest else before)
        elapsed.append(elapsed[-1] + (gap if gap >= 0 else finest_s))
    return [elapsed[-1] - seconds for seconds in elapsed]


def _kept_undos(history: Sequence[Dated], ages: Sequence[float], budget: int) -> set[int]:
    undos = [place for place, each in enumerate(history) if each.is_undo][::-1][:KEPT_UNDOS]
    kept, size = set(undos[:1]), 0
    for place in undos:
        size += history[place].bytes
        if size <= UNDO_SHARE * budget and ages[place] <= HORIZON_S:
            kept.add(place)
    return kept
