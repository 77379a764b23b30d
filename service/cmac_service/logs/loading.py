"""From a request to one table of complete rows in time order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.logs.clock import GAP, UNITS, find_time, stated_unit, usual_step
from cmac_service.logs.columns import Catalog, position_in, qualify
from cmac_service.logs.formats import open_logs
from cmac_service.logs.joining import Table, join
from cmac_service.logs.matching import columns_named_like
from cmac_service.logs.request import Request
from cmac_service.logs.source import Floats, Observer, Source, listing
from cmac_service.spec import MAX_MAGNITUDE, Spec
from cmac_service.spec.parts import MAX_COLUMNS


@dataclass
class Log:
    table: Table
    inputs: list[str]
    outputs: list[str]
    incomplete: int
    """Rows left out for an empty cell."""
    unit_stated: bool
    """Otherwise the time is as the file has it."""

    @property
    def in_seconds(self) -> bool:
        """With no stated unit, steps of one or more are more likely ticks or milliseconds."""
        return self.table.time is not None and (self.unit_stated or usual_step(self.table.time) < 0.9)


def load(request: Request, spec: Spec | None, observer: Observer) -> Log:
    sources = open_logs(request.paths, observer, request.variable, request.decimal)
    catalog = Catalog(qualify(sources, [*request.inputs, *request.outputs]))
    clocks = [_clock(source, request.time) for source in sources]
    clock_names = {s.names[n] for s, n in zip(catalog.sources, clocks, strict=True) if n is not None}
    inputs, outputs = _choose(catalog, request, spec, clock_names)
    tables, unit_stated, incomplete = [], True, 0
    for source, clock in zip(catalog.sources, clocks, strict=True):
        found = {name: n for name in inputs + outputs if (n := position_in(source, name)) is not None}
        if not found:
            observer.note(f"{source.label} has none of the chosen columns and is not used")
            continue
        table, stated = _read(source, found, clock, request)
        if table.time is not None and not np.isfinite(table.time).all():
            incomplete += _drop_incomplete(table, observer, [])
        if not len(table):
            raise BadFile(f"{source.label} has no row with a time and a value in the chosen columns")
        tables.append(table)
        unit_stated &= stated
    table = join(tables, outputs[0], observer)
    incomplete += _drop_incomplete(table, observer, list(table.columns))
    log = Log(table, inputs, outputs, incomplete, unit_stated)
    if table.time is not None and log.in_seconds:
        _note_gaps(table.time, observer)
    return log


def _clock(source: Source, wanted: str | None) -> int | None:
    if wanted is None:
        return find_time(source)
    if wanted.lower() == "none":
        return None
    names = Catalog([source]).choose([wanted], f"--time, in {source.label}")
    if len(names) > 1:
        raise BadInput(f"--time {wanted} matches {listing(names)}; name one")
    return source.names.index(names[0])


def _choose(
    catalog: Catalog, request: Request, spec: Spec | None, clocks: set[str]
) -> tuple[list[str], list[str]]:
    """A wildcard passes over the time column, and among the inputs over the outputs."""

    def without(unwanted: set[str], patterns: Sequence[str], option: str) -> list[str]:
        named = catalog.choose([p for p in patterns if not set(p) & set("*?")], option)
        chosen = catalog.choose(patterns, option)
        return [name for name in chosen if name in named or name not in unwanted] or chosen

    if not (request.inputs and request.outputs) and spec is None:
        raise BadInput(f"give --inputs and --outputs; the columns are {listing(catalog.names, 40)}")
    outputs = without(clocks, request.outputs, "--outputs")
    inputs = without(clocks | set(outputs), request.inputs, "--inputs")
    if spec is not None:
        inputs = inputs or columns_named_like(spec, "inputs", catalog.names)
        outputs = outputs or columns_named_like(spec, "outputs", catalog.names)
    if both := [name for name in inputs if name in outputs]:
        raise BadInput(
            f"--inputs and --outputs both choose {listing(both)}; a column can be only one of them"
        )
    if max(len(inputs), len(outputs)) > MAX_COLUMNS:
        raise BadInput(f"{len(inputs)} inputs and {len(outputs)} outputs: the limit is {MAX_COLUMNS} of each")
    return inputs, outputs


def _read(source: Source, found: dict[str, int], clock: int | None, request: Request) -> tuple[Table, bool]:
    """The chosen columns with the time in seconds, and whether the time's unit is known."""
    numbers = list(dict.fromkeys([*found.values(), *([] if clock is None else [clock])]))
    values = dict(zip(numbers, source.read(numbers), strict=True))
    table = Table(source.label, None, {name: values[number] for name, number in found.items()})
    for name, column in table.columns.items():
        finite = column[np.isfinite(column)]
        if not len(finite):
            raise BadFile(f"{source.label}: column {name!r} holds no number; leave it out")
        if (largest := abs(finite).max()) > MAX_MAGNITUDE / 10:
            raise BadFile(
                f"{source.label}: column {name!r} reaches {largest:g}; the limit is {MAX_MAGNITUDE / 10:g}"
            )
    if request.rate is not None:
        if clock is not None:
            raise BadInput(
                f"{source.label} has the time column {source.names[clock]!r}; for --rate add --time none"
            )
        table.time = np.arange(len(table)) / request.rate
    if clock is None or not np.isfinite(values[clock]).any():
        return table, True
    unit = request.time_unit or stated_unit(source, clock, values[clock])
    table.time = values[clock] * UNITS[unit or "s"]
    return table, unit is not None


def _drop_incomplete(table: Table, observer: Observer, names: list[str]) -> int:
    """Drop the rows that lack the time or one of `names`, and count them."""
    columns = {name: table.columns[name] for name in names} | (
        {} if table.time is None else {"time": table.time}
    )
    empty = {name: ~np.isfinite(values) for name, values in columns.items()}
    incomplete = np.any(list(empty.values()), axis=0)
    if count := int(incomplete.sum()):
        worst = max(empty, key=lambda name: empty[name].sum())
        observer.note(
            f"left out {count} of {len(table)} rows that have an empty or infinite cell "
            f"({empty[worst].sum()} of them in {worst!r})"
        )
        table.keep(~incomplete)
    return count


def _note_gaps(time: Floats, observer: Observer) -> None:
    steps, usual = np.diff(time), usual_step(time)
    if usual and (gaps := int((steps > GAP * usual).sum())):
        observer.note(
            f"rows are {usual * 1e3:.3g} ms apart, with {gaps} {'gap' if gaps == 1 else 'gaps'} "
            f"of up to {steps.max():.3g} s"
        )
