"""Generalization error, advice on a spec, and the papers' figures.

Names load on first use, so that the command line starts without numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cmac_service.analysis.advice import advise
    from cmac_service.analysis.constant import constant_target
    from cmac_service.analysis.generalization import generalization_error

__all__ = ["advise", "constant_target", "generalization_error"]
_HOMES = {"advise": "advice", "constant_target": "constant", "generalization_error": "generalization"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
