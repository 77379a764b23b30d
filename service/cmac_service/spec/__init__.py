"""What a model is."""

from cmac_service.spec.learner import LearnerSettings
from cmac_service.spec.model import Spec
from cmac_service.spec.parts import MAX_MAGNITUDE, Input, Output, Signal, Term
from cmac_service.spec.reading import SpecSource, load_spec, parse_spec

__all__ = [
    "MAX_MAGNITUDE",
    "Input",
    "LearnerSettings",
    "Output",
    "Signal",
    "Spec",
    "SpecSource",
    "Term",
    "load_spec",
    "parse_spec",
]
