"""From a request to one table of complete rows in time order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.logs.preparing import clock
from cmac_service.logs.preparing.columns import Catalog, position_in, qualify
from cmac_service.logs.preparing.joining import join
from cmac_service.logs.preparing.matching import default_columns, joints_of, of_joints
from cmac_service.logs.reading.formats import open_logs
from cmac_service.logs.repairing.numbers import check_numbers
from cmac_service.logs.request import Request
from cmac_service.logs.source import Observer, Source, listing
from cmac_service.logs.table import FILE_STRIDE, Table
from cmac_service.logs.units import unit_in
from cmac_service.spec import Spec
from cmac_service.spec.parts import MAX_COLUMNS

_MOST_CLOCKS = 12  # Columns of one file that are read to find its clock.


@dataclass
class Log:
    table: Table
    inputs: list[str]
    outputs: list[str]
    incomplete: int
    """Rows left out for an empty cell."""
    in_seconds: bool
    """Otherwise the time, if there is one, is as the file has it."""
    units: dict[str, str]
    """Of the columns whose file states one."""


def open_catalog(request: Request, observer: Observer) -> Catalog:
    """The columns of all the request's files, not yet read."""
    sources = open_logs(request.paths, observer, request.variable, request.decimal)
    return Catalog(qualify(sources, [*request.inputs, *request.outputs]))


def load(catalog: Catalog, request: Request, spec: Spec | None, observer: Observer) -> Log:
    """Read the chosen columns. Without a choice, they are those that are named like the spec's."""
    wanted = [_maybe_clocks(source, request) for source in catalog.sources]
    pairs = list(zip(catalog.sources, wanted, strict=True))
    clocks = {s.names[n] for s, maybe in pairs for n in maybe if request.time or clock.is_time(s, n)}
    inputs, outputs = _choose(catalog, request, spec, clocks)
    tables, units, in_seconds, incomplete = [], dict[str, str](), True, 0
    files = [f"{source.label}, {source.record}" for source in catalog.sources]
    for file, (source, maybe) in enumerate(pairs):
        found = {name: n for name in inputs + outputs if (n := position_in(source, name)) is not None}
        if not found:
            observer.note(f"{source.label} has none of the chosen columns and is not used")
            continue
        table, stated, named = _read(source, found, maybe, request, files, file)
        clocks |= named
        units |= {name: unit for name, n in found.items() if (unit := unit_in(name, source.units.get(n, "")))}
        tables.append(table)
        in_seconds &= stated
    inputs, outputs = _choose(catalog, request, spec, clocks)  # Some clocks show only by their values.
    for table in tables:
        table.columns = {name: values for name, values in table.columns.items() if name in inputs + outputs}
    for table in (tables := [table for table in tables if table.columns]):
        check_numbers(table, observer)
        incomplete += _drop_incomplete(table, observer, [])
        if not len(table):
            raise BadFile(f"{table.label} has no row with a time and a value in the chosen columns")
    table = join(tables, outputs[0], observer)
    incomplete += _drop_incomplete(table, observer, list(table.columns))
    for pattern, factor in request.scale:
        for name in set(catalog.choose([pattern], "--scale")) & set(table.columns):
            table.columns[name] = table.columns[name] * factor
            units[name] = ""
    return Log(table, inputs, outputs, incomplete, in_seconds and table.time is not None, units)


def _maybe_clocks(source: Source, request: Request) -> list[int]:
    if request.time is None:
        found = [n for n in clock.maybe_times(source) if clock.is_time(source, n) or not request.rate]
        return found[:_MOST_CLOCKS]
    if request.time.lower() == "none":
        return []
    names = Catalog([source]).choose([request.time], f"--time, in {source.label}")
    if len(names) > 1:
        raise BadInput(f"--time {request.time} matches {listing(names)}; name one")
    return [source.names.index(names[0])]


def _choose(
    catalog: Catalog, request: Request, spec: Spec | None, clocks: set[str]
) -> tuple[list[str], list[str]]:
    """A wildcard passes over the clocks, and among the inputs over the outputs."""

    def without(unwanted: set[str], patterns: Sequence[str], option: str) -> list[str]:
        named = catalog.choose([p for p in patterns if not set(p) & set("*?")], option)
        chosen = catalog.choose(patterns, option)
        return [name for name in chosen if name in named or name not in unwanted] or chosen

    outputs = without(clocks, request.outputs, "--outputs")
    inputs = without(clocks | set(outputs), request.inputs, "--inputs")
    inputs = inputs or default_columns(catalog, spec, "inputs", request.commands)
    outputs = outputs or default_columns(catalog, spec, "outputs", request.commands)
    if spec and spec.arm:
        inputs, outputs = (of_joints(joints_of(spec), names) for names in (inputs, outputs))
    if both := [name for name in inputs if name in outputs]:
        raise BadInput(
            f"--inputs and --outputs both choose {listing(both)}; a column can be only one of them"
        )
    if max(len(inputs), len(outputs)) > MAX_COLUMNS:
        raise BadInput(f"{len(inputs)} inputs and {len(outputs)} outputs: the limit is {MAX_COLUMNS} of each")
    return inputs, outputs


def _read(
    source: Source, found: dict[str, int], maybe: list[int], request: Request, files: list[str], file: int
) -> tuple[Table, bool, set[str]]:
    """The chosen columns, whether their time is in seconds, and the names of the file's clocks."""
    strict = [*found.values(), *[n for n in maybe if request.time or clock.is_time(source, n)][:1]]
    numbers = list(dict.fromkeys([*found.values(), *maybe]))
    values = dict(zip(numbers, source.read(numbers, set(maybe) - set(strict)), strict=True))
    lines = np.arange(1, len(values[numbers[0]]) + 1) if source.lines is None else source.lines
    columns = {name: values[number] for name, number in found.items()}
    table = Table(source.label, None, columns, file * FILE_STRIDE + lines, files)
    clocks = clock.clocks_among(source, {n: values[n] for n in maybe}) if len(lines) else {}
    if request.time and maybe and not clocks and len(lines):
        clocks = {maybe[0]: values[maybe[0]]}
    best, names = clock.best_clock(clocks), {source.names[n] for n in clocks}
    if best is None:
        table.time = np.arange(len(table)) / request.rate if request.rate else None
        return table, True, names
    if request.rate:
        raise BadInput(
            f"{source.label} has the time column {source.names[best]!r}; for --rate add --time none"
        )
    unit = request.time_unit or clock.stated_unit(source, best, clocks[best])
    table.time = clocks[best] * clock.UNITS[unit or "s"]
    return table, unit is not None, names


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
            f"left out {count} of {len(table)} rows that have an empty or unusable cell "
            f"({empty[worst].sum()} of them in {worst!r}): {table.where(incomplete)}"
        )
        table.keep(~incomplete)
    return count
