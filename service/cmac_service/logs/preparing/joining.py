"""Several files as one table in time order.

Files with the same columns follow one another. Files with different columns are parts of one run, and
are joined by time.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cmac_client.errors import BadFile
from cmac_service.logs.preparing.clock import GAP, mean_step, runs_in_order, sample_at, usual_step
from cmac_service.logs.source import Floats, Observer, listing
from cmac_service.logs.table import Table

_FASTER = 2.5  # Rates within this factor are learned as they are.
_COARSEST_S = 0.01  # No run is thinned further, since its motion may need the rate.


def join(tables: Sequence[Table], pace: str, observer: Observer) -> Table:
    """One table, with a row for each row of the column `pace`."""
    groups: dict[frozenset[str], list[Table]] = {}
    for table in tables:
        groups.setdefault(frozenset(table.columns), []).append(table)
    for one, other in ((a, b) for a in groups for b in groups if a < b):
        raise BadFile(
            f"{groups[one][0].label} lacks {listing(sorted(other - one))}, which {groups[other][0].label} "
            "has. Files that follow one another need the same columns; "
            "for parts of one run, choose file:column"
        )
    parts = [
        _runs(group, observer) for group in sorted(groups.values(), key=lambda g: pace not in g[0].columns)
    ]
    if len({len(runs) for runs in parts}) > 1:
        counts = ", ".join(f"{len(runs)} in {runs[0].label}" for runs in parts)
        raise BadFile(f"the files hold different numbers of runs ({counts}); give the same runs of each")
    if len(parts) > 1:
        how = "row by row" if any(runs[0].time is None for runs in parts) else "by time"
        others = listing([runs[0].label for runs in parts[1:]])
        observer.note(f"joined {others} to {parts[0][0].label!r} {how}")
    return _chain([_side_by_side(run, pace, observer) for run in zip(*parts, strict=True)])


def _runs(files: list[Table], observer: Observer) -> list[Table]:
    """Files on one clock make one run, in the clock's order. Others stay apart, in the order given."""
    runs = []
    for file in files:
        orders = [slice(None)] if file.time is None else runs_in_order(file.time)
        if len(orders) > 1:
            observer.note(f"{file.label}: the clock goes back {len(orders) - 1} times")
        elif not isinstance(orders[0], slice):
            observer.note(f"{file.label}: the rows were not in time order and are now sorted")
        runs += [file if isinstance(order, slice) else file.take(order) for order in orders]
    if len(runs) > 1:
        _thin_to_one_rate(runs, observer)
    spans = sorted((run.time[0], run.time[-1], n) for n, run in enumerate(runs) if run.time is not None)
    if len(spans) == len(runs) and all(one[1] <= other[0] for one, other in pairwise(spans)):
        return [_chain([runs[number] for _, _, number in spans])]
    if len(files) > 1:
        observer.note(f"{listing([file.label for file in files])} follow one another in the order given")
    return runs


def _thin_to_one_rate(runs: list[Table], observer: Observer) -> None:
    """Thin runs that are far faster than most of the log's time, whose rows would otherwise pass for gaps."""
    steps = np.array([0.0 if run.time is None else _even_step(run.time) for run in runs])
    if not steps.all():
        return
    usual = np.quantile(steps, 0.5, weights=steps * list(map(len, runs)), method="inverted_cdf")
    usual = min(usual, _COARSEST_S)
    strides = np.where(usual > _FASTER * steps, np.round(usual / steps), 1).astype(int).tolist()
    for run, stride in zip(runs, strides, strict=True):
        if stride > 1:
            observer.note(f"{run.label}: one row in {stride} is kept, for the rate of the other runs")
            run.keep(slice(None, None, stride))


def _even_step(time: Floats) -> float:
    """Zero if the stamps are bunched."""
    step = usual_step(time)
    return step if step and mean_step(time) < _FASTER * step else 0.0


def _chain(runs: list[Table]) -> Table:
    """One after another. A run whose clock starts again is moved past a gap."""
    if len(runs) == 1:
        return runs[0]
    times = [run.time for run in runs if run.time is not None]
    for number in range(1, len(times)):
        before, time = times[number - 1], times[number]
        if time[0] < before[-1]:
            times[number] = time - time[0] + before[-1] + 20 * GAP * max(map(usual_step, (before, time)))
    columns = {
        name: np.concatenate([run.columns.pop(name) for run in runs]) for name in list(runs[0].columns)
    }
    joined = np.concatenate(times) if len(times) == len(runs) else None
    return replace(runs[0], time=joined, columns=columns, origin=np.concatenate([run.origin for run in runs]))


def _side_by_side(parts: Sequence[Table], pace: str, observer: Observer) -> Table:
    base = _fill_sparse(parts[0], pace, observer)
    for part in parts[1:]:
        if base.time is None or part.time is None:
            if len(part) != len(base):
                raise BadFile(
                    f"{base.label} has {len(base)} rows and {part.label} has {len(part)}, and they have "
                    "no time column to join them by; name one with --time"
                )
            base.time = part.time if base.time is None else base.time
            base.columns = part.columns | base.columns
        elif part.time[0] > base.time[-1] or part.time[-1] < base.time[0]:
            raise BadFile(
                f"{base.label} runs from {base.time[0]:.3f} to {base.time[-1]:.3f} s and {part.label} from "
                f"{part.time[0]:.3f} to {part.time[-1]:.3f} s: "
                "they have different columns and no time in common"
            )
        else:
            for name in [name for name in part.columns if name not in base.columns]:
                values = part.columns.pop(name)
                same = np.array_equal(part.time, base.time)
                base.columns[name] = values if same else sample_at(base.time, part.time, values)
    return base


def _fill_sparse(table: Table, pace: str, observer: Observer) -> Table:
    """A recorder that gives each topic its own rows leaves most cells empty: join its columns by time."""
    present = np.array([np.isfinite(values) for values in table.columns.values()])
    paced = np.isfinite(table.columns[pace])
    if table.time is None or not paced.any() or present[:, paced].mean(axis=1).min() > 0.5:
        return table
    observer.note(
        f"{table.label}: {1 - present.mean():.0%} of the chosen cells are empty, as when each topic has "
        f"its own rows; the columns are joined by time to the {paced.sum()} rows of {pace!r}"
    )
    time = table.time[paced]
    columns = {
        name: np.where(np.isfinite(values[paced]), values[paced], sample_at(time, table.time, values))
        for name, values in table.columns.items()
    }
    return replace(table, time=time, columns=columns, origin=table.origin[paced])
