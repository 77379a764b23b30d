"""The settings of the rule that turns samples into weights."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cmac_service.spec.parts import Part

_MAX_RLS_DELTA = 1e4  # The covariance starts at δ², and rounding takes 1e-16 of that from every entry.
_UNREGULARIZED = ("lms", "averaging")

# The settings that each kind uses. `delta` scales all priors alike, so every kind takes it.
_USES = {
    "iqr-rls": {"regularization", "memory", "threshold"},
    "rls": {"regularization", "memory"},
    "qr-rls": {"regularization", "memory"},
    "lms": {"rate"},
    "averaging": {"averaging", "rate", "memory"},
    "regularized-lms": {"regularization", "averaging", "rate", "memory"},
}


class LearnerSettings(Part):
    """A setting that the kind does not use is refused, unless it has its idle value."""

    kind: Literal["iqr-rls", "rls", "qr-rls", "lms", "averaging", "regularized-lms"] = "iqr-rls"
    delta: Annotated[float, Field(ge=1e-6, le=1e6)] = 100.0
    """δ, the expected size of a weight over the noise of a target. Larger trusts the first samples more."""
    regularization: Annotated[float, Field(ge=0, le=1e6)] = 0.01
    """λ, the pull of the active weights towards equal shares of the target. It smooths between samples."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.0
    """ρ: rotations no larger are skipped. Zero is exact; more is faster and approximate."""
    memory: Annotated[float, Field(ge=2, le=1e12)] | None = None
    """How many samples back `update` remembers. By default it forgets nothing."""
    rate: Annotated[float, Field(gt=0, lt=2)] = 0.5
    """The share of a sample's error that LMS removes at once, or the gain of an exponential average."""
    averaging: Literal["exponential", "recursive"] = "exponential"
    """`recursive` weighs all samples alike, whatever their order."""

    @property
    def is_least_squares(self) -> bool:
        """Whether it keeps a covariance."""
        return self.kind.endswith("rls")

    def for_a_loop(self) -> Self:
        """A loop's samples are dense. A pull on each of them would leave an error that passes for contact."""
        is_left_open = self.is_least_squares and "regularization" not in self.model_fields_set
        return self.model_copy(update={"regularization": 0.0}) if is_left_open else self

    @model_validator(mode="before")
    @classmethod
    def _regularize_only_where_possible(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("kind") in _UNREGULARIZED:
            return {"regularization": 0.0, **given}
        return given

    @model_validator(mode="after")
    def _suits_kind(self) -> Self:
        for name in ("regularization", "threshold", "memory", "rate", "averaging"):
            idle = 0 if name == "regularization" else type(self).model_fields[name].default
            if getattr(self, name) != idle and name not in _USES[self.kind]:
                users = ", ".join(repr(kind) for kind, names in _USES.items() if name in names)
                raise ValueError(f"{self.kind!r} has no use for `{name}`; leave it out, or choose {users}")
        if self.kind == "rls" and self.delta > _MAX_RLS_DELTA:
            raise ValueError(
                f"'rls' loses its precision past a delta of {_MAX_RLS_DELTA:g}, got {self.delta:g}; "
                "choose 'iqr-rls' or 'qr-rls'"
            )
        if "averaging" in _USES[self.kind]:
            self._check_averaging()
        return self

    def _check_averaging(self) -> None:
        if self.rate > 1 or self.regularization > 1:
            raise ValueError(
                f"{self.kind!r} overshoots unless rate and regularization are at most 1, "
                f"got {self.rate:g} and {self.regularization:g}"
            )
        if self.averaging == "exponential" and self.memory is not None:
            raise ValueError("an exponential average forgets by itself; `memory` needs averaging 'recursive'")
        usual_rate = type(self).model_fields["rate"].default
        if self.kind == "averaging" and self.averaging == "recursive" and self.rate != usual_rate:
            raise ValueError("a recursive average has no `rate`; leave it out, or choose 'exponential'")
