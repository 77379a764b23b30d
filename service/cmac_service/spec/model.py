"""A whole spec, and the checks that span its parts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from cmac_service.spec.arm import Arm
from cmac_service.spec.control import ControlSettings
from cmac_service.spec.default_terms import default_terms
from cmac_service.spec.learner import LearnerSettings
from cmac_service.spec.parts import MAX_COLUMNS, MAX_PRODUCTS, MAX_SIGNALS, Input, Output, Part, Signal, Term

MAX_TERMS = 1024
MAX_ACTIVE = 16384  # Weights that one sample touches.


class _ShortForm(Part):
    arm: Arm


class Spec(Part):
    """A model: a sum of terms. `{"arm": …}` expands to this form, and keys beside it override the preset."""

    inputs: Annotated[list[Input], Field(min_length=1, max_length=MAX_COLUMNS)]
    outputs: Annotated[list[Output], Field(min_length=1, max_length=MAX_COLUMNS)]
    signals: Annotated[list[Signal], Field(default_factory=list, max_length=MAX_SIGNALS)]
    terms: Annotated[list[Term], Field(default_factory=list, max_length=MAX_TERMS)]
    learner: LearnerSettings = Field(default_factory=LearnerSettings)
    capacity: Annotated[int, Field(ge=1, le=2**27)] | None = None
    """The most weights kept at once; past it, the least useful cells are recycled."""
    control: ControlSettings | None = None
    """The loop that `step` runs in."""

    @property
    def active_weights(self) -> int:
        """The most weights that one sample touches."""
        return sum(term.active_cells * term.width for term in self.terms)

    @model_validator(mode="before")
    @classmethod
    def _expand_arm(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or "arm" not in given:
            return given
        general = _ShortForm.model_validate({"arm": given["arm"]}).arm.expand()
        for key, value in given.items():
            if isinstance(value, Mapping) and isinstance(general.get(key), Mapping):
                general[key] = {**general[key], **value}
            elif key != "arm":
                general[key] = value
        return general

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.terms:
            signals, terms = default_terms(self.inputs)
            self.signals.extend(signals)
            self.terms.extend(terms)
        inputs = {column.name: column for column in self.inputs}
        factors = [*(column.name for column in self.inputs), *(signal.name for signal in self.signals)]
        _check_unique(factors, "inputs or signals")
        _check_unique([output.name for output in self.outputs], "outputs")
        if self.active_weights > min(MAX_ACTIVE, self.capacity or MAX_ACTIVE):
            limit = (
                f"capacity is {self.capacity}"
                if self.active_weights <= MAX_ACTIVE
                else f"limit is {MAX_ACTIVE}"
            )
            raise ValueError(f"one sample touches {self.active_weights} weights, but the {limit}")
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
        if self.control:
            self.control.check(self.inputs, self.outputs)
        return self


def _check_unique(names: list[str], kind: str) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} {kind} are named {name!r}")


def _check_known(names: Iterable[str], known: Collection[str], user: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{user} names {name!r}, but the model has only {', '.join(map(repr, known))}")
