"""A whole spec, and the checks that span its parts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from cmac_service.spec.arm import Arm
from cmac_service.spec.beside import Contradiction, expanded, gathered
from cmac_service.spec.control import ControlSettings
from cmac_service.spec.default_terms import default_terms
from cmac_service.spec.keys import outline, plain, within
from cmac_service.spec.learner import LearnerSettings
from cmac_service.spec.parts import MAX_COLUMNS, MAX_PRODUCTS, MAX_SIGNALS, Input, Output, Part, Signal, Term

MAX_TERMS = 1024
MAX_ACTIVE = 16384  # Weights that one sample touches.
_RIGID_WEIGHTS, _WAVE_WEIGHTS = 36, 250  # About so many for each joint of an arm, with geometry and without.


@dataclass
class _Authored:
    keys: Any = field(default=None, compare=False)  # An `outline`. One model can be written in many ways.


class Spec(Part):
    """A model: an arm, or a sum of terms. `arm` fills in the other keys. Those beside it add to it."""

    arm: Arm | None = None
    """The short form for a robot arm."""
    inputs: Annotated[list[Input], Field(min_length=1, max_length=MAX_COLUMNS)]
    outputs: Annotated[list[Output], Field(min_length=1, max_length=MAX_COLUMNS)]
    signals: Annotated[list[Signal], Field(default_factory=list, max_length=MAX_SIGNALS)]
    terms: Annotated[list[Term], Field(default_factory=list, max_length=MAX_TERMS)]
    learner: LearnerSettings = Field(default_factory=LearnerSettings)
    capacity: Annotated[int, Field(ge=1, le=2**27)] | None = None
    """The most weights kept at once; past it, the least useful cells are recycled."""
    control: ControlSettings | None = None
    """The loop that `step` runs in."""

    _authored: _Authored = PrivateAttr(default_factory=_Authored)

    @property
    def has_arm_network(self) -> bool:
        """Whether the model is the arm's own network, and not a sum of `terms`."""
        return not self.terms

    @property
    def active_weights(self) -> int:
        """The most weights that one sample touches; for an arm's own network, about that."""
        if self.arm and self.has_arm_network:
            return len(self.arm.joints) * (_RIGID_WEIGHTS if self.arm.has_geometry else _WAVE_WEIGHTS)
        return sum(term.active_cells * term.width for term in self.terms)

    def written(self) -> dict[str, Any]:
        """The spec as JSON data, with only the keys that its author wrote, and each of them once."""
        document: dict[str, Any] = within(self.model_dump(mode="json"), self._authored.keys)
        return document

    def stored(self) -> dict[str, Any]:
        """For a model file: every value, so that no later default changes the model, and the written keys."""
        return {"spec": self.model_dump(mode="json"), "written": self._authored.keys}

    @classmethod
    def from_stored(cls, document: Mapping[str, Any], written: Any = None) -> Self:
        """Before format 3 no written keys were stored, and keys beside `arm` overruled it."""
        if document.get("arm") is not None:
            try:
                document = gathered(document, beside_wins=True)
            except Contradiction:  # Its columns are its own, so it is a sum of terms and needs no `arm`.
                document = {**document, "arm": None}
        spec = cls.model_validate(document)
        if written is None and spec.arm and spec.has_arm_network:
            arm = spec.arm.model_dump(exclude_none=True)
            written = outline(gathered(spec.model_dump(exclude_defaults=True) | {"arm": arm}))
        if written is not None:
            spec._authored = _Authored(written)
        return spec

    @model_validator(mode="wrap")
    @classmethod
    def _expand_arm(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, Mapping):
            return validate(given)
        has_arm = given.get("arm") is not None
        document = gathered(given) if has_arm else plain(given)
        spec = validate(expanded(document) if has_arm else document)
        if spec.control and not has_arm:
            vars(spec)["learner"] = spec.learner.for_a_loop()  # `Spec(...)` would not take a copy.
        spec._authored = _Authored(outline(document))
        return spec

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.control:
            self.control.check(self.inputs, self.outputs)
            if self.control.command != (self.arm.command if self.arm else "torque"):
                raise ValueError("only the arm form takes position commands: set `command` under `arm`")
        if not self.terms and not self.arm:
            signals, terms = default_terms(
                self.inputs, self.control if self.learner.is_least_squares else None
            )
            self.signals.extend(signals)
            self.terms.extend(terms)
        inputs = {column.name: column for column in self.inputs}
        factors = [*(column.name for column in self.inputs), *(signal.name for signal in self.signals)]
        _check_unique(factors, "inputs or signals")
        _check_unique([output.name for output in self.outputs], "outputs")
        for bound, most in ("limit", MAX_ACTIVE), ("capacity", self.capacity or MAX_ACTIVE):
            if (active := self.active_weights) > most:
                raise ValueError(f"one sample touches {active} weights, but the {bound} is {most}")
        products = {product for term in self.terms for product in term.products}
        if len(products) > MAX_PRODUCTS:
            raise ValueError(f"`times` has {len(products)} different entries; the limit is {MAX_PRODUCTS}")
        _check_known((name for signal in self.signals for name in signal.of), inputs, "a signal's `of`")
        _check_known((name for product in products for name in product), dict.fromkeys(factors), "`times`")
        for term in self.terms:
            _check_known(term.inputs, inputs, "a term")
            for name, levels in zip(term.inputs, term.resolutions, strict=True):
                if term.basis == "tent" and inputs[name].periodic and levels % term.layers:
                    raise ValueError(
                        f"tents close the circle of {name!r} only if the resolution ({levels}) "
                        f"is a multiple of the layers ({term.layers})"
                    )
        return self


def _check_unique(names: list[str], kind: str) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} {kind} are named {name!r}")


def _check_known(names: Iterable[str], known: Collection[str], user: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{user} names {name!r}, but the model has only {', '.join(map(repr, known))}")
