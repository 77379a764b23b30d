"""Every refusal, with its stable code. The same classes are raised in-process and by the clients."""

from typing import ClassVar


class CmacError(Exception):
    """A refusal. `code` never changes between releases; the message is for people."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500  # The HTTP status that carries it.


class BadInput(CmacError, ValueError):
    """A request that cannot be understood."""

    code = "bad_input"
    status = 422


class WrongShape(BadInput):
    code = "wrong_shape"


class NotFinite(BadInput):
    code = "not_finite"


class TooLarge(BadInput):
    """A number past the limit of magnitude."""

    code = "too_large"


class BadSpec(BadInput):
    code = "bad_spec"


class BadFile(BadInput):
    """A stored model or a log that cannot be read."""

    code = "bad_file"


class Unsupported(CmacError):
    """The model's spec lacks what the call needs."""

    code = "unsupported"
    status = 409
