"""The settings of the rule that turns samples into weights."""

from typing import Annotated, Literal

from pydantic import Field

from cmac_service.spec.parts import Part


class LearnerSettings(Part):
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
    """The share of a sample's error that the LMS kinds remove at once."""
    averaging: Literal["exponential", "recursive"] = "exponential"
    """`recursive` weighs all samples alike, whatever their order."""
