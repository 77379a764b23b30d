"""The learner behind each `learner.kind`."""

from cmac_service.learners.base import Learner
from cmac_service.learners.dense.learner import DenseLearner
from cmac_service.learners.inverse_qr.learner import InverseQR
from cmac_service.learners.local.learner import LocalLearner

LEARNERS: dict[str, type[Learner]] = {
    "iqr-rls": InverseQR,
    "rls": DenseLearner,
    "qr-rls": DenseLearner,
    "lms": LocalLearner,
    "averaging": LocalLearner,
    "regularized-lms": LocalLearner,
}
