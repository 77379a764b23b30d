"""The three verbs as JSON, over HTTP and as a stream's text frames."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from cmac_client.wire import MAX_ELAPSED, MAX_LEAD, MAX_NUMBER

# The shapes that `Model` takes: a row, rows, or a bare number for a row of one.
Numbers = list[float] | list[list[float]] | float
Rows = Annotated[Numbers, Field(union_mode="left_to_right")]
Count = Annotated[int, Field(ge=0, le=MAX_NUMBER)]


class Call(BaseModel):
    """Numbers are numbers: no text, booleans or nulls. Their sizes and values are the model's to check."""

    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)


class RowsCall(Call):
    dt: float | None = None
    """Says that the rows follow one another, so many seconds apart."""
    payload: float | None = None
    """The mass that the arm carries, in kg. It needs geometry."""


class PredictCall(RowsCall):
    x: Rows
    """One row of inputs, or a list of rows."""
    confidence: bool = False
    """Also give each row's variance and familiarity."""
    deviation: bool = False
    """Also give each output's standard deviation, in its own unit."""


class UpdateCall(RowsCall):
    x: Rows
    """One row of inputs, or a list of rows. All are learned, or none."""
    y: Rows
    """The outputs for each row."""


class StepCall(Call):
    desired: Rows
    """The desired state: one number for each input."""
    feedback: Rows | None = None
    """Your feedback controller's output on this tick. Torque commands need it."""
    velocity: Rows | None = None
    """The measured velocities. Torque commands need them."""
    position: Rows | None = None
    """The measured positions. Position commands need them."""
    payload: float | None = None
    """The mass now carried, in kg. It needs geometry."""
    applied: Rows | None = None
    """The total output that was really applied on the previous tick."""
    learn: bool = True
    """False keeps this tick out of learning: in contact, in saturation or during a protective stop."""
    elapsed: Annotated[int, Field(ge=1, le=MAX_ELAPSED)] = 1
    """Ticks since the last step, for a caller that gives no `tick`."""
    restart: bool = False
    """This tick begins a new run: the output starts from zero, and ticks may be numbered afresh."""
    outside_torque: bool = False
    """Also give the torque on each joint that the model cannot explain."""
    tick: Count | None = None
    """The tick's number. One that is not above the last is never learned."""
    used: Rows | None = None
    """The feedforward really used on this tick, from a caller that does not wait for the reply."""
    lead: Annotated[int, Field(ge=0, le=MAX_LEAD)] = 0
    """Answer for the tick this much later."""
    ahead: Rows | None = None
    """The desired state on that later tick. Without it, the server extrapolates."""


class Frame(Call):
    id: Count | None = None


class PredictFrame(PredictCall, Frame):
    op: Literal["predict"]


class UpdateFrame(UpdateCall, Frame):
    op: Literal["update"]


class StepFrame(StepCall, Frame):
    op: Literal["step"]


class ClaimFrame(Frame):
    op: Literal["claim"]
    caller: Count = 0


TextFrame = PredictFrame | UpdateFrame | StepFrame | ClaimFrame

PREDICT = TypeAdapter(PredictCall)
UPDATE = TypeAdapter(UpdateCall)
STEP = TypeAdapter(StepCall)
TEXT_FRAME: TypeAdapter[TextFrame] = TypeAdapter(Annotated[TextFrame, Field(discriminator="op")])
