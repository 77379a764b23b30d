"""The inputs, outputs and terms that a spec is made of."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_MAGNITUDE = 1e12  # No number in a spec or a sample may be larger.
MAX_COLUMNS = 256  # Inputs of a model, and outputs.
MAX_LAYERS = 1024
MAX_SIGNALS = 1024
MAX_FACTORS = 4  # In one product of `times`.
MAX_PRODUCTS = 4096  # Different entries of `times` in a model.

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Unit = Annotated[str, Field(min_length=1, max_length=20, pattern=r"^[^\x00-\x1f\x7f]+$")]
Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Positive = Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Levels = Annotated[int, Field(ge=1, le=2**30)]
Product = Annotated[list[Name], Field(min_length=1, max_length=MAX_FACTORS)]


class Part(BaseModel):
    """Unknown keys, NaN and infinity are errors everywhere in a spec."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Input(Part):
    """One column of a row, and the range that its cells cover."""

    name: Name
    min: Number
    max: Number
    periodic: bool = False
    """Values wrap from `max` to `min` with no seam. Other inputs are clamped to their range."""
    unit: Unit | None = None
    """Shown beside its values. Nothing is converted."""

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.max - self.min < 1 / MAX_MAGNITUDE:
            raise ValueError(f"input {self.name!r} needs min below max, got {self.min} and {self.max}")
        return self


class Output(Part):
    """One column of the targets."""

    name: Name
    limit: Positive | None = None
    """The largest magnitude that `step` returns."""
    rate_limit: Positive | None = None
    """How fast the value that `step` returns may change, per second."""
    unit: Unit | None = None
    """Shown beside its values. Nothing is converted."""


class Signal(Part):
    """`function(offset + Σ coefficient · input)`, for use in `times`."""

    name: Name
    of: Annotated[dict[Name, Number], Field(min_length=1, max_length=MAX_COLUMNS)]
    """Input name → coefficient."""
    offset: Number = 0.0
    function: Literal["linear", "sin", "cos", "tanh", "abs"] = "linear"


class Term(Part):
    """A CMAC over some inputs. Without inputs it is one cell that is always active."""

    inputs: Annotated[list[Name], Field(max_length=MAX_COLUMNS)] = []
    times: Annotated[list[Name | Product], Field(max_length=MAX_PRODUCTS)] = []
    """Each cell holds one weight per entry, multiplied by that input or signal, or by a list of them."""
    layers: Annotated[int, Field(ge=1, le=MAX_LAYERS)] = 10
    """Cells active at once, and a cell's width in levels. More layers generalize further."""
    resolution: Levels | list[Levels] = 100
    """Levels along each input: one number for all, or one for each."""
    basis: Literal["binary", "tent"] = "binary"
    """`binary` is the papers' and gives a staircase. `tent` gives a continuous output."""
    offsets: Literal["diagonal", "spread"] = "diagonal"
    """`spread` shifts the layers by a different stride on each axis, to cover several more evenly."""
    prior: Positive | list[Positive] = 1.0
    """The expected size of a weight, as a multiple of `learner.delta`: one, or one for each of `times`."""
    hash_size: Annotated[int, Field(ge=1, le=2**27)] | None = None
    """Hash this term's cells into so many weights. Cells then collide, and the model's status counts them."""

    @property
    def width(self) -> int:
        """Weights in one cell."""
        return max(1, len(self.times))

    @property
    def active_cells(self) -> int:
        """Cells that one sample touches."""
        return self.layers if self.inputs else 1

    @property
    def resolutions(self) -> list[int]:
        """Levels along each input."""
        return self.resolution if isinstance(self.resolution, list) else [self.resolution] * len(self.inputs)

    @property
    def priors(self) -> list[float]:
        """For each weight of a cell, its expected size over δ."""
        return self.prior if isinstance(self.prior, list) else [self.prior] * self.width

    @property
    def products(self) -> list[tuple[str, ...]]:
        """The factors of each weight of a cell; a plain cell has one weight and no factor."""
        return [(entry,) if isinstance(entry, str) else tuple(entry) for entry in self.times] or [()]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        axes = len(self.inputs)
        if len(set(self.inputs)) < axes:
            raise ValueError(f"a term names an input twice: {self.inputs}")
        if len(self.resolutions) != axes:
            raise ValueError(f"a term over {axes} inputs got {len(self.resolutions)} resolutions")
        if len(self.priors) != self.width:
            raise ValueError(f"a term with {self.width} weights in a cell got {len(self.priors)} priors")
        if self.basis == "tent" and axes >= self.active_cells and axes:
            raise ValueError(
                f"a tent term over {axes} inputs needs at least {axes + 1} layers, got {self.layers}: "
                "with fewer, every tent is zero at some points"
            )
        if self.hash_size is not None and self.hash_size < self.width:
            raise ValueError(f"hash_size {self.hash_size} cannot hold one cell of {self.width} weights")
        return self
