"""Where a spec asks for another model than a stored one, and whether the weights would still hold."""

from typing import Any

from cmac_service.spec.arm import Arm
from cmac_service.spec.arm_terms import arm_terms
from cmac_service.spec.control import USUAL_TORQUE_RATE
from cmac_service.spec.keys import Place, changed, spelled
from cmac_service.spec.model import Spec

_SHOWN = 5

# The keys that govern only the loop, by the table that holds them. The weights mean the same with any value.
# A joint's `torque` and gains also size a new model's priors, but a model keeps those that it was made with.
SETTINGS = {
    ("arm",): ("rate_hz", "contact", "supervisor"),
    ("arm", "joints"): ("torque", "kp", "kd", "torque_rate", "total_torque_rate", "offset", "offset_rate"),
    ("control",): ("rate_hz", "contact", "supervisor", "memory_s", "kp", "kd", "total_rate_limit"),
    ("outputs",): ("limit", "rate_limit"),
}


def is_setting(place: Place) -> bool:
    """Whether a model can take another value there, and keep its weights."""
    names = tuple(step for step in place if isinstance(step, str))
    return any(name in SETTINGS.get(names[:depth], ()) for depth, name in enumerate(names))


def differences(stored: Spec, asked: Spec) -> list[Place]:
    """The places in which `asked` describes another model than `stored`."""
    return list(changed(stored.model_dump(mode="json"), in_form_of(stored, asked)))


def unlike(one: Spec, other: Spec) -> list[Place]:
    """The places that keep two stored models from sharing their weights."""
    places = changed(one.model_dump(mode="json"), other.model_dump(mode="json"))
    return [place for place in places if not is_setting(place)]


def listed(places: list[Place]) -> str:
    """For a message. What follows from a change under `arm` is left out."""
    places = [place for place in places if place[0] == "arm"] or places
    more = f" and {len(places) - _SHOWN} more" if len(places) > _SHOWN else ""
    return ", ".join(f"`{spelled(place)}`" for place in places[:_SHOWN]) + more


def in_form_of(stored: Spec, asked: Spec) -> dict[str, Any]:
    """The whole document of `asked`, with the stored choice wherever it leaves one to the release."""
    if asked.control and not asked.arm:  # Up to format 2, a loop changed no default.
        released = Spec.model_validate(asked.written() | {"control": None})
        kept = [
            key for key in ("signals", "terms", "learner") if getattr(stored, key) == getattr(released, key)
        ]
        asked = asked.model_copy(update={key: getattr(stored, key) for key in kept})
    if (arm := asked.arm) and stored.terms and not arm.has_geometry and arm.command == "torque":
        written = asked.written()
        if asked.has_arm_network and written.get("learner"):  # Format 2 took even the default for terms.
            asked = Spec.model_validate(written | {"terms": arm_terms(arm.ranges, arm.scales)["terms"]})
        if not stored.arm:
            asked = _as_format_1(stored, asked, arm)
    if stored.arm and asked.arm and len(stored.arm.joints) == len(asked.arm.joints):
        joints = [
            new.model_copy(update={"link": old.link})
            if old.link and new.link and old.link.is_like(new.link)
            else new
            for old, new in zip(stored.arm.joints, asked.arm.joints, strict=True)
        ]
        cells = (asked.arm if "cells" in asked.arm.model_fields_set else stored.arm).cells
        asked = asked.model_copy(
            update={"arm": asked.arm.model_copy(update={"joints": joints, "cells": cells})}
        )
    return asked.model_dump(mode="json")


def _as_format_1(stored: Spec, asked: Spec, arm: Arm) -> Spec:
    """Format 1 stored an arm as the terms that it then expanded to, without the short form or any unit."""
    preset, released = (
        Spec.model_validate(arm_terms(arm.ranges, units) | arm.expand()) for units in (arm.scales, None)
    )
    changes: dict[str, Any] = {"arm": None}
    for key in ("signals", "terms", "learner"):
        if asked.has_arm_network or getattr(asked, key) == getattr(preset, key):
            changes[key] = getattr(released, key)
    for key in ("inputs", "outputs"):
        units = {column.name: column.unit for column in getattr(stored, key)}
        changes[key] = [it.model_copy(update={"unit": units.get(it.name)}) for it in getattr(asked, key)]
    for index, (joint, old) in enumerate(zip(arm.joints, stored.outputs, strict=False)):
        if not joint.torque_rate and old.rate_limit == USUAL_TORQUE_RATE < joint.default_torque_rate:
            changes["outputs"][index] = changes["outputs"][index].model_copy(
                update={"rate_limit": old.rate_limit}
            )
    return asked.model_copy(update=changes)
