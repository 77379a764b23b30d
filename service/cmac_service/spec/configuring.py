"""A model's spec with other gains, limits or rates. All that its weights depend on stays as it is stored."""

from collections.abc import Mapping
from typing import Any

from cmac_client.errors import BadSpec, Conflict
from cmac_service.spec.comparing import SETTINGS, in_form_of, is_setting, listed
from cmac_service.spec.control import lacking_for_step
from cmac_service.spec.keys import Place, at, changed, outline, plain, put
from cmac_service.spec.model import Spec
from cmac_service.spec.reading import SpecSource, parse_spec, read_table

_POSITION_SETTINGS = ("rate_hz", "contact", "offset", "offset_rate")
_BY_OUTPUT = ("kp", "kd", "total_rate_limit")  # The lists under `control`.


def configured(stored: Spec, changes: SpecSource) -> Spec:
    """`changes` is a whole spec, or a table of settings by their names. Only settings may differ."""
    table = changes.written() if isinstance(changes, Spec) else read_table(changes)
    is_whole = "arm" in table or "inputs" in table
    asked = parse_spec(table if is_whole else _edited(stored, table))
    was_lacking, lacking = (lacking_for_step(spec.control, spec.outputs) for spec in (stored, asked))
    if lacking and not was_lacking:
        raise BadSpec(f"that would leave the model unable to step, without {'; '.join(lacking)}")
    document, wanted = stored.model_dump(mode="json"), in_form_of(stored, asked)
    places = list(changed(document, wanted))
    if is_whole and (fixed := [place for place in places if not is_setting(place)]):
        raise Conflict(
            f"{listed(fixed)} cannot change, since the weights would lose their meaning. "
            "Nothing was changed; create a model of another name for that"
        )
    for place in filter(is_setting, places):
        put(document, place, at(wanted, place))
    is_same_form = bool(stored.arm) == bool(asked.arm) and stored.has_arm_network == asked.has_arm_network
    if not is_same_form:  # It was stored by an earlier release.
        return Spec.from_stored(document)
    keys = outline(asked.written())
    if stored.arm and asked.arm and stored.arm.cells != asked.arm.cells:  # Their default follows the gains.
        keys["arm"]["cells"] = None
    return Spec.from_stored(document, keys)


def _edited(stored: Spec, settings: Mapping[str, Any]) -> dict[str, Any]:
    document, homes = stored.written(), _homes(stored)
    unknown = [f"`{key!s:.80}` cannot be configured" for key in settings if key not in homes]
    if unknown or not settings:
        problem = unknown[0] if unknown else "no setting was given"
        raise BadSpec(f"{problem}; the settings that keep this model's weights are {', '.join(homes)}")
    names = [joint.name for joint in stored.arm.joints] if stored.arm else [it.name for it in stored.outputs]
    for key, value in plain(settings).items():
        home = homes[key]
        if home in (("arm", "joints"), ("outputs",)):
            for index, own in _for_each(key, value, names).items():
                put(document, (*home, index, key), own)
        elif key in _BY_OUTPUT and value is not None:
            old, new = at(document, (*home, key)) or [None] * len(names), _for_each(key, value, names)
            put(document, (*home, key), [new.get(index, own) for index, own in enumerate(old)])
        elif value is None:
            (at(document, home) or {}).pop(key, None)
        elif key == "supervisor" and isinstance(value, dict):
            put(document, (*home, key), (at(document, (*home, key)) or {}) | value)
        else:
            put(document, (*home, key), value)
    return document


def _homes(spec: Spec) -> dict[str, Place]:
    """The table that holds each setting which does something for this model."""
    if spec.arm is None:
        tables = [("outputs",), ("control",)] if spec.control else [("outputs",)]
        return {key: home for home in tables for key in SETTINGS[home]}
    homes: dict[str, Place] = {key: home for home in (("arm", "joints"), ("arm",)) for key in SETTINGS[home]}
    if spec.arm.command == "position":
        return {key: homes[key] for key in _POSITION_SETTINGS}
    return {key: home for key, home in homes.items() if not key.startswith("offset")} | {
        "memory_s": ("control",)
    }


def _for_each(key: str, value: Any, names: list[str]) -> dict[int, Any]:
    """From one value for all joints, a list, or a table by the joints' names."""
    if isinstance(value, dict):
        if unknown := [name for name in value if name not in names]:
            raise BadSpec(
                f"`{key}` names {unknown[0]!r:.80}, but the model has {', '.join(map(repr, names))}"
            )
        return {names.index(name): own for name, own in value.items()}
    if isinstance(value, list) and len(value) != len(names):
        raise BadSpec(f"`{key}` takes one value, or one for each of {', '.join(names)}; got {len(value)}")
    return dict(enumerate(value if isinstance(value, list) else [value] * len(names)))
