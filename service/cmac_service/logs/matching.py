"""Pair a log's columns with the inputs and outputs of a spec that the user gave."""

from collections.abc import Callable, Hashable, Sequence
from typing import Literal

from cmac_client.errors import BadInput, WrongShape
from cmac_service.logs.roles import ACCELERATION, EFFORT, VELOCITY, Motion, by_name, role_of
from cmac_service.logs.source import Observer, listing
from cmac_service.spec import Spec

Side = Literal["inputs", "outputs"]


def motion_of(spec: Spec) -> Motion | None:
    """The spec's positions, velocities and accelerations, if it starts with them as an arm's does."""
    names = [column.name for column in spec.inputs]
    motion = by_name(names)
    return motion if motion and all(motion) and motion.names == names[: len(motion.names)] else None


def columns_named_like(spec: Spec, side: Side, available: Sequence[str]) -> list[str]:
    """A column for each of the spec's names. An arm's missing derivatives are left for later."""
    chosen = []
    for name in (column.name for column in getattr(spec, side)):
        role, joint = role_of(name)
        wanted = (EFFORT if role is None and side == "outputs" else role, joint)
        found = [each for each in available if each == name] or [e for e in available if role_of(e) == wanted]
        if len(found) == 1:
            chosen += found
        elif found or not (side == "inputs" and motion_of(spec) and role in (VELOCITY, ACCELERATION)):
            raise BadInput(
                f"give --{side}: {'several columns are' if found else 'no column is'} named like the model's "
                f"{name!r}. The columns are {listing(found or available, 40)}"
            )
    return chosen


def in_spec_order(spec: Spec, side: Side, columns: list[str], observer: Observer) -> list[str]:
    """The columns as given, unless they are the spec's own names, or its joints', in another order."""
    names = [column.name for column in getattr(spec, side)]
    if len(columns) != len(names):
        raise WrongShape(
            f"the model has {len(names)} {side} ({listing(names)}), but --{side} gives "
            f"{len(columns)} ({listing(columns)})"
        )
    keys: list[Callable[[str], Hashable]] = [str.casefold, role_of, lambda name: role_of(name)[1]]
    for key in keys:
        by_key = {key(column): column for column in columns}
        if len(by_key) == len(names) and set(by_key) == set(map(key, names)):
            ordered = [by_key[key(name)] for name in names]
            if ordered != columns:
                observer.note(f"the {side} are put in the model's order by name: {listing(ordered)}")
            return ordered
    return columns
