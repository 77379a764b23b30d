"""Cells that cannot be what was measured: signed numbers read unsigned, and values far from all others."""

import numpy as np

from cmac_client.errors import BadFile
from cmac_service.logs.preparing.roles import role_of
from cmac_service.logs.source import Floats, Mask, Observer, listing
from cmac_service.logs.table import Table, glance, runs_of
from cmac_service.spec import MAX_MAGNITUDE

_LARGEST = MAX_MAGNITUDE / 10  # Leaves room for the margins of a derived spec.
_PERIODS = sorted(2.0**bits / 10**digits for bits in (16, 32) for digits in range(5))
_SMOOTHER = 30.0  # A signal takes at least so many usual steps to cross its range.
_ORDINARY = 2.0  # Times the largest usual step.
_APART = 3.0  # A value is wild past an empty interval of so many times the range of all nearer ones.
_RARE = 0.01  # Of the rows.
_BURST = 25  # Rows. Far values that last longer and vary are a real change, such as a load.


def check_numbers(table: Table, observer: Observer) -> None:
    """Repair one file's columns. A wild cell becomes empty."""
    for name, values in table.columns.items():
        if not np.isfinite(values).any():
            raise BadFile(f"{table.label}: column {name!r} holds no number; leave it out")
    _read_signed(table, observer)
    for name, values in table.columns.items():
        if (wild := _wild(values, role_of(name)[0] is not None)).any():
            largest = values[wild][abs(values[wild]).argmax()]
            if wild.sum() > np.isfinite(values).sum() / 2:
                raise BadFile(
                    f"{table.label}: column {name!r} reaches {largest:g}; the limit is {_LARGEST:g}"
                )
            observer.note(
                f"{table.where(wild)}: {largest:g} in {name!r} is a glitch, far from all its values"
            )
            table.columns[name] = np.where(wild, np.nan, values)


def _read_signed(table: Table, observer: Observer) -> None:
    """A column that never changes sign shows no jump, so it follows the others of its kind."""
    periods: dict[int | None, float] = {}
    unsigned = {name: values for name, values in table.columns.items() if np.nanmin(values) >= 0}
    for name, values in unsigned.items():
        values = values[np.isfinite(values)]
        top, steps = values.max(), abs(np.diff(values))
        if not (jumps := steps > top / 2).any():
            continue
        period = next((each for each in _PERIODS if top < each < 1.1 * top), None)
        if period and _joins_up(_signed(values, period), jumps) and _SMOOTHER * np.median(steps) < top:
            periods[role_of(name)[0]] = period
        elif role_of(name)[0] and (values > top / 2).sum() > _BURST and _is_wrapped(values, jumps):
            raise BadFile(
                f"{table.label}: {name!r} jumps by about {top:.6g} {jumps.sum()} times, as signed numbers "
                "do that were read unsigned and then scaled; log them signed, or unscaled and give --scale"
            )
    for role, period in periods.items():
        names = [n for n, v in unsigned.items() if role_of(n)[0] == role and 0.9 < np.nanmax(v) / period < 1]
        table.columns |= {name: _signed(unsigned[name], period) for name in names}
        observer.note(
            f"{listing(names)}: jumps by about {period:,.10g} between rows show signed numbers that were "
            "read unsigned; they are read as signed"
        )


def _signed(values: Floats, period: float) -> Floats:
    return np.where(values >= period / 2, values - period, values)


def _joins_up(signed: Floats, jumps: Mask) -> bool:
    """Whether the steps that were jumps are now like the others."""
    steps = abs(np.diff(signed))
    return not jumps.all() and bool(np.median(steps[jumps]) <= _ORDINARY * np.quantile(steps[~jumps], 0.99))


def _is_wrapped(values: Floats, jumps: Mask) -> bool:
    """Whether the values keep to the bottom and the top tenth of their range, and vary in both."""
    signed = _signed(values, top := values.max())
    varies = all(len(np.unique(glance(side))) > 10 for side in (signed[signed > 0], signed[signed < 0]))
    return varies and abs(signed).max() < top / 10 and _joins_up(signed, jumps)


def _wild(values: Floats, is_physical: bool) -> Mask:
    """Infinity counts as empty already. A column that is no joint's may have a rare mode of its own."""
    wild = np.isfinite(values) & (abs(values) > _LARGEST)
    usual = glance(values[np.isfinite(values) & ~wild])
    low, high = np.quantile(usual, (0.1, 0.9)) if len(usual) else (0.0, 0.0)
    if high == low:
        return wild
    beyond = np.where(wild | np.isinf(values), 0, np.fmax(values - high, low - values))
    reach = np.r_[0, np.sort(beyond[beyond > 0])]
    for gap in np.flatnonzero(np.diff(reach) > _APART * (high - low + reach[:-1]))[:1]:
        far = beyond > reach[gap]
        if not is_physical and far.sum() > max(2, _RARE * len(far)):
            break
        starts, lengths = runs_of(far[1:] != far[:-1])
        stuck = np.minimum.reduceat(values, starts) == np.maximum.reduceat(values, starts)
        # One long run shows that such values are real.
        wild |= far & ((lengths <= _BURST) | stuck)[far[starts]].all()
    return wild
