"""The learner behind each `learner.kind`."""

from cmac_service.learners.base import Learner
from cmac_service.learners.inverse_qr.learner import InverseQR

LEARNERS: dict[str, type[Learner]] = {"iqr-rls": InverseQR}
